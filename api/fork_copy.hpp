// A child of fork() would share the pages that Weft has made shareable. Of those that the program takes for
// its own, it gets a copy instead, as of any other memory.
#pragma once

#include "runtime/bytes.hpp"

namespace weft {

// `pages` are, or are about to be, mapped from that offset of a file. Returns false if no handler can be set.
bool copy_at_fork(Bytes pages, int file, std::size_t file_offset);
void stop_copying_at_fork(const std::byte* pages);
// The file behind such pages, or -1 if there is none, or if the program has closed it.
int file_behind(const std::byte* pages);

}  // namespace weft
