// Both directions of the RDMA route to one peer.
//
// Messages travel in numbered *packets* of frames, as on TCP. A packet goes in datagrams, or on a reliable
// connection while the pair is busy and the pool has one, and its number keeps the order across a change.
// Each packet also says how many have been handled, which is the connection's flow control. On a connection
// the card reads long bodies, and does puts and gets with *keys* to the peer's regions.
#pragma once

#include "transport/rdma/link_state.hpp"

namespace weft::rdma {

class RdmaLink final : public Link {
 public:
  // It takes what the peer sends at once, and answers when it has been given the peer's secret.
  RdmaLink(Commons& commons, Peer peer);
  void attach(std::uint64_t secret, bool peer_connects);

  const char* name() const override { return "rdma"; }
  std::byte* reserve(std::size_t bytes) override;
  void commit(Kind kind, std::size_t bytes, Urgency urgency) override;
  void lend(OutgoingBulk& bulk, bool is_offer) override;
  Fetch fetch(IncomingBulk& bulk, bool is_mutual) override;
  bool post_direct(const DirectAccess& access) override;
  void abandon() override;

  // The rest is for the network. What throws Error fails the peer.
  Peer peer() const { return peer_; }
  bool has_broken_port() const { return stage_ == Stage::proven && datagrams_->broken; }
  void on_datagram(const DatagramHead& head, ConstBytes data);
  void on_packet(ConstBytes packet);
  void on_work_done(ReliablePair& pair, const ibv_wc& completion);
  // Throws if it is the connection for messages.
  void on_connection_failed(ReliablePair& pair, const std::string& cause);
  // Posts what has waited, and returns whether there was any. `hurried` sends acknowledgements too.
  bool flush(bool hurried = false);
  void tick(bool hurried);
  // These take the link off the list, unless it has more to do there.
  bool retire_as_writer();
  bool retire_as_timed();
  // Sends something that must be answered, so that a death is seen.
  void ping();
  // For the pool: closes a connection that has been idle since the last call.
  void close_if_idle(ReliablePair& pair);
  void close_if_keyed(ReliablePair& pair, const std::shared_ptr<void>& stale_grants);

 private:
  enum class Stage : std::uint8_t { unattached, probing, proven, given_up, abandoned };
  enum : Kind {
    connect = first_kind::link,
    ready,
    hang_up,
    drained,
    key_wanted,
    key,
    body_key_wanted,
    body_key,
    nothing
  };
  struct Notice {
    Terms terms;
    std::uint64_t address;
    std::uint64_t size;
    std::uint64_t subject;  // a region, or the number of a bulk transfer
    std::uint64_t offset;
    std::uint32_t remote_key;
    std::uint16_t rail;
    std::uint16_t pairing;
  };
  struct PacketHead {
    std::uint32_t number;
    std::uint32_t handled : 31;
    std::uint32_t wants_receipt : 1;
  };

  // rdma_link.cpp
  Activity& activity();
  Connection* connection(std::size_t rail = 0) const {
    return activity_ ? activity_->connections[rail].get() : nullptr;
  }
  Connection* open_connection(std::size_t rail = 0) const {
    return connection(rail) && connection(rail)->is_open() ? connection(rail) : nullptr;
  }
  bool start_packet();
  void write_head(std::byte* packet, bool wants_receipt);
  void seal_packet();
  void send_sealed();
  void notify(Kind kind, const Notice& notice);
  bool owes_receipt(bool hurried) const;
  void send_receipt();
  void handle_packet(ConstBytes packet);
  void post_now(ReliablePair& pair);
  void enlist_as_writer();
  void enlist_as_timed();

  // datagrams.cpp
  bool use_path(std::uint8_t pairing);
  bool emit(const StreamHead& head, ConstBytes data);
  bool transmit(bool hurried);
  void probe();
  void answer_probe();
  void inquire();
  void give_up();

  // connections.cpp
  void warm(int heat);
  void request_connection(std::uint8_t rail, std::uint8_t pairing);
  void request_side_connections();
  bool create_pair(std::uint8_t rail, Connection& made);
  void bar_rail(std::uint8_t rail, const std::string& problem);
  std::uint8_t rail_of(const ReliablePair& pair) const;
  void close(std::uint8_t rail, bool tell_peer = true);
  void continue_closing(std::uint8_t rail);
  void drop_pair(Connection& ended);
  void on_connect(const Notice& notice);
  void on_notice(Kind kind, const Notice& notice);

  // zero_copy.cpp
  BodyReads& reads_of(IncomingBulk& bulk);
  bool can_read(BodyReads& body, std::uint8_t rail);
  void on_body_key_wanted(const Notice& wish);
  void on_key_wanted(const Notice& wish);
  void on_key(Kind kind, const Notice& notice);
  const RangeIndex<Connection::RemoteKey>::Entry* find_key(Connection& open, const DirectAccess& access);

  Peer peer_;  // first, where it fills the padding of the base
  Commons& commons_;
  std::unique_ptr<Activity> activity_;
  DatagramStream stream_;
  DatagramPair* datagrams_ = nullptr;
  ibv_ah* their_port_ = nullptr;
  std::uint64_t secret_ = 0;
  std::uint32_t their_pair_number_ = 0;

  // These count packets, modulo 2 to the 31st.
  std::uint32_t sent_ = 0;
  std::uint32_t handled_by_peer_ = 0;
  std::uint32_t ordered_until_ = 0;  // a direct access must not overtake those before this
  std::uint32_t handled_ = 0;
  std::uint32_t reported_ = 0;

  std::int16_t heat_ = 0;
  Stage stage_ = Stage::unattached;
  std::uint8_t pairing_ = 0;
  std::uint8_t mtu_ = 0;
  std::uint8_t barred_rails_ = 0;  // a bit for each
  bool is_writer_ = false;
  bool is_timed_ = false;
};

}  // namespace weft::rdma
