#pragma once

#include "transport/shm/shm_link.hpp"

namespace weft::shm {

// Hands a record or a cell to the link or the transport, whichever it is for.
void deliver(Transport& transport, ShmLink& from, Kind kind, ConstBytes payload);

// Reads the ring of one sender, and tells it how far it has got.
class RingReader {
 public:
  RingReader(Transport& transport, Ring& ring, std::uint32_t ring_index, ShmLink& sender)
      : index(ring_index), link(sender), ring_(ring), position_(ring.read_to), transport_(transport) {}

  bool poll() { return header().is_at(position_) && read(true); }
  // Reads all of a ring whose writer has left it.
  void drain() {
    while (header().is_at(position_)) read(false);
  }
  // Leaves the ring as its next writer needs it. If the last has died, it may have left half a record.
  void vacate(bool writer_died);

  const std::uint32_t index;
  ShmLink& link;
  bool lately_busy = true;
  bool used_since_recalls = true;
  bool recalled = false;

 private:
  Header header() const { return {ring_.header_at(position_).load(std::memory_order_acquire)}; }
  bool read(bool may_pause);

  Ring& ring_;
  std::uint64_t position_;
  std::uint64_t credited_to_ = position_;
  Transport& transport_;
};

}  // namespace weft::shm
