#include "io/hints.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "runtime/text.hpp"

namespace weft::io {
namespace {

constexpr std::int64_t largest_hint = 1 * GiB;
constexpr const char* choice_names[] = {"automatic", "enable", "disable"};

constexpr std::pair<const char*, std::int64_t Hints::*> number_hints[] = {
    {"cb_nodes", &Hints::aggregators},
    {"cb_buffer_size", &Hints::buffer_bytes},
    {"striping_unit", &Hints::stripe_bytes},
    {"ind_rd_buffer_size", &Hints::sieve_bytes}};
constexpr std::pair<const char*, Choice Hints::*> choice_hints[] = {{"romio_cb_read", &Hints::buffer_reads},
                                                                    {"romio_cb_write", &Hints::buffer_writes},
                                                                    {"romio_ds_read", &Hints::sieve_reads}};

std::optional<std::int64_t> positive_number_in(std::string_view text, int base = 10) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end() || number <= 0) return std::nullopt;
  return std::min(number, largest_hint);
}

bool is_word(std::string_view text, const char* word) {
  return strcasecmp(std::string(text).c_str(), word) == 0;
}

}  // namespace

void Hints::take(std::string_view key, std::string_view value) {
  value.remove_prefix(std::min(value.find_first_not_of(' '), value.size()));
  value = value.substr(0, value.find_last_not_of(' ') + 1);
  for (const auto& [name, field] : number_hints) {
    if (key == name) this->*field = positive_number_in(value).value_or(this->*field);
  }
  for (const auto& [name, field] : choice_hints) {
    for (const Choice choice : {Choice::automatic, Choice::enable, Choice::disable}) {
      if (key == name && is_word(value, choice_names[static_cast<int>(choice)])) this->*field = choice;
    }
  }
  if (key == "cb_block_size") take("striping_unit", value);
  if (key == "file_perm") permissions = positive_number_in(value, 8).value_or(permissions) & 0777;
  if (key == "cb_config_list" && value.starts_with("*:")) {
    aggregators_per_host =
        value == "*:*" ? largest_hint : positive_number_in(value.substr(2)).value_or(aggregators_per_host);
  }
  const bool yes = is_word(value, "true");
  if (!yes && !is_word(value, "false")) return;
  if (key == "collective_buffering") buffer_reads = buffer_writes = yes ? Choice::automatic : Choice::disable;
  if (key == "romio_no_indep_rw" && yes) buffer_reads = buffer_writes = Choice::enable;
  if (key == "weft_sync_on_close") sync_on_close = yes;
}

std::vector<std::pair<std::string, std::string>> Hints::list() const {
  const bool buffers = buffer_reads != Choice::disable || buffer_writes != Choice::disable;
  std::vector<std::pair<std::string, std::string>> entries = {
      {"collective_buffering", buffers ? "true" : "false"},
      {"cb_config_list",
       aggregators_per_host == largest_hint ? "*:*" : format("*:%jd", intmax_t{aggregators_per_host})},
      {"romio_ds_write", "disable"},
      {"weft_sync_on_close", sync_on_close ? "true" : "false"}};
  for (const auto& [name, field] : number_hints) entries.emplace_back(name, std::to_string(this->*field));
  for (const auto& [name, field] : choice_hints)
    entries.emplace_back(name, choice_names[static_cast<int>(this->*field)]);
  return entries;
}

}  // namespace weft::io
