// What the supervisor does about lost hosts and, under --with-ft, about lost ranks.
#include "launcher/supervisor.hpp"

namespace weft::launcher {
namespace {

// For word of a real death to arrive first, with its cause.
constexpr std::int64_t accusation_delay_ns = 1'000'000'000;

}  // namespace

void Supervisor::announce_deaths(const LaunchedJob& job, std::span<const int> ranks,
                                 const std::string& cause) {
  constexpr std::size_t most_in_a_packet = line::packet_bytes / 2 / sizeof(PeerName);
  for (std::size_t first = 0; first < ranks.size(); first += most_in_a_packet) {
    Died died{cause.substr(0, 2 * KiB)};
    for (const int rank : ranks.subspan(first, std::min(most_in_a_packet, ranks.size() - first)))
      died.peers.emplace_back(job.id, rank);
    daemons_.broadcast(died);
    deaths_.push_back(std::move(died));
  }
}

void Supervisor::lose_ranks(LaunchedJob& job, std::span<const int> ranks, const std::string& cause) {
  for (const int rank : ranks) ranks_lost_ += job.note_absence(rank) && job.spawn_error.empty() ? 1 : 0;
  announce_deaths(job, ranks, cause);
}

bool Supervisor::survive(LaunchedJob& job, const Failure& failure) {
  using enum Failure::Kind;
  if (!options_.fault_tolerant || failure.rank == no_rank || failure.kind == abort || failure.kind == loss)
    return false;
  if (failure.kind == witness) {
    accusations_.push_back({{job.id, failure.rank}, failure.lost, monotonic_ns() + accusation_delay_ns});
    if (!expeller_.started()) expel_accused();
  }
  if (failure.kind == witness || failure.kind == dying || verdict_.cause()) return true;
  // One that has finalized is a survivor, and its status counts.
  if (failure.kind == error && failure.stage == line::RankState::Stage::finalized) return false;
  lose_ranks(job, {&failure.rank, 1}, failure.cause);
  if (ranks_lost_ >= ranks_launched_) return false;
  warn(failure.text);
  release_barrier(job);
  return true;
}

// Survivors can only agree if all that one of them takes for dead are dead. Of two that have lost each other,
// the first to say so stays.
void Supervisor::expel_accused() {
  for (; !accusations_.empty() && accusations_.front().due_ns <= monotonic_ns(); accusations_.pop_front()) {
    const auto& [witness, accused, due_ns] = accusations_.front();
    const LaunchedJob* witnesses = job_of(jobs_, witness);
    const LaunchedJob* job = job_of(jobs_, accused);
    if (!witnesses || witnesses->is_absent(witness.rank()) || !job || job->is_absent(accused.rank()))
      continue;
    daemons_.send({job->machine_of(accused.rank()), job->number},
                  Expel{accused.rank(), name_rank(witnesses->number, witness.rank())});
    for (Accusation& later : accusations_) {
      if (later.witness == accused) later.witness = {};
    }
  }
  if (!accusations_.empty())
    expeller_.start_after(std::max<std::int64_t>(accusations_.front().due_ns - monotonic_ns(), 0) / 1e9);
}

void Supervisor::on_lost(const Lost& lost) {
  const std::string headline = cluster_->note_loss(lost);
  const std::string& text = cluster_->whole_message_for(lost);
  if (jobs_.empty()) return void(fail_job({.text = text}, after_failure));
  if (!waiting_spawns_.empty()) spawner_.start_after(0);
  std::set<int> machines(lost.machines.begin(), lost.machines.end());
  machines.insert(lost.cut_off.begin(), lost.cut_off.end());

  std::vector<LaunchedJob*> struck;
  bool matters = false;
  for (auto& [number, job] : jobs_) {
    if (std::ranges::none_of(machines,
                             [&job = job](int machine) { return job.unfinished.contains(machine); }))
      continue;
    struck.push_back(&job);
    if (job.parent) give_up(job, text);
    matters |= job.spawn_error.empty();
    std::vector<int> ranks;
    for (int rank = 0; rank < job.size(); ++rank) {
      if (machines.contains(job.machine_of(rank)) && !job.is_absent(rank)) ranks.push_back(rank);
    }
    lose_ranks(job, ranks, headline);
  }
  if (matters && options_.fault_tolerant && ranks_lost_ < ranks_launched_) {
    warn(text);
  } else if (matters) {
    fail_job({.text = text}, after_failure);
  }
  for (LaunchedJob* job : struck) {
    InputTaken no_more;
    for (const int machine : machines) {
      on(*job, machine, no_more);
      job->unfinished.erase(machine);
    }
    release_barrier(*job);
    if (job->unfinished.empty()) end_job(*job);
  }
}

}  // namespace weft::launcher
