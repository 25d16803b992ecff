// The supervisor's part in MPI_Comm_spawn. Until every rank of the new job has met its parents, a failure in
// it is only the parents' error, which they get once nothing of it is left.
#include "launcher/supervisor.hpp"

namespace weft::launcher {

void Supervisor::on(LaunchedJob& job, int machine, Spawn& spawn) {
  waiting_spawns_.push_back({{{machine, job.number}, spawn.rank, spawn.ticket}, std::move(spawn.programs)});
  spawner_.start_after(0);
}

void Supervisor::start_waiting_spawns() {
  if (verdict_.cause() || finishing_) return;
  for (WaitingSpawn& spawn : std::exchange(waiting_spawns_, {})) {
    try {
      if (!try_spawn(spawn)) waiting_spawns_.push_back(std::move(spawn));
    } catch (const Error& error) {
      answer(spawn.parent, "", error.what());
    }
  }
}

// Returns false if it has to wait for a daemon.
bool Supervisor::try_spawn(const WaitingSpawn& spawn) {
  std::map<int, int> used;
  for (const auto& [number, job] : jobs_) {
    for (const auto& [machine, count] : job.present()) used[machine] += count;
  }
  const std::optional<Placement> placement = cluster_->place_spawned(spawn.programs, std::move(used));
  if (!placement) return false;
  LaunchedJob& job = launch(
      describe_spawn(options_, spawn.programs, cluster_->plan(), *placement, environment_), *placement);
  job.parent = spawn.parent;
  // A parent may have died since it was introduced.
  std::erase_if(deaths_, [this](const Died& died) { return !job_of(jobs_, died.peers[0]); });
  for (const Died& died : deaths_) tell(job, died);
  return true;
}

void Supervisor::on(LaunchedJob& job, int /*machine*/, MetParents& /*met*/) {
  if (--job.unmet_hosts == 0 && job.parent && job.spawn_error.empty())
    answer(*std::exchange(job.parent, {}), job.name_space, "");
}

void Supervisor::give_up(LaunchedJob& job, const std::string& why) {
  if (!job.spawn_error.empty()) return;
  job.spawn_error = why;
  ranks_lost_ += job.size();
  tell(job, End{.signal = SIGKILL});
}

void Supervisor::answer(const Parent& parent, const std::string& name_space, const std::string& error) {
  daemons_.send(parent.route, Spawned{parent.rank, parent.ticket, name_space, error});
}

}  // namespace weft::launcher
