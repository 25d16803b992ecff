#include "runtime/system.hpp"

#include <sys/stat.h>

#include <iterator>

namespace weft {

const char* signal_name(int number) {
  static constexpr const char* names[] = {"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                                          "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                                          "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                                          "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
  return number >= 1 && number <= std::ssize(names) ? names[number - 1] : nullptr;
}

bool is_single_threaded() {
  // A folder has two links, and one more for each folder in it.
  struct stat threads {};
  return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3;
}

}  // namespace weft
