// The thread that turns the engine while the program does not.
//
// It ticks, and takes a turn when a whole tick has passed with no poll, or when its alarm finds a message
// held back. Where that turn finds work or expects some, it takes charge: it sleeps on the drivers'
// descriptors until the program next enters. While a call of the program's sleeps, it is parked and does not
// tick.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <thread>

#include "runtime/engine.hpp"

namespace weft {

class Helper {
 public:
  explicit Helper(Engine& engine) : engine_(engine) {}

  void serve(int fd, std::function<bool()> action) { services_[fd] = std::move(action); }
  void start(std::function<void(const char*)> on_error);
  void stop();

  std::uint64_t wake_ups() const { return wake_ups_.load(std::memory_order_relaxed); }

  // The rest needs the engine held.

  // The program has entered.
  void hand_back();
  // A wait of the program's has ended.
  void unpark();
  // The alarm is to find work unless there is a poll before it. Returns whether there is a helper to do it.
  bool note_debt() {
    owed_poll_.store(engine_.poll_count(), std::memory_order_relaxed);
    return fds_.has_value();
  }
  // Zero means never.
  void set_alarm(std::int64_t delay_ns);

 private:
  struct Descriptors {
    Fd epoll;
    Bell stop;
    Timer tick;
    // Setting the next before clearing the last programs the CPU's timer once, where moving one does so
    // twice.
    std::array<Timer, 2> alarms;
  };
  struct Causes {
    bool tick = false;
    bool alarm = false;
  };

  void run();
  Causes pause();
  bool take_turn(bool is_owed);
  bool poll_while_busy();
  void watch(int fd, bool wanted);
  void watch_drivers(bool wanted);
  void slow_down();
  std::int64_t slowest_tick_ns() const;

  Engine& engine_;
  std::optional<Descriptors> fds_;
  std::map<int, std::function<bool()>> services_;
  std::thread thread_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> parked_ = false;
  std::atomic<bool> in_charge_ = false;
  std::atomic<std::uint32_t> owed_poll_ = 0;
  std::atomic<std::uint64_t> wake_ups_ = 0;
  std::size_t next_alarm_ = 0;
  std::int64_t tick_ns_ = 0;
  int short_ticks_left_ = 0;
  std::int64_t timeout_ns_ = 0;
};

}  // namespace weft
