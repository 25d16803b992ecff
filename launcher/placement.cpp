#include "launcher/placement.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "launcher/binding.hpp"
#include "launcher/files.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

class Placer {
 public:
  Placer(const Options& options, const HostPlan& plan, std::vector<Cpus> cpus)
      : options_(options),
        policy_(options.placement),
        plan_(plan),
        cpus_(std::move(cpus)),
        used_(cpus_.size()) {}

  Placement place() {
    apply_cpu_set();
    exclude_cpus();
    if (plan_.rankfile.empty()) {
      for (int program = 0; program < std::ssize(options_.programs); ++program) {
        if (plan_.sequences.empty()) {
          map(program);
        } else {
          for (const int machine : plan_.sequences[program]) result_.ranks.push_back({machine, program});
        }
      }
      bind();
      if (policy_.rank_by) renumber(*policy_.rank_by);
    } else {
      follow_rankfile();
    }
    for (Place& place : result_.ranks) {
      if (place.cpus.empty() && (!policy_.cpu_set.empty() || !policy_.excluded_cpus.empty()))
        place.cpus = cpus_[place.machine];
    }
    return std::move(result_);
  }

 private:
  void warn(int machine, const std::string& why) {
    if (result_.warning.empty())
      result_.warning = format("cannot bind as asked on %s: %s; running without that binding",
                               plan_.machines[machine].name.c_str(), why.c_str());
  }

  void apply_cpu_set() {
    for (int machine = 0; machine < std::ssize(cpus_) && !policy_.cpu_set.empty(); ++machine) {
      const std::string list = fold_ranges(policy_.cpu_set);
      Cpus chosen = cpus_in_slot(list, cpus_[machine], cpu_unit(policy_));
      if (chosen.empty()) {
        warn(machine, "it does not offer all the CPUs of --cpu-set " + printable(list));
      } else {
        cpus_[machine] = std::move(chosen);
      }
    }
  }

  void exclude_cpus() {
    for (int machine = 0; machine < std::ssize(cpus_) && !policy_.excluded_cpus.empty(); ++machine) {
      Cpus left = cpus_[machine];
      std::erase_if(
          left, [&](const Cpu& cpu) { return std::ranges::count(policy_.excluded_cpus, cpu.os_index) != 0; });
      if (left.empty()) {
        warn(machine, "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST leaves it no CPU");
      } else {
        cpus_[machine] = std::move(left);
      }
    }
  }

  // How many ranks the host takes in one round.
  int share_of(const Host& host) const {
    const Cpus& cpus = cpus_[host.machine];
    std::int64_t share = host.slots != 0 ? host.slots : policy_.default_slots;
    if (policy_.per_object != 0) {
      share = policy_.per_object * std::ssize(group_by(cpus, policy_.per_level));
    } else if (share == 0) {
      share = std::ssize(group_by(cpus, cpu_unit(policy_))) / std::max(policy_.cpus_per_rank, 1);
    }
    return static_cast<int>(std::clamp<std::int64_t>(share, 1, max_job_size + 1));
  }

  void map(int program) {
    const Hosts& hosts = plan_.hosts_of_program[program];
    std::vector<int> shares;
    std::int64_t free_slots = 0;
    for (const Host& host : hosts) {
      shares.push_back(share_of(host));
      free_slots += std::max(shares.back() - used_[host.machine], 0);
    }
    const std::string name = printable(options_.programs[program].arguments[0]);
    const std::int64_t count = options_.programs[program].count != 0 ? options_.programs[program].count
                                                                     : std::max<std::int64_t>(free_slots, 1);
    const std::int64_t end = std::ssize(result_.ranks) + count;

    if (end > max_job_size)
      fail(Errc::invalid, "%jd ranks are more than the %d that a job may have", intmax_t{end}, max_job_size);
    if (count > free_slots && !policy_.oversubscribe.value_or(policy_.per_object == 0 || policy_.wraps)) {
      fail(Errc::invalid, "%jd ranks of %s do not fit in %jd slots; ask for fewer, or add --oversubscribe",
           intmax_t{count}, name.c_str(), intmax_t{free_slots});
    }

    const bool one_each = policy_.map_by && policy_.map_by->across_hosts;
    for (std::int64_t round = 1; std::ssize(result_.ranks) < end;) {
      const std::size_t before = result_.ranks.size();
      bool room_later = false;
      for (std::size_t i = 0; i < hosts.size(); ++i) {
        const int most = hosts[i].max_slots != 0 ? hosts[i].max_slots : max_job_size;
        int& used = used_[hosts[i].machine];
        const std::int64_t limit =
            std::min<std::int64_t>({round * shares[i], most, one_each ? used + 1 : most});
        for (; used < limit && std::ssize(result_.ranks) < end; ++used)
          result_.ranks.push_back({hosts[i].machine, program});
        room_later |= used < most;
      }
      if (result_.ranks.size() == before && !room_later)
        fail(Errc::invalid, "%jd ranks of %s are more than the hosts' max_slots allow", intmax_t{count},
             name.c_str());
      if (result_.ranks.size() == before) ++round;
    }
  }

  void bind() {
    std::vector<std::vector<std::size_t>> ranks_of(cpus_.size());
    for (std::size_t rank = 0; rank < result_.ranks.size(); ++rank)
      ranks_of[result_.ranks[rank].machine].push_back(rank);
    anchors_.resize(result_.ranks.size());
    for (int machine = 0; machine < std::ssize(cpus_); ++machine) {
      HostBinding binding = bind_host(policy_, cpus_[machine], ranks_of[machine].size());
      if (!binding.unmet.empty()) warn(machine, binding.unmet);
      for (std::size_t i = 0; i < binding.ranks.size(); ++i) {
        result_.ranks[ranks_of[machine][i]].cpus = std::move(binding.ranks[i]);
        anchors_[ranks_of[machine][i]] = binding.anchors[i];
      }
    }
  }

  // Each program keeps its own run of numbers. Within it the objects of the policy's level take turns.
  void renumber(Policy by) {
    std::map<std::array<int, 3>, int> turns;
    std::vector<std::array<int, 5>> keys;
    for (const Place& place : result_.ranks) {
      const int rank = static_cast<int>(keys.size());
      const int object = anchors_[rank].index_at(by.level);
      const int turn = turns[{place.program, place.machine, object}]++;
      keys.push_back(by.across_hosts ? std::array{place.program, turn, place.machine, object, rank}
                                     : std::array{place.program, place.machine, turn, object, rank});
    }
    std::ranges::sort(keys);
    std::vector<Place> ranks;
    ranks.reserve(keys.size());
    for (const auto& key : keys) ranks.push_back(std::move(result_.ranks[key.back()]));
    result_.ranks = std::move(ranks);
  }

  void follow_rankfile() {
    for (int program = 0; program < std::ssize(options_.programs); ++program) {
      const std::size_t first = result_.ranks.size();
      const int count = options_.programs[program].count;
      const std::size_t end = count != 0 ? first + count : std::max(plan_.rankfile.size(), first + 1);
      if (end > plan_.rankfile.size())
        fail(Errc::invalid, "%s does not place rank %zu", policy_.rankfile.c_str(), plan_.rankfile.size());
      for (const Seating& seating : std::span(plan_.rankfile).subspan(first, end - first)) {
        const Cpus cpus = cpus_in_slot(seating.slot, cpus_[seating.machine], cpu_unit(policy_));
        if (cpus.empty() && !seating.slot.empty())
          warn(seating.machine, "it does not offer slot=" + printable(seating.slot));
        result_.ranks.push_back({seating.machine, program, policy_.bind_to == Level::host ? Cpus() : cpus});
      }
    }
  }

  const Options& options_;
  const PlacementOptions& policy_;
  const HostPlan& plan_;
  std::vector<Cpus> cpus_;
  std::vector<int> used_;
  Cpus anchors_;
  Placement result_;
};

std::string describe_cpus(const Cpus& cpus) {
  if (cpus.empty()) return "not bound";
  const auto list = [&](int Cpu::*member) {
    std::set<int> numbers;
    for (const Cpu& cpu : cpus) numbers.insert(cpu.*member);
    return fold_ranges({numbers.begin(), numbers.end()});
  };
  return format("bound to package %s, core %s, CPU %s", list(&Cpu::package).c_str(), list(&Cpu::core).c_str(),
                list(&Cpu::os_index).c_str());
}

}  // namespace

Placement place_ranks(const Options& options, const HostPlan& plan, std::vector<Cpus> cpus) {
  return Placer(options, plan, std::move(cpus)).place();
}

std::string describe_map(const Placement& placement, const HostPlan& plan, const Options& options) {
  std::map<int, Words> lines;
  for (const Place& place : placement.ranks) {
    lines[place.machine].push_back(format("  rank %td: %s, %s\n", &place - placement.ranks.data(),
                                          printable(options.programs[place.program].arguments[0]).c_str(),
                                          describe_cpus(place.cpus).c_str()));
  }
  std::string text = "Job map\n";
  for (const auto& [machine, ranks] : lines) {
    text += format("host %s: %zu rank%s\n", plan.machines[machine].name.c_str(), ranks.size(),
                   ranks.size() == 1 ? "" : "s");
    text += join(ranks, "");
  }
  return text;
}

std::string describe_exit_codes(const Placement& placement, const HostPlan& plan,
                                const std::vector<std::optional<int>>& wait_statuses) {
  std::map<int, Words> codes;
  for (std::size_t rank = 0; rank < std::min(placement.ranks.size(), wait_statuses.size()); ++rank) {
    const int status = wait_statuses[rank].value_or(0);
    const int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    codes[placement.ranks[rank].machine].push_back(wait_statuses[rank] ? std::to_string(code) : "?");
  }
  std::string text = "Exit codes:";
  for (const auto& [machine, list] : codes)
    text += format(" [%s] %s", plan.machines[machine].name.c_str(), join(list, ",").c_str());
  return text + "\n";
}

std::string describe_bindings(const Placement& placement, const HostPlan& plan) {
  std::string text;
  for (const Place& place : placement.ranks) {
    text += format("[%s] rank %td %s\n", plan.machines[place.machine].name.c_str(),
                   &place - placement.ranks.data(), describe_cpus(place.cpus).c_str());
  }
  return text;
}

}  // namespace weft::launcher
