#pragma once

#include <exception>

#include "io/disk_file.hpp"
#include "io/hints.hpp"
#include "io/stream.hpp"
#include "io/view.hpp"

namespace weft::io {

// One read or write of the program's.
struct Access : Counted {
  Direction direction = Direction::read;
  bool collective = false;
  View view;
  Range range;
  Stream stream;
  // A collective access that has failed on its arguments still takes part, with an empty range.
  std::exception_ptr failure;
  bool done = false;
};

// Moves the data between this rank and the file, with no other rank's help. Call it away from the engine.
void access_independently(DiskFile& file, Access& access, const Hints& hints);

}  // namespace weft::io
