// The queue pair through which a rank exchanges unreliable datagrams with all its peers on one port and in
// one partition.
#pragma once

#include <map>
#include <tuple>

#include "runtime/peer_table.hpp"
#include "transport/datagram_stream.hpp"
#include "transport/rdma/queue_pair.hpp"

namespace weft::rdma {

struct DatagramHead {
  std::uint64_t secret;  // from the receiver's address record
  PeerName from;
  StreamHead stream;
  std::uint8_t pairing;
};

class DatagramPair final : public QueuePair {
 public:
  DatagramPair(Card& card, const Port& port, std::uint16_t partition_index);

  // One for each of the fabric's ports, however many ranks are behind it. Throws if the driver refuses.
  ibv_ah* address_handle(const Settings& settings, const PortAddress& here, const PortAddress& there);
  // Adds a datagram to the chain, or returns false for "try later".
  bool send(ibv_ah* port, std::uint32_t pair_number, const DatagramHead& head, ConstBytes data);

  // What a receive has brought. Its buffer is the caller's until recycle().
  static ConstBytes datagram_of(const ibv_wc& completion);
  void recycle(std::byte* buffer) { receives_.recycle(buffer); }

  const std::uint16_t partition_index;
  bool broken = false;

 private:
  using Route = std::tuple<std::uint16_t, std::array<std::uint8_t, 16>, std::uint16_t>;

  ReceiveQueue receives_;
  std::map<Route, Owned<ibv_ah>> handles_;
};

}  // namespace weft::rdma
