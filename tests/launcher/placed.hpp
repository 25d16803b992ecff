// From a command line to each rank's host and CPUs, on machines that hwloc makes up.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "launcher/files.hpp"
#include "launcher/placement.hpp"

namespace weft::launcher {

// Two sockets, each of two NUMA nodes of two cores. As Linux numbers them, core n has CPUs n and n + 8.
inline const Cpus& two_sockets() {
  static const Cpus cpus = [] {
    setenv("HWLOC_SYNTHETIC", "package:2 numa:2 core:2 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)",
           1);
    return Topology().allowed_cpus();
  }();
  return cpus;
}

class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view text) { write_all(Fd(mkstemp(path_.data())).get(), text); }
  TemporaryFile(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = testing::TempDir() + "weft-XXXXXX";
};

// Describes each rank in turn, then adds "!" for a warning; or gives the error.
inline std::string placed(const std::string& line, const Words& environment,
                          const std::function<std::string(const Place&, const HostPlan&)>& describe) try {
  const Options options = parse_command_line(split(line + " prog", " "), environment);
  if (options.request != Options::Request::run) return "";
  const HostPlan plan = plan_hosts(options, environment);
  const Placement placement = place_ranks(options, plan, std::vector(plan.machines.size(), two_sockets()));
  Words ranks;
  for (const Place& place : placement.ranks) ranks.push_back(describe(place, plan));
  return join(ranks, " ") + (placement.warning.empty() && options.warnings.empty() ? "" : " !");
} catch (const Error& error) {
  return error.what();
}

inline std::string hosts(const std::string& line, const Words& environment = {}) {
  return placed(line, environment,
                [](const Place& place, const HostPlan& plan) { return plan.machines[place.machine].name; });
}

inline std::string cpus(const std::string& line, const Words& environment = {}) {
  return placed(line, environment, [](const Place& place, const HostPlan& /*plan*/) {
    std::vector<int> numbers;
    for (const Cpu& cpu : place.cpus) numbers.push_back(cpu.os_index);
    std::ranges::sort(numbers);
    return numbers.empty() ? "free" : fold_ranges(numbers);
  });
}

#define EXPECT_SAYS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

}  // namespace weft::launcher
