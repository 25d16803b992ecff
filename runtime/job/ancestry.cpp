#include "runtime/job/ancestry.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "runtime/text.hpp"

namespace weft {
namespace {

// The rest of the first entry that begins so, in one of a process's files.
std::string entry_after(pid_t pid, const char* file, char separator, const std::string& beginning) {
  std::ifstream entries(format("/proc/%d/%s", pid, file));
  for (std::string entry; std::getline(entries, entry, separator);) {
    if (entry.starts_with(beginning)) return entry.substr(beginning.size());
  }
  return {};
}

}  // namespace

pid_t launching_process() {
  const char* job = std::getenv("PMIX_NAMESPACE");
  pid_t pid = getppid();
  // A wrapper was started with the job's name, and its launcher was not.
  while (job && entry_after(pid, "environ", '\0', "PMIX_NAMESPACE=") == job) {
    const auto parent =
        static_cast<pid_t>(std::strtol(entry_after(pid, "status", '\n', "PPid:").c_str(), nullptr, 10));
    if (parent <= 0) break;
    pid = parent;
  }
  return pid;
}

}  // namespace weft
