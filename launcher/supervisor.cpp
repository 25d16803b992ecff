#include "launcher/supervisor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "launcher/environment.hpp"
#include "launcher/files.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

using FailureKind = Failure::Kind;

constexpr double signal_patience_s = 1.5;
// The report comes after the ranks' last words, but does not wait for a core to be written.
constexpr double verdict_patience_s = 1.8;
constexpr int timeout_status = 110;

std::vector<int> signals_to_take() {
  std::vector<int> numbers = {SIGCHLD, SIGINT,  SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2,
                              SIGALRM, SIGABRT, SIGURG,  SIGXCPU, SIGTSTP, SIGCONT};
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) numbers.push_back(SIGHUP);  // not under nohup
  return numbers;
}

}  // namespace

Supervisor::Supervisor(Options options, std::string command)
    : options_(std::move(options)),
      command_(std::move(command)),
      environment_(own_environment()),
      signals_(loop_, signals_to_take(), [this](int number, pid_t /*sender*/) { on_signal(number); }),
      console_(loop_, options_,
               {[this](const Credit& credit) { on_credit(credit); },
                [this](const Input& input) { on_input(input); },
                [this](const std::string& what, int error_number) { on_broken(what, error_number); }}),
      timeout_(loop_, [this] {
        timed_out_ = true;
        ask_states(format("weft: error: the job has run for its --timeout of %g s", options_.timeout_s));
      }) {
  Words warnings = options_.warnings;
  settings_ =
      check_settings(options_, environment_, [&](const std::string& text) { warnings.push_back(text); });
  if (!options_.mca.empty())
    Log(settings_.log_level, "")(LogLevel::info, "accepted -mca %s", join(options_.mca, ", ").c_str());
  cluster_.emplace(daemons_, options_, settings_, plan_hosts(options_, environment_));
  if (!options_.profile_file.empty()) profile_file_ = create_file(options_.profile_file, O_TRUNC);
  cluster_->start_daemons();
  for (const std::string& text : warnings) warn(text);
  if (options_.timeout_s > 0) timeout_.start_after(options_.timeout_s);
}

int Supervisor::run() {
  console_.start();
  while (true) {
    try {
      loop_.run();
      return verdict_.cause() ? verdict_.cause()->status : 0;
    } catch (const Error& error) {
      if (finishing_) throw;
      fail_job({.text = error.what()}, at_once);
    }
  }
}

void Supervisor::receive(Route route, Report report) {
  if (auto* hello = std::get_if<Hello>(&report)) return on_hello(route.machine, *hello);
  if (const auto* lost = std::get_if<Lost>(&report)) return on_lost(*lost);
  if (const auto* unreached = std::get_if<Branch>(&report)) return cluster_->take_back(*unreached);
  if (const auto* warning = std::get_if<Warning>(&report)) return notify(warning->level, warning->text);
  if (const auto job = jobs_.find(route.job); job != jobs_.end()) {
    std::visit([&](auto& body) { on(job->second, route.machine, body); }, report);
  } else if (const auto* failure = std::get_if<Failure>(&report); failure && route.job == Route::every_job) {
    fail_job({.text = failure->text}, at_once);
  }
}

void Supervisor::on_hello(int machine, Hello& hello) {
  cluster_->note_hello(machine, std::move(hello.cpus));
  if (jobs_.empty() && cluster_->all_answered()) launch_first_job();
  if (!waiting_spawns_.empty()) spawner_.start_after(0);
}

void Supervisor::launch_first_job() {
  const HostPlan& plan = cluster_->plan();
  placement_ = place_ranks(options_, plan, cluster_->cpus());
  universe_size_ = cluster_->universe_size();
  Launch described = describe_launch(options_, plan, placement_, environment_);
  if (const auto name = value_of(environment_, line::name_space_variable)) described.name_space = *name;
  if (!placement_.warning.empty()) warn(placement_.warning);
  if (options_.display_map) console_.say(Stream::out, describe_map(placement_, plan, options_));
  if (options_.report_bindings) console_.say(Stream::err, describe_bindings(placement_, plan));
  if (profile_file_) profiles_.resize(placement_.ranks.size());
  if (options_.print_exit_codes) wait_statuses_.resize(placement_.ranks.size());
  for (int rank = 0; rank < std::ssize(placement_.ranks); ++rank) {
    const int machine = placement_.ranks[rank].machine;
    if (options_.input_rank == rank || options_.input_rank == every_rank) reading_input_.insert(machine);
    if (profile_file_) profiles_[rank].host = cluster_->name_of(machine);
  }
  launch(std::move(described), placement_);
  if (!reading_input_.empty()) console_.read_input();
}

LaunchedJob& Supervisor::launch(Launch launch, const Placement& placement) {
  const int size = static_cast<int>(placement.ranks.size());
  std::map<int, Start> starts;
  Words host_of_each_rank;
  for (const Place& place : placement.ranks) {
    Start& start = starts[place.machine];
    start.host = launch.host_of_rank[host_of_each_rank.size()];
    std::vector<int>& binding = start.bindings.emplace_back();
    for (const Cpu& cpu : place.cpus) binding.push_back(cpu.os_index);
    host_of_each_rank.push_back(launch.hosts[start.host]);
  }
  launch.window_bytes = console_.expect_job(jobs_launched_, ranks_launched_, std::move(host_of_each_rank));
  launch.number = jobs_launched_++;
  // A rank that is killed leaves its buffer unwritten, and a job that goes on should have those lines.
  launch.on_terminal = isatty(STDOUT_FILENO) != 0 || launch.survives_losses;
  // Slots can be oversubscribed, and the universe then holds all that runs.
  int running = size;
  for (const auto& [number, job] : jobs_) running += options_.universe_size == 0 ? job.size() : 0;
  launch.universe_size = std::max(universe_size_, running);
  LaunchedJob& job = jobs_.try_emplace(launch.number, launch, placement, ranks_launched_).first->second;
  ranks_launched_ += size;
  tell(job, std::move(launch));
  for (const auto& [machine, start] : starts) daemons_.send({machine, job.number}, start);
  return job;
}

void Supervisor::tell(const LaunchedJob& job, const Order& order) {
  if (job.number == 0 || job.unfinished.size() > Daemons::most_children)
    return daemons_.broadcast(order, job.number);
  for (const int machine : job.unfinished) daemons_.send({machine, job.number}, order);
}

void Supervisor::on(LaunchedJob& job, int machine, Barrier& /*barrier*/) {
  job.note_arrival(machine);
  release_barrier(job);
}

void Supervisor::release_barrier(LaunchedJob& job) {
  if (!verdict_.cause() && job.spawn_error.empty() && job.take_barrier()) tell(job, Barrier{});
}

void Supervisor::on(LaunchedJob& job, int machine, Gather& share) {
  const std::vector<int> givers = job.gather(machine, share);
  if (std::ssize(givers) == job.host_count()) return tell(job, share);
  for (const int giver : givers) daemons_.send({giver, job.number}, share);
}

void Supervisor::on(LaunchedJob& job, int /*machine*/, Fetch& fetch) {
  daemons_.send(
      {fetch.answered ? job.machine_of_host(fetch.asking_host) : job.machine_of(fetch.rank), job.number},
      fetch);
}

void Supervisor::on(LaunchedJob& job, int /*machine*/, Output& output) {
  output.rank = job.serial_of(output.rank);
  console_.on(output);
}

void Supervisor::on_credit(Credit credit) {
  for (const auto& [number, job] : jobs_) {
    if (credit.rank < job.first_serial() || credit.rank >= job.first_serial() + job.size()) continue;
    credit.rank -= job.first_serial();
    return daemons_.send({job.machine_of(credit.rank), number}, credit);
  }
}

void Supervisor::on_input(const Input& input) {
  for (const int machine : reading_input_) daemons_.send({machine, 0}, input);
  input_untaken_ = reading_input_;
}

void Supervisor::on(LaunchedJob& /*job*/, int machine, InputTaken& taken) {
  if (!taken.wants_more) reading_input_.erase(machine);
  if (input_untaken_.erase(machine) != 0 && input_untaken_.empty() && !reading_input_.empty())
    console_.read_input();
}

// A rank that has initialized more often than one that is gone waits for it in vain.
void Supervisor::on(LaunchedJob& job, int /*machine*/, Joined& joined) {
  if (joined.exited) job.note_absence(joined.rank);
  if (const std::optional<Joined> missed = job.note(joined); missed && !verdict_.cause()) {
    const std::string what =
        format("(pid %d) exited without initializing%s", missed->pid, missed->count == 0 ? "" : " again");
    const std::string text = format("%s on %s %s", name_rank(job.number, missed->rank).c_str(),
                                    cluster_->name_of(job.machine_of(missed->rank)).c_str(), what.c_str());
    if (options_.fault_tolerant) {
      warn(text);
      announce_deaths(job, {&missed->rank, 1}, "its process " + what);
    } else {
      fail_job({FailureKind::error, job.serial_of(missed->rank), 1, text + ", and other ranks wait for it"},
               at_once);
    }
  }
  release_barrier(job);
}

void Supervisor::on(LaunchedJob& job, int /*machine*/, Failure& failure) {
  if (failure.unborn) give_up(job, failure.text.empty() ? "it has ended before MPI_Init" : failure.text);
  if (!job.spawn_error.empty() || survive(job, failure)) return;
  const int rank = failure.rank;
  if (rank != no_rank) failure.rank = job.serial_of(rank);
  if (const LaunchedJob* other = job_of(jobs_, failure.lost))
    failure.lost_rank = other->serial_of(failure.lost.rank());
  const bool is_death = failure.kind == FailureKind::death || failure.kind == FailureKind::killed ||
                        failure.kind == FailureKind::loss;
  const bool is_cause = fail_job(failure, rank == no_rank                      ? at_once
                                          : failure.kind == FailureKind::abort ? after_abort
                                                                               : after_failure);
  if (is_death && is_cause) announce_deaths(job, {&rank, 1}, failure.cause);
}

void Supervisor::on(LaunchedJob& job, int /*machine*/, Exited& exited) {
  if (job.number == 0 && !wait_statuses_.empty())
    wait_statuses_[job.serial_of(exited.rank)] = exited.wait_status;
}

void Supervisor::on_broken(const std::string& what, int error_number) {
  const std::string text = "cannot write " + what + ": " + std::generic_category().message(error_number);
  fail_job(error_number == EPIPE ? Failure{.status = 128 + SIGPIPE} : Failure{.text = text}, at_once);
}

void Supervisor::on_signal(int number) {
  switch (number) {
    case SIGCHLD: return daemons_.reap();
    case SIGQUIT: return ask_states("weft: the state of the job, as SIGQUIT asked");
    case SIGTSTP:
      daemons_.broadcast(Signal{SIGSTOP});
      raise(SIGSTOP);
      return;
    case SIGINT:
    case SIGTERM:
    case SIGHUP:
      // timeout(1) signals both this process and its group, so only a second Ctrl-C means "at once".
      if (std::exchange(interrupted_, true) && number == SIGINT)
        return daemons_.broadcast(End{.signal = SIGKILL});
      // Neither a reader that has stopped nor a host that is cut off may hold up the exit.
      last_deadline_.start_after(signal_patience_s + 2);
      print_verdict();  // one that is waiting for another host must not give way to the signal
      fail_job({.status = 128 + number}, {0, number, signal_patience_s});
      return;
    default: return daemons_.broadcast(Signal{number});
  }
}

void Supervisor::notify(LogLevel level, const std::string& text) {
  const bool is_warning = level <= LogLevel::warning;
  if ((is_warning && (options_.quiet || settings_.log_level < level)) || !notified_.insert(text).second)
    return;
  console_.say(Stream::err, (is_warning ? "weft: warning: " : "weft: info: ") + text + "\n");
}

void Supervisor::ask_states(const std::string& headline) {
  if (verdict_.cause() || finishing_) return;
  states_headline_ = headline;
  inquiry_.start();
}

void Supervisor::on(LaunchedJob& job, int /*machine*/, State& state) {
  job.machine_of(state.rank);
  inquiry_.on(job.number, state);
}

void Supervisor::report_states(const std::string& states) {
  const std::string awaited = printable(join(cluster_->awaited(), ", "));
  console_.say(Stream::err,
               states_headline_ + "\n" +
                   (states.empty() ? "  no rank has started; no word yet from " + awaited + "\n" : states));
  if (!timed_out_) return;
  last_deadline_.start_after(signal_patience_s + 2);
  fail_job({.status = timeout_status}, {0.1, SIGTERM, 0.5});
}

void Supervisor::on(LaunchedJob& job, int /*machine*/, Profiled& profiled) {
  if (!profile_file_ || job.number != 0) return;
  RankProfile& profile = profiles_[job.serial_of(profiled.rank)];
  profiled.profile.host = profile.host;
  profile = std::move(profiled.profile);
}

bool Supervisor::fail_job(const Failure& failure, End end) {
  const bool is_first = !verdict_.cause();
  if (verdict_printed_ || !verdict_.consider(failure)) return false;
  if (finishing_) {
    print_verdict();
  } else if (is_first) {
    daemons_.broadcast(end);
    verdict_deadline_.start_after(verdict_patience_s);
    if (!is_any_job_running()) finish();
  } else if (!verdict_deadline_.started()) {
    verdict_deadline_.start_after(0);
  }
  return true;
}

void Supervisor::print_verdict() {
  const std::optional<Failure>& cause = verdict_.cause();
  if (cause && !std::exchange(verdict_printed_, true) && !cause->text.empty())
    console_.say(Stream::err, (cause->status == 0 ? "weft: " : "weft: error: ") + cause->text + "\n");
}

void Supervisor::on(LaunchedJob& job, int machine, Done& /*done*/) {
  if (job.unfinished.erase(machine) != 0 && job.unfinished.empty()) end_job(job);
}

bool Supervisor::is_any_job_running() const {
  return std::ranges::any_of(jobs_, [](const auto& entry) { return !entry.second.unfinished.empty(); });
}

void Supervisor::end_job(LaunchedJob& job) {
  if (!is_any_job_running()) return finish();
  daemons_.broadcast(JobEnded{job.number, job.id, job.size()});
  daemons_.forget_records(job.number);
  if (job.number == 0) return;
  if (job.parent) answer(*job.parent, "", job.spawn_error.empty() ? "it has ended" : job.spawn_error);
  console_.forget_job(job.first_serial());
  jobs_.erase(int{job.number});
}

void Supervisor::write_reports() {
  if (std::exchange(reports_written_, true)) return;
  if (!wait_statuses_.empty())
    console_.say(Stream::out, describe_exit_codes(placement_, cluster_->plan(), wait_statuses_));
  if (profile_file_ && !profiles_.empty() &&
      !write_all(profile_file_.get(), profile_page(command_, profiles_)))
    on_broken(options_.profile_file, errno);
}

void Supervisor::finish() {
  if (std::exchange(finishing_, true)) return;
  console_.flush({});
  print_verdict();
  write_reports();
  daemons_.close([this] { console_.flush([this] { loop_.stop(); }); });
}

}  // namespace weft::launcher
