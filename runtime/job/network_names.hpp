// Choices of transports and devices, in Weft's words and in those of Open MPI, UCX and libfabric.
#pragma once

#include <string>

#include "runtime/job/settings.hpp"

namespace weft {

// Each reads one variable, whose name decides the vocabulary. Variables come strongest first, and the first
// that chooses anything stands. Both throw on a value that makes no sense.
void choose_transports(Settings& settings, const std::string& name, const std::string& value);
void choose_devices(Settings& settings, const std::string& name, const std::string& value);

// Whether a value of UCX_TLS has ud, and nothing that needs reliable connections.
bool names_only_datagrams(const std::string& value);

}  // namespace weft
