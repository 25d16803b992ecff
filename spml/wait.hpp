// Conditions on a PE's own symmetric words, and waiting for other PEs to meet them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/cpu.hpp"
#include "spml/direct_map.hpp"
#include "transport/transport.hpp"

namespace weft::spml {

// Has a bit for each outcome that satisfies it: 1 for less, 2 for equal and 4 for greater.
struct Comparison {
  bool valid() const { return outcomes >= 1 && outcomes <= 6; }
  template <class T>
  bool operator()(T seen, T wanted) const {
    return (outcomes >> ((seen >= wanted) + (seen > wanted)) & 1) != 0;
  }

  int outcomes;
};

// Old programs wait on words that are not aligned, which can only be read as well as the CPU happens to.
template <class T>
T load_word(const T* word) {
  if (reinterpret_cast<std::uintptr_t>(word) % sizeof(T) == 0) [[likely]]
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
  T value;
  std::memcpy(&value, static_cast<const void*>(word), sizeof value);
  std::atomic_thread_fence(std::memory_order_acquire);
  return value;
}

// The first stage of a wait, which needs no engine. Returns whether it was enough.
template <class Done>
[[gnu::always_inline]] inline bool spin_until(const DirectMap& direct, Done&& done) {
  for (unsigned left = direct.spins.load(std::memory_order_relaxed); !done(); --left) {
    if (left == 0) return false;
    cpu_relax();
  }
  return true;
}

// The first PE that has failed, or Peer::none. The peers of other jobs are no PEs.
inline Peer lost_pe(const Transport& transport) {
  for (const Peer peer : transport.failed_peers()) {
    if (!transport.job().peers().is_guest(peer)) return peer;
  }
  return Peer::none;
}

// The second stage. Any PE might be the one to meet the condition, so it throws when any fails.
template <class Done>
void wait_until(Transport& transport, Done&& done, Peer awaited = Peer::none, Rest rest = Rest::light) {
  bool met = false;
  transport.engine().wait([&] { return (met = done()) || lost_pe(transport) != Peer::none; },
                          {.kind = WaitNote::Kind::memory, .peer = awaited}, rest);
  if (!met) throw transport.failure(lost_pe(transport));
}

// An array of words, less those with a status other than zero, and what each is compared with.
template <class T>
struct WaitSet {
  static constexpr std::size_t none = SIZE_MAX;

  bool includes(std::size_t index) const { return !status || status[index] == 0; }
  bool met(std::size_t index) const { return comparison(load_word(words + index), wanted(index)); }
  // The program's type may be another one of the same width.
  T wanted(std::size_t index) const {
    T value;
    std::memcpy(&value, values + index * value_step, sizeof value);
    return value;
  }

  bool empty() const {
    for (std::size_t index = 0; index < count; ++index) {
      if (includes(index)) return false;
    }
    return true;
  }

  // The first word from `index` on that does not meet its condition, or `count`.
  std::size_t first_unmet(std::size_t index) const {
    while (index < count && (!includes(index) || met(index))) ++index;
    return index;
  }

  // The first word that meets its condition, going round from `start`.
  std::size_t any_met(std::size_t start) const {
    for (std::size_t step = 0, index = start; step < count; ++step, ++index) {
      if (index == count) index = 0;
      if (includes(index) && met(index)) return index;
    }
    return none;
  }

  std::size_t list_met(std::size_t* indices) const {
    std::size_t listed = 0;
    for (std::size_t index = 0; index < count; ++index) {
      if (includes(index) && met(index)) indices[listed++] = index;
    }
    return listed;
  }

  const T* words;
  std::size_t count;
  const int* status;
  Comparison comparison;
  const T* values;
  std::size_t value_step;  // 0 if one value serves all
};

}  // namespace weft::spml
