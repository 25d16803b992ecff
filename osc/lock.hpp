// The reader-writer lock of one rank's window: one word, which the ranks of its host work on directly and its
// owner works on for everyone else. A request that cannot be met at once takes a ticket, and tickets are
// served in order, so neither kind starves. Nothing here waits or wakes.
#pragma once

#include <atomic>
#include <cstdint>

namespace weft::osc {

enum class LockMode : std::uint8_t {
  none,
  shared,
  exclusive,
  // Shared, but it passes the queue and waits only for an exclusive holder. It is for lock_all, whose
  // rank may already hold what a queued writer is waiting for.
  joining,
};

class LockWord {
 public:
  using Ticket = std::uint32_t;

  // Takes a shared or exclusive lock if nobody is in the way or in the queue.
  bool try_acquire(LockMode mode) {
    std::uint64_t seen = mode == LockMode::exclusive ? 0 : word_.load(std::memory_order_relaxed) & field_mask;
    return word_.compare_exchange_strong(seen, seen + weight(mode));
  }

  // A joining reader counts at once, which keeps later writers out, and holds the lock once joined().
  void join() { word_.fetch_add(one_reader); }
  bool joined() const { return !(word_.load() & writer); }

  Ticket enqueue() {
    const std::uint64_t before = word_.fetch_add(one_waiter);
    return (head_of(before) + waiters_of(before)) & field_mask;
  }
  Ticket head() const { return head_of(word_.load()); }
  Ticket places_before(Ticket ticket) const { return (ticket - head()) & field_mask; }
  bool has_queue() const { return waiters_of(word_.load()) != 0; }

  // Takes the lock and leaves the queue, if this ticket is its head and no holder is in the way.
  bool try_redeem(Ticket ticket, LockMode mode) {
    const std::uint64_t in_the_way = mode == LockMode::exclusive ? holders_mask : writer;
    std::uint64_t seen = word_.load();
    while (head_of(seen) == ticket && !(seen & in_the_way)) {
      // An empty queue starts again from ticket 0, so that a free lock is a word of zero.
      const std::uint64_t rest = waiters_of(seen) == 1 ? seen & holders_mask : seen - one_waiter + one_served;
      if (word_.compare_exchange_weak(seen, rest + weight(mode))) return true;
    }
    return false;
  }

  bool is_held(LockMode mode) const {
    return word_.load() & (mode == LockMode::exclusive ? writer : field_mask);
  }
  // Returns whether someone who waits can now go on.
  bool release(LockMode mode) {
    const std::uint64_t before = word_.fetch_sub(weight(mode));
    return before != weight(mode) && (mode == LockMode::exclusive || (before & holders_mask) == one_reader);
  }

 private:
  // From the low end: readers, the writer, waiters, and the ticket at the head.
  static constexpr int field_bits = 21;
  static constexpr std::uint64_t field_mask = (std::uint64_t{1} << field_bits) - 1;
  static constexpr std::uint64_t one_reader = 1;
  static constexpr std::uint64_t writer = one_reader << field_bits;
  static constexpr std::uint64_t one_waiter = writer << 1;
  static constexpr std::uint64_t one_served = one_waiter << field_bits;
  static constexpr std::uint64_t holders_mask = one_waiter - 1;

  static std::uint64_t weight(LockMode mode) { return mode == LockMode::exclusive ? writer : one_reader; }
  static Ticket waiters_of(std::uint64_t word) { return word / one_waiter & field_mask; }
  static Ticket head_of(std::uint64_t word) { return word / one_served; }

  std::atomic<std::uint64_t> word_ = 0;
};

}  // namespace weft::osc
