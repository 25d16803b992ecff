// Merges many streams into one without mixing their lines.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace weft::launcher {

std::string with_prefix(const std::string& prefix, std::string_view lines, bool in_mid_line);

// Whole lines pass at once. The start of a line passes when it is old, like a prompt, or long; the other
// sources then wait for its end. If that does not come, a line of text is broken with a newline.
class LineMerger {
 public:
  static constexpr std::int64_t prompt_delay_ns = 50'000'000;
  static constexpr std::int64_t patience_ns = 2'000'000'000;

  struct Listener {
    std::function<std::string(int source)> prefix;  // for each line
    std::function<void(int source, std::string_view text, std::size_t own_bytes)> emit;
  };

  LineMerger(std::size_t long_line_bytes, Listener listener)
      : long_line_bytes_(long_line_bytes), listener_(std::move(listener)) {}

  // No data ends the source.
  void add(int source, std::string_view data, std::int64_t now_ns);
  // Call this now and then while anything is held. A reader that is behind excuses an unfinished line.
  void tick(std::int64_t now_ns, bool reader_behind);
  void end_all();
  // Drops what it knows of these sources, unless it returns false because one still has a line to finish.
  bool forget(int first, int end);
  bool holds_any() const { return !holding_.empty(); }

 private:
  struct Source {
    std::string held;
    std::int64_t since_ns = 0;
    bool ended = false;
    bool binary = false;
  };

  void pump(std::int64_t now_ns);
  bool continue_line(std::int64_t now_ns);
  void emit(int source, std::size_t bytes, std::int64_t now_ns);

  std::size_t long_line_bytes_;
  Listener listener_;
  std::map<int, Source> sources_;
  std::set<int> holding_;
  std::optional<int> owner_;  // of the line that has been begun
  std::int64_t deadline_ns_ = 0;
};

}  // namespace weft::launcher
