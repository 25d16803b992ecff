// The words of a command line or the value of a variable, from which a row of the table takes what it needs.
#pragma once

#include <optional>

#include "launcher/environment.hpp"
#include "launcher/files.hpp"
#include "launcher/option_values.hpp"
#include "runtime/job/settings.hpp"

namespace weft::launcher {

class Arguments {
 public:
  // `environment` is the launcher's own.
  Arguments(Words words, const Words& environment) : environment(environment), words_(std::move(words)) {}

  bool at_end() const { return next_ == words_.size(); }
  const std::string& peek() const { return words_[next_]; }
  const std::string& take() { return words_[next_++]; }

  // Applies a row to the words that follow, or to what follows = in its flag, and returns those that it took.
  Words apply(const Option& option, const std::string& flag, Options& options) {
    const std::size_t first = next_;
    option_ = &option;
    flag_ = name_of(flag);
    if (flag_.size() < flag.size()) attached_ = flag.substr(flag_.size() + 1);
    Words taken(attached_ ? 1 : 0, attached_.value_or(""));
    option.apply(options, *this);
    if (attached_) fail(Errc::invalid, "%s takes no value", flag_.c_str());
    for (std::size_t i = first; i < next_; ++i) taken.push_back(words_[i]);
    return taken;
  }

  const std::string& flag() const { return flag_; }
  bool is_variable() const { return !flag_.starts_with('-'); }

  std::string value(bool may_be_empty = false) {
    if (!attached_ && at_end()) fail(Errc::invalid, "%s needs a value", flag_.c_str());
    std::string text = attached_ ? *attached_ : take();
    attached_.reset();
    if (text.empty() && !may_be_empty)
      fail(Errc::invalid, "%s needs a value that is not empty", flag_.c_str());
    return text;
  }

  int count() { return parse_count(flag_, value()); }

  // NAME or NAME=value.
  std::string variable() {
    std::string text = value();
    if (text.starts_with('=') || text.starts_with('-')) refuse(text, "the name of a variable");
    return text;
  }

  // NAME=value, or else NAME and then the value.
  std::string assignment() {
    const std::string name = variable();
    return name.find('=') != std::string::npos ? name : name + "=" + value(true);
  }

  [[noreturn]] void refuse(const std::string& text, const char* wanted) const {
    fail(Errc::invalid, "%s needs %s, not '%s'", flag_.c_str(), wanted, printable(text).c_str());
  }

  [[noreturn]] void refuse_option() const {
    fail(Errc::invalid, "Weft has no %s. %s", flag_.c_str(), option_->help);
  }

  const Words& environment;

 private:
  Words words_;
  std::size_t next_ = 0;
  const Option* option_ = nullptr;
  std::string flag_;
  std::optional<std::string> attached_;  // what followed = in the flag
};

// Applies options that stand for others, such as those in a file. Each flag has its values after it.
void apply_options(Options& options, Words words, const Words& environment);

}  // namespace weft::launcher
