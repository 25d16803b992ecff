// Listens, dials, and hands each proven connection to the network that it is for.
#pragma once

#include <array>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>

#include "transport/tcp/dial.hpp"
#include "transport/transport.hpp"

namespace weft::tcp {

class Connector {
 public:
  using Client = std::function<void(Peer, Connection)>;

  // Publishes this rank's port, secrets and addresses.
  Connector(Transport& transport, std::vector<Interface> interfaces);
  ~Connector();

  void listen_to_other_hosts() {
    if (loopback_only_) listen(false);
  }

  Poller& poller() { return poller_; }
  // The client gets the connections for a purpose, whichever end dialled.
  void serve(Purpose purpose, Client client) { clients_[static_cast<int>(purpose)] = std::move(client); }
  // Throws if the peer has no address to dial. Later trouble fails the peer, from the poller or from tick().
  void connect(Peer peer);
  // The same for another purpose, with a dial that the caller advances. By default it tries every address.
  std::unique_ptr<Dial> dial(Peer peer, Purpose purpose, std::function<void(Connection)> accepted,
                             std::vector<IpAddress> addresses = {});
  // The peer's addresses on further interfaces like the one that has `own`, or without that, like the best.
  std::vector<IpAddress> side_addresses(Peer peer, std::optional<IpAddress> own = {}) const;

  void tick(std::int64_t now_ns);
  bool dialling() const { return !dials_.empty(); }
  bool hurried() const;

  // Called about as often as Connection::host_lost() wants.
  std::function<void(std::int64_t now_ns)> check_rdma_hosts;

 private:
  struct Record;
  struct Dialling {
    std::unique_ptr<Dial> dial;
    Connection held_offer;
    Greeting held_greeting;
  };
  // Has connected, and has proved nothing yet.
  struct Caller {
    Socket socket;
    std::int64_t since_ns;
    Incoming<Greeting> greeting;
  };

  Record record_of(Peer peer) const;
  PeerName name_of(Peer peer) const { return transport_.job().peers().name_of(peer); }
  std::vector<IpAddress> addresses_of(Peer peer, const Record& record, bool for_data) const;
  void listen(bool loopback_only);
  Handshake& handshake(Peer peer);
  void accept_callers(const Socket& listener);
  void hear(std::list<Caller>::iterator caller);
  bool drop_oldest_caller();
  void accept_offer(Peer peer, Connection offer, const Greeting& greeting);
  void hand_over(Peer peer, Purpose purpose, Connection connection);
  void forget(Peer peer);

  Transport& transport_;
  std::vector<Interface> interfaces_;
  std::uint64_t callers_secret_ = random_token();
  std::uint64_t answer_secret_ = random_token();
  std::uint64_t stack_id_ = network_stack_id();
  Poller poller_;
  std::list<Socket> listeners_;
  bool loopback_only_ = false;
  std::array<Client, static_cast<int>(side_purpose(max_sides))> clients_;
  std::list<Caller> callers_;
  std::map<Peer, Handshake> handshakes_;
  std::map<Peer, Dialling> dials_;
  std::unordered_map<int, IpAddress> working_addresses_;  // by node
};

}  // namespace weft::tcp
