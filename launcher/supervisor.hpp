// One run, from the launcher's side: it places the ranks once every daemon has described its host, starts
// the jobs that they spawn, relays between the daemons, and decides how it all ends.
#pragma once

#include <csignal>

#include "launcher/cluster.hpp"
#include "launcher/console.hpp"
#include "launcher/inquiry.hpp"
#include "launcher/launch.hpp"
#include "launcher/profile_page.hpp"
#include "launcher/verdict.hpp"

namespace weft::launcher {

class Supervisor {
 public:
  Supervisor(Options options, std::string command);

  // Returns the exit status. Threads may still be blocked on the standard streams, so exit without destroying
  // this.
  int run();

 private:
  struct WaitingSpawn {
    Parent parent;
    std::vector<SpawnedProgram> programs;
  };

  struct Accusation {
    PeerName witness;
    PeerName accused;
    std::int64_t due_ns;
  };

  // Reports about a host.
  void receive(Route route, Report report);
  void on_hello(int machine, Hello& hello);
  void on_lost(const Lost& lost);
  // Reports about a job.
  void on(LaunchedJob& job, int /*machine*/, Record& record) {
    daemons_.provide(job.number, std::move(record));
  }
  void on(LaunchedJob& job, int machine, Barrier& barrier);
  void on(LaunchedJob& job, int machine, Gather& share);
  void on(LaunchedJob& job, int machine, Fetch& fetch);
  void on(LaunchedJob& job, int machine, Output& output);
  void on(LaunchedJob& job, int machine, InputTaken& taken);
  void on(LaunchedJob& job, int machine, Joined& joined);
  void on(LaunchedJob& job, int machine, Failure& failure);
  void on(LaunchedJob& job, int machine, Exited& exited);
  void on(LaunchedJob& job, int machine, State& state);
  void on(LaunchedJob& job, int machine, Profiled& profiled);
  void on(LaunchedJob& job, int machine, Spawn& spawn);
  void on(LaunchedJob& job, int machine, MetParents& met);
  void on(LaunchedJob& job, int machine, Done& done);
  void on(LaunchedJob& /*job*/, int /*machine*/, auto& /*other*/) {}
  void on_signal(int number);
  void on_credit(Credit credit);
  void on_input(const Input& input);
  void on_broken(const std::string& what, int error_number);

  void launch_first_job();
  LaunchedJob& launch(Launch launch, const Placement& placement);
  void tell(const LaunchedJob& job, const Order& order);
  void release_barrier(LaunchedJob& job);
  void end_job(LaunchedJob& job);
  bool is_any_job_running() const;

  // In spawning.cpp.
  void start_waiting_spawns();
  bool try_spawn(const WaitingSpawn& spawn);
  void answer(const Parent& parent, const std::string& name_space, const std::string& error);
  void give_up(LaunchedJob& job, const std::string& why);

  // In losses.cpp.
  void announce_deaths(const LaunchedJob& job, std::span<const int> ranks, const std::string& cause);
  // Returns whether a job that survives losses has dealt with it.
  bool survive(LaunchedJob& job, const Failure& failure);
  void lose_ranks(LaunchedJob& job, std::span<const int> ranks, const std::string& cause);
  void expel_accused();

  void notify(LogLevel level, const std::string& text);
  void warn(const std::string& text) { notify(LogLevel::warning, text); }
  void ask_states(const std::string& headline);
  void report_states(const std::string& states);
  // Returns whether this is now the cause.
  bool fail_job(const Failure& failure, End end);
  void print_verdict();
  void write_reports();
  void finish();

  // After a death, survivors get time to see the error and say so; the job is still gone within 2 s.
  static constexpr End after_failure{0.7, SIGTERM, 0.5};
  static constexpr End after_abort{0.2, SIGTERM, 0.5};
  static constexpr End at_once{0, SIGTERM, 0.5};

  const Options options_;
  const std::string command_;
  const Words environment_;
  std::set<std::string> notified_;
  Loop loop_;
  Signals signals_;
  Console console_;
  Settings settings_;
  Fd profile_file_;
  Daemons daemons_{loop_, [this](Route route, Report report) { receive(route, std::move(report)); }};
  std::optional<Cluster> cluster_;

  Placement placement_;  // of the first job
  Jobs jobs_;            // the first, and the spawned ones that have not ended
  int jobs_launched_ = 0;
  int ranks_launched_ = 0;
  int ranks_lost_ = 0;
  int universe_size_ = 0;
  std::deque<WaitingSpawn> waiting_spawns_;
  std::deque<Accusation> accusations_;
  std::vector<Died> deaths_;
  std::set<int> reading_input_;  // machines
  std::set<int> input_untaken_;
  std::vector<RankProfile> profiles_;
  std::vector<std::optional<int>> wait_statuses_;

  std::string states_headline_;
  Inquiry inquiry_{
      loop_,
      jobs_,
      options_.stack_traces,
      {[this] { daemons_.broadcast(Query{}); }, [this](const auto& text) { report_states(text); }}};
  bool timed_out_ = false;
  bool interrupted_ = false;
  Verdict verdict_;
  bool verdict_printed_ = false;
  bool reports_written_ = false;
  bool finishing_ = false;
  Event timeout_;
  Event spawner_{loop_, [this] { start_waiting_spawns(); }};
  Event expeller_{loop_, [this] { expel_accused(); }};
  Event verdict_deadline_{loop_, [this] {
                            if (!verdict_.is_provisional()) print_verdict();
                          }};
  Event last_deadline_{loop_, [this] {
                         write_reports();
                         loop_.stop();
                       }};
};

}  // namespace weft::launcher
