#include "launcher/environment.hpp"

#include <unistd.h>

#include <cstdlib>

namespace weft::launcher {

Words own_environment() {
  Words environment;
  for (char** variable = environ; *variable; ++variable) environment.emplace_back(*variable);
  return environment;
}

std::string_view name_of(std::string_view variable) { return variable.substr(0, variable.find('=')); }

std::optional<std::string> value_of(const Words& environment, std::string_view name) {
  for (const std::string& variable : environment) {
    if (name_of(variable) == name && variable.size() > name.size()) return variable.substr(name.size() + 1);
  }
  return {};
}

void set_variable(Words& environment, const std::string& variable) {
  const std::string_view name = name_of(variable);
  std::erase_if(environment, [name](const std::string& other) { return name_of(other) == name; });
  environment.push_back(variable);
}

bool slurm_gives_gpus() { return std::getenv("SLURM_JOB_GPUS") || std::getenv("SLURM_STEP_GPUS"); }

bool is_per_host(std::string_view name) {
  // A scheduler numbers the GPUs that it gives on each host. Without one, the user means these for every
  // host.
  if (is_among(name, "CUDA_VISIBLE_DEVICES* ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK"))
    return slurm_gives_gpus() || std::getenv("CUDA_VISIBLE_DEVICES_ORIG");  // which LSF sets
  return is_among(
      name,
      "HOSTNAME HOST SSH_* DISPLAY XAUTHORITY KRB5CCNAME XDG_SESSION_* XDG_RUNTIME_DIR "
      "DBUS_SESSION_BUS_ADDRESS SLURMD_NODENAME SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_TOPOLOGY_ADDR "
      "SLURM_GPUS_ON_NODE SLURM_JOB_GPUS SLURM_STEP_GPUS");
}

}  // namespace weft::launcher
