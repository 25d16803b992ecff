// TCP. The few sockets that are busy are *hot*: each poll reads them directly, and they stay out of the epoll
// set, whose wake-up would cost their sender time. The rest are found by asking epoll now and then.
#pragma once

#include <memory>
#include <unordered_map>

#include "transport/tcp/connector.hpp"
#include "transport/tcp/tcp_link.hpp"

namespace weft::tcp {

class TcpNetwork final : public Network {
 public:
  // One that carries no data still runs the connector, for RDMA's sake.
  TcpNetwork(Transport& transport, std::shared_ptr<Connector> connector, bool carries_data);

  Link* link_to(Peer peer) override;
  void admit_guests() override { connector_->listen_to_other_hosts(); }
  bool poll() override;
  int wake_fd() const override { return connector_->poller().fd(); }
  Rest arm() override;
  void woke() override { next_look_ns_ = 0; }
  bool expects_requests() override { return !commons_.writers.empty() || connector_->dialling(); }

 private:
  TcpLink& find_link(Peer peer);
  void adopt(Peer peer, Connection connection);
  void on_side_report(Peer from, ConstBytes message);
  bool flush_writers();
  bool read_hot_links();
  bool look_around();
  void serve_cold_link(TcpLink& link);
  static void cool(TcpLink& link);

  std::shared_ptr<Connector> connector_;
  bool carries_data_;
  Commons commons_;
  std::unordered_map<Peer, TcpLink> links_;
  std::vector<TcpLink*> hot_links_;
  std::vector<Peer> failed_;  // their links are yet to be destroyed
  std::size_t connected_count_ = 0;
  std::int64_t now_ns_ = 0;
  std::int64_t slept_at_ns_ = 0;
  std::int64_t next_look_ns_ = 0;
  std::int64_t next_tick_ns_ = 0;
  std::int64_t next_check_ns_ = 0;
};

}  // namespace weft::tcp
