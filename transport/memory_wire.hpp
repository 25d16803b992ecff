// The messages of remote memory, for windows, OpenSHMEM and files alike.
//
// An *origin* sends *requests* to a *target* on a *channel*. Each is whole in itself, so that the target can
// hold it back. Those of one channel are applied in order and answered in order, so an answer proves all that
// went before it.
#pragma once

#include <span>

#include "runtime/peer.hpp"
#include "runtime/runs.hpp"
#include "transport/message.hpp"
#include "transport/region.hpp"

namespace weft::rma {

// Each is a message, or the header of a bulk transfer: the data of a long put or of a long get's answer.
inline constexpr Kind request_kind = first_kind::memory;
inline constexpr Kind reply_kind = first_kind::memory + 1;

// Names a channel among those of its origin.
using ChannelId = std::uint32_t;

// Those with a star are for the owner of the region to serve.
enum class Action : std::uint8_t {
  put,
  update,      // Update
  accumulate,  // *
  lock,        // *
  unlock,      // *
  complete,    // * an origin's access epoch has ended
  // The rest are answered.
  get,
  long_get,          // the size, in 8 bytes
  fetch,             // Update
  fetch_accumulate,  // *
  locate,            // *
  flush,
};

// Followed by the runs, the details that the action has, and the operand.
struct Request {
  bool wants_answer() const { return action >= Action::get; }

  RegionId region;
  std::int64_t offset;  // of the one block that it is for, if it has no runs
  ChannelId channel;
  std::uint16_t bytes;
  std::uint8_t run_count;
  Action action;
};

struct Update {
  std::uint64_t operand;
  std::uint64_t compare;
  std::uint64_t op;
};

// Followed by the data that was fetched, or by a Fault.
struct Reply {
  ChannelId channel;
  std::uint16_t is_answer;  // a request that wants none still gets a reply if it fails
  std::uint16_t failed;
};

// Why a request was not applied.
struct Fault {
  enum class Reason : std::uint32_t { outside, withdrawn, member_lost };

  Reason reason;
  Rank lost = 0;  // the member that may hold the lock for ever
  std::int64_t offset = 0;
  std::uint64_t bytes = 0;
};

// A *piece* is a part of an operation whose runs and data fit one message.
inline constexpr std::size_t max_piece_bytes = max_message_bytes - 64;
inline constexpr std::size_t max_piece_runs = max_piece_bytes / sizeof(Run);
static_assert(max_piece_runs <= UINT8_MAX);

inline void gather_runs(const std::byte* base, std::span<const Run> runs, std::byte* packed) {
  for (const Run& run : runs) {
    copy_strided(packed, run.bytes, displaced(base, run.offset), run.stride, run.count, run.bytes);
    packed += run.count * run.bytes;
  }
}

inline void scatter_runs(std::byte* base, std::span<const Run> runs, const std::byte* packed) {
  for (const Run& run : runs) {
    copy_strided(displaced(base, run.offset), run.stride, packed, run.bytes, run.count, run.bytes);
    packed += run.count * run.bytes;
  }
}

}  // namespace weft::rma
