// The hosts that a batch system has given the job, and its command for reaching them.
#pragma once

#include "launcher/hosts.hpp"

namespace weft::launcher {

// Reads the value of -rmk: names with commas between, or ^ and those to leave out.
Words parse_schedulers(const std::string& what, const std::string& text);

// Both are empty outside a job.
Hosts slurm_hosts(const Words& environment);
Hosts allocated_hosts(const Options& options, const Words& environment);

// The value that WEFT_SSH must get, or none to leave it. Asks for a flat tree if the command works only here.
std::string remote_shell(Options& options, const Words& environment);

}  // namespace weft::launcher
