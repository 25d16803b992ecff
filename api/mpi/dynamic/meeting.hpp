// The two ends of a Trade over a port.
#pragma once

#include <functional>

#include "api/mpi/dynamic/dynamic.hpp"
#include "api/mpi/dynamic/port.hpp"

namespace weft::mpi {

// Waits for a caller, but returns nothing once `give_up` holds and none is there.
std::optional<std::string> trade_with_caller(Port& port, const std::string& mine,
                                             const std::function<bool()>& give_up);
// Waits for the port to accept, for as long as `patience_s`.
std::string trade_with_port(const std::string& name, const std::string& mine, double patience_s);

}  // namespace weft::mpi
