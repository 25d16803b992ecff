// Which host and CPUs each rank gets.
#pragma once

#include "launcher/hosts.hpp"

namespace weft::launcher {

struct Place {
  int machine = 0;
  int program = 0;
  Cpus cpus;  // none leaves the rank free
};

struct Placement {
  std::vector<Place> ranks;
  std::string warning;  // about the first binding that was asked for and cannot be met
};

// `cpus` has what each of the plan's machines allows.
Placement place_ranks(const Options& options, const HostPlan& plan, std::vector<Cpus> cpus);

// For --display-map and --report-bindings.
std::string describe_map(const Placement& placement, const HostPlan& plan, const Options& options);
std::string describe_bindings(const Placement& placement, const HostPlan& plan);
// For -print-all-exitcodes. A rank has no wait status if it never started, or its host was lost.
std::string describe_exit_codes(const Placement& placement, const HostPlan& plan,
                                const std::vector<std::optional<int>>& wait_statuses);

}  // namespace weft::launcher
