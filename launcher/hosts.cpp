#include "launcher/hosts.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>
#include <map>

#include "launcher/environment.hpp"
#include "launcher/files.hpp"
#include "runtime/job/job.hpp"

namespace weft::launcher {
namespace {

Words own_addresses() {
  Words addresses;
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return addresses;
  for (const ifaddrs* entry = interfaces; entry; entry = entry->ifa_next) {
    char text[NI_MAXHOST];
    if (entry->ifa_addr && getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text, sizeof text, nullptr, 0,
                                       NI_NUMERICHOST) == 0)
      addresses.emplace_back(text);
  }
  freeifaddrs(interfaces);
  return addresses;
}

bool is_address(std::string_view name) {
  return name.find(':') != std::string::npos || name.find_first_not_of("0123456789.") == std::string::npos;
}

std::string contents_of(const char* kind, const std::string& path) {
  std::optional<std::string> text = try_read_file(path);
  if (!text) fail_system("read the %s %s", kind, path.c_str());
  return std::move(*text);
}

// As in Open MPI, -host picks from a hostfile that is given with it.
Hosts named_hosts(const ProgramOptions& program) {
  Hosts filed;
  if (!program.hostfile.empty())
    filed = parse_hostfile(contents_of("hostfile", program.hostfile), program.hostfile);
  if (program.host_list.empty()) return filed;
  Hosts listed = parse_host_list(program.host_list);
  if (filed.empty()) return listed;
  for (Host& host : listed) {
    const auto found =
        std::ranges::find_if(filed, [&](const Host& other) { return is_same_host(other.name, host.name); });
    if (found == filed.end())
      fail(Errc::invalid, "-host names %s, which is not in %s", host.name.c_str(), program.hostfile.c_str());
    if (host.slots == 1) host = *found;
  }
  return listed;
}

Hosts slurm_hosts(const Words& environment) {
  const auto get = [&](const char* name) { return value_of(environment, name).value_or(""); };
  const std::string node_list =
      get("SLURM_JOB_NODELIST").empty() ? get("SLURM_NODELIST") : get("SLURM_JOB_NODELIST");
  return node_list.empty() ? Hosts() : parse_slurm_allocation(node_list, get("SLURM_TASKS_PER_NODE"));
}

Hosts default_hosts(const Hosts& allocation, const Words& environment) {
  if (!allocation.empty()) return allocation;
  const std::string path = value_of(environment, "PBS_NODEFILE").value_or("");
  if (!path.empty()) return parse_hostfile(contents_of("PBS_NODEFILE", path), path, 1);
  return {{this_host_name()}};
}

// Keeps as many hosts as are sure to hold `ranks`.
void drop_spare_hosts(Hosts& hosts, int ranks, const PlacementOptions& placement) {
  const bool one_each = placement.map_by && placement.map_by->across_hosts;
  std::size_t kept = 0;
  for (; kept < hosts.size() && ranks > 0; ++kept) {
    const Host& host = hosts[kept];
    const int share = placement.per_object != 0 ? placement.per_object : host.slots;
    ranks -= one_each ? 1 : std::clamp(share, 1, host.max_slots != 0 ? host.max_slots : max_job_size);
  }
  hosts.resize(kept);
}

// Gives each host one place, under whichever of its names comes first.
class Machines {
 public:
  explicit Machines(Hosts& machines) : machines_(machines) {}

  int place_of(const Host& host) {
    const bool is_here = is_this_host(host.name);
    const auto [place, is_new] = places_.emplace(is_here ? "" : host.name, machines_.size());
    if (is_new) machines_.push_back({host.name == "localhost" ? this_host_name() : host.name, host.user});
    return place->second;
  }

 private:
  Hosts& machines_;
  std::map<std::string, int> places_;
};

// Gives each host its machine, and adds up the slots of a machine's several names.
Hosts distinct_hosts(const Hosts& hosts, Machines& machines) {
  Hosts distinct;
  std::map<int, std::size_t> places;
  for (Host host : hosts) {
    host.machine = machines.place_of(host);
    const auto [place, is_new] = places.emplace(host.machine, distinct.size());
    if (is_new) {
      distinct.push_back(host);
    } else {
      int& slots = distinct[place->second].slots;
      slots = std::min(std::max(slots, 1) + std::max(host.slots, 1), max_job_size);
    }
  }
  return distinct;
}

// A host that several programs name has the most slots that any of them gives it.
Hosts pool_of(const std::vector<Hosts>& lists) {
  Hosts pool;
  Machines machines(pool);
  for (const Hosts& hosts : lists) {
    for (const Host& host : distinct_hosts(hosts, machines)) {
      Host& pooled = pool[host.machine];
      pooled.slots = std::max(pooled.slots, host.slots);
      pooled.max_slots = std::max(pooled.max_slots, host.max_slots);
    }
  }
  return pool;
}

}  // namespace

bool is_same_host(std::string_view first, std::string_view second) {
  if (first.size() > second.size()) std::swap(first, second);
  return first == second || (!is_address(second) && first == second.substr(0, second.find('.')));
}

bool is_this_host(const std::string& name) {
  if (!is_address(name))
    return is_same_host(name, "localhost") || is_same_host(lower_case(name), lower_case(this_host_name()));
  static const Words addresses = own_addresses();
  return std::ranges::find(addresses, name) != addresses.end();
}

HostPlan plan_hosts(const Options& options, const Words& environment) {
  HostPlan plan;
  Machines machines(plan.machines);
  const Hosts allocation = slurm_hosts(environment);
  for (const Host& host : allocation) plan.slurm_hosts.push_back(host.name);
  Hosts shared = named_hosts(options.programs[0]);
  if (shared.empty()) shared = default_hosts(allocation, environment);

  if (const std::string& path = options.placement.rankfile; !path.empty()) {
    plan.rankfile = parse_rankfile(contents_of("rankfile", path), path);
    for (Seating& seating : plan.rankfile) {
      auto host = std::ranges::find(shared, seating.host, &Host::name);
      if (seating.host.starts_with("+n")) {
        const std::int64_t index = to_integer(seating.host.substr(2)).value_or(-1);
        if (index < 0 || index >= std::ssize(shared))
          fail(Errc::invalid, "%s names %s, and there are %zu hosts", path.c_str(),
               printable(seating.host).c_str(), shared.size());
        host = shared.begin() + index;
      }
      seating.machine = machines.place_of(host == shared.end() ? Host{seating.host} : *host);
    }
    plan.pool = pool_of({shared, plan.machines});
    return plan;
  }

  int ranks_so_far = 0;
  std::vector<Hosts> lists;
  for (const ProgramOptions& program : options.programs) {
    Hosts hosts = &program == options.programs.data() ? Hosts() : named_hosts(program);
    if (hosts.empty()) hosts = shared;
    lists.push_back(hosts);
    ranks_so_far = std::min(ranks_so_far + (program.count == 0 ? max_job_size : program.count), max_job_size);
    if (ranks_so_far < max_job_size) drop_spare_hosts(hosts, ranks_so_far, options.placement);
    plan.hosts_of_program.push_back(distinct_hosts(hosts, machines));
  }
  plan.pool = pool_of(lists);
  return plan;
}

}  // namespace weft::launcher
