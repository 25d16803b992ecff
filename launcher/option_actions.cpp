#include "launcher/option_actions.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "launcher/messages.hpp"
#include "launcher/output_pattern.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

bool names_hosts(const Options& options) {
  return !options.programs[0].host_list.empty() || !options.programs[0].hostfile.empty();
}

// A variable speaks for the whole job, whose hosts are the first program's.
ProgramOptions& program_for(Options& options, const Arguments& arguments) {
  return arguments.is_variable() ? options.programs[0] : options.programs.back();
}

bool remove_suffix(std::string& text, std::string_view suffix) {
  const bool found = lower_case(text).ends_with(suffix);
  if (found) text.resize(text.size() - suffix.size());
  return found;
}

}  // namespace

void set_per_object(Options& options, int count, Level level, bool wraps) {
  PlacementOptions& placement = options.placement;
  placement.per_object = count;
  placement.wraps = wraps;
  placement.per_level = level;
}

void set_per_host(Options& options, Arguments& arguments) {
  const std::string text = arguments.value();
  if (!is_among(text, "all allcores"))
    return set_per_object(options, parse_count(arguments.flag(), text), Level::host, true);
  set_per_object(options, 1, text == "all" ? Level::hwthread : Level::core, true);
}

void set_universe_size(Options& options, Arguments& arguments) {
  const std::string text = arguments.value();
  options.universe_size =
      is_among(lower_case(text), "system infinite") ? 0 : parse_count(arguments.flag(), text);
}

void add_hosts(Options& options, const Arguments& arguments, const std::string& list) {
  if (arguments.is_variable() && names_hosts(options)) return;
  std::string& all = program_for(options, arguments).host_list;
  all += (all.empty() ? "" : ",") + list;
}

void set_hostfile(Options& options, Arguments& arguments) {
  if (!arguments.is_variable() || !names_hosts(options))
    program_for(options, arguments).hostfile = arguments.value();
}

void set_launcher(Options& options, Arguments& arguments) {
  const std::string name = arguments.value();
  const bool is_mca = arguments.flag().ends_with("_plm");
  // Slurm sets such variables in every job, and they must not undo the choice that is made for each host.
  if (arguments.is_variable() && (name == "slurm" || (is_mca && is_among(name, "isolated tm ^tm ^rsh ^ssh"))))
    return;
  if (is_mca && (name == "rsh" || name.starts_with('^'))) {
    options.launcher = "ssh";
  } else if (is_among(name, "ssh slurm fork")) {
    options.launcher = name;
  } else if (is_among(name, "rsh lsf blaunch sge")) {
    options.launcher = "ssh";
    options.remote_shell_kind = name;
  } else {
    arguments.refuse(name, "ssh, rsh, slurm, lsf, sge or fork");
  }
}

void set_remote_shell(Options& options, Arguments& arguments) {
  // Open MPI takes alternatives, as in "ssh : rsh". Under Slurm, Hydra's variable may name srun.
  const std::string command = arguments.value();
  const bool is_inherited = arguments.is_variable() && !value_of(options.environment, arguments.flag());
  if (command == "srun" || command.ends_with("/srun") ||
      (is_inherited && value_of(arguments.environment, "WEFT_SSH")) ||
      (arguments.is_variable() && value_of(options.environment, "WEFT_SSH")))
    return;
  set_variable(options.environment, "WEFT_SSH=" + command.substr(0, command.find(" : ")));
}

void add_ssh_arguments(Options& options, Arguments& arguments) {
  for (const std::string& word : split(arguments.value(), " \t")) {
    // From 23.11, Slurm puts this in Hydra's variables, which serve srun as well as ssh.
    if (word != "--external-launcher") options.ssh_arguments.push_back(word);
  }
}

void export_variable(Options& options, const Arguments& arguments, const std::string& pattern) {
  const bool is_for_all = options.programs.size() == 1 || arguments.is_variable();
  Words& environment = is_for_all ? options.environment : options.programs.back().environment;
  if (pattern.find('=') != std::string::npos) return set_variable(environment, pattern);
  for (const std::string& variable : arguments.environment) {
    if (is_among(name_of(variable), pattern)) set_variable(environment, variable);
  }
}

void withhold_variables(Options& options, Arguments& arguments) {
  const std::string unwanted = join(split(arguments.value(), ","), " ");
  if (!options.only_variables) {
    options.only_variables.emplace();
    for (const std::string& variable : arguments.environment)
      options.only_variables->emplace_back(name_of(variable));
  }
  std::erase_if(*options.only_variables, [&](const std::string& name) { return is_among(name, unwanted); });
}

void extend_variable(Options& options, Arguments& arguments) {
  const Words parts = split(arguments.variable(), "[]");
  if (parts.size() != 2) arguments.refuse(join(parts, " "), "a name and a separator, such as PATH[:]");
  Words values = {arguments.value()};
  const std::string old = value_of(options.environment, parts[0])
                              .value_or(value_of(arguments.environment, parts[0]).value_or(""));
  if (!old.empty())
    values.insert(arguments.flag().ends_with("-append-env") ? values.begin() : values.end(), old);
  export_variable(options, arguments, parts[0] + "=" + join(values, parts[1]));
}

void set_mca(Options& options, const std::string& pair) {
  options.mca.push_back(pair);
  set_variable(options.environment, "OMPI_MCA_" + pair);
}

void read_tune_files(Options& options, Arguments& arguments) {
  for (const std::string& path : split(arguments.value(), ",:")) {
    for_each_command(contents_of("file of options", path), path, [&](Words words) {
      if (std::ranges::any_of(words, [](const std::string& word) {
            return is_among(word, "-tune* --tune* -am --am -am=* --am=*");
          }))
        fail(Errc::invalid, "one file of options cannot name another");
      if (words[0].starts_with('-')) return apply_options(options, std::move(words), arguments.environment);
      const std::string pair = join(words, "");
      if (pair.find('=') == std::string::npos || pair[0] == '=')
        fail(Errc::invalid, "'%s' is not an option or NAME = VALUE", printable(pair).c_str());
      set_mca(options, pair);
    });
  }
}

void set_input(Options& options, Arguments& arguments) {
  const std::string text = arguments.value();
  const std::int64_t rank = to_integer(text).value_or(-1);
  if (!is_among(text, "all none") && (rank < 0 || rank >= max_job_size)) {
    arguments.refuse(text, arguments.flag().ends_with("-s")
                               ? "a rank, all or none (Weft copies no program: use a shared file system)"
                               : "a rank, all or none");
  }
  options.input_rank = text == "all" ? every_rank : static_cast<int>(rank);
}

void set_display(Options& options, Arguments& arguments) {
  for (const std::string& word : split(lower_case(arguments.value()), ",")) {
    if (!is_among(word, "map map-devel bind bindings alloc allocation"))
      arguments.refuse(word, "map, bind or allocation (lstopo and weft-info show a host's CPUs)");
    (word.starts_with("bind") ? options.report_bindings : options.display_map) = true;
  }
}

void set_output(Options& options, Arguments& arguments) {
  OutputOptions& output = options.output;
  bool copies = true;
  for (std::string word : split(arguments.value(), ",")) {
    for (const std::string_view qualifier : {":raw", ":copy", ":nocopy", ":raw"})
      copies &= !remove_suffix(word, qualifier) || qualifier != ":nocopy";
    const std::string name = lower_case(std::string(name_of(word)));
    const std::string value = word.substr(std::min(name.size() + 1, word.size()));
    if (is_among(name, "tag tag-f*")) {
      output.tag = open_mpi_tag;
    } else if (name.starts_with("tag-d")) {
      output.tag = "[%J,%r][%h]<%S>: ";
    } else if (name.starts_with("time")) {
      output.timestamps = true;
    } else if (name.starts_with("merge")) {
      output.merged = true;
    } else if (name.starts_with("dir") && !value.empty()) {
      set_output_folder(options, value);
    } else if (name.starts_with("file") && !value.empty()) {
      output.files.fill({literal_pattern(value) + ".%N.%s"});
    } else if (is_among(name, "nocopy copy raw")) {
      copies &= name != "nocopy";
    } else {
      arguments.refuse(word, "tag, tag-detailed, timestamp, merge, dir=DIR or file=NAME");
    }
  }
  for (OutputOptions::File& file : output.files) file.instead |= !copies && !file.pattern.empty();
}

void set_output_folder(Options& options, std::string folder) {
  bool instead = false;
  bool has_job = true;
  for (const char* separator : {",", ":"}) {
    instead |= remove_suffix(folder, format("%snocopy", separator));
    has_job &= !remove_suffix(folder, format("%snojobid", separator));
  }
  options.output.files.fill({literal_pattern(folder) + (has_job ? "/%J" : "") + "/rank.%R/%S", instead});
}

std::string take_pattern(Arguments& arguments) {
  std::string pattern = arguments.value();
  expand_pattern(pattern, {0, 0, Words(1), false});
  return pattern;
}

void set_profile(Options& options, Arguments& arguments) {
  options.profile_file = arguments.value();
  // Hydra's -profile takes no value, and what follows it must not be overwritten.
  if (struct stat file{}; options.profile_file.starts_with('-') ||
                          (stat(options.profile_file.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
                           (file.st_mode & S_IXUSR) != 0 && !options.profile_file.ends_with(".html")))
    arguments.refuse(options.profile_file, "the name of the page to write");
}

void set_timeout(Options& options, Arguments& arguments) {
  const std::string text = arguments.value();
  options.timeout_s = to_real(text).value_or(-1);
  if (options.timeout_s < 0 || options.timeout_s > 1e9) arguments.refuse(text, "a number of seconds");
}

void set_fault_tolerance(Options& options, Arguments& arguments) {
  const std::string mode = arguments.value();
  options.fault_tolerant = is_among(lower_case(mode), "ulfm mpi yes true 1");
  if (!options.fault_tolerant && !is_among(lower_case(mode), "no none false 0"))
    arguments.refuse(mode, "ulfm or no");
}

void warn_that_failures_end_the_job(Options& options, Arguments& arguments) {
  if (!options.fault_tolerant)
    options.warnings.push_back(arguments.flag() +
                               " is ignored: only under --with-ft ulfm does a job outlive a failed rank");
}

void set_runtime_options(Options& options, Arguments& arguments) {
  for (const std::string& word : split(arguments.value(), ",")) {
    const std::string name = lower_case(std::string(name_of(word)));
    const std::string value = word.substr(std::min(name.size() + 1, word.size()));
    if (is_among(name, "timeout spawn-timeout max-restarts exec-agent output-proctable")) {
      apply_options(options, {"--" + name + word.substr(name.size())}, arguments.environment);
    } else if (const bool on = value.empty() || parse_switch(name, value);
               name.find("-nonzero") != std::string::npos) {
      if (!on)
        fail(Errc::invalid,
             "a rank that fails ends the job; run sh -c 'PROGRAM || true', or use --with-ft ulfm");
    } else if (on) {
      apply_options(options, {"--" + name}, arguments.environment);
    }
  }
}

}  // namespace weft::launcher
