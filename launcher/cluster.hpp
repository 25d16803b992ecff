// The hosts of one run of mpirun: how each gets its daemon, and which have room for spawned ranks.
#pragma once

#include "launcher/daemons.hpp"
#include "launcher/placement.hpp"
#include "runtime/job/settings.hpp"

namespace weft::launcher {

class Cluster {
 public:
  Cluster(Daemons& daemons, const Options& options, const Settings& settings, HostPlan plan)
      : daemons_(daemons), options_(options), settings_(settings), plan_(std::move(plan)) {}

  // Its machines grow with each spawn that needs another.
  const HostPlan& plan() const { return plan_; }
  const std::string& name_of(int machine) const { return plan_.machines.at(machine).name; }
  const std::vector<Cpus>& cpus() const { return cpus_; }
  // The machines that have not answered yet.
  Words awaited() const;
  bool all_answered() const { return answered_ == cpus_.size(); }
  int universe_size() const;

  // Starts the daemons that the plan's machines lack. The first call forks, so it must come before any
  // thread.
  void start_daemons();
  // Starts those that another daemon could not reach.
  void take_back(const Branch& branch);
  void note_hello(int machine, Cpus cpus);
  // Returns the first line of the message for it.
  std::string note_loss(const Lost& lost);
  const std::string& whole_message_for(const Lost& lost) const { return losses_.at(lost.machines.at(0)); }

  // Fills the free slots first. `used` counts the ranks of each machine. Returns nothing while daemons are
  // starting, and throws if there is no place.
  std::optional<Placement> place_spawned(const std::vector<SpawnedProgram>& programs,
                                         std::map<int, int> used);

 private:
  std::string daemon_path() const;
  // -1 if it is not in the plan.
  int find(const Host& host) const;
  // 0 if only its daemon can tell.
  int slots_of(const Host& host) const;
  Hosts hosts_for(const SpawnedProgram& program) const;
  void place_program(const SpawnedProgram& program, int number, std::map<int, int>& used,
                     Placement& placement);

  Daemons& daemons_;
  const Options& options_;
  const Settings& settings_;
  HostPlan plan_;
  std::vector<Cpus> cpus_;  // for each machine that has been started; none until it answers
  std::size_t answered_ = 0;
  std::map<int, std::string> losses_;
};

}  // namespace weft::launcher
