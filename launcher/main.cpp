// mpirun, mpiexec and oshrun, and the daemon that they start on each host.
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "launcher/daemon/daemon.hpp"
#include "launcher/environment.hpp"
#include "launcher/files.hpp"
#include "launcher/remote_start.hpp"
#include "launcher/supervisor.hpp"
#include "runtime/text.hpp"
#include "runtime/version.hpp"

namespace weft::launcher {
namespace {

int print(const std::string& text) {
  if (!write_all(STDOUT_FILENO, text)) fail_system("write standard output");
  return 0;
}

int run_launcher(const std::string& name, const Words& words) {
  const Words environment = own_environment();
  if (words == Words{"--daemon"}) run_daemon(any_daemon);
  if (words == Words{"--slurm-daemon"} && is_spare_slurm_task(environment)) return 0;
  if (words == Words{"--slurm-daemon"}) run_daemon(value_of(environment, "SLURMD_NODENAME").value_or(""));

  Options options = parse_command_line(words, environment);
  if (options.request == Options::Request::help) return print(usage(name));
  if (options.request == Options::Request::version)
    return print(format("%s (Weft) %s\n", name.c_str(), version));
  static auto* const supervisor = new Supervisor(std::move(options), name + " " + join(words, " "));
  return supervisor->run();
}

}  // namespace
}  // namespace weft::launcher

int main(int argc, char** argv) try {
  // A closed standard descriptor would be taken by the first pipe.
  for (int fd = 0; fd < 3; ++fd) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) return 1;
  }
  std::signal(SIGPIPE, SIG_IGN);
  // Jobs often set a huge limit on the stack, which each thread here would take from the limit on memory.
  pthread_attr_t threads;
  pthread_attr_init(&threads);
  pthread_attr_setstacksize(&threads, weft::MiB);
  pthread_setattr_default_np(&threads);
  return weft::launcher::run_launcher(program_invocation_short_name, {argv + std::min(argc, 1), argv + argc});
} catch (const std::bad_alloc&) {
  weft::Log()(weft::LogLevel::error, "out of memory; raise the memory limit (ulimit -v, or the job's)");
  return 1;
} catch (const std::exception& error) {
  weft::Log()(weft::LogLevel::error, "%s", error.what());
  return 1;
}
