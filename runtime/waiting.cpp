// The one way to wait: spin, then yield, then sleep.
#include <algorithm>

#include "runtime/engine.hpp"
#include "runtime/helper.hpp"

namespace weft {
namespace {

constexpr std::int64_t spin_ns = 100'000;
// Waking costs tens of microseconds, so a rank with a CPU of its own stays awake for a good while.
constexpr std::int64_t awake_ns = 3'000'000;
constexpr unsigned yields_before_sleep_when_crowded = 48;

}  // namespace

std::int64_t next_timeout_ns(std::int64_t last_ns, Rest rest) {
  if (rest == Rest::deep) return std::clamp<std::int64_t>(last_ns * 8, 2'000'000, 500'000'000);
  return std::clamp<std::int64_t>(last_ns * 3 / 2, 50'000, 10'000'000);
}

void Engine::Waiter::begin() {
  caller_ = &engine_.lock_.own_caller();
  outer_note_ = std::exchange(caller_->note, &note_);
  idle_since_ns_ = caller_->waiting_since_ns = monotonic_ns();
  vain_yields_ = 0;
  drowsy_ = false;
  engine_.waiters_.store(engine_.waiters_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  // What this call did before it blocked may be what another thread sleeps for.
  engine_.wake_sleepers();
}

void Engine::Waiter::stir() {
  if (!caller_) begin();
  engine_.disarm();
  engine_.wake_sleepers();
  if (engine_.lock_.contended()) engine_.lock_.pass(*caller_);
  idle_since_ns_ = 0;
  vain_yields_ = 0;
  drowsy_ = false;
  spins_ = 0;
}

void Engine::Waiter::look_around() {
  if (engine_.idle_) return engine_.idle_();
  if (!caller_) begin();
  if (engine_.tracer) engine_.tracer->on_wait(*caller_);
  if (drowsy_) return doze();

  spins_ = 0;
  if (engine_.lock_.contended()) {
    engine_.lock_.pass(*caller_);
    drowsy_ = ++vain_yields_ > yields_before_sleep_when_crowded;
  } else if (engine_.crowded()) {
    drowsy_ = engine_.hogged() || ++vain_yields_ > yields_before_sleep_when_crowded;
    if (!drowsy_) engine_.yield();
  } else {
    const std::int64_t now_ns = monotonic_ns();
    if (idle_since_ns_ == 0) idle_since_ns_ = now_ns;
    drowsy_ = now_ns - idle_since_ns_ > (engine_.hogged() ? spin_ns : awake_ns);
    if (!drowsy_ && now_ns - idle_since_ns_ > spin_ns) engine_.yield();
  }
  if (drowsy_) {
    armed_rest_ = Rest::none;
    timeout_ns_ = 0;
  }
}

// Arming and sleeping take a turn each, so that the caller polls and looks at its condition between the two.
void Engine::Waiter::doze() {
  spins_ = ~0U / 2;
  if (armed_rest_ == Rest::none) {
    if (engine_.lock_.contended()) engine_.lock_.pass(*caller_);
    armed_wake_ups_ = engine_.wake_ups_;
    armed_rest_ = std::min(rest_, engine_.arm_drivers());
    if (caller_->role != Caller::Role::program) return;
    for (Driver* task : engine_.tasks_) armed_rest_ = std::min(armed_rest_, task->arm());
    return;
  }
  timeout_ns_ = next_timeout_ns(timeout_ns_, std::exchange(armed_rest_, Rest::none));
  if (!engine_.sleep(*caller_, armed_wake_ups_, timeout_ns_)) timeout_ns_ = 0;
}

void Engine::Waiter::finish() {
  caller_->note = outer_note_;
  engine_.disarm();
  engine_.wake_sleepers();
  engine_.waiters_.store(engine_.waiters_.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
  engine_.helper_->unpark();
  engine_.count_waiting(*caller_);
}

}  // namespace weft
