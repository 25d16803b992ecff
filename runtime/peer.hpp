#pragma once

#include <cstdint>

namespace weft {

// A process, by its index in this process's PeerTable. Those of the own job come first, numbered as in
// MPI_COMM_WORLD. A Rank is a position in some group of peers.
enum class Peer : std::int32_t { none = -1 };
using Rank = int;

constexpr int index_of(Peer peer) { return static_cast<int>(peer); }

inline constexpr int max_job_size = 1 << 20;

}  // namespace weft
