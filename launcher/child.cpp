#include "launcher/child.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstring>

#include "launcher/environment.hpp"
#include "launcher/files.hpp"
#include "runtime/error.hpp"
#include "runtime/system.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

// All that a child needs, made ready by its parent, whose memory it borrows until it executes.
struct Newborn {
  const Child& child;
  std::vector<char*> arguments = pointers_to(child.arguments);
  std::vector<char*> environment = pointers_to(child.environment);
  std::vector<cpu_set_t> cpus;
  pid_t parent = getpid();
  volatile int error = 0;
};

[[noreturn, gnu::noinline]] void execute(Newborn& newborn) {
  const Child& child = newborn.child;
  child.leaves_terminal ? setsid() : setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, child.signal_when_orphaned);
  if (getppid() != newborn.parent) _exit(1);
  for (int fd = 0; fd < 3; ++fd) dup2(child.standard_fds[fd], fd);
  if (!newborn.cpus.empty())
    sched_setaffinity(0, newborn.cpus.size() * sizeof(cpu_set_t), newborn.cpus.data());
  if (rlimit limit{}; child.open_files != 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = child.open_files;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  std::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execve(child.path.c_str(), newborn.arguments.data(), newborn.environment.data());
  newborn.error = errno;
  _exit(errno == ENOENT ? 127 : 126);
}

[[gnu::noinline]] pid_t give_birth(Newborn& newborn) {
  const pid_t pid = vfork();
  if (pid == 0) execute(newborn);
  return pid;
}

std::string status_of(pid_t pid) { return try_read_file(format("/proc/%d/status", pid)).value_or(""); }

// 0 if it has none, or is gone.
pid_t parent_of(pid_t pid) {
  const std::string status = status_of(pid);
  const std::size_t line = status.find("\nPPid:");
  return line == std::string::npos ? 0 : static_cast<pid_t>(std::strtol(&status[line + 6], nullptr, 10));
}

}  // namespace

pid_t spawn(const Child& child) {
  Newborn newborn{child};
  for (const std::size_t cpu : child.cpus) {
    newborn.cpus.resize(std::max(newborn.cpus.size(), cpu / CPU_SETSIZE + 1));
    CPU_SET(cpu % CPU_SETSIZE, &newborn.cpus[cpu / CPU_SETSIZE]);
  }
  const pid_t pid = give_birth(newborn);
  if (pid < 0 && errno == EAGAIN)
    fail(Errc::system, "cannot start a process; raise the limit on them (ulimit -u)");
  if (pid < 0) fail_system("start a process");
  if (newborn.error == 0) return pid;
  waitpid(pid, nullptr, 0);
  errno = newborn.error;
  return -1;
}

pid_t fork_into(void (*body)(), const std::array<int, 3>& standard_fds) {
  const pid_t pid = fork();
  if (pid < 0) fail_system("start a daemon");
  if (pid > 0) return pid;
  setpgid(0, 0);  // so that it outlives a signal to its parent's group, and cleans up
  for (int fd = 0; fd < 3; ++fd) dup2(standard_fds[fd], fd);
  // Close what executing a program would, but keep what the user left open for the ranks.
  for (const int fd : numbered_entries("/proc/self/fd")) {
    if (fcntl(fd, F_GETFD) == FD_CLOEXEC) close(fd);
  }
  body();
  _exit(1);
}

std::optional<std::string> find_program(const std::string& name, const std::string& search_path) {
  if (name.starts_with('/'))
    return access(name.c_str(), F_OK) == 0 || errno == EACCES ? std::optional(name) : std::nullopt;
  std::optional<std::string> unusable;
  for (const std::string& folder : split(search_path, ":")) {
    const std::string path = format("%s/%s", folder.c_str(), name.c_str());
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) continue;
    if (S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0) return path;
    if (!unusable) unusable = path;
  }
  return unusable;
}

std::string own_executable() {
  char path[PATH_MAX] = {};
  if (readlink("/proc/self/exe", path, sizeof path - 1) < 0)
    fail_system("find the launcher's own path in /proc");
  return path;
}

std::string describe_signal(int number) {
  const char* name = signal_name(number);
  return name ? format("signal %d (SIG%s, %s)", number, name, strsignal(number))
              : format("signal %d", number);
}

std::string describe_end(int wait_status) {
  if (WIFEXITED(wait_status)) return format("exited with status %d", WEXITSTATUS(wait_status));
  return "was killed by " + describe_signal(WTERMSIG(wait_status));
}

rlimit raise_open_file_limit() {
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit raised{before.rlim_max, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return before;
}

bool is_exiting(pid_t pid) { return status_of(pid).find("\nVmSize:") == std::string::npos; }

bool is_dumping_core(pid_t pid) { return status_of(pid).find("\nCoreDumping:\t1") != std::string::npos; }

bool is_descendant(pid_t pid) {
  while (pid != 0 && pid != getpid()) pid = parent_of(pid);
  return pid != 0;
}

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool kill_children() {
  bool dumping = false;
  for (const pid_t pid : numbered_entries("/proc")) {
    if (parent_of(pid) != getpid()) continue;
    if (is_dumping_core(pid)) {
      dumping = true;
    } else {
      kill(pid, SIGKILL);
    }
  }
  return dumping;
}

}  // namespace weft::launcher
