// Reading what people type: lists, numbers and misspelt names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

using Words = std::vector<std::string>;

// The parts between any of the separators, without the empty ones.
Words split(std::string_view text, std::string_view separators);
std::string join(const Words& words, std::string_view separator);
// The form that C takes, with a null at the end.
std::vector<char*> pointers_to(const Words& words);
std::string lower_case(std::string text);
// Whether `word` is in a list that spaces separate. An entry that ends in * stands for any ending.
bool is_among(std::string_view word, std::string_view list);

// Nothing unless all of the text is the number.
std::optional<std::int64_t> to_integer(std::string_view text, int base = 10);
std::optional<double> to_real(std::string_view text);

// The candidate that the fewest edits turn `word` into, or nothing if that takes more than a slip of the
// hand.
std::string near_match(std::string_view word, const Words& candidates);

// Rising numbers as "0-3,8".
std::string fold_ranges(const std::vector<int>& numbers);

}  // namespace weft
