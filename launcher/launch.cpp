#include "launcher/launch.hpp"

#include <unistd.h>

#include <map>

#include "launcher/environment.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

std::string current_directory() {
  // This one keeps the symbolic links in $PWD, which other hosts are more likely to share.
  const std::unique_ptr<char, void (*)(void*)> path(get_current_dir_name(), free);
  if (!path) fail_system("find the current directory");
  return path.get();
}

}  // namespace

Words environment_for(const Options& options, const ProgramOptions& program, Words inherited) {
  const std::string wanted = options.only_variables ? "WEFT_* " + join(*options.only_variables, " ") : "*";
  Words environment = std::move(inherited);
  std::erase_if(environment, [&](const std::string& variable) {
    const std::string_view name = name_of(variable);
    // An outer launcher's variables describe another job.
    return is_per_host(name) || !is_among(name, wanted) ||
           is_among(name,
                    "PMI_* PMIX_NAMESPACE PMIX_RANK PMIX_SERVER_* PMIX_DSTORE_* PMIX_ID "
                    "PMIX_WEFT_* WEFT_INTERNAL_*");
  });
  Words typed;
  for (const Words* variables : {&options.environment, &program.environment}) {
    for (const std::string& variable : *variables) {
      set_variable(environment, variable);
      typed.emplace_back(name_of(variable));
    }
  }
  if (!typed.empty())
    set_variable(environment, format("%s=%s", command_line_names_variable, join(typed, " ").c_str()));
  return environment;
}

Settings check_settings(const Options& options, const Words& inherited,
                        const std::function<void(const std::string&)>& warn) {
  Settings settings;
  // Backwards, so that the first program's stand.
  for (auto program = options.programs.rbegin(); program != options.programs.rend(); ++program)
    settings = read_settings(pointers_to(environment_for(options, *program, inherited)).data(), warn);
  return settings;
}

Launch describe_launch(const Options& options, const HostPlan& plan, const Placement& placement,
                       const Words& inherited) {
  Launch launch{.name_space = line::make_name_space(),
                .directory = current_directory(),
                .path = value_of(inherited, "PATH").value_or("/usr/bin:/bin"),
                .input_rank = options.input_rank,
                .profile = !options.profile_file.empty(),
                .mpich_abi = options.mpich_abi,
                .survives_losses = options.fault_tolerant,
                .memory = options.memory};
  for (const ProgramOptions& program : options.programs) {
    std::string directory = program.directory;
    if (!directory.starts_with('/'))
      directory.insert(0, directory.empty() ? launch.directory : launch.directory + "/");
    Words environment = environment_for(options, program, inherited);
    set_variable(environment, "PWD=" + directory);
    launch.programs.push_back({program.arguments, environment, directory});
  }
  std::map<int, int> host_of_machine;
  for (const Place& place : placement.ranks) {
    const auto [host, is_new] = host_of_machine.emplace(place.machine, launch.hosts.size());
    if (is_new) launch.hosts.push_back(plan.machines[place.machine].name);
    launch.host_of_rank.push_back(host->second);
    ++launch.programs[place.program].rank_count;
  }
  if (options.input_rank >= std::ssize(placement.ranks))
    fail(Errc::invalid, "--stdin names rank %d, and the job has %zu", options.input_rank,
         placement.ranks.size());
  return launch;
}

Launch describe_spawn(Options options, const std::vector<SpawnedProgram>& programs, const HostPlan& plan,
                      const Placement& placement, const Words& inherited) {
  const ProgramOptions first = options.programs[0];
  options.programs.clear();
  options.input_rank = no_rank;
  options.profile_file.clear();
  for (const SpawnedProgram& program : programs) {
    ProgramOptions& added = options.programs.emplace_back(first);
    added.arguments = program.arguments;
    added.directory = program.directory;
  }
  Launch launch = describe_launch(options, plan, placement, inherited);
  for (std::size_t number = 0; number < programs.size(); ++number) {
    const SpawnedProgram& program = programs[number];
    Words& environment = launch.programs[number].environment;
    for (const std::string& variable : program.environment) set_variable(environment, variable);
    if (program.search_path.empty()) continue;
    set_variable(environment,
                 "PATH=" + program.search_path + ":" + value_of(environment, "PATH").value_or(launch.path));
  }
  if (!programs[0].origin.empty()) launch.directory = programs[0].origin;
  return launch;
}

}  // namespace weft::launcher
