// A queue pair of either type, and the work that is under way on it.
#pragma once

#include <array>

#include "transport/rdma/card.hpp"
#include "transport/rdma/rdma.hpp"
#include "transport/rdma/registrations.hpp"

namespace weft::rdma {

// What to do when a work request has completed.
struct Work {
  enum class Type : std::uint8_t {
    copied,  // a packet, a datagram or a short put, which nobody waits for
    drain,
    body_read,
    direct_put,
    direct_fetch,
  };

  Type type = Type::copied;
  std::byte* slot = nullptr;  // to return to the card
  Bytes copy_to;              // from the slot
  Pin pin;
};

// On RoCE the kernel looks up the Ethernet address of a route, and gives up after a second and one lost
// packet.
inline constexpr int address_tries = 4;

ibv_ah_attr route_between(const Settings& settings, const Port& port, const PortAddress& here,
                          const PortAddress& there);

class QueuePair {
 public:
  QueuePair(const QueuePair&) = delete;
  virtual ~QueuePair();

  Card& card() const { return card_; }
  const Port& port() const { return port_; }
  std::uint32_t number() const { return pair_->qp_num; }

  // Room for `count` more requests.
  bool has_room(unsigned count) const {
    return static_cast<std::uint16_t>(added_ - retired_) + count <= depth_;
  }
  bool is_idle() const { return added_ == retired_; }
  std::size_t inline_bytes() const { return inline_bytes_; }
  // Adds a request to the chain, where the caller may fill in its remote side until the next call.
  ibv_send_wr& add(ibv_wr_opcode opcode, const ibv_sge& data, Work work);
  bool has_chain() const { return chain_length_ != 0; }
  // Posts the chain with one call.
  void post();
  // 0, or why a post has failed.
  int post_error() const { return post_error_; }

  // Whether a completion is this one's: the number of a queue pair that has been destroyed may be used again.
  bool owns(const ibv_wc& completion) const {
    return is_receive(completion) || completion.wr_id >> 32 == id_;
  }
  // A completion stands for all earlier requests too. Takes the oldest of those, or returns false.
  bool retire(const ibv_wc& completion, Work& work);

 protected:
  QueuePair(Card& card, const Port& port) : card_(card), port_(port) {}
  // These throw if the driver refuses.
  void create(ibv_qp_type type, ibv_srq* shared, std::uint32_t own_receives);
  void modify(ibv_qp_attr attributes, int mask, const char* action);
  ibv_qp* handle() const { return pair_.get(); }
  // Stops the card's use of it, before a derived class lets go of its buffers.
  void destroy();

 private:
  static constexpr unsigned max_chain = 4;

  Card& card_;
  const Port& port_;
  std::uint64_t id_ = ++card_.pairs_made;
  std::array<Work, max_send_depth> work_;
  Owned<ibv_qp> pair_;
  unsigned depth_ = std::min<unsigned>(max_send_depth, card_.limits().max_qp_wr);
  std::uint32_t inline_bytes_ = 0;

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
