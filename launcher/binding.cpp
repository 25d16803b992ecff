#include "launcher/binding.hpp"

#include <algorithm>
#include <set>

#include "launcher/option_values.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

Cpus joined(std::span<const Cpus> groups) {
  Cpus cpus;
  for (const Cpus& group : groups) cpus.insert(cpus.end(), group.begin(), group.end());
  return cpus;
}

// The level whose objects take turns, or have per_object ranks each. A binding wider than a core spreads the
// ranks over its objects unless the mapping says otherwise.
Level domain_level(const PlacementOptions& options) {
  if (options.per_object != 0 && options.per_level != Level::host) return options.per_level;
  const Level level =
      options.map_by ? options.map_by->level : std::min(options.bind_to.value_or(Level::host), Level::core);
  const bool is_cpu =
      level >= Level::core && (!options.map_by || options.cpus_per_rank != 0 || options.bind_to);
  return is_cpu ? Level::host : level;
}

// One CPU after another; where cores count, a core's second thread comes after every core's first.
Cpus in_order_of_use(const Cpus& cpus, Level unit) {
  const std::vector<Cpus> units = group_by(cpus, unit);
  Cpus ordered;
  for (std::size_t thread = 0; ordered.size() < cpus.size(); ++thread) {
    for (const Cpus& group : units) {
      if (thread < group.size()) ordered.push_back(group[thread]);
    }
  }
  return ordered;
}

// Binds `count` ranks within one domain of a host, or says why not.
class DomainBinder {
 public:
  DomainBinder(const PlacementOptions& options, const Cpus& host, const Cpus& domain, std::size_t count)
      : options_(options),
        host_(host),
        domain_(domain),
        count_(count),
        units_(group_by(domain, cpu_unit(options))) {}

  std::vector<Cpus> bind(std::string& unmet) {
    if (options_.bind_to == Level::host) return {};
    if (options_.cpus_per_rank != 0) return give_each_several(unmet);
    return options_.bind_to ? give_each_an_object(*options_.bind_to, unmet) : divide_evenly();
  }

 private:
  // Falls back on hardware threads where there are too few cores.
  bool find_units(std::size_t wanted) {
    if (units_.size() < wanted) units_ = group_by(domain_, Level::hwthread);
    return units_.size() >= wanted;
  }

  std::vector<Cpus> divide_evenly() {
    const Level level = domain_level(options_);
    if (!find_units(count_))
      return std::vector(level == Level::host || level >= Level::core ? 0 : count_, domain_);
    std::vector<Cpus> shares;
    for (std::size_t i = 0; i < count_; ++i) {
      const std::size_t first = i * units_.size() / count_;
      shares.push_back(joined(std::span(units_).subspan(first, (i + 1) * units_.size() / count_ - first)));
    }
    return shares;
  }

  std::vector<Cpus> give_each_several(std::string& unmet) {
    const std::size_t each = options_.cpus_per_rank;
    if (!find_units(count_ * each) && (!options_.overload || units_.size() < each)) {
      unmet = format("%zu ranks with %zu CPUs each need more than its %zu", count_, each, units_.size());
      return {};
    }
    std::vector<Cpus> shares;
    for (std::size_t i = 0; i < count_; ++i)
      shares.push_back(joined(std::span(units_).subspan(i % (units_.size() / each) * each, each)));
    return shares;
  }

  std::vector<Cpus> give_each_an_object(Level level, std::string& unmet) {
    const std::size_t room = level == Level::hwthread ? domain_.size() : units_.size();
    if (level >= Level::core && count_ > room && !options_.overload) {
      unmet = format("%zu ranks need more than its %zu %ss", count_, room, name_of(level));
      return {};
    }
    const Cpus anchors = in_order_of_use(domain_, cpu_unit(options_));
    std::vector<Cpus> shares(count_);
    for (std::size_t i = 0; i < count_; ++i) {
      const int object = anchors[i % room].index_at(level);
      std::ranges::copy_if(host_, std::back_inserter(shares[i]),
                           [&](const Cpu& cpu) { return cpu.index_at(level) == object; });
    }
    return shares;
  }

  const PlacementOptions& options_;
  const Cpus& host_;
  const Cpus& domain_;
  std::size_t count_;
  std::vector<Cpus> units_;
};

// The ranks take the user's own lists of CPUs in turn.
HostBinding pin_host(const PlacementOptions& options, const Cpus& cpus, std::size_t rank_count) {
  HostBinding binding{std::vector<Cpus>(rank_count), Cpus(rank_count)};
  for (std::size_t rank = 0; rank < rank_count; ++rank) {
    const std::vector<int> wanted = options.in_list_order
                                        ? std::vector{options.cpu_set[rank % options.cpu_set.size()]}
                                        : options.pins[rank % options.pins.size()];
    for (const int number : wanted) {
      const auto is_wanted = [&](const Cpu& cpu) {
        return (options.in_list_order ? cpu.index_at(cpu_unit(options)) : cpu.os_index) == number;
      };
      if (std::ranges::none_of(cpus, is_wanted))
        return {std::vector<Cpus>(rank_count), binding.anchors, format("it does not offer CPU %d", number)};
      std::ranges::copy_if(cpus, std::back_inserter(binding.ranks[rank]), is_wanted);
    }
    binding.anchors[rank] = binding.ranks[rank][0];
  }
  return binding;
}

}  // namespace

Level cpu_unit(const PlacementOptions& options) {
  const bool by_thread = options.map_by && options.map_by->level == Level::hwthread;
  return options.use_hwthreads || by_thread ? Level::hwthread : Level::core;
}

HostBinding bind_host(const PlacementOptions& options, const Cpus& cpus, std::size_t rank_count) {
  if (options.in_list_order || (!options.pins.empty() && options.bind_to != Level::host))
    return pin_host(options, cpus, rank_count);
  const Level level = domain_level(options);
  const std::vector<Cpus> domains = group_by(cpus, level);
  const std::size_t in_a_row = options.per_level == level ? std::max(options.per_object, 1) : 1;
  std::vector<std::vector<std::size_t>> members(domains.size());
  for (std::size_t rank = 0; rank < rank_count; ++rank)
    members[rank / in_a_row % domains.size()].push_back(rank);

  HostBinding binding{std::vector<Cpus>(rank_count), Cpus(rank_count)};
  bool all_bound = true;
  for (std::size_t domain = 0; domain < domains.size(); ++domain) {
    const std::vector<std::size_t>& ranks = members[domain];
    std::vector<Cpus> shares = DomainBinder(options, cpus, domains[domain], ranks.size()).bind(binding.unmet);
    all_bound &= shares.size() == ranks.size();
    const Cpus in_order = in_order_of_use(domains[domain], cpu_unit(options));
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      binding.anchors[ranks[i]] = shares.empty() ? in_order[i % in_order.size()] : shares[i][0];
      if (!shares.empty()) binding.ranks[ranks[i]] = std::move(shares[i]);
    }
  }
  if (!all_bound) binding.ranks.assign(rank_count, {});
  return binding;
}

Cpus cpus_in_slot(const std::string& slot, const Cpus& cpus, Level unit) {
  Cpus chosen;
  bool complete = true;
  // Cores are numbered across the host, or from 0 within a package.
  const auto pick = [&](const std::string& list, const Cpus& among, Level level, bool relative) {
    std::vector<Cpus> groups = group_by(among, level);
    if (list == "*") return groups;
    std::vector<Cpus> picked;
    const std::vector<int> numbers = parse_cpu_list(list);
    for (const int number : std::set(numbers.begin(), numbers.end())) {
      const auto found = relative ? groups.begin() + std::min<std::ptrdiff_t>(number, std::ssize(groups))
                                  : std::ranges::find(groups, number, [&](const Cpus& group) {
                                      return group[0].index_at(level);
                                    });
      complete &= found != groups.end();
      if (found != groups.end()) picked.push_back(*found);
    }
    return picked;
  };
  for (const std::string& part : split(slot, ";")) {
    const Words lists = split(part, ":");
    if (lists.empty() || lists.size() > 2) return {};
    for (const Cpus& outer : pick(lists[0], cpus, lists.size() == 1 ? unit : Level::package, false)) {
      const Cpus inner = lists.size() == 1 ? outer : joined(pick(lists[1], outer, unit, true));
      chosen.insert(chosen.end(), inner.begin(), inner.end());
    }
  }
  return complete ? chosen : Cpus();
}

}  // namespace weft::launcher
