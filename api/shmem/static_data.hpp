#pragma once

#include "spml/symmetric_memory.hpp"

namespace weft::shmem {

// The executable's global variables. When this library is loaded into a program that uses OpenSHMEM, and that
// has one thread, it moves them onto shareable pages at the same addresses, unless the settings forbid it.
spml::StaticData static_data();

}  // namespace weft::shmem
