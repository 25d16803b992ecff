// Reading a command line, the files that stand for parts of it, and the variables that stand for options.
#include "launcher/options.hpp"

#include <algorithm>
#include <map>

#include "launcher/arguments.hpp"
#include "launcher/child.hpp"
#include "launcher/schedulers.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

std::string_view without_dashes(std::string_view flag) { return flag.substr(flag.starts_with("--") ? 2 : 1); }

bool is_for_other_launchers(const Option& option) { return is_among(option.section, "Accepted Refused"); }

const Option& find_option(std::string_view flag) {
  Words bare_names;
  Words names;
  for (const Option& option : options_table()) {
    for (const std::string& name : split(option.names, " ")) {
      if (is_among(without_dashes(flag), without_dashes(name))) return option;
      if (is_for_other_launchers(option)) continue;
      bare_names.emplace_back(without_dashes(name));
      names.push_back(name);
    }
  }
  const auto near = std::ranges::find(bare_names, near_match(without_dashes(flag), bare_names));
  const std::string guess =
      near == bare_names.end() ? "" : " did you mean " + names[near - bare_names.begin()] + "?";
  fail(Errc::invalid, "unknown option %s;%s --help lists the options", printable(flag).c_str(),
       guess.c_str());
}

class Parser {
 public:
  explicit Parser(const Words& environment) : environment_(environment) {}

  Options parse(const Words& words) {
    read_programs(words);
    if (options_.request != Options::Request::run) return options_;
    if (!options_.application_file.empty()) read_application_file();
    if (options_.programs.back().arguments.empty()) refuse_no_program();
    apply_variables();
    settle_placement();
    if (const std::string ssh = remote_shell(options_, environment_); !ssh.empty())
      set_variable(options_.environment, "WEFT_SSH=" + ssh);
    for (ProgramOptions& program : options_.programs) {
      if (program.directory.empty()) program.directory = options_.directory;
      std::string& name = program.arguments[0];
      if (name.find('/') == std::string::npos) name = find_program(name, options_.search_path).value_or(name);
    }
    return options_;
  }

 private:
  [[noreturn]] static void refuse_no_program() {
    fail(Errc::invalid, "no program to run; --help shows the usage");
  }

  // The last of them may have only options.
  void read_programs(const Words& words) {
    for (Arguments arguments(words, environment_); !arguments.at_end();) {
      if (!options_.programs.back().arguments.empty()) options_.programs.emplace_back();
      while (!arguments.at_end() && arguments.peek().starts_with('-') && arguments.peek() != "--") {
        read_option(arguments);
        if (options_.request != Options::Request::run) return;
      }
      if (!arguments.at_end() && arguments.peek() == "--") arguments.take();
      if (arguments.at_end()) return;
      Words& program = options_.programs.back().arguments;
      while (!arguments.at_end() && arguments.peek() != ":") program.push_back(arguments.take());
      if (program.empty() || program[0].empty()) refuse_no_program();
      if (!arguments.at_end() && arguments.take() == ":" && arguments.at_end()) refuse_no_program();
    }
  }

  void read_option(Arguments& arguments) {
    const std::string flag = arguments.take();
    const Option& option = find_option(name_of(flag));
    const Words values = arguments.apply(option, flag, options_);
    const auto [earlier, is_new] = given_.emplace(&option, values);
    if (options_.programs.size() > 1 && is_among(option.section, "Mapping Binding") &&
        (is_new || earlier->second != values))
      options_.warnings.push_back(arguments.flag() +
                                  " holds for every program; a rankfile can place each rank");
  }

  void read_application_file() {
    const std::string path = std::exchange(options_.application_file, "");
    if (!options_.programs[0].arguments.empty())
      fail(Errc::invalid, "the programs are in %s, so the command line may name none", path.c_str());
    if (options_.directory.empty()) options_.directory = options_.programs[0].directory;
    for_each_command(contents_of("application file", path), path, [&](const Words& words) {
      read_programs(words);
      if (!options_.application_file.empty()) fail(Errc::invalid, "one application file cannot name another");
    });
    if (options_.programs.back().arguments.empty())
      fail(Errc::invalid, "%s ends with no program", path.c_str());
  }

  std::optional<std::string> typed_value(const std::string& name) const {
    const auto value_for = [&](const ProgramOptions& program) {
      const auto own = value_of(program.environment, name);
      return own ? own : value_of(options_.environment, name);
    };
    auto value = value_for(options_.programs[0]);
    for (const ProgramOptions& program : options_.programs) {
      if (value_for(program) != value)
        fail(Errc::invalid, "%s differs between the programs; set it once with -genv, or use a rankfile",
             name.c_str());
    }
    return value;
  }

  void apply_variable(const Option& option, const std::string& name, const std::string& value) {
    const bool is_switch = *option.value == 0;
    if (is_switch && !parse_switch(name, value)) return;
    Options changed = options_;
    Arguments(Words{value}, environment_).apply(option, name, changed);
    options_ = std::move(changed);
  }

  // A row takes the first of its variables that the command line sets, or else the first that is inherited.
  void apply_variables_of(const Option& option) {
    Words names;
    for (const std::string& name : split(option.variables, " ")) {
      const bool is_mca = name == lower_case(name);
      names.push_back(is_mca ? "OMPI_MCA_" + name : name);
      if (is_mca) names.push_back("PRTE_MCA_" + name);
    }
    for (const std::string& name : names) {
      if (const std::string value = typed_value(name).value_or(""); !value.empty())
        return apply_variable(option, name, value);
    }
    for (const std::string& name : names) {
      const std::string value = value_of(environment_, name).value_or("");
      if (value.empty() || typed_value(name)) continue;
      try {
        return apply_variable(option, name, value);
      } catch (const Error& error) {
        // A module may have set it for another library. That is no reason to run with no time limit.
        if (name == "MPIEXEC_TIMEOUT") throw;
        options_.warnings.push_back(
            format("%s=%s is ignored: %s", name.c_str(), printable(value).c_str(), error.what()));
      }
    }
  }

  void apply_variables() {
    const PlacementOptions typed = options_.placement;
    const bool binds =
        typed.bind_to || typed.cpus_per_rank != 0 || !typed.pins.empty() || !typed.rankfile.empty();
    for (const Option& option : options_table()) {
      if (!given_.contains(&option) && (!binds || option.section != std::string_view("Binding")))
        apply_variables_of(option);
    }
    PlacementOptions& placement = options_.placement;
    if (typed.per_object != 0) {
      placement.per_object = typed.per_object;
      placement.per_level = typed.per_level;
      placement.wraps = typed.wraps;
    }
    if (typed.map_by) placement.map_by = typed.map_by;
    if (typed.oversubscribe) placement.oversubscribe = typed.oversubscribe;
  }

  void settle_placement() {
    PlacementOptions& placement = options_.placement;
    if (placement.stride > 1 && placement.bind_to && placement.cpus_per_rank != placement.stride)
      fail(Errc::invalid, "-map-by and -bind-to need the same count; for gaps, use -bind-to user:0,2,4");
    if (placement.stride > 1) placement.cpus_per_rank = placement.stride;
    if (placement.in_list_order && placement.cpu_set.empty())
      fail(Errc::invalid, "ordered needs a list of cores: --map-by pe-list=0,2:ordered");
    const std::string cpus = value_of(environment_, "SLURM_CPUS_PER_TASK").value_or("");
    if (!cpus.empty() && placement.cpus_per_rank == 0 && !placement.in_list_order)
      placement.cpus_per_rank = parse_count("SLURM_CPUS_PER_TASK", cpus);
  }

  const Words& environment_;
  Options options_;
  std::map<const Option*, Words> given_;
};

}  // namespace

void apply_options(Options& options, Words words, const Words& environment) {
  for (Arguments arguments(std::move(words), environment); !arguments.at_end();) {
    const std::string flag = arguments.take();
    if (!flag.starts_with('-')) fail(Errc::invalid, "'%s' is not an option", printable(flag).c_str());
    arguments.apply(find_option(name_of(flag)), flag, options);
  }
}

std::string usage(const std::string& launcher_name) {
  constexpr std::size_t help_column = 32;
  constexpr std::size_t width = 100;
  std::string text =
      "Usage: " + launcher_name + " [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM ...]\n";
  text += "Runs MPI and OpenSHMEM programs. Options take one dash or two, and --option=value works.\n";
  std::string_view section;
  for (const Option& option : options_table()) {
    if (is_for_other_launchers(option) || *option.names == 0) continue;
    if (std::exchange(section, option.section) != option.section) text += format("\n%s:\n", option.section);
    std::string line = format("  %s %s", join(split(option.names, " "), ", ").c_str(), option.value);
    bool first = true;
    for (const std::string& word : split(option.help, " ")) {
      if (line.size() + word.size() >= width || (std::exchange(first, false) && line.size() > help_column))
        text += std::exchange(line, "") + "\n";
      line.resize(std::max(line.size(), help_column), ' ');
      line += " " + word;
    }
    text += line + "\n";
  }
  return text + "\nThe manual's options.md has other launchers' variables, and the rest of their options.\n";
}

Options parse_command_line(const Words& words, const Words& environment) {
  return Parser(environment).parse(words);
}

}  // namespace weft::launcher
