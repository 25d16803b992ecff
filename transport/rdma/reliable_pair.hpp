// The queue pair of one reliable connection.
#pragma once

#include "transport/rdma/datagram_pair.hpp"

namespace weft::rdma {

class RdmaLink;

// One way from a port of this rank's to a port of a peer's.
struct Path {
  DatagramPair* datagrams;
  PortAddress here;
  PortAddress there;
  std::uint32_t their_datagram_pair;
  bool is_equal_and_apart;  // to the best and to the others that are, so that bodies may be spread over it
};

// What one end tells the other of its queue pair.
struct Terms {
  std::uint32_t number;
  std::uint32_t first_sequence_number;
  std::uint32_t max_transfer_bytes;
  std::uint16_t window;         // how many packets may be on their way to it
  std::uint8_t serves_reads;    // how many at once
  std::uint8_t global_atomics;  // its card's atomics are atomic with its CPUs' too
};

class ReliablePair final : public QueuePair {
 public:
  // These two throw if the driver refuses. The window is one that the card has promised.
  ReliablePair(RdmaLink& owner, const Path& path, std::uint16_t window);
  void connect(const Settings& settings, const Terms& theirs, double retry_s);
  ~ReliablePair() override { destroy(); }

  const Terms& terms() const { return terms_; }
  const Terms& their_terms() const { return theirs_; }
  bool is_connected() const { return theirs_.window != 0; }
  // Whether this end may issue reads and atomics.
  bool reads() const { return read_depth_ != 0; }
  std::size_t max_transfer_bytes() const {
    return std::min(terms_.max_transfer_bytes, theirs_.max_transfer_bytes);
  }
  // One of its own slots has been read.
  void recycle(std::byte* slot) { own_receives_.recycle(slot); }

  RdmaLink& link;

 private:
  Path path_;
  std::shared_ptr<void> promise_;
  Slots own_slots_;  // only without a shared receive queue
  ReceiveQueue own_receives_;
  Terms terms_{};
  Terms theirs_{};
  std::uint8_t read_depth_ = 0;
};

}  // namespace weft::rdma
