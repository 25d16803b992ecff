// A process that no launcher started. To spawn, it starts an mpirun, whose only rank is a shell that hands
// over its invitation and then stands in for this process, as a wrapper would, until this one exits.
#pragma once

#include <sys/types.h>

#include "runtime/job/daemon_job.hpp"

namespace weft {

class LoneJob final : public DaemonJob {
 public:
  LoneJob();
  ~LoneJob() override;

  std::shared_ptr<const SpawnOutcome> spawn(const std::vector<SpawnedProgram>& programs) override;
  // Waits for what was spawned. If that has failed, this exits with mpirun's status.
  void before_exit() override;

 private:
  int node_of_rank(Rank /*rank*/) const override { return 0; }
  Words read_hosts() const override { return {this_host_name()}; }
  int line_fd() const override { return line_watch_.get(); }
  void on_line_closed() const override;

  void start_launcher();
  int await_launcher() const;

  std::string name_space_ = line::make_name_space();
  Fd line_watch_;  // the helper thread must have its descriptors before there is a line
  Fd stand_in_;
  pid_t launcher_ = 0;
  pid_t owner_ = 0;  // a forked child has no part in this
  std::atomic<bool> exiting_ = false;
};

}  // namespace weft
