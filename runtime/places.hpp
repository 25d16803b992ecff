// Where on its host this process runs.
#pragma once

#include <hwloc.h>

#include <span>
#include <vector>

namespace weft {

// For each type, the number of the one such resource that holds all of this thread's CPUs, or -1. It reads
// the host's topology, which is slow, and throws Errc::system if it cannot.
std::vector<int> own_places_among(std::span<const hwloc_obj_type_t> types);

}  // namespace weft
