// The commands that start daemons on other hosts.
#pragma once

#include "runtime/job/words.hpp"

namespace weft::launcher {

// For ssh and its like, whose last word a shell reads on the other host.
std::string daemon_shell_command(const std::string& daemon_path);

struct SlurmStep {
  Words arguments;
  Words environment;
};

// The step that puts one daemon on each of `hosts`, with all that the allocation has there.
SlurmStep srun_step(const Words& allocation, const Words& hosts, const std::string& daemon_path,
                    const Words& more_arguments = {});

// Whether this task of that step is a second one on its host, or on a host that needs no daemon.
bool is_spare_slurm_task(const Words& environment);

}  // namespace weft::launcher
