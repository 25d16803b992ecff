#include "runtime/job/lone_job.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "runtime/text.hpp"

namespace weft {
namespace {

LoneJob* job_with_launcher = nullptr;

// This runs after the program's exit handlers, which may be where it finalizes.
[[gnu::destructor]] void wait_for_spawned_jobs() {
  if (job_with_launcher) job_with_launcher->before_exit();
}

// The one that was installed or built with this library, whatever PATH holds.
std::string own_mpirun() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(own_mpirun), &library);
  std::error_code ignored;
  const auto path = std::filesystem::canonical(library.dli_fname ? library.dli_fname : "", ignored);
  for (auto folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    for (const char* way : {WEFT_LIB_TO_BIN "/mpirun", "launcher/mpirun"}) {
      if (access((folder / way).c_str(), X_OK) == 0) return folder / way;
    }
  }
  fail(Errc::system, "Weft's mpirun is not installed beside %s", path.c_str());
}

int usable_cpu_count() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus)
                                                       : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace

LoneJob::LoneJob() : line_watch_(Fd::checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor")) {
  peers_ = PeerTable(job_id_for(name_space_), 1);
  universe_size_ = usable_cpu_count();
}

LoneJob::~LoneJob() {
  if (job_with_launcher == this) job_with_launcher = nullptr;
}

std::shared_ptr<const SpawnOutcome> LoneJob::spawn(const std::vector<SpawnedProgram>& programs) {
  if (!connected()) start_launcher();
  return DaemonJob::spawn(programs);
}

void LoneJob::start_launcher() {
  Words command = split(format("-n 1 -H localhost:%d --bind-to none /bin/sh -c", universe_size_), " ");
  command.insert(command.begin(), own_mpirun());
  command.push_back(format("echo \"$%s\" >&3; read -r _ <&3; exit 0", line::invitation_variable));
  Words environment = {format("%s=%s", line::name_space_variable, name_space_.c_str())};
  for (char** variable = environ; *variable; ++variable) {
    // Within a step of Slurm's, mpirun would reach even this host through srun.
    if (!std::string_view(*variable).starts_with("SLURM_STEP_NUM_TASKS="))
      environment.emplace_back(*variable);
  }

  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) fail_system("start mpirun");
  Fd own_end(ends[0]);
  Fd far_end(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), 3);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  errno = posix_spawn(&launcher_, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                      pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (errno != 0) fail_system("run %s", command[0].c_str());
  far_end = Fd();

  std::string invitation;
  if (line::receive_packet(own_end.get(), invitation, 0) != line::Received::packet)
    fail(Errc::system, "%s exited with status %d", command[0].c_str(), await_launcher());
  connect(line::Invitation::parse(invitation));
  announce();
  epoll_event readable{.events = EPOLLIN};
  epoll_ctl(line_watch_.get(), EPOLL_CTL_ADD, socket_fd(), &readable);
  stand_in_ = std::move(own_end);
  owner_ = getpid();
  job_with_launcher = this;
}

// 0 if the program has collected the status itself.
int LoneJob::await_launcher() const {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(launcher_, &status, 0));
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void LoneJob::on_line_closed() const {
  if (!exiting_) _exit(await_launcher());
}

void LoneJob::before_exit() {
  if (owner_ != getpid() || exiting_.exchange(true)) return;
  std::fflush(stdout);
  shutdown(stand_in_.get(), SHUT_RDWR);
  if (const int status = await_launcher(); status != 0) {
    fcloseall();
    _exit(status);
  }
}

}  // namespace weft
