#include "launcher/option_values.hpp"

#include <sched.h>

#include <algorithm>

#include "launcher/files.hpp"

namespace weft::launcher {
namespace {

constexpr int most_cpus = 16384;

constexpr std::pair<const char*, Level> level_names[] = {
    {"node", Level::host},       {"package", Level::package}, {"socket", Level::package},
    {"numa", Level::numa},       {"l3cache", Level::l3cache}, {"l2cache", Level::l2cache},
    {"l1cache", Level::l1cache}, {"core", Level::core},       {"hwthread", Level::hwthread}};

// `others` are the further words that the option would have taken here.
Level parse_level(const char* option, std::string word, const char* others) {
  if (is_among(word, "machine board")) return Level::host;
  // Hydra tells data caches from unified ones.
  if (word.size() == 8 && is_among(word.substr(2), "dcache icache ucache")) word.erase(2, 1);
  Words names = split(others, " ");
  for (const auto& [name, level] : level_names) {
    if (word.size() > 1 && std::string_view(name).starts_with(word)) return level;
    names.emplace_back(name);
  }
  fail(Errc::invalid, "%s does not take '%s'; choose from %s", option, printable(word).c_str(),
       join(names, ", ").c_str());
}

// The words between colons and commas, but for those within a value. The first is empty in ":OVERSUBSCRIBE".
Words parts_of(const std::string& text) {
  Words parts;
  for (const std::string& part : split(text, ":")) {
    const std::string lower = lower_case(part);
    const Words words = lower.starts_with("file=") ? Words{"file" + part.substr(4)}
                                                   : split(lower, lower.starts_with("pe-list=") ? "" : ",");
    parts.insert(parts.end(), words.begin(), words.end());
  }
  if (parts.empty() || text.starts_with(':')) parts.emplace(parts.begin());
  return parts;
}

// The N of Hydra's core:N.
int count_of_objects(const char* option, PlacementOptions& placement, Level level, const std::string& text) {
  const int count = parse_count(option, text);
  if (count > 1 && level < Level::core)
    fail(Errc::invalid, "%s takes a count above 1 only for core and hwthread; give the number of cores",
         option);
  if (count > 1) placement.use_hwthreads = level == Level::hwthread;
  return count;
}

void apply_map_modifier(Options& options, const std::string& modifier, bool names_rankfile) {
  PlacementOptions& placement = options.placement;
  if (modifier.starts_with("pe=")) {
    placement.cpus_per_rank = parse_count("--map-by PE", modifier.substr(3));
  } else if (modifier.starts_with("pe-list=")) {
    placement.cpu_set = parse_cpu_list(modifier.substr(8));
    // Which binds each rank to all of the list.
    placement.bind_to = placement.bind_to.value_or(Level::host);
  } else if (modifier.starts_with("file=") && (names_rankfile || placement.sequence != Sequence::none)) {
    (names_rankfile ? placement.rankfile : options.programs[0].hostfile) = modifier.substr(5);
  } else if (is_among(modifier, "oversub* nooversub*")) {
    placement.oversubscribe = modifier.starts_with("over");
  } else if (is_among(modifier, "hwtcpus corecpus")) {
    placement.use_hwthreads = modifier == "hwtcpus";
  } else if (modifier == "span") {
    if (placement.map_by) placement.map_by->across_hosts = true;
  } else if (modifier == "nolocal") {
    placement.not_here = true;
  } else if (modifier == "ordered") {
    placement.in_list_order = true;
  } else if (is_among(modifier, "display displayalloc")) {
    options.display_map = true;
  } else if (to_integer(modifier) && placement.map_by) {
    placement.stride = count_of_objects("-map-by", placement, placement.map_by->level, modifier);
  } else if (!is_among(modifier, "inherit noinherit")) {
    fail(Errc::invalid,
         "--map-by does not take ':%s'; it has PE=n, OVERSUBSCRIBE, NOOVERSUBSCRIBE, NOLOCAL, HWTCPUS, SPAN, "
         "ORDERED, and FILE=path after seq or rankfile",
         printable(modifier).c_str());
  }
}

}  // namespace

const char* name_of(Level level) {
  return std::ranges::find(level_names, level, &std::pair<const char*, Level>::second)->first;
}

int parse_count(const std::string& what, const std::string& text) {
  const std::int64_t count = to_integer(text).value_or(0);
  if (count < 1 || count > max_job_size)
    fail(Errc::invalid, "%s needs a number from 1 to %d, not '%s'", what.c_str(), max_job_size,
         printable(text).c_str());
  return static_cast<int>(count);
}

std::vector<int> parse_cpu_list(const std::string& text) {
  std::vector<int> cpus;
  const Words ranges = split(text, ",");
  for (const std::string& range : ranges.empty() ? Words{text} : ranges) {
    const std::size_t dash = range.find('-');
    const std::int64_t first = to_integer(range.substr(0, dash)).value_or(-1);
    const std::int64_t last =
        dash == std::string::npos ? first : to_integer(range.substr(dash + 1)).value_or(-1);
    if (first < 0 || last < first || last >= most_cpus || std::ssize(cpus) >= most_cpus)
      fail(Errc::invalid, "'%s' is not a list of CPUs such as 0-3,8", printable(text).c_str());
    for (int cpu = static_cast<int>(first); cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

MemoryPolicy parse_memory_policy(const std::string& what, const std::string& text) {
  if (is_among(text, "none firsttouch")) return {};
  if (!is_among(text, "bind:* interleave:*"))
    fail(Errc::invalid, "%s needs none, firsttouch, bind:LIST or interleave:LIST, not '%s'", what.c_str(),
         printable(text).c_str());
  return {parse_cpu_list(text.substr(text.find(':') + 1)), text.starts_with("interleave")};
}

void parse_default_slots(PlacementOptions& placement, const std::string& what, const std::string& text) {
  placement.use_hwthreads |= text == "hwthreads";
  if (!is_among(text, "cores hwthreads")) placement.default_slots = parse_count(what, text);
}

void parse_map_by(Options& options, const std::string& text) {
  PlacementOptions& placement = options.placement;
  const Words parts = parts_of(text);
  std::size_t next = 1;
  if (parts[0] == "ppr") {
    if (parts.size() < 3) fail(Errc::invalid, "--map-by needs ppr:N:what, not '%s'", printable(text).c_str());
    placement.per_object = parse_count("--map-by ppr", parts[1]);
    placement.per_level = parse_level("--map-by ppr", parts[2], "");
    next = 3;
  } else if (parts[0] == "slot") {
    placement.map_by = Policy{};
  } else if (is_among(parts[0], "seq sequential")) {
    placement.sequence = Sequence::by_lines;
  } else if (parts[0].starts_with("pe-list=")) {
    next = 0;
  } else if (parts[0] == "rankfile") {
    if (lower_case(text).find(":file=") == std::string::npos)
      fail(Errc::invalid, "--map-by rankfile needs :file=FILE");
  } else if (!parts[0].empty() || parts.size() == 1) {
    placement.map_by =
        Policy{parts[0] == "node", parse_level("--map-by", parts[0], "slot seq ppr:N:what pe-list=CORES")};
  }
  for (const std::string& modifier : std::span(parts).subspan(next))
    apply_map_modifier(options, modifier, parts[0] == "rankfile");
}

void parse_rank_by(PlacementOptions& placement, const std::string& text) {
  const Words parts = parts_of(text);
  Policy& policy = placement.rank_by.emplace();
  if (parts[0] == "span") {
    // The objects that ranks were mapped by take turns, across all hosts.
    policy = {true,
              placement.per_object != 0 ? placement.per_level : placement.map_by.value_or(Policy{}).level};
  } else if (!is_among(parts[0], "slot fill")) {
    policy = {parts[0] == "node", parse_level("--rank-by", parts[0], "slot span fill")};
  }
  for (const std::string& modifier : std::span(parts).subspan(1)) {
    if (!is_among(modifier, "span fill"))
      fail(Errc::invalid, "--rank-by does not take ':%s'; it has SPAN and FILL", printable(modifier).c_str());
    policy.across_hosts = modifier == "span";
  }
  if (parts.back() == "fill") policy.level = Level::hwthread;
}

void parse_bind_to(PlacementOptions& placement, const std::string& text) {
  const Words parts = parts_of(text);
  placement.pins.clear();
  if (parts[0] == "user" || parts[0] == "rr") {
    placement.bind_to.reset();
    for (std::string cpus : split(text.substr(parts[0].size()), ":,")) {
      std::ranges::replace(cpus, '+', ',');
      placement.pins.push_back(parse_cpu_list(cpus));
    }
    for (int cpu = 0; parts[0] == "rr" && cpu < CPU_SETSIZE; ++cpu) placement.pins.push_back({cpu});
    if (placement.pins.empty()) fail(Errc::invalid, "--bind-to user needs CPUs, as in user:0+2,1+3");
    return;
  }
  const std::string word = parts[0] == "slot" ? "core" : parts[0];
  const Level level = is_among(word, "none cpu-list cpulist")
                          ? Level::host
                          : parse_level("--bind-to", word, "none user:CPUS");
  placement.bind_to = level;
  for (const std::string& modifier : std::span(parts).subspan(1)) {
    if (to_integer(modifier)) {
      const int count = count_of_objects("-bind-to", placement, level, modifier);
      if (count > 1) placement.cpus_per_rank = count;
    } else if (!is_among(modifier, "overload overload-allowed no-overload if-supported ordered")) {
      fail(Errc::invalid, "--bind-to does not take ':%s'; it has a count, overload-allowed and ordered",
           printable(modifier).c_str());
    }
    placement.overload |= !is_among(modifier, "if-supported no-overload ordered");
    placement.in_list_order |= modifier == "ordered";
  }
}

}  // namespace weft::launcher
