// What a rank tells the launcher of itself: where it waits, and where its time has gone.
#pragma once

#include <map>

#include "runtime/job/rank_line.hpp"
#include "runtime/stack.hpp"
#include "runtime/tracer.hpp"

namespace weft {

// All of it needs the engine held.
class RankReporter final : Tracer {
 public:
  RankReporter(Engine& engine, const Job& job);

  // Only a thread can walk its own stack, so the first of the launcher's two queries has the threads take
  // notes, and the second reads them.
  line::RankState state();
  // Calls that are still waiting count as far as they have got.
  line::RankProfile profile(const Profile& profile) const;

 private:
  struct Trace {
    Stack stack;
    std::int64_t wait_began_ns = 0;  // of the wait that has this stack
    std::int64_t polled_ns = 0;
    line::Wait poll;
  };

  void on_wait(const Caller& caller) override;
  void on_poll(const Caller& caller, bool busy) override;
  void describe_poll(const WaitNote& note) override;
  const Stack* stack_of_wait(const Caller& caller) const;
  bool is_asked();

  Engine& engine_;
  const Job& job_;
  std::int64_t asked_ns_ = 0;            // the time of a first query that has had no second
  std::int64_t busy_ns_ = 0;             // when a poll last found work
  std::map<const void*, Trace> traces_;  // by thread
};

}  // namespace weft
