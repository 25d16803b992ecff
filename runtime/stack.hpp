// Where a thread is in the program. A frame travels as the line "hexadecimal-offset file".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

struct Frame {
  const char* file;  // empty for the program itself
  std::uintptr_t offset;
};

// Allocates nothing, so a signal handler may call it.
Frame locate_frame(const void* address);

class Stack {
 public:
  // Takes a microsecond or more.
  static Stack of_this_thread(int most_frames);

  // The lines of the frames from the program's call into Weft outwards.
  std::string program_frames(int most) const;

  bool operator<(const Stack& other) const { return returns_ < other.returns_; }

 private:
  std::vector<void*> returns_;
};

}  // namespace weft
