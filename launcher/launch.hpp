// From what the user asked for to what the daemons are told.
#pragma once

#include "launcher/messages.hpp"
#include "launcher/placement.hpp"
#include "runtime/job/settings.hpp"

namespace weft::launcher {

// What the ranks of a program get, apart from the variables of their host and of each rank.
Words environment_for(const Options& options, const ProgramOptions& program, Words inherited);

// Throws on a bad setting before any rank could, and returns those that the launcher itself follows.
Settings check_settings(const Options& options, const Words& inherited,
                        const std::function<void(const std::string&)>& warn);

// Fills in the job's name, hosts, ranks and programs. Hosts with no rank are left out.
Launch describe_launch(const Options& options, const HostPlan& plan, const Placement& placement,
                       const Words& inherited);

// The same for a spawned job, which has the variables that the command line gives its first program.
Launch describe_spawn(Options options, const std::vector<SpawnedProgram>& programs, const HostPlan& plan,
                      const Placement& placement, const Words& inherited);

}  // namespace weft::launcher
