#include "runtime/job/daemon_job.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <set>

#include "runtime/job/crash.hpp"

namespace weft {
namespace {

using line::FromRank;
using line::ToRank;

[[noreturn]] void fail_to_connect(const line::Invitation& invitation) {
  if (errno != ECONNREFUSED) fail_system("connect to the launcher");
  const std::uint64_t own = line::own_network_namespace();
  if (own != 0 && invitation.network_namespace != 0 && own != invitation.network_namespace) {
    fail(Errc::system,
         "cannot join the job: this process is in another network namespace than mpirun's daemon; give the "
         "container the host's network");
  }
  fail(Errc::system,
       "cannot join the job: its daemon is gone; if no launcher started this process, unset PMIX_NAMESPACE");
}

void list_guests(line::RankState& state, const PeerTable& peers) {
  std::set<Peer> named;
  for (const line::Wait& wait : state.waits) {
    named.insert(wait.peer);
    for (const int member : wait.members) named.insert(Peer{member});
  }
  for (const line::Unmatched& message : state.unmatched) named.insert(message.peer);
  for (const Peer peer : named) {
    if (peers.is_guest(peer)) state.guests.push_back({peer, peers.name_of(peer)});
  }
}

}  // namespace

DaemonJob::DaemonJob(const line::Invitation& invitation, Rank rank) {
  self_ = Peer{rank};
  const line::Welcome welcome = connect(invitation);
  size_ = welcome.size;
  peers_ = PeerTable(job_id_for(invitation.name_space), size_);
  node_count_ = welcome.node_count;
  app_number_ = welcome.app_number;
  universe_size_ = welcome.universe_size;
  wants_profile_ = welcome.wants_profile;
  survives_losses_ = welcome.survives_losses;
  local_peers_ = table_.local_peers();
}

line::Welcome DaemonJob::connect(const line::Invitation& invitation) {
  Fd opened = Fd::checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "open a socket to the launcher");
  const sockaddr_un address = line::address_of(invitation.socket_name);
  if (TEMP_FAILURE_RETRY(
          ::connect(opened.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) != 0)
    fail_to_connect(invitation);
  line::send_packet(opened.get(), wire::encode(FromRank::hello, invitation.token, self_));
  Fd file;
  std::string packet;
  if (line::receive_packet(opened.get(), packet, 0, &file) != line::Received::packet)
    fail(Errc::system, "cannot join the job: its daemon has hung up");
  ConstBytes answer = wire::bytes_in(packet);
  if (wire::read<ToRank>(answer) != ToRank::welcome)
    fail(Errc::system, "cannot join the job: %s", wire::read<std::string>(answer).c_str());
  errno = EMFILE;  // the kernel drops a descriptor that there is no room for
  if (!file) fail_system("receive the job's addresses");
  const auto welcome = wire::read<line::Welcome>(answer);
  table_ = JobTable(std::move(file), welcome.size);
  socket_ = std::move(opened);
  report_crashes_to(socket_.get());
  return welcome;
}

void DaemonJob::tell(std::string message) const {
  if (!connected()) return;
  const std::lock_guard lock(sending_);
  // The kind comes with the last packet. If the daemon is gone, listen() finds that out.
  std::size_t sent = 1;
  for (constexpr std::size_t room = line::packet_bytes - 1; message.size() - sent > room; sent += room)
    line::send_packet(socket_.get(), wire::encode(FromRank::part) + message.substr(sent, room));
  line::send_packet(socket_.get(), message.erase(1, sent - 1));
}

void DaemonJob::on_line_closed() const { raise(SIGKILL); }  // nothing outlives the launcher

line::Received DaemonJob::listen(int flags) const {
  std::string packet;
  const line::Received received = line::receive_packet(socket_.get(), packet, flags);
  if (received == line::Received::closed) on_line_closed();
  if (received != line::Received::packet) return received;
  switch (wire::decode<ToRank>(packet)) {
    case ToRank::released: in_barrier_ = false; break;
    case ToRank::query: tell(wire::encode(FromRank::state, state())); break;
    case ToRank::flush:
      if (observer_.send_profile) observer_.send_profile();
      // The program may be stuck while it holds a stream. The daemon then ends it without the answer.
      std::fflush(stdout);
      std::fflush(nullptr);
      tell(wire::encode(FromRank::flushed));
      break;
    default: news_.push_back(packet); news_bell_.ring();
  }
  return received;
}

void DaemonJob::hear_news() {
  news_bell_.silence();
  while (!news_.empty()) {
    const std::string packet = std::move(news_.front());
    news_.pop_front();
    ConstBytes bytes = wire::bytes_in(packet);
    switch (wire::read<ToRank>(bytes)) {
      case ToRank::resolved: on_resolved(wire::read<Peer>(bytes)); break;
      case ToRank::peers_died: {
        const auto cause = wire::read<std::string>(bytes);
        for (const PeerName name : wire::read<std::vector<PeerName>>(bytes)) {
          const Peer peer = peers_.find(name);
          if (peer == Peer::none) unmet_dead_.emplace(name, cause);
          on_death(peer, cause);
        }
        break;
      }
      case ToRank::job_ended: {
        const auto job = wire::read<JobId>(bytes);
        for (Rank rank = 0, size = wire::read<int>(bytes); rank < size && peers_.has_guests(); ++rank)
          on_death(peers_.find({job, rank}), "its job has ended");
        break;
      }
      case ToRank::spawn_failed:
        if (const auto spawn = spawns_.extract(wire::read<int>(bytes)))
          spawn.mapped()->fail(wire::read<std::string>(bytes));
        break;
      default: fail(Errc::protocol, "the daemon sent a packet of an unknown kind");
    }
  }
  engine_->interrupt();
}

Peer DaemonJob::introduce(const Introduction& introduction) {
  const Peer peer = ProcessJob::introduce(introduction);
  if (const auto dead = unmet_dead_.extract(introduction.name)) on_death(peer, dead.mapped());
  return peer;
}

void DaemonJob::on_death(Peer peer, const std::string& cause) {
  if (peer == Peer::none || peer == self_) return;
  if (observer_.peer_died) observer_.peer_died(peer, cause);
  drop_record(peer);
}

line::RankState DaemonJob::state() const {
  if (!engine_) return {line::RankState::Stage::initializing};
  line::RankState state = reporter_->state();
  constexpr std::size_t enough_for_a_hint = 32;
  if (observer_.unmatched_messages) {
    for (const UnmatchedMessage& message : observer_.unmatched_messages(enough_for_a_hint))
      state.unmatched.push_back({message});
  }
  list_guests(state, peers_);
  return state;
}

void DaemonJob::need_all_ranks(bool needed) {
  needs_all_ = needed;
  if (needed) tell(wire::encode(FromRank::needs_all));
}

void DaemonJob::announce() {
  need_all_ranks(needs_all_);
  tell(wire::encode(FromRank::announce, own_record_));
}

void DaemonJob::exchange() {
  announce();
  if (size_ == 1) return;
  tell(wire::encode(FromRank::barrier));
  for (in_barrier_ = true; in_barrier_;) listen(0);
}

void DaemonJob::request_record(Rank rank) { tell(wire::encode(FromRank::resolve, rank)); }

std::string DaemonJob::fetch_record(Rank rank) const {
  if (!has_record(rank)) tell(wire::encode(FromRank::resolve, rank));
  while (!has_record(rank)) listen(0);
  return table_.record(rank);
}

void DaemonJob::barrier(Engine& engine) {
  if (size_ == 1) return;
  in_barrier_ = true;
  tell(wire::encode(FromRank::barrier));
  const auto released = [this] {
    listen(MSG_DONTWAIT);
    return !in_barrier_;
  };
  engine.wait(released, {WaitNote::Kind::finalize}, engine_ ? Rest::deep : Rest::light);
}

std::shared_ptr<const SpawnOutcome> DaemonJob::spawn(const std::vector<SpawnedProgram>& programs) {
  std::erase_if(spawns_, [](const auto& entry) { return entry.second.use_count() == 1; });
  tell(wire::encode(FromRank::spawn, ++tickets_, programs));
  return spawns_[tickets_] = std::make_shared<SpawnOutcome>();
}

void DaemonJob::note_parents_met() { tell(wire::encode(FromRank::met_parents)); }

void DaemonJob::leave() { tell(wire::encode(FromRank::leave)); }

void DaemonJob::rejoin() {
  tell(wire::encode(FromRank::rejoin));
  need_all_ranks(needs_all_);
}

void DaemonJob::attach(Engine& engine, const Observer& observer) {
  engine_ = &engine;
  reporter_ = std::make_unique<RankReporter>(engine, *this);
  observer_ = observer;
  engine.serve(line_fd(), [this] {
    const line::Received received = listen(MSG_DONTWAIT);
    hear_news();
    return received != line::Received::closed;
  });
  engine.serve(news_bell_.fd(), [this] {
    hear_news();
    return true;
  });
}

void DaemonJob::send_profile(const Profile& profile) {
  tell(wire::encode(FromRank::profile, reporter_->profile(profile)));
}

void DaemonJob::notify(LogLevel level, const std::string& text) {
  connected() ? tell(wire::encode(FromRank::notice, level, text)) : log_once(level, text);
}

void DaemonJob::warn_once(const std::string& text) { notify(LogLevel::warning, text); }

void DaemonJob::inform_once(const std::string& text) { notify(LogLevel::info, text); }

void DaemonJob::note_loss(Peer lost) { tell(wire::encode(FromRank::witness, peers_.name_of(lost))); }

void DaemonJob::abort(int status, const std::string& message) {
  std::fflush(stdout);
  if (!connected() && !message.empty()) Log()(LogLevel::error, "%s", message.c_str());
  tell(wire::encode(FromRank::abort, status, message));
  before_exit();
  _exit(status);
}

void DaemonJob::abort_after_loss(Peer lost, const std::string& message) {
  if (!connected()) DaemonJob::abort(1, message);
  std::fflush(stdout);
  tell(wire::encode(FromRank::loss, peers_.name_of(lost), message));
  before_exit();
  _exit(1);
}

}  // namespace weft
