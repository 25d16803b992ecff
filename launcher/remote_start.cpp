#include "launcher/remote_start.hpp"

#include <link.h>

#include <algorithm>
#include <set>

#include "launcher/environment.hpp"
#include "launcher/schedulers.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

constexpr const char* spare_hosts_variable = "WEFT_INTERNAL_SPARE_HOSTS";

std::string quoted_for_shell(const std::string& word) {
  if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-:") ==
      std::string::npos)
    return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

// Those folders of LD_LIBRARY_PATH from which this program has loaded a library.
Words library_folders_in_use() {
  std::set<std::string> used;
  const auto note = [](dl_phdr_info* object, std::size_t /*size*/, void* folders) {
    const std::string path = object->dlpi_name;
    static_cast<std::set<std::string>*>(folders)->insert(path.substr(0, path.rfind('/')));
    return 0;
  };
  dl_iterate_phdr(note, &used);
  Words folders = split(value_of(own_environment(), "LD_LIBRARY_PATH").value_or(""), ":");
  std::erase_if(folders, [&](const std::string& folder) {
    return !folder.starts_with('/') || !used.contains(folder.substr(0, folder.find_last_not_of('/') + 1));
  });
  return folders;
}

}  // namespace

std::string daemon_shell_command(const std::string& daemon_path) {
  std::string command = quoted_for_shell(daemon_path) + " --daemon";
  // A login has none of the modules that this shell has loaded. Not every shell takes NAME=value by itself.
  const Words folders = library_folders_in_use();
  if (folders.empty()) return command;
  return "/usr/bin/env LD_LIBRARY_PATH=" + quoted_for_shell(join(folders, ":")) + " " + command;
}

SlurmStep srun_step(const Words& allocation, const Words& hosts, const std::string& daemon_path,
                    const Words& more_arguments) {
  SlurmStep step{.environment = own_environment()};
  // A step inherits the job's request for GPUs, unless Slurm 23.11 exempts it. Only all of the job's hosts
  // may be able to meet that, and a request for each task only gives all the GPUs to a step with all the
  // tasks.
  const bool inherits = std::ranges::count(more_arguments, "--external-launcher") == 0;
  const bool per_task = inherits && value_of(step.environment, "SLURM_GPUS_PER_TASK");
  std::size_t job_tasks = 0;
  for (const Host& host : per_task ? slurm_hosts(step.environment) : Hosts())
    job_tasks += std::max(host.slots, 1);
  Words spare;
  if (per_task || (inherits && (value_of(step.environment, "SLURM_GPUS") || slurm_gives_gpus()))) {
    const std::set<std::string> wanted(hosts.begin(), hosts.end());
    std::ranges::copy_if(allocation, std::back_inserter(spare),
                         [&](const std::string& host) { return !wanted.contains(host); });
  }
  // srun would take these for a description of the daemons' step.
  std::erase_if(step.environment, [](const std::string& variable) {
    return is_among(
        name_of(variable),
        "SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_NTASKS* SLURM_NPROCS "
        "SLURM_CPU_BIND* SLURM_MEM_BIND* SLURM_DISTRIBUTION SLURM_HINT SLURM_EXACT SLURM_EXCLUSIVE "
        "SLURM_LABELIO SLURM_UNBUFFEREDIO SLURM_STD* SLURM_HOSTFILE SLURM_THREADS_PER_CORE SLURM_GPU_BIND "
        "SLURM_TRES_BIND");
  });
  set_variable(step.environment, format("%s=%s", spare_hosts_variable, join(spare, " ").c_str()));
  Words all = hosts;
  all.insert(all.end(), spare.begin(), spare.end());
  // All the GPUs are closest to a task that has all the CPUs. Slurm 22.05 names none with --gpu-bind=none.
  step.arguments =
      split(format("srun --nodes=%zu --ntasks=%zu %s --nodelist=%s --whole --overlap --wait=0 "
                   "--cpu-bind=none --mpi=none --kill-on-bad-exit --input=all --export=ALL --chdir=/",
                   all.size(), std::max(all.size(), job_tasks),
                   per_task ? "--gpu-bind=closest" : "--ntasks-per-node=1", join(all, ",").c_str()),
            " ");
  step.arguments.insert(step.arguments.end(), more_arguments.begin(), more_arguments.end());
  step.arguments.insert(step.arguments.end(), {daemon_path, "--slurm-daemon"});
  return step;
}

bool is_spare_slurm_task(const Words& environment) {
  return value_of(environment, "SLURM_LOCALID").value_or("0") != "0" ||
         is_among(value_of(environment, "SLURMD_NODENAME").value_or(""),
                  value_of(environment, spare_hosts_variable).value_or(""));
}

}  // namespace weft::launcher
