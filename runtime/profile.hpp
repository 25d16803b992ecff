#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <unordered_map>

#include "runtime/peer.hpp"
#include "runtime/stack.hpp"

namespace weft {

// What one rank records for `mpirun --profile`. Whoever holds the engine may add to it.
struct Profile {
  struct CallTotals {
    std::uint64_t count = 0;
    std::int64_t total_ns = 0;
    std::int64_t waiting_ns = 0;
  };
  struct PeerTotals {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
    const char* transport = "";  // filled in when the rank finalizes
  };

  // One message, put, get or atomic of the program's, or one step of a collective.
  void add_transfer(Peer peer, std::uint64_t bytes) {
    ++sizes[std::bit_width(bytes)];
    PeerTotals& totals = peers[peer];
    ++totals.messages;
    totals.bytes += bytes;
  }

  // One call, on its own thread as it returns. Finding its site takes microseconds, so that is done for the
  // call that is running each time another `sample_ns` have been spent in calls.
  void add_call(const char* call, std::int64_t ns) {
    constexpr std::int64_t sample_ns = 100'000;
    constexpr int frames_to_the_program = 16;
    CallTotals& totals = calls[call];
    ++totals.count;
    totals.total_ns += ns;
    if ((unsampled_ns += ns) < sample_ns) return;
    site_ns[{call, Stack::of_this_thread(frames_to_the_program)}] += unsampled_ns - unsampled_ns % sample_ns;
    unsampled_ns %= sample_ns;
  }

  std::int64_t unsampled_ns = 0;
  std::map<std::pair<const char*, Stack>, std::int64_t> site_ns;
  bool finished = false;  // whether the rank has got to its end
  std::int64_t started_ns = 0;
  std::unordered_map<const char*, CallTotals> calls;
  std::unordered_map<Peer, PeerTotals> peers;
  std::array<std::uint64_t, 65> sizes{};  // by the bit width of the size
};

}  // namespace weft
