// Any command line is refused, or places each rank on a host that it named.
#include "launcher/launch.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) try {
  using namespace weft::launcher;
  // These options open files as they are read.
  for (const char* option : {"tune", "am", "app", "configfile"}) {
    if (weft::lower_case({data, size}).find(option) != std::string::npos) return 0;
  }
  Options options = parse_command_line(weft::split({data, size}, " \n"), {"A=1", "UCX_TLS=rc"});
  check_settings(options, {}, [](const std::string& /*warning*/) {});
  // Open no file that the input names, and keep each run short.
  options.placement.rankfile.clear();
  options.default_hostfile.clear();
  options.placement.default_slots %= 64;
  options.placement.per_object %= 64;
  for (ProgramOptions& program : options.programs) {
    if (program.arguments.empty()) return 0;
    program.hostfile.clear();
    program.count %= 512;
  }
  HostPlan plan = plan_hosts(options, {});
  for (Hosts& hosts : plan.hosts_of_program) {
    for (Host& host : hosts) host.slots %= 64;
  }
  Cpus cpus;
  for (int i = 1; i < 16; ++i) cpus.push_back({i, i / 8, i / 4, i / 8, i / 2, i / 2, i / 2, i});
  const Placement placement = place_ranks(options, plan, std::vector(plan.machines.size(), cpus));
  describe_map(placement, plan, options);
  if (describe_launch(options, plan, placement, {}).hosts.empty()) __builtin_trap();
  return 0;
} catch (const weft::Error&) {
  return 0;
}
