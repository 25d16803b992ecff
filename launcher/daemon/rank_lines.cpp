#include "launcher/daemon/rank_lines.hpp"

#include <unistd.h>

#include <algorithm>
#include <cinttypes>

#include "launcher/child.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

void refuse_line(const Fd& socket, const std::string& why) {
  line::send_packet(socket.get(), wire::encode(line::ToRank::refusal, why));
}

}  // namespace

RankLines::RankLines(Loop& loop, const std::string& name_space, Listener listener)
    : loop_(loop),
      listener_(std::move(listener)),
      invitation_{name_space, format("weft-daemon-%016" PRIx64, random_token()), random_token(),
                  line::own_network_namespace()},
      socket_(
          Fd::checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a socket")),
      event_(loop, socket_.get(), Event::When::readable, [this] { accept_all(); }) {
  const sockaddr_un address = line::address_of(invitation_.socket_name);
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0)
    fail_system("listen for ranks");
  event_.start();
}

void RankLines::accept_all() {
  for (int accepted = 0; accepted < SOMAXCONN; ++accepted) {
    Fd socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket && errno == EMFILE) {
      // A rank says hello at once, so the oldest line that has not is a stranger's.
      const auto silent = std::ranges::find(lines_, no_rank, &Line::rank);
      if (silent == lines_.end()) fail_system("accept a rank's connection");
      lines_.erase(silent);
      continue;
    }
    if (!socket) return;
    // The kernel gives the ids that the caller has in this process's namespaces, whatever it takes them for.
    ucred caller{};
    socklen_t size = sizeof caller;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0) continue;
    if (caller.uid != geteuid() && !is_descendant(caller.pid)) {
      refuse_line(socket, format("this process runs as user %u, the job belongs to user %u, and mpirun did "
                                 "not start this process",
                                 caller.uid, geteuid()));
      continue;
    }
    const auto line = lines_.emplace(lines_.end());
    line->socket = std::move(socket);
    line->pid = caller.pid;
    const int fd = line->socket.get();
    line->writable.emplace(loop_, fd, Event::When::writable, [line] { flush(*line); });
    line->readable.emplace(loop_, fd, Event::When::readable, [this, line] { read_all(line); }).start();
    read_all(line);
  }
}

void RankLines::read_all(Lines::iterator line) {
  line::Received received{};
  while ((received = line::receive_packet(line->socket.get(), packet_, 0)) == line::Received::packet) {
    if (!take_packet(line, packet_)) break;
  }
  if (received == line::Received::nothing_yet) return;
  const auto current = line_of_rank_.find(line->rank);
  const bool is_current = current != line_of_rank_.end() && current->second == line;
  lines_.erase(line);
  if (is_current) listener_.closed(line_of_rank_.extract(current).key());
}

bool RankLines::take_packet(Lines::iterator line, std::string_view packet) try {
  ConstBytes values = wire::bytes_in(packet);
  const auto kind = wire::read<line::FromRank>(values);
  if (line->rank == no_rank) return kind == line::FromRank::hello && take_hello(line, values);
  if (kind == line::FromRank::crash) {  // which may come between the parts of another message
    listener_.message(line->rank, kind, values);
  } else {
    line->message += wire::text_in(values);
    if (kind != line::FromRank::part)
      listener_.message(line->rank, kind, wire::bytes_in(std::exchange(line->message, {})));
  }
  return true;
} catch (const Error& error) {
  if (error.code() != Errc::protocol) throw;
  return false;
}

bool RankLines::take_hello(Lines::iterator line, ConstBytes values) {
  if (wire::read<std::uint64_t>(values) != invitation_.token) return false;
  const int rank = wire::read<int>(values);
  // The process before it may have left, and that be unread.
  if (const auto before = line_of_rank_.find(rank); before != line_of_rank_.end()) read_all(before->second);
  if (const std::string objection = listener_.objection(rank); !objection.empty()) {
    refuse_line(line->socket, objection);
    return false;
  }
  line->rank = rank;
  line_of_rank_[rank] = line;
  listener_.connected(rank, line->pid);
  return true;
}

void RankLines::drain(int rank) {
  accept_all();
  std::vector<Lines::iterator> unnamed;
  for (auto line = lines_.begin(); line != lines_.end(); ++line) {
    if (line->rank == no_rank) unnamed.push_back(line);
  }
  for (const auto line : unnamed) read_all(line);
  if (const auto found = line_of_rank_.find(rank); found != line_of_rank_.end()) read_all(found->second);
}

bool RankLines::tell(int rank, const std::string& packet, int file) {
  const auto found = line_of_rank_.find(rank);
  if (found == line_of_rank_.end()) return false;
  Line& line = *found->second;
  if (file < 0) {
    line.unsent.push_back(packet);
    flush(line);
  } else if (!line::send_packet(line.socket.get(), packet, 0, file) && errno == ETOOMANYREFS) {
    errno = EMFILE;
    fail_system("pass the job's addresses to rank %d", rank);
  }
  return true;
}

// A rank that is stopped reads nothing for a while, and must still hear of every death.
void RankLines::flush(Line& line) {
  while (!line.unsent.empty() &&
         (line::send_packet(line.socket.get(), line.unsent.front()) || errno != EAGAIN))
    line.unsent.pop_front();
  line.unsent.empty() ? line.writable->stop() : line.writable->start();
}

}  // namespace weft::launcher
