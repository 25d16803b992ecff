#include "runtime/biased_lock.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace weft {
namespace {

// Revoking the bias costs microseconds, so threads that alternate must not keep winning it.
constexpr int entries_to_win_bias = 1000;
constexpr unsigned longest_nap_us = 10'000;

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

bool BiasedLock::register_process() { return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED); }

BiasedLock::BiasedLock(std::function<void()> on_slow_entry, std::function<void()> on_slow_exit)
    : may_bias_(register_process()),
      on_slow_entry_(std::move(on_slow_entry)),
      on_slow_exit_(std::move(on_slow_exit)) {}

BiasedLock::~BiasedLock() {
  for (Caller* caller = callers_; caller;) delete std::exchange(caller, caller->next);
}

Caller& BiasedLock::own_caller() {
  const void* thread = __builtin_thread_pointer();
  Caller* first = callers_.load(std::memory_order_acquire);
  for (Caller* caller = first; caller; caller = caller->next) {
    if (caller->thread == thread) return *caller;
  }
  auto* caller = new Caller{.thread = thread, .next = first};
  while (!callers_.compare_exchange_weak(caller->next, caller)) {
  }
  return *caller;
}

void BiasedLock::lock(Caller& caller, std::uint32_t depth) {
  ++contenders_;
  mutex_.lock();
  const Caller* biased = revoked_from_ = biased_to_.exchange(&nobody_);
  if (biased != &nobody_ && biased != &caller) {
    membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    // The holder may be short of a CPU, which frequent looks would only make worse.
    for (unsigned nap_us = 20; biased->depth.load(std::memory_order_acquire) != 0;) {
      usleep(nap_us);
      nap_us = std::min(nap_us * 3 / 2, longest_nap_us);
    }
  }
  --contenders_;
  ++turns_;
  caller.depth.store(depth, std::memory_order_relaxed);
  caller.locked = true;
  if (caller.role != Caller::Role::helper) on_slow_entry_();
  if (caller.role == Caller::Role::worker) entries_until_bias_ = entries_to_win_bias;
  if (caller.role != Caller::Role::program) return;

  if (last_caller_ && last_caller_ != &caller) {
    entries_until_bias_ = entries_to_win_bias;
  } else if (entries_until_bias_ > 0) {
    --entries_until_bias_;
  }
  last_caller_ = &caller;
  if (may_bias_ && entries_until_bias_ == 0 && sleepers == 0) {
    biased_to_.store(&caller, std::memory_order_release);
    caller.locked = false;
    mutex_.unlock();
  }
}

Caller& BiasedLock::enter_slowly(const char* call) {
  Caller& caller = own_caller();
  if (const std::uint32_t depth = caller.depth.load(std::memory_order_relaxed); depth != 0) {
    caller.depth.store(depth + 1, std::memory_order_relaxed);
    return caller;
  }
  lock(caller, 1);
  caller.call = call;
  if (profile_) caller.entered_ns = monotonic_ns();
  return caller;
}

void BiasedLock::leave_slowly(Caller& caller) {
  if (caller.depth.load(std::memory_order_relaxed) != 0) return;
  if (profile_ && caller.role == Caller::Role::program)
    profile_->add_call(caller.call, monotonic_ns() - caller.entered_ns);
  on_slow_exit_();
  caller.locked = false;
  if (std::exchange(gives_bias_back_, false) && may_bias_ && sleepers == 0)
    biased_to_.store(revoked_from_, std::memory_order_release);
  mutex_.unlock();
}

std::uint32_t BiasedLock::step_out(Caller& caller) {
  const std::uint32_t depth = caller.depth.load(std::memory_order_relaxed);
  caller.depth.store(0, std::memory_order_release);
  if (std::exchange(caller.locked, false)) mutex_.unlock();
  return depth;
}

void BiasedLock::step_in(Caller& caller, std::uint32_t depth) {
  if (biased_to_.load(std::memory_order_acquire) == &caller) {
    caller.depth.store(depth, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (biased_to_.load(std::memory_order_acquire) == &caller) return;
    caller.depth.store(0, std::memory_order_release);
  }
  lock(caller, depth);
}

void BiasedLock::pass(Caller& caller) {
  const std::uint32_t turn = turns_;
  const std::uint32_t depth = step_out(caller);
  // A mutex is not fair: without this the thread that let go would take it straight back.
  while (contended() && turns_ == turn) sched_yield();
  step_in(caller, depth);
}

void BiasedLock::start_profile(Profile& profile) {
  profile_ = &profile;
  may_bias_ = false;
  // Taking the mutex revokes the bias.
  Caller& caller = own_caller();
  const std::uint32_t depth = step_out(caller);
  lock(caller, depth);
  if (depth == 0) step_out(caller);
  for (Caller* other = callers_; other; other = other->next) other->entered_ns = monotonic_ns();
}

}  // namespace weft
