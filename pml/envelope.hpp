#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "runtime/peer.hpp"

namespace weft {

// Keeps one communicator's or team's messages from every other's. Any one member makes it up and tells the
// others; it holds that member's number and a count, so it needs no agreement, no table, and is never used
// twice. A new context is a multiple of subcontexts_per_context, and its owner may use that many numbers from
// it up.
using ContextId = std::uint64_t;
inline constexpr ContextId subcontexts_per_context = 4;

// Contexts that exist from the start.
inline constexpr ContextId mpi_world_context = 1 * subcontexts_per_context;
inline constexpr ContextId mpi_self_context = 2 * subcontexts_per_context;
inline constexpr ContextId shmem_world_context = 3 * subcontexts_per_context;
inline constexpr ContextId shmem_shared_context = 4 * subcontexts_per_context;
inline constexpr ContextId first_made_context = 64 * subcontexts_per_context;

// A context that each member of a group can work out alone, from a key of at most 61 bits that names the
// group.
constexpr ContextId derived_context(std::uint64_t key) {
  return ContextId{1} << 63 | key * subcontexts_per_context;
}

inline constexpr Rank any_source = -1;
inline constexpr int any_tag = -1;

// What a message is matched by. `source` is the sender's rank in its own group; tags are not negative.
struct Envelope {
  ContextId context;
  Rank source;
  int tag;

  // Field by field: a wider copy could not take them from recent stores, and would wait for all earlier ones.
  void store_to(std::byte* out) const {
    std::memcpy(out, &context, sizeof context);
    std::memcpy(out + offsetof(Envelope, source), &source, sizeof source);
    std::memcpy(out + offsetof(Envelope, tag), &tag, sizeof tag);
  }
  bool operator==(const Envelope&) const = default;
};

}  // namespace weft
