#include "launcher/schedulers.hpp"

#include <unistd.h>

#include <algorithm>

#include "launcher/child.hpp"
#include "launcher/environment.hpp"
#include "launcher/files.hpp"

namespace weft::launcher {
namespace {

std::string text_of(const Words& environment, const char* name) {
  return value_of(environment, name).value_or("");
}

// A line with no count is one slot.
Hosts node_file(const Words& environment, const char* name) {
  const std::string path = text_of(environment, name);
  return path.empty() ? Hosts() : parse_hostfile(contents_of(name, path), path, 1);
}

Hosts lsf_hosts(const Words& environment) {
  const Words counted = split(text_of(environment, "LSB_MCPU_HOSTS"), " \t\n");
  const std::string listed = text_of(environment, "LSB_HOSTS");
  // The file is only on the job's first host, and a large job has only the file.
  if (access(text_of(environment, "LSB_DJOB_HOSTFILE").c_str(), R_OK) == 0 ||
      (counted.empty() && listed.empty()))
    return node_file(environment, "LSB_DJOB_HOSTFILE");
  std::string lines;
  for (std::size_t i = 0; i < counted.size(); ++i) lines += counted[i] + (i % 2 == 0 ? " slots=" : "\n");
  return counted.empty() ? parse_hostfile(join(split(listed, " "), "\n"), "LSB_HOSTS", 1)
                         : parse_hostfile(lines, "LSB_MCPU_HOSTS");
}

struct Scheduler {
  const char* names;  // Hydra's, then Open MPI's
  Hosts (*hosts)(const Words& environment);
};

constexpr Scheduler schedulers[] = {
    {"slurm", slurm_hosts},
    {"pbs tm", [](const Words& environment) { return node_file(environment, "PBS_NODEFILE"); }},
    {"lsf", lsf_hosts},
    {"sge gridengine", [](const Words& environment) { return node_file(environment, "PE_HOSTFILE"); }},
    {"cobalt", [](const Words& environment) { return node_file(environment, "COBALT_NODEFILE"); }},
    {"ll loadleveler", [](const Words& environment) { return node_file(environment, "LOADL_HOSTFILE"); }}};

}  // namespace

Words parse_schedulers(const std::string& what, const std::string& text) {
  const bool exclude = text.starts_with('^');
  Words named = split(text, "^,");
  Words chosen;
  for (const Scheduler& scheduler : schedulers) {
    const bool is_named =
        std::erase_if(named, [&](const std::string& name) { return is_among(name, scheduler.names); }) != 0;
    if (is_named != exclude) chosen.emplace_back(scheduler.names);
  }
  if (!exclude && !named.empty() && named[0] != "user")
    fail(Errc::invalid, "%s needs user, slurm, pbs, lsf, sge, cobalt or ll, not '%s'", what.c_str(),
         printable(named[0]).c_str());
  return chosen;
}

Hosts slurm_hosts(const Words& environment) {
  std::string node_list = text_of(environment, "SLURM_JOB_NODELIST");
  if (node_list.empty()) node_list = text_of(environment, "SLURM_NODELIST");
  return node_list.empty() ? Hosts()
                           : parse_slurm_allocation(node_list, text_of(environment, "SLURM_TASKS_PER_NODE"));
}

Hosts allocated_hosts(const Options& options, const Words& environment) {
  for (const Scheduler& scheduler : schedulers) {
    if (options.schedulers && std::ranges::count(*options.schedulers, scheduler.names) == 0) continue;
    if (Hosts hosts = scheduler.hosts(environment); !hosts.empty()) return hosts;
  }
  return {};
}

std::string remote_shell(Options& options, const Words& environment) {
  const auto text = [&](const char* name) { return text_of(environment, name); };
  const auto installed = [&](const char* name, const std::string& folder) {
    return find_program(name, text("PATH") + ":" + folder);
  };
  std::string command = value_of(options.environment, "WEFT_SSH").value_or(text("WEFT_SSH"));
  const std::string& kind = options.remote_shell_kind;
  if (command.empty()) {
    const auto blaunch = installed("blaunch", text("LSF_BINDIR"));
    const auto qrsh = installed("qrsh", text("SGE_ROOT") + "/bin/" + text("ARC"));
    const bool chooses = options.launcher.empty();
    const bool in_lsf = !(text("LSB_DJOB_HOSTFILE") + text("LSB_MCPU_HOSTS") + text("LSB_HOSTS")).empty();
    if (is_among(kind, "lsf blaunch") || (chooses && in_lsf && blaunch))
      command = blaunch.value_or("blaunch");
    if (kind == "sge" || (chooses && !text("PE_HOSTFILE").empty() && qrsh)) command = qrsh.value_or("qrsh");
  }
  if (const std::string_view name = std::string_view(command).substr(command.rfind('/') + 1);
      is_among(name, "blaunch qrsh")) {
    options.flat_tree = true;
    return name == "qrsh" ? command + " -inherit -V" : command;
  }
  if (command.empty() && kind == "rsh") command = kind;
  if (options.ssh_arguments.empty()) return command;
  return (command.empty() ? "ssh" : command) + " " + join(options.ssh_arguments, " ");
}

}  // namespace weft::launcher
