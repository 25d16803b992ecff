#pragma once

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <utility>

#include "osc/lock.hpp"
#include "runtime/cpu.hpp"
#include "runtime/peer.hpp"

namespace weft::osc {

// A mutex between processes that outlives the death of its holder. Nobody waits for anything while holding
// it.
class HostMutex {
 public:
  HostMutex() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &attributes);
    pthread_mutexattr_destroy(&attributes);
  }
  HostMutex(const HostMutex&) = delete;

  void lock() {
    if (pthread_mutex_lock(&mutex_) == EOWNERDEAD) pthread_mutex_consistent(&mutex_);
  }
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_;
};

// The state of one rank's window that the other ranks of its host map. They may be of other jobs, so it names
// them by their ranks in the window.
struct alignas(cache_line_bytes) Control {
  static constexpr LockWord::Ticket named_waiters = 64;
  static constexpr std::size_t stripe_bytes = 64;

  Control() {
    for (std::atomic<Rank>& slot : waiters) slot.store(-1, std::memory_order_relaxed);
  }
  std::atomic<Rank>& waiter(LockWord::Ticket ticket) { return waiters[ticket % named_waiters]; }

  bool try_redeem(LockWord::Ticket ticket, LockMode mode) {
    if (!lock.try_redeem(ticket, mode)) return false;
    ++redeemed;
    return true;
  }
  // Whether an origin's lock_all may pass a queue. It passes each head once, so that no writer starves.
  // `passed` is that origin's own, and at first 0.
  bool may_pass(std::uint64_t& passed) const {
    const std::uint64_t head = redeemed.load() + 1;
    return std::exchange(passed, head) != head;
  }

  // Accumulates hold `updates` and use vector kernels. A single element is updated with one atomic
  // instruction instead, and from then on so is all that begins in its stripe.
  bool is_lock_free(std::uint64_t offset) const {
    return lock_free[offset / stripe_bytes % lock_free.size()].load(std::memory_order_acquire);
  }
  void go_lock_free(std::uint64_t offset) {
    if (is_lock_free(offset)) return;
    const std::lock_guard held(updates);
    any_lock_free = lock_free[offset / stripe_bytes % lock_free.size()] = true;
  }
  // How many of `bytes` from an offset lie in stripes of the same kind. Those that are not lock-free stay so
  // only while the mutex is held.
  std::size_t bytes_alike(std::uint64_t offset, std::size_t bytes, bool kind) const {
    if (!kind && !any_lock_free) return bytes;
    std::size_t alike = stripe_bytes - offset % stripe_bytes;
    // No stripe changes meanwhile, so memchr may read the flags.
    for (std::size_t stripe = (offset + alike) / stripe_bytes % lock_free.size(); !kind && alike < bytes;
         stripe = 0) {
      const auto* flags = reinterpret_cast<const char*>(&lock_free[stripe]);
      const std::size_t count = std::min(lock_free.size() - stripe, (bytes - alike - 1) / stripe_bytes + 1);
      const auto* found = static_cast<const char*>(std::memchr(flags, 1, count));
      alike += (found ? found - flags : count) * stripe_bytes;
      if (found) break;
    }
    while (alike < bytes && is_lock_free(offset + alike) == kind) alike += stripe_bytes;
    return std::min(alike, bytes);
  }

  LockWord lock;
  std::atomic<std::uint32_t> parked = 0;  // lock requests that the owner keeps for ranks that cannot map this
  std::atomic<std::uint64_t> redeemed = 0;
  std::array<std::atomic<Rank>, named_waiters> waiters;  // whom to wake, for the tickets nearest the head
  alignas(cache_line_bytes) std::atomic<std::uint64_t> detaches = 0;
  std::array<std::atomic<bool>, 1024> lock_free{};  // a larger window's stripes share these in turn
  alignas(cache_line_bytes) HostMutex updates;
  bool any_lock_free = false;  // under the mutex
};

}  // namespace weft::osc
