#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

// Names a range of a process's memory among that process's regions. Never reused.
using RegionId = std::uint64_t;

// All that another rank needs to reach a region. Its owner hands it out, as plain bytes.
struct RegionKey {
  RegionId id = 0;
  std::uint64_t size = 0;
  std::uint64_t segment = 0;  // the shareable pages that hold it, or 0
  std::uint64_t segment_offset = 0;
};

}  // namespace weft
