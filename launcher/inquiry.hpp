// Asks every rank what it is doing, for the hang report.
#pragma once

#include "launcher/jobs.hpp"
#include "launcher/loop.hpp"

namespace weft::launcher {

class Inquiry {
 public:
  struct Listener {
    Action query;
    std::function<void(const std::string& report)> finished;  // empty if there is no job yet
  };

  Inquiry(Loop& loop, const Jobs& jobs, bool whole_stacks, Listener listener)
      : loop_(loop), jobs_(jobs), whole_stacks_(whole_stacks), listener_(std::move(listener)) {}

  // Does nothing while one is under way.
  void start();
  void on(int job, State& state);

 private:
  void query();
  void on_answers();
  std::string report() const;

  Loop& loop_;
  const Jobs& jobs_;
  bool whole_stacks_;
  Listener listener_;
  std::map<int, std::vector<line::RankState>> states_;  // by job
  std::size_t states_due_ = 0;
  bool asked_twice_ = false;
  Event deadline_{loop_, [this] { on_answers(); }};
  Event second_query_{loop_, [this] { query(); }};
};

}  // namespace weft::launcher
