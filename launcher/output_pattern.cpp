#include "launcher/output_pattern.hpp"

#include <algorithm>
#include <ctime>
#include <set>

#include "launcher/files.hpp"
#include "runtime/error.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

std::optional<std::string> value_of_field(char letter, const PatternFields& fields) {
  const auto& [job, rank, hosts, is_error_stream] = fields;
  switch (letter) {
    case 'r': return std::to_string(rank);
    case 'R': return format("%0*d", static_cast<int>(std::to_string(hosts.size()).size()), rank);
    case 'N': return job == 0 ? std::to_string(rank) : format("%d.%d", job, rank);
    case 'h': return hosts[rank];
    case 'p':
      return std::to_string(
          std::set<std::string_view>(hosts.begin(), std::ranges::find(hosts, hosts[rank])).size());
    case 'g': return std::to_string(job);
    case 'J': return std::to_string(job + 1);
    case 't': return "0";
    case 's': return is_error_stream ? "err" : "out";
    case 'S': return is_error_stream ? "stderr" : "stdout";
    case '%': return "%";
    default: return {};
  }
}

}  // namespace

std::string expand_pattern(const std::string& pattern, const PatternFields& fields) {
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const auto part = pattern[i] == '%' ? value_of_field(pattern[++i], fields) : std::string(1, pattern[i]);
    if (!part)
      fail(Errc::invalid, "'%s' has a field other than %%r, %%h, %%p, %%g, %%t and %%%%",
           printable(pattern).c_str());
    text += *part;
  }
  return text;
}

std::string literal_pattern(const std::string& text) {
  std::string pattern;
  for (const char letter : text) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern;
}

bool names_the_job(const std::string& pattern) {
  const Words hosts(1);
  return expand_pattern(pattern, {1, 0, hosts, false}) != expand_pattern(pattern, {2, 0, hosts, false});
}

std::string timestamp() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  char text[64];
  return {text, std::strftime(text, sizeof text, "[%F %T] ", localtime_r(&now, &local))};
}

}  // namespace weft::launcher
