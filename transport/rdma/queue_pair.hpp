// One reliable connection: its attributes, and the work that is under way on it.
#pragma once

#include <array>

#include "transport/bulk.hpp"
#include "transport/rdma/card.hpp"
#include "transport/rdma/rdma.hpp"
#include "transport/rdma/registrations.hpp"

namespace weft::rdma {

// What one end tells the other of its queue pair.
struct Terms {
  std::uint32_t number;
  std::uint32_t first_sequence_number;
  std::uint32_t max_transfer_bytes;
  std::uint16_t window;         // how many packets may be on their way to it
  std::uint8_t serves_reads;    // how many at once
  std::uint8_t global_atomics;  // its card's atomics are atomic with its CPUs' too
};

// What to do when a work request has completed.
struct Work {
  enum class Type : std::uint8_t { packet, probe, pull, direct_put, direct_fetch };

  Type type = Type::packet;
  std::byte* slot = nullptr;  // to return to the card
  Bytes copy_to;              // from the slot
  Pin pin;
  bool signalled = false;
  IncomingBulk* bulk = nullptr;
  std::size_t bytes = 0;
};

class QueuePair {
 public:
  // `id` comes back from id_of(). These two throw if the driver refuses.
  QueuePair(Card& card, const Port& port, std::uint32_t id);
  void connect(const Settings& settings, const PortAddress& here, const PortAddress& there,
               const Terms& theirs);
  QueuePair(const QueuePair&) = delete;
  ~QueuePair();

  const Terms& terms() const { return terms_; }
  // Whether this end may issue reads and atomics.
  bool reads() const { return read_depth_ != 0; }
  void shorten_rnr_wait();

  // Room for `count` more requests.
  bool has_room(unsigned count) const {
    return static_cast<std::uint16_t>(added_ - retired_) + count <= depth_ && card_.completion_room >= count;
  }
  // Adds a request to the chain, where the caller may fill in its remote side until the next call.
  ibv_send_wr& add(ibv_wr_opcode opcode, const ibv_sge& data, Work work);
  bool has_chain() const { return chain_length_ != 0; }
  // Posts the chain with one call.
  void post();
  // 0, or why a post has failed.
  int post_error() const { return post_error_; }

  static std::uint32_t id_of(const ibv_wc& completion) { return completion.wr_id >> 32; }
  // A completion stands for all earlier requests too. Takes the oldest of those, or returns false.
  bool retire(const ibv_wc& completion, Work& work);
  // A receive slot has been read.
  void recycle(std::byte* slot);

 private:
  static constexpr unsigned max_depth = 64;
  static constexpr unsigned max_chain = 4;

  void create();
  void modify(ibv_qp_attr attributes, int mask, const char* action);
  void release(Work& work);

  Card& card_;
  const Port& port_;
  std::uint64_t id_;
  Slots own_slots_;  // only without a shared receive queue
  std::array<Work, max_depth> work_;
  Owned<ibv_qp> pair_;
  Terms terms_{};
  unsigned depth_;
  std::uint32_t inline_bytes_ = 0;
  std::uint8_t read_depth_ = 0;

  std::uint16_t added_ = 0;
  std::uint16_t retired_ = 0;
  unsigned unsignalled_count_ = 0;
  unsigned fetch_count_ = 0;
  std::array<ibv_send_wr, max_chain> chain_;
  std::array<ibv_sge, max_chain> chain_data_;
  unsigned chain_length_ = 0;
  int post_error_ = 0;
};

}  // namespace weft::rdma
