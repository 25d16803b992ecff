#include "runtime/helper.hpp"

#include <event2/event.h>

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

}  // namespace

Helper::Event Helper::make_event(int fd, void (*callback)(int, short, void*), void* argument) {
  return {event_new(base_.get(), fd, fd < 0 ? 0 : EV_READ | EV_PERSIST, callback, argument), event_free};
}

void Helper::start(std::function<void(const char*)> on_error) {
  if (!base_) {
    bell_.emplace();
    const std::unique_ptr<event_config, void (*)(event_config*)> config(event_config_new(),
                                                                        event_config_free);
    event_config_set_flag(
        config.get(), EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_PRECISE_TIMER);
    {
      // libevent exits the process if it runs out of descriptors here, so find that out first.
      const Bell spare[4];
    }
    base_ = {event_base_new_with_config(config.get()), event_base_free};
    if (!base_) fail_system("create the helper thread's event loop");
    timer_ = make_event(
        -1, [](int, short, void* self) { static_cast<Helper*>(self)->timed_out_ = true; }, this);
    rung_ = make_event(
        bell_->fd(), [](int, short, void* self) { static_cast<Helper*>(self)->bell_->silence(); }, this);
    event_add(rung_.get(), nullptr);
  }
  for (Service& service : services_) {
    if (service.readable) continue;
    const auto answer = [](int, short, void* argument) {
      auto& ready = *static_cast<Service*>(argument);
      const Engine::Call call(ready.helper->engine_, "the helper thread");
      if (!ready.action()) event_del(ready.readable.get());
    };
    service.readable = make_event(service.fd, answer, &service);
    event_add(service.readable.get(), nullptr);
  }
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
  bell_->ring();
  thread_.join();
}

void Helper::hand_back() {
  if (!in_charge_.load(std::memory_order_relaxed)) return;
  in_charge_ = false;
  engine_.disarm();
  bell_->ring();
}

// Runs the event loop until something happens, and returns whether that was the timeout. Zero means none.
bool Helper::pause(std::int64_t timeout_ns) {
  const timeval timeout{timeout_ns / 1'000'000'000, timeout_ns % 1'000'000'000 / 1000};
  timeout_ns == 0 ? event_del(timer_.get()) : event_add(timer_.get(), &timeout);
  timed_out_ = false;
  event_base_loop(base_.get(), EVLOOP_ONCE);
  return timed_out_;
}

void Helper::watch_drivers() {
  for (; drivers_seen_ < engine_.drivers_.size(); ++drivers_seen_) {
    const int fd = engine_.drivers_[drivers_seen_]->wake_fd();
    const auto only_wake = [](int, short, void*) {};
    if (fd >= 0) driver_events_.push_back(make_event(fd, only_wake, nullptr));
  }
  for (const Event& readable : driver_events_) event_add(readable.get(), nullptr);
}

void Helper::run() {
  tick_ns_ = shortest_tick_ns;
  while (!stopping_) {
    if (!tick()) continue;
    while (in_charge_ && !stopping_) {
      if (!pause(timeout_ns_)) timeout_ns_ = 0;
      if (in_charge_) take_turn(false);
    }
    for (const Event& readable : driver_events_) event_del(readable.get());
    tick_ns_ = shortest_tick_ns;
  }
}

// Returns whether it has tried to take charge.
bool Helper::tick() {
  parked_ = true;
  if (engine_.lock_.sleepers != 0) {
    pause(0);
    parked_ = false;
    return false;
  }
  parked_ = false;
  const std::uint32_t polls = engine_.polls_.load(std::memory_order_relaxed);
  if (!pause(tick_ns_)) return false;
  if (engine_.polls_.load(std::memory_order_relaxed) == polls &&
      engine_.waiters_.load(std::memory_order_relaxed) == 0) {
    timeout_ns_ = 0;
    take_turn(true);
    return true;
  }
  if (short_ticks_left_ > 0) {
    --short_ticks_left_;
  } else {
    tick_ns_ = std::min(tick_ns_ * 2, engine_.crowded() ? longest_crowded_tick_ns : longest_tick_ns);
  }
  return false;
}

void Helper::take_turn(bool first) {
  const Engine::Call call(engine_, "the helper thread");
  if (first) in_charge_ = engine_.waiters_.load(std::memory_order_relaxed) == 0;
  if (!in_charge_) return;
  if (first) watch_drivers();
  engine_.woke();
  for (;;) {
    while (engine_.poll_drivers()) {
      short_ticks_left_ = short_ticks_after_work;
      if (engine_.lock_.contended()) break;
      timeout_ns_ = 0;
    }
    const Rest rest = engine_.arm_drivers();
    timeout_ns_ = next_timeout_ns(timeout_ns_, rest);
    if (engine_.lock_.contended() || (!engine_.poll_drivers() && rest != Rest::none)) return;
  }
}

}  // namespace weft
