// mpirun's books on one job: the first, or one that was spawned.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "launcher/messages.hpp"
#include "launcher/placement.hpp"

namespace weft::launcher {

// Who waits for a spawned job.
struct Parent {
  Route route;
  int rank = 0;
  int ticket = 0;
};

class LaunchedJob {
 public:
  LaunchedJob(const Launch& launch, const Placement& placement, int first_serial);

  int size() const { return static_cast<int>(machine_of_rank_.size()); }
  // These throw on a number that a daemon should not have sent.
  int machine_of(int rank) const;
  int machine_of_host(int host) const;
  int host_count() const { return static_cast<int>(machine_of_host_.size()); }
  // A number that no rank of another job has, for the console and the verdict.
  int serial_of(int rank) const;
  int first_serial() const { return first_serial_; }
  // Those with ranks that have neither exited nor been lost, and how many.
  const std::map<int, int>& present() const { return present_; }
  bool is_absent(int rank) const { return absent_[rank]; }

  // Returns whether that is news.
  bool note_absence(int rank);
  void note_arrival(int machine);
  // Returns whether the barrier is full, and then starts the next.
  bool take_barrier();
  // Returns the machines that get this share, which has become the whole; or none yet.
  std::vector<int> gather(int machine, Gather& share);
  // Returns a rank that has exited after initializing less often than one that needs it.
  std::optional<Joined> note(const Joined& joined);

  const int number;
  const std::string name_space;
  const JobId id;
  const std::string program;     // the first
  std::set<int> unfinished;      // machines
  std::optional<Parent> parent;  // until it has had its answer
  int unmet_hosts = 0;
  std::string spawn_error;  // if it has been given up

 private:
  int first_serial_;
  std::vector<int> machine_of_rank_;
  std::vector<int> machine_of_host_;
  std::vector<bool> absent_;
  std::map<int, int> present_;
  std::optional<std::set<int>> awaited_;                                     // by a barrier that has begun
  std::map<std::string, std::pair<std::vector<int>, std::string>> gathers_;  // who has given what, by key
  int most_joins_ = 0;
  std::optional<Joined> earliest_exit_;
};

using Jobs = std::map<int, LaunchedJob>;

// The one that a peer belongs to, or null.
const LaunchedJob* job_of(const Jobs& jobs, PeerName peer);

}  // namespace weft::launcher
