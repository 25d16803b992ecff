#include "launcher/cluster.hpp"

#include "launcher/binding.hpp"
#include "launcher/child.hpp"
#include "launcher/daemon/daemon.hpp"
#include "launcher/files.hpp"
#include "launcher/remote_start.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

// The last few lines, to follow a message.
std::string quote_said(const std::string& said) {
  constexpr std::size_t most_lines = 8;
  const Words lines = split(said, "\r\n");
  std::string text;
  for (const std::string& line : std::span(lines).last(std::min(lines.size(), most_lines)))
    text += "\n  " + printable(line);
  return text;
}

}  // namespace

std::string Cluster::daemon_path() const {
  return options_.prefix.empty() ? own_executable() : options_.prefix + "/bin/mpirun";
}

void Cluster::start_daemons() {
  const Daemons::Body body = cpus_.empty() ? run_sole_daemon : nullptr;
  const int first = static_cast<int>(cpus_.size());
  cpus_.resize(plan_.machines.size());
  Branch branch{.peer_timeout_s = settings_.peer_timeout_s};
  std::map<std::string, int> in_step;
  Words step_hosts;
  for (int machine = first; machine < std::ssize(cpus_); ++machine) {
    const Host& host = plan_.machines[machine];
    const auto in_slurm = std::ranges::find_if(
        plan_.slurm_hosts, [&](const auto& other) { return is_same_host(host.name, other); });
    const bool allocated = in_slurm != plan_.slurm_hosts.end();
    const bool here = is_this_host(host.name);
    // Within a step, this process may have only some of the allocation's CPUs on its host.
    if (options_.launcher == "slurm" ||
        (options_.launcher.empty() && allocated && (!here || std::getenv("SLURM_STEP_NUM_TASKS")))) {
      in_step[step_hosts.emplace_back(allocated ? *in_slurm : host.name)] = machine;
    } else if (here) {
      daemons_.start_here(machine, body ? run_local_daemon : nullptr);
    } else {
      branch.machines.push_back({machine, host.name, host.user});
    }
  }
  if (branch.machines.empty() && in_step.empty()) return;
  if (options_.launcher != "fork") {
    branch.ssh = split(settings_.ssh, " \t");
    branch.command = daemon_shell_command(daemon_path());
  }
  // In a job that outlives a host, none may take others with it.
  const bool flat = options_.flat_tree || options_.fault_tolerant;
  daemons_.start_branch(branch, flat ? branch.machines.size() : Daemons::most_children, body);
  if (in_step.empty()) return;
  SlurmStep step = srun_step(plan_.slurm_hosts, step_hosts, daemon_path(), options_.srun_arguments);
  if (options_.fault_tolerant) {
    std::ranges::replace(step.arguments, std::string("--kill-on-bad-exit"),
                         std::string("--kill-on-bad-exit=0"));
    step.arguments.insert(step.arguments.begin() + 1, {"--no-kill", "--wait=0"});
  }
  daemons_.start_step(in_step, std::move(step.arguments), std::move(step.environment),
                      settings_.peer_timeout_s);
}

// Only the numbers are taken from the other host.
void Cluster::take_back(const Branch& branch) {
  Branch own{{}, split(settings_.ssh, " \t"), daemon_shell_command(daemon_path()), settings_.peer_timeout_s};
  for (const Branch::Machine& machine : branch.machines) {
    const Host& host = plan_.machines.at(machine.number);
    own.machines.push_back({machine.number, host.name, host.user});
  }
  daemons_.start_branch(own, own.machines.size(), nullptr);
}

void Cluster::note_hello(int machine, Cpus cpus) {
  if (std::exchange(cpus_.at(machine), std::move(cpus)).empty()) ++answered_;
}

std::string Cluster::note_loss(const Lost& lost) {
  Words names;
  for (const int machine : lost.machines) names.push_back(name_of(machine));
  std::string headline =
      format("%s %s %s: %s", lost.had_started ? "lost" : "cannot start on",
             names.size() == 1 ? "host" : "hosts", printable(join(names, ", ")).c_str(), lost.why.c_str());
  for (const auto* machines : {&lost.machines, &lost.cut_off}) {
    for (const int machine : *machines) losses_.emplace(machine, headline + quote_said(lost.said));
  }
  return headline;
}

Words Cluster::awaited() const {
  Words names;
  for (int machine = 0; machine < std::ssize(cpus_); ++machine) {
    if (cpus_[machine].empty()) names.push_back(name_of(machine));
  }
  return names;
}

int Cluster::find(const Host& host) const {
  const bool here = is_this_host(host.name);
  const auto found = std::ranges::find_if(plan_.machines, [&](const Host& machine) {
    return here ? is_this_host(machine.name) : is_same_host(machine.name, host.name);
  });
  return found == plan_.machines.end() ? -1 : static_cast<int>(found - plan_.machines.begin());
}

int Cluster::slots_of(const Host& host) const {
  if (host.slots != 0) return host.slots;
  const int machine = find(host);
  if (machine < 0 || machine >= std::ssize(cpus_)) return 0;
  return static_cast<int>(group_by(cpus_[machine], cpu_unit(options_.placement)).size());
}

// A host that has no daemon is taken to be like the first.
int Cluster::universe_size() const {
  if (options_.universe_size != 0) return options_.universe_size;
  const std::int64_t usual = std::ssize(group_by(cpus_[0], cpu_unit(options_.placement)));
  std::int64_t slots = 0;
  for (const Host& host : plan_.pool) {
    const int known = slots_of(host);
    slots += known != 0 ? known : usual;
  }
  return static_cast<int>(std::min<std::int64_t>(slots, max_job_size));
}

Hosts Cluster::hosts_for(const SpawnedProgram& program) const {
  Hosts hosts = plan_.pool;
  if (!program.host_list.empty()) {
    hosts = parse_host_list(program.host_list);
  } else if (!program.hostfile.empty()) {
    const std::optional<std::string> text = try_read_file(program.hostfile);
    if (!text) fail_system("read the hostfile %s", program.hostfile.c_str());
    hosts = parse_hostfile(*text, program.hostfile);
  }
  std::string loss = "there is no host for it";
  std::erase_if(hosts, [&](const Host& host) {
    const auto lost = losses_.find(find(host));
    if (lost != losses_.end()) loss = lost->second;
    return lost != losses_.end();
  });
  if (hosts.empty()) fail(Errc::invalid, "%s", loss.c_str());
  return hosts;
}

void Cluster::place_program(const SpawnedProgram& program, int number, std::map<int, int>& used,
                            Placement& placement) {
  const Hosts hosts = hosts_for(program);
  int left = program.count;
  // Gives the host ranks until it has `limit`.
  const auto fill = [&](const Host& host, int limit) {
    int machine = find(host);
    if (machine < 0) {
      machine = static_cast<int>(plan_.machines.size());
      plan_.machines.push_back({host.name == "localhost" ? this_host_name() : host.name, host.user});
    }
    if (host.max_slots != 0) limit = std::min(limit, host.max_slots);
    for (int& count = used[machine]; count < limit && left > 0; ++count, --left)
      placement.ranks.push_back({machine, number});
    return used[machine];
  };
  bool slots_known = true;
  for (auto host = hosts.begin(); host != hosts.end() && left > 0; ++host) {
    const int slots = slots_of(*host);
    slots_known &= slots != 0;
    fill(*host, std::max(slots, 1));
  }
  if (left > 0 && slots_known && program.host_list.empty() &&
      !options_.placement.oversubscribe.value_or(true)) {
    fail(Errc::invalid, "%d ranks do not fit in %d free slots; ask for fewer, or add --oversubscribe",
         program.count, program.count - left);
  }
  if (!slots_known) return;
  // The rest go to the hosts that have the fewest.
  int level = 0;
  while (left > 0) {
    ++level;
    bool has_room = false;
    for (const Host& host : hosts) has_room |= fill(host, level) < host.max_slots || host.max_slots == 0;
    if (left > 0 && !has_room)
      fail(Errc::invalid, "%d ranks are more than the hosts' max_slots allow", program.count);
  }
}

std::optional<Placement> Cluster::place_spawned(const std::vector<SpawnedProgram>& programs,
                                                std::map<int, int> used) {
  std::int64_t count = 0;
  for (const SpawnedProgram& program : programs) {
    if (program.count < 0 || program.arguments.empty()) fail(Errc::invalid, "the request makes no sense");
    count += program.count;
  }
  if (count < 1 || count > max_job_size)
    fail(Errc::invalid, "a job has from 1 to %d ranks, not %jd", max_job_size, intmax_t{count});
  Placement placement;
  for (int number = 0; number < std::ssize(programs); ++number)
    place_program(programs[number], number, used, placement);
  start_daemons();
  const auto has_answered = [this](const Place& place) { return !cpus_[place.machine].empty(); };
  if (std::ssize(placement.ranks) < count || !std::ranges::all_of(placement.ranks, has_answered)) return {};
  return placement;
}

}  // namespace weft::launcher
