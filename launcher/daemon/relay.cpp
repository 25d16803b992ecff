#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "launcher/child.hpp"
#include "launcher/daemon/daemon.hpp"
#include "launcher/daemon/uplink.hpp"
#include "launcher/daemons.hpp"
#include "runtime/log.hpp"

namespace weft::launcher {
namespace {

void become_relay() {
  prctl(PR_SET_NAME, "weft-relay");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // Slurm may signal every process of a job, and ranks get these from the launcher.
  sigset_t unheard;
  sigemptyset(&unheard);
  for (const int number : {SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGQUIT, SIGXFSZ}) sigaddset(&unheard, number);
  sigprocmask(SIG_BLOCK, &unheard, nullptr);
}

void kill_orphans() {
  constexpr int most_sweeps = 500;
  for (int sweeps = 0; sweeps < most_sweeps && has_children(); ++sweeps) {
    kill_children();
    usleep(10'000);
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  }
}

class Relay {
 public:
  explicit Relay(const std::string& address)
      : uplink_(
            loop_, address,
            {[this](Route route, Order order) { receive(route, std::move(order)); }, [this] { leave(); }}) {
    below_.hands_back = true;
    below_.start_here(Route::own_machine, serve_ranks);
  }

  [[noreturn]] void run() {
    while (true) {
      try {
        loop_.run();
      } catch (const std::exception& error) {
        give_up({error.what()});
      }
    }
  }

 private:
  void receive(Route route, Order order) {
    silence_.reset();
    if (leaving_) return;
    if (const auto* ping = std::get_if<Ping>(&order)) {
      timeout_s_ = ping->timeout_s;
      if (!heart_.started()) beat();
    } else if (auto* record = std::get_if<Record>(&order)) {
      below_.provide(route.job, std::move(*record));
    } else if (const auto* branch = std::get_if<Branch>(&order);
               branch && route.machine == Route::own_machine) {
      may_have_ssh_masters_ = !branch->ssh.empty();
      below_.start_branch(*branch, Daemons::most_children, run_sole_daemon);
    } else {
      if (const auto* signal = std::get_if<Signal>(&order)) stopped_ = signal->number == SIGSTOP;
      if (const auto* ended = std::get_if<JobEnded>(&order)) below_.forget_records(ended->number);
      below_.send(route, order);
    }
  }

  void pass_on(Route route, const Report& report) {
    if (const auto* lost = std::get_if<Lost>(&report); lost && lost->machines.at(0) == Route::own_machine) {
      may_have_ssh_masters_ = false;
      return give_up({lost->why, lost->said});
    }
    if (!std::holds_alternative<Ping>(report) || uplink_.is_idle()) uplink_.send(report, route);
  }

  // The daemon answers, so that the parent hears of both processes.
  void beat() {
    if (!stopped_ && silence_.lasts_too_long(timeout_s_)) return leave();
    below_.send({}, Ping{});
    heart_.start_after(heartbeat_interval_s(timeout_s_));
  }

  void give_up(const Leaving& leaving) {
    if (!leaving_) uplink_.send(leaving);
    leave();
  }

  void leave() {
    leaving_ = true;
    heart_.stop();
    below_.close([this] {
      // Otherwise a child that is left is a connection that ssh keeps for later.
      if (!may_have_ssh_masters_) kill_orphans();
      _exit(0);
    });
  }

  double timeout_s_ = 0;
  bool stopped_ = false;  // the launcher has said that it is being suspended
  bool leaving_ = false;
  bool may_have_ssh_masters_ = false;
  Loop loop_;
  Silence silence_{std::getenv("SSH_CONNECTION") ? std::getenv("SSH_CONNECTION") : "",
                   Silence::Of::ssh_client};
  Signals signals_{loop_, {SIGCHLD, SIGTERM, SIGINT, SIGHUP}, [this](int number, pid_t /*sender*/) {
                     number == SIGCHLD ? below_.reap()
                                       : give_up({"its daemon received " + describe_signal(number)});
                   }};
  Uplink uplink_;
  Daemons below_{loop_, [this](Route route, const Report& report) { pass_on(route, report); }};
  Event heart_{loop_, [this] { beat(); }};
};

}  // namespace

void run_daemon(const std::string& address) try {
  become_relay();
  Relay(address).run();
} catch (const std::exception& error) {
  Log()(LogLevel::error, "%s", error.what());
  _exit(1);
}

void run_sole_daemon() { run_daemon(any_daemon); }

void run_local_daemon() {
  become_relay();
  const pid_t daemon = fork();
  if (daemon == 0) serve_ranks();
  int status = 0;
  if (daemon < 0 || waitpid(daemon, &status, 0) < 0) {
    Log()(LogLevel::error, "cannot start a process; raise the limit on them (ulimit -u)");
    _exit(1);
  }
  kill_orphans();
  // mpirun takes this process's end for the daemon's.
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) raise(SIGKILL);
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace weft::launcher
