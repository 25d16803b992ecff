// The thread that turns the engine while the program does not.
//
// It ticks, and takes charge when a whole tick has passed with no poll. In charge, it sleeps on the drivers'
// descriptors until the program next enters. While a call of the program's sleeps, it is parked and does not
// tick.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/engine.hpp"

struct event;
struct event_base;

namespace weft {

class Helper {
 public:
  explicit Helper(Engine& engine) : engine_(engine) {}

  void serve(int fd, std::function<bool()> action) { services_.push_back({this, fd, std::move(action)}); }
  void start(std::function<void(const char*)> on_error);
  void stop();

  // The program has entered, and holds the engine.
  void hand_back();
  // A wait of the program's has ended.
  void unpark() {
    if (parked_.load() && parked_.exchange(false)) bell_->ring();
  }

 private:
  using Event = std::unique_ptr<event, void (*)(event*)>;
  struct Service {
    Helper* helper;
    int fd;
    std::function<bool()> action;
    Event readable{nullptr, nullptr};
  };

  void run();
  bool tick();
  void take_turn(bool first);
  bool pause(std::int64_t timeout_ns);
  void watch_drivers();
  Event make_event(int fd, void (*callback)(int, short, void*), void* argument);

  Engine& engine_;
  std::unique_ptr<event_base, void (*)(event_base*)> base_{nullptr, nullptr};
  std::list<Service> services_;
  std::vector<Event> driver_events_;
  std::size_t drivers_seen_ = 0;
  Event timer_{nullptr, nullptr};
  Event rung_{nullptr, nullptr};
  std::optional<Bell> bell_;
  std::thread thread_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> parked_ = false;
  std::atomic<bool> in_charge_ = false;
  bool timed_out_ = false;
  std::int64_t tick_ns_ = 0;
  int short_ticks_left_ = 0;
  std::int64_t timeout_ns_ = 0;
};

}  // namespace weft
