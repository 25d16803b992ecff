// The one way to wait: spin, then yield, then sleep.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "runtime/engine.hpp"
#include "runtime/helper.hpp"

namespace weft {
namespace {

constexpr std::int64_t spin_ns = 100'000;
// Waking costs tens of microseconds, so a rank with a CPU of its own stays awake for as long as its peers are
// likely to compute. A wait that has outlasted that is cheap from then on.
constexpr std::int64_t awake_ns = 110'000'000;
constexpr std::int64_t awake_again_ns = 3'000'000;
constexpr std::int64_t longest_sleep_ns = 500'000'000;
constexpr std::int64_t longest_stand_by_ns = 500'000;
constexpr unsigned yields_before_sleep_when_crowded = 48;

}  // namespace

std::int64_t next_timeout_ns(std::int64_t last_ns, Rest rest) {
  if (rest == Rest::deep) return std::clamp<std::int64_t>(last_ns * 8, 2'000'000, longest_sleep_ns);
  return std::clamp<std::int64_t>(last_ns * 3 / 2, 50'000, 10'000'000);
}

void Engine::Waiter::begin() {
  caller_ = &engine_.lock_.own_caller();
  outer_note_ = std::exchange(caller_->note, &note_);
  idle_since_ns_ = caller_->waiting_since_ns = monotonic_ns();
  vain_yields_ = 0;
  next_yield_ns_ = 0;
  drowsy_ = has_slept_ = relieved_ = false;
  engine_.waiters_.store(engine_.waiters_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  // What this call did before it blocked may be what another thread sleeps for.
  engine_.wake_sleepers();
}

void Engine::Waiter::stir() {
  if (!caller_) begin();
  engine_.disarm();
  engine_.wake_sleepers();
  // What this thread finds while another wants the engine is likely the other's.
  if (engine_.lock_.contended()) {
    engine_.lock_.pass(*caller_);
  } else {
    vain_yields_ = 0;
  }
  idle_since_ns_ = 0;
  drowsy_ = false;
  spins_ = 0;
}

void Engine::Waiter::look_around() {
  if (engine_.idle_) return engine_.idle_();
  caller_ ? engine_.wake_finished_sleepers() : begin();
  if (engine_.tracer) engine_.tracer->on_wait(*caller_);
  if (drowsy_) return doze();
  spins_ = 0;
  drowsy_ = !stay_awake();
  next_rest_ = Rest::none;
  timeout_ns_ = 0;
}

bool Engine::Waiter::stay_awake() {
  if (engine_.lock_.contended()) {
    engine_.lock_.pass(*caller_);
    relieved_ = true;
    return ++vain_yields_ <= yields_before_sleep_when_crowded;
  }
  if (engine_.crowded()) {
    if (engine_.hogged() || ++vain_yields_ > yields_before_sleep_when_crowded) return false;
    engine_.yield();
    return true;
  }
  const std::int64_t now_ns = monotonic_ns();
  engine_.mind_alarm(now_ns);
  if (idle_since_ns_ == 0) idle_since_ns_ = now_ns;
  const std::int64_t idle_ns = now_ns - idle_since_ns_;
  if (idle_ns <= spin_ns) return true;
  const bool is_patient = !has_slept_ && caller_->role == Caller::Role::program;
  if (engine_.hogged() || idle_ns > (is_patient ? awake_ns : awake_again_ns)) return false;
  // Ever more seldom, since a message that comes during a system call waits for its end.
  if (now_ns >= next_yield_ns_) {
    next_yield_ns_ = now_ns + idle_ns / 256;
    engine_.yield();
  }
  return true;
}

// Arming and sleeping take a turn each, so that the caller polls and looks at its condition between the two.
void Engine::Waiter::doze() {
  spins_ = ~0U / 2;
  // A task may have let another thread in since the last turn.
  const bool is_stale =
      next_rest_ != Rest::none &&
      ((duty_ == Duty::follow) != (engine_.watcher_ != nullptr) || (duty_ == Duty::watch && !engine_.armed_));
  if (next_rest_ == Rest::none || is_stale) return choose_duty();
  timeout_ns_ = next_timeout_ns(timeout_ns_, std::exchange(next_rest_, Rest::none));
  if (!sleep()) timeout_ns_ = 0;
}

void Engine::Waiter::choose_duty() {
  if (engine_.lock_.contended()) {
    engine_.lock_.pass(*caller_);
    relieved_ = true;
  }
  duty_ = engine_.watcher_ ? Duty::follow : relieved_ ? Duty::stand_by : Duty::watch;
  next_rest_ = duty_ == Duty::watch ? std::min(rest_, engine_.arm_drivers()) : rest_;
  if (caller_->role != Caller::Role::program) return;
  for (Driver* task : engine_.tasks_) next_rest_ = std::min(next_rest_, task->arm());
}

bool Engine::Waiter::sleep() {
  std::array<pollfd, 8> fds{{{engine_.bell_->fd(), POLLIN, 0}}};
  std::size_t fd_count = 1;
  for (const Driver* driver : engine_.drivers_) {
    if (duty_ == Duty::watch && driver->wake_fd() >= 0) fds.at(fd_count++) = {driver->wake_fd(), POLLIN, 0};
  }
  const std::uint32_t polls = engine_.poll_count();
  roused_ = 0;
  has_slept_ = true;
  if (duty_ != Duty::follow) engine_.watcher_ = this;
  engine_.sleepers_.push_back(this);
  ++engine_.lock_.sleepers;
  const std::uint32_t depth = engine_.lock_.step_out(*caller_);
  const bool timed_out = block({fds.data(), fd_count});
  --engine_.lock_.sleepers;
  engine_.lock_.step_in(*caller_, depth);
  std::erase(engine_.sleepers_, this);

  relieved_ = roused_ != 0 || (duty_ == Duty::watch && engine_.poll_count() != polls);
  if (duty_ == Duty::follow) return timed_out;
  engine_.watcher_ = nullptr;
  if (roused_ != 0 || fds[0].revents != 0) engine_.bell_->silence();
  engine_.woke();
  return timed_out;
}

bool Engine::Waiter::block(std::span<pollfd> fds) {
  const auto run_out = [&](std::int64_t ns) {
    const timespec timeout{ns / 1'000'000'000, ns % 1'000'000'000};
    return duty_ == Duty::follow ? syscall(SYS_futex, &roused_, FUTEX_WAIT_PRIVATE, 0, &timeout) != 0
                                 : ppoll(fds.data(), fds.size(), &timeout, nullptr) == 0;
  };
  if (duty_ != Duty::stand_by) return run_out(timeout_ns_);
  for (std::int64_t slept_ns = 0; slept_ns < longest_sleep_ns;) {
    const std::uint32_t polls = engine_.poll_count();
    const std::int64_t nap_ns = std::clamp<std::int64_t>(slept_ns, 20'000, longest_stand_by_ns);
    if (!run_out(nap_ns)) return false;
    if (engine_.poll_count() == polls) break;
    slept_ns += nap_ns;
  }
  return true;
}

void Engine::Waiter::rouse() {
  if (std::exchange(roused_, 1) != 0) return;
  if (duty_ != Duty::follow) return engine_.bell_->ring();
  syscall(SYS_futex, &roused_, FUTEX_WAKE_PRIVATE, 1);
}

void Engine::Waiter::rouse_if_done(bool has_tasks) {
  try {
    if (roused_ == 0 && ((has_tasks && caller_->role == Caller::Role::program) || holds_(condition_)))
      rouse();
  } catch (const std::exception&) {
    rouse();  // to meet the error on its own thread
  }
}

void Engine::Waiter::finish() {
  caller_->note = outer_note_;
  engine_.disarm();
  --engine_.waiters_;
  engine_.helper_->unpark();
  engine_.count_waiting(*caller_);
}

}  // namespace weft
