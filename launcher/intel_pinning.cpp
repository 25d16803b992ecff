#include "launcher/intel_pinning.hpp"

#include <algorithm>

namespace weft::launcher {
namespace {

// Bit n of each hexadecimal mask in "[55,aa]" stands for CPU n.
std::vector<std::vector<int>> cpus_in_masks(const Arguments& arguments, const std::string& text) {
  std::vector<std::vector<int>> pins;
  for (const std::string& word : split(text, "[], ")) {
    const std::string mask = word.substr(word.starts_with("0x") ? 2 : 0);
    std::vector<int>& cpus = pins.emplace_back();
    for (int cpu = 0; cpu < 4 * std::ssize(mask); ++cpu) {
      const auto digit = to_integer(mask.substr(mask.size() - 1 - cpu / 4, 1), 16);
      if (!digit) arguments.refuse(text, "masks such as [55,aa]");
      if ((*digit >> cpu % 4 & 1) != 0) cpus.push_back(cpu);
    }
  }
  if (pins.empty() || std::ranges::any_of(pins, &std::vector<int>::empty))
    arguments.refuse(text, "masks such as [55,aa]");
  return pins;
}

// Returns whether it is an order at all.
bool apply_pin_order(PlacementOptions& placement, const std::string& order) {
  const bool takes_turns = is_among(order, "scatter spread");
  if (takes_turns && !placement.map_by) placement.map_by = Policy{.level = Level::package};
  return takes_turns || is_among(order, "compact bunch range platform");
}

}  // namespace

void set_binding(Options& options, Arguments& arguments) {
  const std::string text = arguments.value();
  if (text.find('=') == std::string::npos) return parse_bind_to(options.placement, text);
  constexpr std::pair<const char*, const char*> variables[] = {{"pin", "I_MPI_PIN"},
                                                               {"map", "I_MPI_PIN_PROCESSOR_LIST"},
                                                               {"domain", "I_MPI_PIN_DOMAIN"},
                                                               {"order", "I_MPI_PIN_ORDER"},
                                                               {"cell", "I_MPI_PIN_CELL"}};
  for (const std::string& pair : split(text, "; ")) {
    const auto* found =
        std::ranges::find(variables, name_of(pair), &std::pair<const char*, const char*>::first);
    if (found == std::end(variables) || name_of(pair) == pair)
      arguments.refuse(pair, "pin=, map=, domain=, order= or cell=");
    set_variable(options.environment, found->second + pair.substr(pair.find('=')));
  }
}

void set_pin_list(Options& options, Arguments& arguments) {
  PlacementOptions& placement = options.placement;
  const std::string text = lower_case(arguments.value());
  if (text.starts_with('[')) {
    placement.pins = cpus_in_masks(arguments, text);
  } else if (text.find_first_not_of("0123456789,-") == std::string::npos) {
    for (const int cpu : parse_cpu_list(text)) placement.pins.push_back({cpu});
  } else {
    placement.bind_to = Level::core;
    placement.overload = true;
    for (const std::string& word : split(text, ":")) {
      if (word == "all") {
        placement.bind_to = Level::hwthread;
      } else if (is_among(word, "allsocks allsockets")) {
        placement.bind_to = Level::package;
      } else if (word != "allcores" &&
                 !apply_pin_order(placement, word.substr(word.starts_with("map=") ? 4 : 0))) {
        arguments.refuse(text,
                         "CPUs such as 0,2,4-7, or all, allcores or allsocks with :map=bunch or scatter");
      }
    }
  }
}

void set_pin_domain(Options& options, Arguments& arguments) {
  PlacementOptions& placement = options.placement;
  const std::string text = lower_case(arguments.value());
  placement.pins.clear();
  placement.bind_to.reset();
  if (text.starts_with('[')) {
    placement.pins = cpus_in_masks(arguments, text);
    return;
  }
  std::string domain = text.substr(0, text.find(':'));
  if (domain != text && !is_among(text.substr(domain.size() + 1), "compact platform"))
    arguments.refuse(text, "a compact layout; I_MPI_PIN_ORDER=scatter has the sockets take turns");
  if (domain == "omp") {
    const auto threads = [](const Words& environment) { return value_of(environment, "OMP_NUM_THREADS"); };
    domain =
        threads(options.programs[0].environment)
            .value_or(threads(options.environment).value_or(threads(arguments.environment).value_or("")));
    domain = domain.empty() ? "node" : domain.substr(0, domain.find(','));
  }
  placement.overload = true;
  if (to_integer(domain)) {
    placement.cpus_per_rank = parse_count(arguments.flag(), domain);
    placement.use_hwthreads = true;
  } else if (domain.starts_with("cache") && is_among(domain.substr(5), " 1 2 3")) {
    parse_bind_to(placement, domain == "cache" ? "l3" : "l" + domain.substr(5));
  } else if (is_among(domain, "core cell socket sock numa node")) {
    parse_bind_to(placement, domain == "cell" ? "core" : domain);
  } else if (domain != "auto") {
    arguments.refuse(text, "omp, auto, a number, core, cache, numa, socket, node or [MASK,...]");
  }
}

void set_pin_order(Options& options, Arguments& arguments) {
  const std::string order = lower_case(arguments.value());
  if (!apply_pin_order(options.placement, order))
    arguments.refuse(order, "compact, bunch, range, scatter or spread");
}

void set_pin_cell(Options& options, Arguments& arguments) {
  const std::string cell = lower_case(arguments.value());
  if (!is_among(cell, "core unit")) arguments.refuse(cell, "core or unit");
  if (options.placement.cpus_per_rank != 0) options.placement.use_hwthreads = cell == "unit";
}

}  // namespace weft::launcher
