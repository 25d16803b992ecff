// A collective that does not block. Everything here needs the engine held.
#pragma once

#include "coll/coroutine.hpp"
#include "coll/schedule.hpp"

namespace weft::coll {

enum class Start : std::uint8_t {
  any_order,  // each member may start it at another place among the team's calls, so it sends messages
  in_order,   // at the same place on every member, which lets it use the boards
};

// Every member makes it at the same place among the team's calls. It may then be started any number of times,
// one after the other. Whichever thread holds the engine advances it, except that the helper leaves alone one
// that has the program's own operation. Keep it, the team and all that the call points to in place until it
// is done.
class Run {
 public:
  Run(Team& team, const Call& call, Start start = Start::any_order);
  Run(const Run&) = delete;

  void start();
  bool done() const { return done_; }
  // What went wrong, once it is done.
  const std::optional<Error>& error() const { return error_; }
  // What a call that waits for it tells the hang report.
  WaitNote note() const { return schedule_.note(); }

  // If set, this runs when it becomes done, perhaps from start() or on the helper thread. It may destroy the
  // Run.
  void (*on_done)(Run& run) = nullptr;
  void* owner = nullptr;

 private:
  friend class Collectives;
  friend class Schedule;

  Collectives& collectives() const { return schedule_.team().collectives(); }
  // One with the program's operation would hold up the calls behind it while the program computes.
  bool may_use_boards() const { return start_ == Start::in_order && !runs_user_code_; }
  bool has_ended();
  void resume();
  void finish();

  Call call_;
  Schedule schedule_;
  Coroutine coroutine_;
  const char* call_name_;
  Start start_;
  bool runs_user_code_;
  bool done_ = true;
  std::optional<Error> error_;
  std::size_t index_ = 0;  // these three are for Collectives
  Run* next_ready_ = nullptr;
  std::coroutine_handle<> waiter_;
};

}  // namespace weft::coll
