// A stream of puts, gets and atomics that is ordered and completed by itself. This is the slow path, which
// checks every argument and serves what the DirectMap does not. It needs the engine held, except where said.
#pragma once

#include <atomic>
#include <span>

#include "pml/group.hpp"
#include "spml/symmetric_memory.hpp"

namespace weft::spml {

// When an operation's local buffer is free or filled: as the call returns, or after the next quiet.
enum class Completion : bool { at_return, at_quiet };

// `count` blocks of `block_bytes`, whose starts lie a stride apart at each end.
struct Strides {
  std::size_t count;
  std::size_t block_bytes;
  std::ptrdiff_t local_stride_bytes;
  std::ptrdiff_t remote_stride_bytes;
};

// The bytes that strided blocks cover, from the lowest to the highest.
struct Footprint {
  Footprint(std::size_t count, std::size_t block_bytes, std::ptrdiff_t stride_bytes);
  const void* start(const void* first_block) const {
    return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(first_block) - lead_bytes);
  }

  std::size_t bytes;
  std::size_t lead_bytes;  // before the first block, with a negative stride
};

// Throws unless `pe` is a member's number.
Peer peer_of(const Group& group, int pe);

class Context {
 public:
  // PEs are numbered as in `group`.
  Context(SymmetricMemory& memory, Ref<const Group> group)
      : memory_(memory),
        group_(std::move(group)),
        ledger_(memory.remote(), {.kind = WaitNote::Kind::memory}) {}
  Context(const Context&) = delete;

  // These three need no engine. The first answers -1 for a PE that is out of range.
  int world_pe(int pe) const { return pe >= 0 && pe < group_->size() ? index_of(group_->peer(pe)) : -1; }
  bool needs_quiet() const { return !ledger_.is_settled(); }
  bool needs_fence() const { return needs_fence_.load(std::memory_order_acquire); }

  void put(void* dest, const void* source, std::size_t bytes, int pe, Completion completion);
  void get(void* dest, const void* source, std::size_t bytes, int pe, Completion completion);
  void put_strided(void* dest, const void* source, const Strides& strides, int pe);
  void get_strided(void* dest, const void* source, const Strides& strides, int pe);
  // `old_value` may be null.
  void atomic(const void* word, const Atomic& atomic, void* old_value, int pe, Completion completion);
  void put_and_signal(void* dest, const void* source, std::size_t bytes, std::uint64_t* signal,
                      const Atomic& update, int pe, Completion completion);

  // A caller that has also stored through a mapping adds the CPU's fence to these.
  void fence();
  void quiet();
  void quiet(std::span<const int> pes);

 private:
  Target reach(const char* argument, const void* address, std::size_t bytes, int pe, Access access);
  void count(const Target& target, std::size_t bytes) const;
  void put(void* dest, const Target& target, const void* source, std::size_t bytes, Completion completion);
  void atomic(const void* word, const Target& target, const Atomic& atomic, void* old_value,
              Completion completion);
  void posted(rma::Channel& channel, rma::Ticket ticket, Completion completion);
  void fenced(std::uint64_t covered);

  SymmetricMemory& memory_;
  Ref<const Group> group_;
  rma::Ledger ledger_;
  std::uint64_t posts_ = 0;  // that something later could overtake
  std::atomic<bool> needs_fence_ = false;
};

}  // namespace weft::spml
