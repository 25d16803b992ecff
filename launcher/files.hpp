#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/job/words.hpp"
#include "runtime/posix.hpp"

namespace weft::launcher {

// Nothing, with errno set, if it cannot be read or is larger than any list of hosts could be.
std::optional<std::string> try_read_file(const std::string& path);

// The same, but it throws "cannot read the <kind> <path>".
std::string contents_of(const char* kind, const std::string& path);

// The numbers among the names in a folder, such as the processes in /proc.
std::vector<int> numbered_entries(const char* folder);

// Blocks until all is written. Returns false, with errno set, if it cannot be.
bool write_all(int fd, std::string_view data);

// Makes the folders on the way to it too.
Fd create_file(const std::string& path, int flags);

// Calls `take` with each line of a file that people write, less its comment, unless that leaves it blank. An
// error from `take` gets the file's name and the line's number.
void for_each_line(std::string_view text, const std::string& file_name,
                   const std::function<void(const std::string&)>& take);

// The same for lines of words as a shell would split them, with quotes and continued lines but no expansion.
void for_each_command(std::string_view text, const std::string& file_name,
                      const std::function<void(const Words&)>& take);

// Text from outside, cut short and with no control characters, for a message.
std::string printable(std::string_view text);

}  // namespace weft::launcher
