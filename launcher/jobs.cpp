#include "launcher/jobs.hpp"

namespace weft::launcher {

LaunchedJob::LaunchedJob(const Launch& launch, const Placement& placement, int first_serial)
    : number(launch.number),
      name_space(launch.name_space),
      id(job_id_for(name_space)),
      program(launch.programs[0].arguments[0]),
      unmet_hosts(static_cast<int>(launch.hosts.size())),
      first_serial_(first_serial),
      machine_of_host_(launch.hosts.size()),
      absent_(placement.ranks.size()) {
  for (const Place& place : placement.ranks) {
    machine_of_host_[launch.host_of_rank[machine_of_rank_.size()]] = place.machine;
    machine_of_rank_.push_back(place.machine);
    unfinished.insert(place.machine);
    ++present_[place.machine];
  }
}

int LaunchedJob::machine_of(int rank) const {
  if (rank < 0 || rank >= size()) fail(Errc::protocol, "its daemon speaks of a rank %d", rank);
  return machine_of_rank_[rank];
}

int LaunchedJob::machine_of_host(int host) const {
  if (host < 0 || host >= host_count()) fail(Errc::protocol, "its daemon speaks of a host %d", host);
  return machine_of_host_[host];
}

int LaunchedJob::serial_of(int rank) const {
  machine_of(rank);
  return first_serial_ + rank;
}

bool LaunchedJob::note_absence(int rank) {
  const int machine = machine_of(rank);
  if (absent_[rank]) return false;
  absent_[rank] = true;
  if (--present_[machine] == 0) {
    present_.erase(machine);
    if (awaited_) awaited_->erase(machine);
  }
  return true;
}

void LaunchedJob::note_arrival(int machine) {
  if (!awaited_) {
    awaited_.emplace();
    for (const auto& [other, count] : present_) awaited_->insert(other);
  }
  awaited_->erase(machine);
}

bool LaunchedJob::take_barrier() {
  if (!awaited_ || !awaited_->empty()) return false;
  awaited_.reset();
  return true;
}

std::vector<int> LaunchedJob::gather(int machine, Gather& share) {
  auto& [givers, data] = gathers_[share.key];
  givers.push_back(machine);
  data += share.data;
  if (std::ssize(givers) < share.host_count) return {};
  share.data = std::move(data);
  return std::move(gathers_.extract(share.key).mapped().first);
}

std::optional<Joined> LaunchedJob::note(const Joined& joined) {
  if (!joined.exited) most_joins_ = std::max(most_joins_, joined.count);
  if (joined.exited && (!earliest_exit_ || joined.count < earliest_exit_->count)) earliest_exit_ = joined;
  return earliest_exit_ && earliest_exit_->count < most_joins_ ? std::exchange(earliest_exit_, {})
                                                               : std::nullopt;
}

const LaunchedJob* job_of(const Jobs& jobs, PeerName peer) {
  for (const auto& [number, job] : jobs) {
    if (job.id == peer.job() && peer.rank() < job.size()) return &job;
  }
  return nullptr;
}

}  // namespace weft::launcher
