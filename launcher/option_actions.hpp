// What the rows of the table of options do, where that takes more than a line.
#pragma once

#include "launcher/arguments.hpp"

namespace weft::launcher {

void set_per_object(Options& options, int count, Level level, bool wraps);
void set_per_host(Options& options, Arguments& arguments);
void set_universe_size(Options& options, Arguments& arguments);

void add_hosts(Options& options, const Arguments& arguments, const std::string& list);
void set_hostfile(Options& options, Arguments& arguments);
void set_launcher(Options& options, Arguments& arguments);
void set_remote_shell(Options& options, Arguments& arguments);
void add_ssh_arguments(Options& options, Arguments& arguments);

void export_variable(Options& options, const Arguments& arguments, const std::string& pattern);
void withhold_variables(Options& options, Arguments& arguments);
void extend_variable(Options& options, Arguments& arguments);
void set_mca(Options& options, const std::string& pair);
void read_tune_files(Options& options, Arguments& arguments);

void set_input(Options& options, Arguments& arguments);
void set_display(Options& options, Arguments& arguments);
void set_output(Options& options, Arguments& arguments);
void set_output_folder(Options& options, std::string folder);
// Checks the pattern that is the next value.
std::string take_pattern(Arguments& arguments);

void set_profile(Options& options, Arguments& arguments);
void set_timeout(Options& options, Arguments& arguments);
void set_fault_tolerance(Options& options, Arguments& arguments);
void warn_that_failures_end_the_job(Options& options, Arguments& arguments);
void set_runtime_options(Options& options, Arguments& arguments);

inline constexpr const char* open_mpi_tag = "[%J,%r]<%S>: ";

}  // namespace weft::launcher
