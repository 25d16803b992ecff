// Intel MPI's words for binding. Each takes the value of one variable.
#pragma once

#include "launcher/arguments.hpp"

namespace weft::launcher {

// -binding, which sets those variables.
void set_binding(Options& options, Arguments& arguments);

void set_pin_list(Options& options, Arguments& arguments);
void set_pin_domain(Options& options, Arguments& arguments);
void set_pin_order(Options& options, Arguments& arguments);
void set_pin_cell(Options& options, Arguments& arguments);

}  // namespace weft::launcher
