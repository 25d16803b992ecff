#include "launcher/hosts.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>
#include <map>

#include "launcher/files.hpp"
#include "launcher/schedulers.hpp"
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

// Reads each once, since it may be a pipe.
class Hostfiles {
 public:
  const std::string& text_of(const std::string& path) {
    if (!texts_.contains(path)) texts_[path] = contents_of("hostfile", path);
    return texts_[path];
  }
  Hosts hosts_in(const std::string& path) {
    return path.empty() ? Hosts() : parse_hostfile(text_of(path), path);
  }

 private:
  std::map<std::string, std::string> texts_;
};

// As in Open MPI, -host picks from a hostfile that is given with it.
Hosts named_hosts(const ProgramOptions& program, Hostfiles& files) {
  Hosts filed = files.hosts_in(program.hostfile);
  if (program.host_list.empty()) return filed;
  Hosts listed = merge_mentions(mentions_in_list(program.host_list), filed.empty() ? 1 : 0);
  if (filed.empty()) return listed;
  for (Host& host : listed) {
    const auto found =
        std::ranges::find_if(filed, [&](const Host& other) { return is_same_host(other.name, host.name); });
    if (found == filed.end())
      fail(Errc::invalid, "-host names %s, which has no slot in %s", host.name.c_str(),
           program.hostfile.c_str());
    if (host.slots == 0) host = *found;
    if (host.user.empty()) host.user = found->user;
  }
  return listed;
}

Hosts default_hosts(const Options& options, const Words& environment) {
  Hosts hosts = allocated_hosts(options, environment);
  // Open MPI installs a default hostfile with only comments in it.
  if (const std::string& path = options.default_hostfile; hosts.empty() && !path.empty() && path != "none")
    hosts = merge_mentions(mentions_in_file(contents_of("default hostfile", path), path), 0);
  return hosts.empty() ? Hosts{{this_host_name()}} : hosts;
}

Hosts usable_hosts(Hosts hosts, const PlacementOptions& placement) {
  if (placement.not_here) std::erase_if(hosts, [](const Host& host) { return is_this_host(host.name); });
  if (hosts.empty()) fail(Errc::invalid, "the job may not run on this host (--nolocal), and has no other");
  return hosts;
}

// An entry for each rank of one round, in the order of the program's list or file; none if it names no hosts.
Hosts hosts_in_sequence(const ProgramOptions& program, Sequence sequence, Hostfiles& files) {
  if (program.host_list.empty() && program.hostfile.empty()) return {};
  Hosts round;
  for (const Host& host : program.host_list.empty()
                              ? mentions_in_file(files.text_of(program.hostfile), program.hostfile)
                              : mentions_in_list(program.host_list)) {
    const int ranks =
        sequence == Sequence::by_lines && program.host_list.empty() ? 1 : std::max(host.slots, 1);
    if (std::ssize(round) < max_job_size) round.insert(round.end(), ranks, host);
  }
  return round;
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

// A program with no hosts of its own goes on where the one before it stopped.
std::vector<std::vector<int>> follow_sequence(const Options& options, Machines& machines, Hostfiles& files) {
  std::vector<std::vector<int>> sequences;
  Hosts round;
  std::size_t next = 0;
  std::size_t total = 0;
  for (const ProgramOptions& program : options.programs) {
    if (Hosts own = hosts_in_sequence(program, options.placement.sequence, files); !own.empty()) {
      round = usable_hosts(std::move(own), options.placement);
      next = 0;
    }
    if (round.empty()) fail(Errc::invalid, "--map-by seq needs a -hostfile with a line for each rank");
    std::vector<int>& sequence =
        sequences.emplace_back(program.count != 0 ? program.count : round.size() - next % round.size());
    if ((total += sequence.size()) > max_job_size)
      fail(Errc::invalid, "a job may have at most %d ranks", max_job_size);
    for (int& machine : sequence) machine = machines.place_of(round[next++ % round.size()]);
  }
  return sequences;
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
  for (const Host& host : slurm_hosts(environment)) plan.slurm_hosts.push_back(host.name);
  Hostfiles files;
  const ProgramOptions& first = options.programs[0];
  Hosts shared = first.hostfile.empty() ? named_hosts(first, files) : files.hosts_in(first.hostfile);
  if (shared.empty()) shared = default_hosts(options, environment);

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

  if (options.placement.sequence != Sequence::none) {
    plan.sequences = follow_sequence(options, machines, files);
    plan.pool = pool_of({shared, plan.machines});
    return plan;
  }

  int ranks_so_far = 0;
  std::vector<Hosts> lists;
  for (const ProgramOptions& program : options.programs) {
    Hosts hosts = named_hosts(program, files);
    hosts = usable_hosts(hosts.empty() ? shared : hosts, options.placement);
    lists.push_back(hosts);
    ranks_so_far = std::min(ranks_so_far + (program.count == 0 ? max_job_size : program.count), max_job_size);
    if (ranks_so_far < max_job_size) drop_spare_hosts(hosts, ranks_so_far, options.placement);
    plan.hosts_of_program.push_back(distinct_hosts(hosts, machines));
  }
  plan.pool = pool_of(lists);
  return plan;
}

}  // namespace weft::launcher
