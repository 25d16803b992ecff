// A connected socket, and the watch on whether the host at its far end is still there.
//
// That host's kernel answers for a rank that is slow or stopped, so only a lost host leaves keep-alives and
// retransmissions unanswered. But the kernel spaces those ever wider, and could sleep through the end of an
// outage. So a host in doubt is also dialled afresh at every check, and only that can condemn it.
#pragma once

#include <string>

#include "transport/tcp/socket.hpp"

namespace weft::tcp {

class Connection {
 public:
  struct Backlog {
    std::size_t bytes() const { return unsent_bytes + unacknowledged_bytes; }

    std::size_t unsent_bytes;
    std::size_t unacknowledged_bytes;
  };

  Connection() = default;
  Connection(Socket connected, const Endpoint& listener, double timeout_s);

  // How often host_lost() wants to be asked.
  static std::int64_t check_period_ns(double timeout_s);
  // Whether something awaits an answer from the far host, and nothing has come since the last call.
  bool is_unanswered();
  bool host_lost(std::int64_t now_ns);
  std::string describe_loss() const;
  // For a transfer that answered `outcome`, which is minus errno.
  static std::string describe_break(long outcome);

  const IpAddress& address() const { return listener_.address; }
  // How much of a long body may stand before a later message, besides what is in flight.
  std::size_t piece_bytes() const { return address() == IpAddress::loopback() ? 2 * MiB : 256 * KiB; }
  Backlog backlog() const;

  Socket socket;

 private:
  Endpoint listener_;
  double timeout_s_ = 0;
  std::uint32_t segments_seen_ = 0;
  std::int64_t doubted_since_ns_ = 0;  // 0 while there is no doubt
  std::int64_t witness_dialled_ns_ = 0;
  Socket witness_;
};

}  // namespace weft::tcp
