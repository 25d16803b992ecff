#include "runtime/engine.hpp"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include "runtime/helper.hpp"

namespace weft {

Engine::Engine(Options options)
    : lock_([this] { helper_->hand_back(); }, [this] { wake_sleepers(); }),
      outnumbered_(options.crowded),
      idle_(std::move(options.idle)),
      helper_(std::make_unique<Helper>(*this)) {
  if (!idle_) bell_.emplace();
  set_crowded(options.crowded || idle_);
}

Engine::~Engine() { stop_helper(); }

Engine::Away::Away(Engine& engine, const WaitNote* note)
    : engine_(engine), caller_(engine.lock_.own_caller()), note_(note) {
  if (note) {
    caller_.note = note;
    caller_.waiting_since_ns = monotonic_ns();
  }
  engine_.wake_sleepers();
  depth_ = engine_.lock_.step_out(caller_);
}

Engine::Away::~Away() {
  engine_.lock_.step_in(caller_, depth_);
  caller_.call = call_;
  caller_.entered_ns = entered_ns_;
  caller_.note = outer_note_;
  if (note_) engine_.count_waiting(caller_);
}

void Engine::count_waiting(const Caller& caller) const {
  if (profile() && caller.role == Caller::Role::program)
    profile()->calls[caller.call].waiting_ns += monotonic_ns() - caller.waiting_since_ns;
}

void Engine::run_as(Caller::Role role, const std::function<void()>& body) {
  Caller& caller = lock_.own_caller();
  caller.role = role;
  body();
  // The next thread to start may get this one's address, and with it its Caller.
  caller.role = Caller::Role::program;
}

void Engine::add_driver(Driver& driver) {
  drivers_.push_back(&driver);
  wake_sleepers();
}

void Engine::add_task(Driver& task) { tasks_.push_back(&task); }

void Engine::remove_task(Driver& task) { std::erase(tasks_, &task); }

void Engine::start_helper(std::function<void(const char*)> on_error) { helper_->start(std::move(on_error)); }

void Engine::stop_helper() { helper_->stop(); }

void Engine::serve(int fd, std::function<bool()> action) { helper_->serve(fd, std::move(action)); }

bool Engine::poll_tasks() {
  if (lock_.own_caller().role != Caller::Role::program) return false;
  bool busy = false;
  // From the back, since a task may remove itself or add another.
  for (std::size_t i = tasks_.size(); i-- > 0;) {
    if (i < tasks_.size()) busy |= tasks_[i]->poll();
  }
  return busy;
}

bool Engine::progress() {
  const bool busy = poll();
  if (tracer) tracer->on_poll(lock_.own_caller(), busy);
  if (busy) {
    vain_polls_ = 0;
    return true;
  }
  if (lock_.contended()) {
    wake_sleepers();
    lock_.pass(lock_.own_caller());
  } else if (++vain_polls_ > 16 * spins_per_look_) {
    vain_polls_ = 0;
    yield();
  }
  return false;
}

void Engine::set_crowded(bool crowded) {
  crowded_.store(crowded, std::memory_order_relaxed);
  spins_per_look_ = crowded ? 0 : 64;
}

// Counting ranks and CPUs would miss other jobs, threads and containers, so watch whether yields switch.
// Ranks hand the CPU back soon. A stranger that keeps it for a whole time slice is no reason to yield more.
void Engine::yield() {
  if (idle_) return idle_();
  constexpr std::int64_t ranks_turn_ns = 500'000;
  constexpr std::int64_t time_slice_ns = 1'000'000;
  const std::int64_t before_ns = monotonic_ns();
  sched_yield();
  const std::int64_t away_ns = monotonic_ns() - before_ns;
  if (!outnumbered_) yielded_ns_ += away_ns;
  // A round of many ranks takes a while too.
  const bool is_long = away_ns > (outnumbered_ ? 2 : 1) * time_slice_ns;
  if (is_long) hogged_until_ns_ = before_ns + away_ns + std::popcount(long_yields_) * 4 * time_slice_ns;
  long_yields_ = long_yields_ << 1 | (is_long ? 1 : 0);
  const unsigned sample = crowded() ? 128 : 8;
  if (++yields_ < sample && yielded_ns_ < 16 * ranks_turn_ns) return;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  const long switches = usage.ru_nivcsw - std::exchange(switches_seen_, usage.ru_nivcsw);
  set_crowded(switches >= 4 && yielded_ns_ < std::min<long>(switches, yields_) * ranks_turn_ns);
  yields_ = 0;
  yielded_ns_ = 0;
}

Rest Engine::arm_drivers() {
  if (!std::exchange(armed_, true)) armed_since_ns_ = monotonic_ns();
  Rest rest = Rest::deep;
  for (Driver* driver : drivers_) rest = std::min(rest, driver->arm());
  return rest;
}

void Engine::disarm() {
  if (!std::exchange(armed_, false)) return;
  for (Driver* driver : drivers_) driver->disarm();
  wake_sleepers();
}

void Engine::woke() {
  for (Driver* driver : drivers_) driver->woke();
}

void Engine::interrupt() {
  if (!bell_) return;
  bell_->ring();
  ++wake_ups_;
  syscall(SYS_futex, &wake_ups_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Engine::wake_sleepers() {
  if (lock_.sleepers.load(std::memory_order_relaxed) != 0) interrupt();
}

bool Engine::sleep(Caller& caller, std::uint32_t wake_ups, std::int64_t timeout_ns) {
  const timespec timeout{timeout_ns / 1'000'000'000, timeout_ns % 1'000'000'000};
  const bool watching = !std::exchange(watched_, true);
  std::array<pollfd, 8> fds{{{bell_->fd(), POLLIN, 0}}};
  nfds_t fd_count = 1;
  for (const Driver* driver : drivers_) {
    if (driver->wake_fd() >= 0) fds.at(fd_count++) = {driver->wake_fd(), POLLIN, 0};
  }

  ++lock_.sleepers;
  const std::uint32_t depth = lock_.step_out(caller);
  const bool timed_out = watching
                             ? ppoll(fds.data(), fd_count, &timeout, nullptr) == 0
                             : syscall(SYS_futex, &wake_ups_, FUTEX_WAIT_PRIVATE, wake_ups, &timeout) != 0;
  --lock_.sleepers;
  lock_.step_in(caller, depth);

  if (watching) {
    watched_ = false;
    if (fds[0].revents != 0) bell_->silence();
    woke();
    // A timer may have failed a peer, and another sleeper may be waiting for that one.
    if (timed_out && timeout.tv_nsec > 100'000'000) wake_sleepers();
  }
  return timed_out;
}

}  // namespace weft
