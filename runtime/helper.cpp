#include "runtime/helper.hpp"

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/error.hpp"

namespace weft {
namespace {

// Each tick takes the CPU from the program for some microseconds, so ticks slow down while they find it
// polling.
constexpr std::int64_t shortest_tick_ns = 1'000'000;
constexpr std::int64_t longest_tick_ns = 4'000'000;
constexpr std::int64_t longest_crowded_tick_ns = 32'000'000;
// A program that has left work to the helper, as by spinning on a plain variable, will soon do so again.
constexpr int short_ticks_after_work = 32;

// Since Linux 6.12 a thread that wakes takes the CPU at once only if it has the shorter time slice.
void ask_for_short_slices() {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

void Helper::watch(int fd, bool wanted) {
  epoll_event event{EPOLLIN, {.fd = fd}};
  if (epoll_ctl(fds_->epoll.get(), wanted ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, fd, &event) != 0 && wanted)
    fail_system("watch a descriptor");
}

void Helper::watch_drivers(bool wanted) {
  for (const Driver* driver : engine_.drivers_) {
    if (driver->wake_fd() >= 0) watch(driver->wake_fd(), wanted);
  }
}

void Helper::start(std::function<void(const char*)> on_error) {
  fds_.emplace(Descriptors{Fd::checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor")});
  for (const int fd : {fds_->stop.fd(), fds_->tick.fd(), fds_->alarms[0].fd(), fds_->alarms[1].fd()})
    watch(fd, true);
  for (const auto& [fd, action] : services_) watch(fd, true);
  stopping_ = false;
  thread_ = start_thread("weft-helper", [this, on_error = std::move(on_error)] {
    try {
      engine_.run_as(Caller::Role::helper, [this] { run(); });
    } catch (const std::exception& error) {
      on_error(error.what());
    }
  });
}

void Helper::stop() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  fds_->stop.ring();
  thread_.join();
}

// The helper is not woken, which on a CPU that the two share would hold up the program.
void Helper::hand_back() {
  if (!in_charge_.load(std::memory_order_relaxed)) return;
  in_charge_ = false;
  engine_.disarm();
  watch_drivers(false);
  fds_->tick.set_after(shortest_tick_ns);
}

std::int64_t Helper::slowest_tick_ns() const {
  return engine_.crowded() || engine_.outnumbered_ ? longest_crowded_tick_ns : longest_tick_ns;
}

void Helper::unpark() {
  if (engine_.sleepers_.empty() && parked_.load() && parked_.exchange(false))
    fds_->tick.set_after(slowest_tick_ns());
}

void Helper::set_alarm(std::int64_t delay_ns) {
  if (delay_ns != 0) fds_->alarms[next_alarm_].set_after(delay_ns);
  fds_->alarms[next_alarm_ ^ 1].clear();
  next_alarm_ ^= 1;
}

Helper::Causes Helper::pause() {
  Causes causes;
  std::array<epoll_event, 8> events;
  const int count = epoll_wait(fds_->epoll.get(), events.data(), events.size(), -1);
  wake_ups_.fetch_add(1, std::memory_order_relaxed);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const int fd = event.data.fd;
    if (const auto service = services_.find(fd); service != services_.end()) {
      const Engine::Call call(engine_, "the helper thread");
      if (service->second()) continue;
      watch(fd, false);
      services_.erase(service);
    }
    causes.tick |= fd == fds_->tick.fd() && fds_->tick.take();
    for (const Timer& alarm : fds_->alarms) causes.alarm |= fd == alarm.fd() && alarm.take();
  }
  return causes;
}

void Helper::run() {
  ask_for_short_slices();
  prctl(PR_SET_TIMERSLACK, 1000);
  tick_ns_ = shortest_tick_ns;
  fds_->tick.set_after(tick_ns_);
  for (std::uint32_t polls = engine_.poll_count(); !stopping_;) {
    const Causes causes = pause();
    const bool is_owed = causes.alarm && engine_.poll_count() == owed_poll_.load(std::memory_order_relaxed);
    const bool is_still = causes.tick && engine_.poll_count() == polls;
    const bool is_away = is_still && engine_.waiters_.load(std::memory_order_relaxed) == 0;
    if (in_charge_ && !causes.tick) timeout_ns_ = 0;
    const bool takes_charge = (in_charge_ || is_owed || is_away) && take_turn(is_owed);
    if (causes.tick || takes_charge) polls = engine_.poll_count();
    if (!causes.tick || takes_charge) continue;
    parked_ = true;
    // A wait that makes no poll is short of a CPU, which ticks would only make worse.
    if (engine_.lock_.sleepers != 0 || (is_still && engine_.waiters_ != 0)) continue;
    parked_ = false;
    slow_down();
    fds_->tick.set_after(tick_ns_);
  }
}

void Helper::slow_down() {
  if (short_ticks_left_ > 0) {
    --short_ticks_left_;
    tick_ns_ = shortest_tick_ns;
  } else {
    tick_ns_ = std::min(tick_ns_ * 2, slowest_tick_ns());
  }
}

bool Helper::poll_while_busy() {
  bool found_work = false;
  while (engine_.poll_drivers()) {
    found_work = true;
    timeout_ns_ = 0;
    if (engine_.lock_.contended()) break;
  }
  return found_work;
}

// Returns whether it is in charge. Sending what was held back is no sign that more work will come.
bool Helper::take_turn(bool is_owed) {
  const Engine::Call call(engine_, "the helper thread");
  if (is_owed) engine_.poll_drivers();
  engine_.woke();
  const bool found_work = poll_while_busy();
  if (found_work) short_ticks_left_ = short_ticks_after_work;
  if (!in_charge_) {
    if (engine_.waiters_.load(std::memory_order_relaxed) != 0 || engine_.lock_.contended() ||
        (!found_work && std::ranges::none_of(engine_.drivers_, &Driver::expects_requests))) {
      engine_.lock_.give_bias_back();
      return false;
    }
    in_charge_ = true;
    timeout_ns_ = 0;
    watch_drivers(true);
  }
  Rest rest = Rest::none;
  do {
    rest = engine_.arm_drivers();
  } while (!engine_.lock_.contended() && (poll_while_busy() || rest == Rest::none));
  timeout_ns_ = next_timeout_ns(timeout_ns_, rest);
  fds_->tick.set_after(timeout_ns_);
  return true;
}

}  // namespace weft
