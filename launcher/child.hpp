// Starting processes, and making sure that they are gone.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <optional>

#include "runtime/job/words.hpp"

namespace weft::launcher {

struct Child {
  std::string path;
  Words arguments;
  Words environment;
  std::array<int, 3> standard_fds{};
  std::vector<int> cpus;
  rlim_t open_files = 0;  // its soft limit; 0 for this process's
  int signal_when_orphaned = 0;
  bool leaves_terminal = false;  // a session of its own, and not just a process group
};

// Returns -1, with errno set, if the program could not be executed.
pid_t spawn(const Child& child);

// Runs `body`, which does not return, in a child that has these as its standard streams.
pid_t fork_into(void (*body)(), const std::array<int, 3>& standard_fds);

// The file that a shell would run, or else one that is there but not executable.
std::optional<std::string> find_program(const std::string& name, const std::string& search_path);
std::string own_executable();

// "exited with status 3" or "was killed by signal 9 (SIGKILL, Killed)".
std::string describe_end(int wait_status);
std::string describe_signal(int number);

// Returns the limits as they were.
rlimit raise_open_file_limit();

// Whether it has given up its memory, and so is as good as gone.
bool is_exiting(pid_t pid);
bool is_dumping_core(pid_t pid);
bool is_descendant(pid_t pid);
bool has_children();
// Kills this process's children, apart from any that is writing a core. Returns whether one is.
bool kill_children();

}  // namespace weft::launcher
