// The hosts that a job may use: from the command line, a hostfile, a rankfile or a batch system.
#pragma once

#include "launcher/options.hpp"

namespace weft::launcher {

struct Host {
  std::string name;
  std::string user;
  int slots = 0;      // 0 for one per core
  int max_slots = 0;  // 0 for no limit
  int machine = 0;    // its place in HostPlan::machines
};

using Hosts = std::vector<Host>;

// One line of a rankfile.
struct Seating {
  std::string host;
  std::string slot;  // empty for any
  int machine = 0;
};

struct HostPlan {
  Hosts machines;  // each once, in the order of first mention
  Hosts pool;      // all that the job may use, also for the ranks that it spawns
  std::vector<Hosts> hosts_of_program;
  std::vector<std::vector<int>> sequences;  // in their place: the machine of each rank of each program
  std::vector<Seating> rankfile;
  Words slurm_hosts;
};

// These have an entry for each mention, apart from those with no slots.
Hosts mentions_in_list(const std::string& list);
Hosts mentions_in_file(std::string_view text, const std::string& file_name);
// Adds up the mentions of each host. One that is named once with no count has `lone_slots`.
Hosts merge_mentions(const Hosts& mentions, int lone_slots);
Hosts parse_host_list(const std::string& list);
Hosts parse_hostfile(std::string_view text, const std::string& file_name, int lone_slots = 0);
// "node[01-03,7],login".
Words expand_host_ranges(const std::string& list);
std::vector<Seating> parse_rankfile(std::string_view text, const std::string& file_name);
// Such ranges, and "2(x3),1,4".
Hosts parse_slurm_allocation(const std::string& node_list, const std::string& tasks_per_node);

// Leaves out hosts that the ranks cannot reach, so that no daemon starts there.
HostPlan plan_hosts(const Options& options, const Words& environment);

// By name or address, with no look-up.
bool is_this_host(const std::string& name);
// Whether they are equal, or one is the other without its domain.
bool is_same_host(std::string_view first, std::string_view second);

}  // namespace weft::launcher
