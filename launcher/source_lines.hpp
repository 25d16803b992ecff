// From the frames that ranks send, lines of "hexadecimal-offset file", to places in the source.
#pragma once

#include <map>

#include "runtime/job/words.hpp"

namespace weft::launcher {

// By frame: "solve at /src/solve.c:12 (/bin/prog+0x2370)". The source is named if the file has debug
// information and addr2line is installed, and takes no more than a few seconds for all. Functions that it was
// inlined into follow, a line each.
std::map<std::string, std::string> describe_frames(const Words& frames);
inline std::string innermost(const std::string& described) {
  return described.substr(0, described.find('\n'));
}

// A numbered line for each frame as far as main, each beginning with a newline.
std::string describe_stack(std::string_view frames);
std::string describe_stack(std::string_view frames, const std::map<std::string, std::string>& described);

}  // namespace weft::launcher
