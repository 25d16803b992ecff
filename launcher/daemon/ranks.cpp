#include "launcher/daemon/ranks.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "launcher/daemon/programs.hpp"
#include "launcher/environment.hpp"
#include "launcher/source_lines.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

using Kind = Failure::Kind;

constexpr double wrapper_patience_s = 0.5;  // for a wrapper to say how the rank in it ended
constexpr double linger_s = 0.2;
constexpr int most_lingers = 5;
constexpr double flush_patience_s = 0.4;
constexpr double sweep_interval_s = 0.01;
constexpr int most_vain_sweeps = 500;

// Raises this process's limit, and returns the one for its ranks.
rlim_t provide_descriptors(const Launch& launch, const Start& start) {
  static const rlimit before = raise_open_file_limit();
  const rlim_t local_count = start.bindings.size();
  const rlim_t needed = 24 + local_count * (launch.input_rank == every_rank ? 5 : 4);
  if (before.rlim_max < needed) {
    fail(Errc::system, "%ju ranks need %ju open files, and the limit is %ju; raise it (ulimit -n)",
         uintmax_t{local_count}, uintmax_t{needed}, uintmax_t{before.rlim_max});
  }
  const rlim_t for_a_rank = 256 + 2 * launch.host_of_rank.size() + 4 * local_count;
  return std::clamp(for_a_rank, before.rlim_cur, before.rlim_max);
}

}  // namespace

Ranks::Ranks(Loop& loop, Launch launch, Start start, const Host& host)
    : loop_(loop),
      launch_(std::move(launch)),
      start_(std::move(start)),
      host_(host),
      open_files_(provide_descriptors(launch_, start_)),
      programs_(launch_.programs.size()),
      streams_(loop, launch_, report_, [this] { finish_if_gone(); }),
      lines_(
          loop, launch_.name_space,
          {.objection = [this](int number) { return objection_to(number); },
           .connected = [this](int number, pid_t pid) { on_connected(*find(number), pid); },
           .message = [this](int number, auto kind, auto values) { on_message(*find(number), kind, values); },
           .closed = [this](int number) { on_disconnected(*find(number)); }}),
      addresses_(
          launch_, start_.host, report_,
          [this](int asker, int rank) { lines_.tell(asker, wire::encode(line::ToRank::resolved, rank)); }),
      pmix_(host.pmix, launch_, start_.host,
            {.report = report_,
             .connected =
                 [this](int number) {
                   if (Rank* rank = find(number); rank && !rank->has_line()) on_pmix_connected(*rank);
                 },
             .finalized =
                 [this](int number) {
                   if (Rank* rank = find(number); rank && !rank->has_line()) rank->stage = Stage::finalized;
                 },
             .vanished =
                 [this](int number) {
                   if (Rank* rank = find(number); rank && !rank->has_line()) on_disconnected(*rank);
                 },
             .aborted =
                 [this](int number, int status, const std::string& message) {
                   if (Rank* rank = find(number)) on_abort(*rank, status, message);
                 }}) {
  int number = 0;
  for (int program = 0; program < std::ssize(launch_.programs); ++program) {
    for (const int end = number + launch_.programs[program].rank_count; number < end; ++number) {
      if (launch_.host_of_rank[number] != start_.host) continue;
      Rank& rank = ranks_.emplace_back();
      rank.number = number;
      rank.program = program;
      rank.is_born = launch_.number == 0;
    }
  }
  host.topology.bind_memory(launch_.memory);
  present_ = unborn_ = static_cast<int>(ranks_.size());
  starter_.start_after(0);
}

Ranks::Rank* Ranks::find(int number) {
  const auto found = std::ranges::lower_bound(ranks_, number, {}, &Rank::number);
  return found != ranks_.end() && found->number == number ? &*found : nullptr;
}

// One at a time, so that the daemon keeps answering while it starts thousands.
void Ranks::start_next() {
  try {
    start(ranks_[started_], started_);
    if (++started_ < ranks_.size()) return starter_.start_after(0);
    for (const Input& input : std::exchange(early_input_, {})) streams_.on(input);
  } catch (const StartError& error) {
    report_(Failure{.status = error.status, .text = error.text, .unborn = launch_.number != 0});
  } catch (const Error& error) {
    report_(Failure{.text = format("on %s: %s", launch_.hosts[start_.host].c_str(), error.what()),
                    .unborn = launch_.number != 0});
  }
}

void Ranks::start(Rank& rank, std::size_t local_index) {
  if (programs_[rank.program].path.empty())
    programs_[rank.program] = enter_program(launch_, rank.program, start_.host, report_);
  // Another job may be starting too.
  const std::string& directory = launch_.programs[rank.program].directory;
  if (chdir(directory.c_str()) != 0) fail_system("enter the directory %s", directory.c_str());
  Child child = programs_[rank.program];
  for (const std::string& variable : pmix_.admit(rank.number)) set_variable(child.environment, variable);
  set_variable(child.environment, format("%s=%s", line::invitation_variable, lines_.invitation().c_str()));
  const std::pair<const char*, std::size_t> numbers[] = {
      {"OMPI_COMM_WORLD_RANK", rank.number},       {"OMPI_COMM_WORLD_SIZE", launch_.host_of_rank.size()},
      {"OMPI_COMM_WORLD_LOCAL_RANK", local_index}, {"OMPI_COMM_WORLD_LOCAL_SIZE", ranks_.size()},
      {"OMPI_COMM_WORLD_NODE_RANK", local_index},  {"MPI_LOCALRANKID", local_index},
      {"MPI_LOCALNRANKS", ranks_.size()},          {"PMI_RANK", rank.number},
      {"PMI_SIZE", launch_.host_of_rank.size()},   {"WEFT_INTERNAL_PMI_SIZE", launch_.host_of_rank.size()}};
  for (const auto& [name, value] : numbers) set_variable(child.environment, format("%s=%zu", name, value));
  const std::array<Fd, 3> ends = streams_.open(rank.number);
  child.standard_fds = {ends[0].get(), ends[1].get(), ends[2].get()};
  if (host_.topology.is_this_host()) child.cpus = start_.bindings.at(local_index);
  child.open_files = open_files_;
  child.signal_when_orphaned = SIGKILL;
  rank.pid = rank.child = start_program(std::move(child), launch_.hosts[start_.host]);
  ++running_;
}

std::string Ranks::objection_to(int number) {
  const Rank* rank = find(number);
  if (!rank) return format("PMIX_RANK is %d, and no such rank belongs on this host", number);
  if (rank->is_absent) return format("rank %d has already ended", number);
  if (!rank->has_line() || !rank->is_active()) return "";
  return format("process %d has joined as rank %d, and has not finalized", rank->pid, number);
}

void Ranks::on_connected(Rank& rank, pid_t pid) {
  // PMIx may have counted a connection of the same process.
  if (++rank.round == 0) rank.joins = 0;
  ++rank.joins;
  rank.pid = pid;
  rank.stage = Stage::initializing;
  const line::Welcome welcome{static_cast<int>(launch_.host_of_rank.size()),
                              static_cast<int>(launch_.hosts.size()),
                              rank.program,
                              launch_.universe_size,
                              launch_.profile,
                              launch_.survives_losses};
  lines_.tell(rank.number, wire::encode(line::ToRank::welcome, welcome), addresses_.table_fd(rank.round));
  for (const std::string& packet : deaths_) lines_.tell(rank.number, packet);
}

void Ranks::on_pmix_connected(Rank& rank) {
  rank.stage = Stage::initializing;
  report_(Joined{rank.number, rank.joins = 1});
  note_birth(rank);
}

void Ranks::note_birth(Rank& rank) {
  if (!std::exchange(rank.is_born, true) && --unborn_ == 0) report_(MetParents{});
}

void Ranks::note_absence(Rank& rank) {
  if (std::exchange(rank.is_absent, true)) return;
  --present_;
  in_barrier_ -= std::exchange(rank.in_barrier, false) ? 1 : 0;
  report_barrier_if_full();
}

void Ranks::enter_barrier(Rank& rank) {
  if (rank.is_absent || std::exchange(rank.in_barrier, true)) return;
  ++in_barrier_;
  report_barrier_if_full();
}

void Ranks::report_barrier_if_full() {
  if (in_barrier_ != 0 && in_barrier_ == present_ && !std::exchange(barrier_reported_, true))
    report_(Barrier{});
}

void Ranks::on(const Barrier& /*barrier*/) {
  in_barrier_ = 0;
  barrier_reported_ = false;
  for (Rank& rank : ranks_) {
    if (std::exchange(rank.in_barrier, false)) lines_.tell(rank.number, wire::encode(line::ToRank::released));
  }
}

void Ranks::on_message(Rank& rank, line::FromRank kind, ConstBytes values) {
  using enum line::FromRank;
  switch (kind) {
    case announce:
      if (rank.stage == Stage::initializing) rank.stage = Stage::running;
      addresses_.announce({rank.round, rank.number, wire::read<std::string>(values)});
      break;
    case resolve: addresses_.resolve(rank.round, wire::read<int>(values), rank.number); break;
    case barrier: enter_barrier(rank); break;
    case needs_all: report_(Joined{rank.number, rank.joins}); break;
    case leave: rank.stage = Stage::finalized; break;
    case rejoin:
      if (rank.stage != Stage::finalized) break;
      ++rank.joins;
      rank.stage = Stage::running;
      break;
    case notice: {
      const auto level = wire::read<LogLevel>(values);
      report_(Warning{wire::read<std::string>(values), level});
      break;
    }
    case spawn: {
      const int ticket = wire::read<int>(values);
      report_(Spawn{rank.number, ticket, wire::read<std::vector<SpawnedProgram>>(values)});
      break;
    }
    case met_parents: note_birth(rank); break;
    case abort: {
      const int status = wire::read<int>(values);
      on_abort(rank, status, wire::read<std::string>(values));
      break;
    }
    case witness:
      rank.is_witness = true;
      report_(Failure{.kind = Kind::witness, .rank = rank.number, .lost = wire::read<PeerName>(values)});
      break;
    case flushed: on_flushed(rank); break;
    case loss: {
      const auto lost = wire::read<PeerName>(values);
      blame(rank, Kind::loss, 1, ": " + wire::read<std::string>(values), lost);
      break;
    }
    case crash: {
      const int signal = wire::read<int>(values);
      const std::string backtrace =
          crashes_described_.insert(rank.is_witness).second ? describe_stack(wire::text_in(values)) : "";
      blame(rank, Kind::death, 128 + signal, " crashed with " + describe_signal(signal), {}, backtrace);
      break;
    }
    case state: report_(State{rank.number, wire::read<line::RankState>(values)}); break;
    case profile: report_(Profiled{rank.number, wire::read<line::RankProfile>(values)}); break;
    default: fail(Errc::protocol, "a rank sent a packet of an unknown kind");
  }
}

void Ranks::on_abort(Rank& rank, int status, const std::string& message) {
  // An exit status has eight bits, and a failure must not wrap round to success.
  const int exit_status = status != 0 && status % 256 == 0 ? 1 : status & 255;
  const std::string plain = status == 0 ? "" : format(" ended the job with status %d", status);
  blame(rank, Kind::abort, exit_status, message.empty() ? plain : ": " + message);
}

// Connections close in the order in which ranks fail. Exits are collected in any order.
void Ranks::on_disconnected(Rank& rank) {
  on_flushed(rank);
  if (rank.is_active() && !rank.judged && !signalled_) {
    report_(Failure{Kind::dying, rank.number});
    await_exit(rank);
  }
  judge_exit(rank);
}

void Ranks::await_exit(Rank& rank) {
  const auto give_up = [this, &rank] {
    if (rank.child == 0) return judge_exit(rank);
    // The kernel may take long to release what a process held.
    if (is_exiting(rank.child)) return rank.dying->start_after(wrapper_patience_s);
    blame(rank, Kind::death, 1, " ended without finalizing");
  };
  rank.dying.emplace(loop_, give_up).start_after(wrapper_patience_s);
}

void Ranks::on_exit(Rank& rank, int wait_status) {
  lines_.drain(rank.number);
  pmix_.drain();
  rank.child = 0;
  rank.unjudged_wait_status = wait_status;
  // PMIx's thread has yet to tell of this one's connection, and may first tell of another's.
  if (rank.is_active() && !rank.has_line() && !rank.dying && !end_) return await_exit(rank);
  judge_exit(rank);
}

void Ranks::judge_exit(Rank& rank) {
  if (!rank.unjudged_wait_status) return;
  const int wait_status = *rank.unjudged_wait_status;
  rank.unjudged_wait_status.reset();
  --running_;
  const bool active = rank.is_active();
  report_(Exited{rank.number, wait_status});
  if (WIFSIGNALED(wait_status)) {
    const bool unannounced = (active && WTERMSIG(wait_status) != SIGABRT) || launch_.survives_losses;
    blame(rank, unannounced ? Kind::killed : Kind::error, 128 + WTERMSIG(wait_status),
          " " + describe_end(wait_status));
  } else if (WEXITSTATUS(wait_status) != 0) {
    blame(rank, active ? Kind::death : Kind::error, WEXITSTATUS(wait_status),
          " " + describe_end(wait_status));
  } else if (active) {
    blame(rank, Kind::death, 1, " exited without finalizing: call MPI_Finalize or shmem_finalize first");
  } else if (!rank.is_born) {
    blame(rank, Kind::error, 1, " exited without calling MPI_Init");
  } else {
    report_(Joined{rank.number, rank.joins, true, rank.pid});
    addresses_.close(rank.number);
  }
  rank.stage = Stage::exited;
  note_absence(rank);
  finish_if_gone();
}

void Ranks::blame(Rank& rank, Kind kind, int status, const std::string& what, PeerName lost,
                  const std::string& details) {
  if (std::exchange(rank.judged, true) || (signalled_ && !rank.dying)) return;
  const std::string pid = format(" (pid %d)", rank.pid);
  const std::string who = name_rank(launch_.number, rank.number) + " on " + launch_.hosts[start_.host] + pid;
  report_(Failure{.kind = kind,
                  .rank = rank.number,
                  .status = status,
                  .text = what.empty() ? "" : who + what + details,
                  .lost = lost,
                  .cause = "its process" + pid + what.substr(0, KiB),
                  .stage = rank.stage,
                  .unborn = !rank.is_born});
  note_absence(rank);
}

void Ranks::on(const Input& input) {
  if (started_ < ranks_.size()) return early_input_.push_back(input);
  streams_.on(input);
}

void Ranks::on(const Signal& signal) {
  for (const Rank& rank : ranks_) {
    if (rank.child != 0) kill(-rank.child, signal.number);
  }
}

// A rank that has finalized no longer listens.
void Ranks::tell_all(const std::string& packet) {
  for (const Rank& rank : ranks_) {
    if (rank.is_active()) lines_.tell(rank.number, packet);
  }
}

void Ranks::on(const Died& died) {
  const std::string packet = wire::encode(line::ToRank::peers_died, died);
  tell_all(packet);
  deaths_.push_back(packet);
  // Where the job is ending, a rank that waits for an address has nothing to add.
  if (!launch_.survives_losses || died.peers.at(0).job() != job_id_for(launch_.name_space)) return;
  for (const PeerName name : died.peers) addresses_.close(name.rank());
}

void Ranks::on(const JobEnded& ended) {
  tell_all(wire::encode(line::ToRank::job_ended, ended.id, ended.size));
}

void Ranks::on(const Expel& expel) {
  Rank* rank = find(expel.rank);
  if (!rank || !rank->is_active() || rank->judged || rank->dying || rank->child == 0) return;
  kill(-rank->child, SIGKILL);
  blame(*rank, Kind::killed, 128 + SIGKILL,
        " was killed, since " + expel.witness + " had lost contact with it");
}

void Ranks::on(const Spawned& spawned) {
  if (spawned.ticket < 0) return pmix_.on(spawned);
  if (!spawned.error.empty()) {
    lines_.tell(spawned.rank, wire::encode(line::ToRank::spawn_failed, spawned.ticket,
                                           spawned.error.substr(0, line::packet_bytes / 2)));
  }
}

void Ranks::on(const Query& /*query*/) {
  for (const Rank& rank : ranks_) {
    if (rank.stage == Stage::running) {
      lines_.tell(rank.number, wire::encode(line::ToRank::query));
    } else {
      report_(State{rank.number, {rank.stage}});
    }
  }
}

void Ranks::on(const End& end) {
  if (done_ || (end_ && end.signal != SIGKILL)) return;
  end_ = end;
  starter_.stop();
  const bool flushes = end.delay_s > 0 || (launch_.profile && end.signal != SIGKILL);
  (flushes ? flusher_ : signaller_).start_after(end.delay_s);
  finish_if_gone();
}

// What the ranks have printed and the C library still holds would be lost to the signal.
void Ranks::ask_to_flush() {
  for (const Rank& rank : ranks_) {
    if (rank.stage == Stage::running && lines_.tell(rank.number, wire::encode(line::ToRank::flush)))
      flushing_.insert(rank.number);
  }
  signaller_.start_after(flushing_.empty() ? 0 : flush_patience_s);
}

void Ranks::on_flushed(const Rank& rank) {
  if (flushing_.erase(rank.number) != 0 && flushing_.empty() && !signalled_) signaller_.start_after(0);
}

void Ranks::send_end_signal() {
  signalled_ = true;
  if (end_->signal != SIGKILL) {
    on(Signal{end_->signal});
    on(Signal{SIGCONT});
  }
  sweeper_.start_after(running_ == 0 ? 0 : end_->patience_s);
}

void Ranks::on_child_ended(pid_t pid, int wait_status) {
  const auto rank = std::ranges::find(ranks_, pid, &Rank::child);
  if (rank != ranks_.end()) on_exit(*rank, wait_status);
}

void Ranks::finish_if_gone() {
  if (done_ || running_ != 0 || (started_ < ranks_.size() && !end_) || vain_sweeps_ != 0) return;
  if (streams_.all_ended() || signalled_) {
    sweeper_.start_after(0);
  } else if (!lingerer_.started()) {
    lingering_limit_bytes_ = streams_.sent_bytes() + 16 * MiB;
    lingerer_.start_after(linger_s);
  }
}

// A rank's child, such as tee, gets time to finish its output. The time that a slow reader costs does not
// count, unless the child writes without end.
void Ranks::linger() {
  const std::uint64_t sent_bytes = streams_.sent_bytes();
  const bool in_bulk = sent_bytes - std::exchange(lingered_bytes_, sent_bytes) >= 16 * KiB;
  if ((in_bulk || streams_.is_held_back()) && sent_bytes < lingering_limit_bytes_) lingers_ = 0;
  if (end_ || ++lingers_ == most_lingers) return sweeper_.start_after(0);
  lingerer_.start_after(linger_s);
}

// The daemon adopts the orphans of its ranks, so once it has no children nothing of the job is left. Nothing
// tells whose an orphan is, so they all end with the host's last job.
void Ranks::sweep() {
  signalled_ = true;
  lingerer_.stop();
  ++vain_sweeps_;
  host_.reap();
  const bool is_last = host_.is_last_job();
  const auto is_there = [](const Rank& rank) { return rank.child != 0; };
  if ((is_last ? has_children() : std::ranges::any_of(ranks_, is_there)) && vain_sweeps_ < most_vain_sweeps) {
    for (const Rank& rank : ranks_) {
      if (rank.child != 0 && !is_dumping_core(rank.child) && !is_dumping_core(rank.pid))
        kill(-rank.child, SIGKILL);
    }
    if (is_last && kill_children()) vain_sweeps_ = 1;
    return sweeper_.start_after(sweep_interval_s);
  }
  done_ = true;
  flusher_.stop();
  signaller_.stop();
  streams_.drain();
  report_(Done{});
}

}  // namespace weft::launcher
