// Environments, as lists of NAME=value.
#pragma once

#include <optional>

#include "runtime/job/words.hpp"

namespace weft::launcher {

Words own_environment();
std::string_view name_of(std::string_view variable);
std::optional<std::string> value_of(const Words& environment, std::string_view name);
// Adds NAME=value, in place of any other value.
void set_variable(Words& environment, const std::string& variable);

// Whether this process runs in a Slurm job or step that has GPUs on this host.
bool slurm_gives_gpus();
// Whether a variable describes the host that it is set on, so that a rank has it from its daemon.
bool is_per_host(std::string_view name);

}  // namespace weft::launcher
