#pragma once

#include <sys/types.h>

namespace weft {

// The process that started this host's ranks, whatever wrappers lie between it and this one.
pid_t launching_process();

}  // namespace weft
