#include "transport/tcp/connection.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "runtime/text.hpp"

namespace weft::tcp {
namespace {

tcp_info info_of(const Socket& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket.fd(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

}  // namespace

Connection::Connection(Socket connected, const Endpoint& listener, double timeout_s)
    : socket(std::move(connected)), listener_(listener), timeout_s_(timeout_s) {
  socket.prefer(IPPROTO_TCP, TCP_NODELAY, 1);
  if (address() == IpAddress::loopback()) {
    // Loopback has no congestion, and an algorithm that paces, such as BBR, only slows it.
    setsockopt(socket.fd(), IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
    return;
  }
  socket.prefer(IPPROTO_TCP, TCP_NOTSENT_LOWAT, static_cast<int>(piece_bytes()));
  const int interval_s = static_cast<int>(std::clamp(timeout_s / 12, 1.0, 30000.0));
  socket.prefer(IPPROTO_TCP, TCP_KEEPIDLE, interval_s);
  socket.prefer(IPPROTO_TCP, TCP_KEEPINTVL, interval_s);
  socket.prefer(IPPROTO_TCP, TCP_KEEPCNT, 127);  // the most there is: the verdict is not the kernel's to give
  socket.prefer(SOL_SOCKET, SO_KEEPALIVE, 1);
}

std::int64_t Connection::check_period_ns(double timeout_s) {
  return static_cast<std::int64_t>(std::clamp(timeout_s / 16, 0.25, 2.0) * 1e9);
}

Connection::Backlog Connection::backlog() const {
  const tcp_info info = info_of(socket);
  return {info.tcpi_notsent_bytes, std::size_t{info.tcpi_unacked} * info.tcpi_snd_mss};
}

bool Connection::is_unanswered() {
  const tcp_info info = info_of(socket);
  const bool awaits_answer = info.tcpi_probes != 0 || info.tcpi_retransmits != 0 || info.tcpi_unacked != 0;
  const bool heard = std::exchange(segments_seen_, info.tcpi_segs_in) != info.tcpi_segs_in;
  return awaits_answer && !heard;
}

bool Connection::host_lost(std::int64_t now_ns) {
  if (!socket || address() == IpAddress::loopback()) return false;
  if (!is_unanswered() || (witness_ && witness_.remote_address())) {
    doubted_since_ns_ = 0;
    witness_ = Socket();
    return false;
  }
  if (doubted_since_ns_ == 0) doubted_since_ns_ = now_ns;
  const auto doubted_s = [&](std::int64_t at_ns) {
    return static_cast<double>(at_ns - doubted_since_ns_) / 1e9;
  };
  if (doubted_s(witness_dialled_ns_) >= timeout_s_) return true;
  if (doubted_s(now_ns) >= timeout_s_ / 2) {
    witness_ = Socket::dial(listener_);
    witness_dialled_ns_ = now_ns;
  }
  return false;
}

std::string Connection::describe_loss() const {
  return format("its host has not answered at %s for %g s (WEFT_PEER_TIMEOUT)", address().text().c_str(),
                timeout_s_);
}

std::string Connection::describe_break(long outcome) {
  if (outcome == -EPIPE || outcome == -ECONNRESET) return "its connection closed";
  return format("its connection broke: %s", strerror(static_cast<int>(-outcome)));
}

}  // namespace weft::tcp
