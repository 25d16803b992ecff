#include "launcher/daemon/daemon.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "launcher/daemon/programs.hpp"
#include "launcher/daemon/ranks.hpp"
#include "launcher/daemon/uplink.hpp"
#include "runtime/log.hpp"
#include "runtime/text.hpp"
#include "runtime/version.hpp"

namespace weft::launcher {
namespace {

class Daemon {
 public:
  [[noreturn]] void run() {
    const char* ssh_connection = std::getenv("SSH_CONNECTION");
    uplink_.send(
        Hello{protocol_version, version, topology_.allowed_cpus(), ssh_connection ? ssh_connection : ""});
    while (true) {
      try {
        loop_.run();
      } catch (const std::exception& error) {
        if (!leaving_) uplink_.send(Failure{.text = format("on %s: %s", host_.c_str(), error.what())});
        leave();
      }
    }
  }

 private:
  void report(int job, const Report& report) {
    uplink_.send(report, {.job = job});
    if (leaving_ && std::holds_alternative<Done>(report)) leave();
  }

  void receive(Route route, Order order) {
    if (!leaving_) std::visit([&](auto& body) { on(route.job, body); }, order);
  }

  void on(int /*job*/, Ping& /*ping*/) { uplink_.send(Ping{}); }
  void on(int /*job*/, Branch& /*branch*/) {}
  void on(int /*job*/, Launch& launch) { launch_ = std::move(launch); }

  void on(int job, Start& start) {
    host_ = launch_.hosts.at(start.host);
    try {
      jobs_[job] = std::make_unique<Ranks>(
          loop_, std::move(launch_), std::move(start),
          Ranks::Host{topology_, pmix_, [this, job](const Report& body) { report(job, body); },
                      [this] { reap(); }, [this] { return unfinished_jobs() == 1; }});
    } catch (const std::exception& error) {
      report(job, Failure{.text = format("on %s: %s", host_.c_str(), error.what()), .unborn = job != 0});
      report(job, Done{});
    }
  }

  void on(int /*job*/, JobEnded& ended) {
    // The first job still answers for its ranks in reports.
    if (ended.number != 0) jobs_.erase(ended.number);
    for (const auto& [number, ranks] : jobs_) ranks->on(ended);
  }

  void on(int job, const auto& order) {
    for (const auto& [number, ranks] : jobs_) {
      if (job == number || job == Route::every_job) ranks->on(order);
    }
  }

  void on_signal(int number, pid_t sender) {
    if (number == SIGCHLD) return reap(sender);
    if (!leaving_) uplink_.send(Leaving{"its daemon received " + describe_signal(number)});
    leave();
  }

  // Begins with the child that is known to have ended first.
  void reap(pid_t first = -1) {
    int wait_status = 0;
    for (const pid_t wanted : {first, -1}) {
      for (pid_t pid = 0; (pid = waitpid(wanted, &wait_status, WNOHANG)) > 0;) {
        for (const auto& [number, ranks] : jobs_) ranks->on_child_ended(pid, wait_status);
      }
    }
  }

  long unfinished_jobs() const {
    return std::ranges::count_if(jobs_, [](const auto& job) { return !job.second->done(); });
  }

  void leave() {
    if (unfinished_jobs() == 0) _exit(0);
    if (!std::exchange(leaving_, true)) on(Route::every_job, End{.signal = SIGKILL});
  }

  std::string host_ = this_host_name();
  Topology topology_;
  Launch launch_;  // of the next job
  bool leaving_ = false;
  Loop loop_;
  PmixServer pmix_{loop_, topology_};
  LoaderNotices notices_{loop_, [this](const Report& body) { report(0, body); }};
  std::map<int, std::unique_ptr<Ranks>> jobs_;
  Signals signals_{loop_, {SIGCHLD, SIGTERM, SIGINT, SIGHUP}, [this](int number, pid_t sender) {
                     on_signal(number, sender);
                   }};
  Uplink uplink_{
      loop_,
      any_daemon,
      {[this](Route route, Order order) { receive(route, std::move(order)); }, [this] { leave(); }}};
};

}  // namespace

void serve_ranks() try {
  prctl(PR_SET_NAME, "weft-daemon");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Daemon().run();
} catch (const std::exception& error) {
  Log()(LogLevel::error, "%s", error.what());
  _exit(1);
}

}  // namespace weft::launcher
