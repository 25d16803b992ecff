// An open device, with what all its queue pairs share: one completion queue, and buffers.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/bytes.hpp"
#include "runtime/log.hpp"
#include "runtime/posix.hpp"
#include "transport/rdma/verbs.hpp"

namespace weft::rdma {

// A slot holds one packet; or four datagrams of the largest MTU, each behind its routing header.
inline constexpr std::size_t slot_bytes = 16 * KiB + 256;
inline constexpr std::size_t datagram_buffer_bytes = slot_bytes / 4;
inline constexpr unsigned max_send_depth = 64;
// Without a shared receive queue, a connection has this many slots of its own.
inline constexpr std::uint16_t own_slot_count = 6;

// Registered memory, cut into slots.
class Slots {
 public:
  Slots() = default;
  // Takes fewer than `count`, though at least `least_count`, if no more can be registered.
  Slots(const Verbs& verbs, ibv_pd* domain, std::size_t count, std::size_t least_count);

  std::size_t count() const { return pages_.size() / slot_bytes; }
  std::byte* at(std::size_t index) const { return pages_.data() + index * slot_bytes; }
  ibv_sge entry(const std::byte* slot, std::size_t bytes) const {
    return {reinterpret_cast<std::uintptr_t>(slot), static_cast<std::uint32_t>(bytes), registration_->lkey};
  }

 private:
  Mapping pages_;
  Owned<ibv_mr> registration_;
};

// The wr_id of a receive is its buffer's address, which is even; that of a send is odd.
constexpr bool is_receive(const ibv_wc& completion) { return completion.wr_id % 2 == 0; }

// Buffers that have been read go back to their queue in batches.
class ReceiveQueue {
 public:
  ReceiveQueue() = default;
  // The queue is `shared`, or if that is null, the queue pair's own. These throw if the driver refuses.
  ReceiveQueue(ibv_srq* shared, ibv_qp* own, const Slots& slots, std::byte* first, std::size_t count,
               std::size_t bytes);
  void recycle(std::byte* buffer);
  // How many are sure to be posted when all that has come has been read.
  std::size_t usable_count() const { return count_ - (batch_ - 1); }

 private:
  void post();

  ibv_srq* shared_ = nullptr;
  ibv_qp* own_ = nullptr;
  ibv_sge shape_{};
  std::size_t count_ = 0;
  std::size_t batch_ = 1;
  std::vector<std::byte*> read_;
};

class QueuePair;

class Card {
 public:
  struct Demand {
    std::size_t datagram_pairs = 1;
    std::size_t host_ranks = 1;
    std::optional<int> connections;
  };

  Card(const Verbs& verbs, const Log& log, std::string device, const Demand& demand);
  Card(const Card&) = delete;

  const Verbs& verbs() const { return verbs_; }
  const Log& log() const { return log_; }
  const std::string& name() const { return name_; }
  const ibv_device_attr& limits() const { return limits_; }
  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  ibv_comp_channel* channel() const { return channel_.get(); }
  ibv_cq* completions() const { return completions_.get(); }

  // For sending. Null if none is free.
  const Slots& slots() const { return slots_; }
  std::byte* take_slot();
  void return_slot(std::byte* slot) { free_slots_.push_back(slot); }
  // Each datagram queue pair gets one share of the buffers.
  std::uint32_t datagram_share() const { return static_cast<std::uint32_t>(datagram_share_); }
  ReceiveQueue receive_datagrams(ibv_qp* pair);

  // This rank's share of the host's queue pairs, as far as the completion queue and the buffers can back it.
  std::size_t max_connections() const { return max_connections_; }
  // Makes the buffers of connections at the first call. Null if the device has no shared receive queue.
  ibv_srq* shared_receives();
  bool is_shared_slot(const std::byte* slot) const {
    return slot >= shared_slots_.at(0) && slot < shared_slots_.at(shared_slots_.count());
  }
  void recycle(std::byte* slot) { shared_queue_.recycle(slot); }
  // How many packets a new connection may have on their way here, or 0 for none. All windows together never
  // exceed the buffers.
  std::uint16_t promise_window();
  void release_window(std::uint16_t window);

  std::unordered_map<std::uint32_t, QueuePair*> pairs;  // by number
  std::uint32_t pairs_made = 0;
  bool notifying = false;

 private:
  const Verbs& verbs_;
  const Log& log_;
  std::string name_;
  ibv_device_attr limits_{};
  Owned<ibv_context> context_;
  Owned<ibv_pd> domain_;
  Owned<ibv_comp_channel> channel_;
  Owned<ibv_cq> completions_;
  Slots slots_;
  std::vector<std::byte*> free_slots_;
  std::size_t datagram_share_ = 0;
  std::size_t datagram_buffers_given_ = 0;

  std::size_t max_connections_ = 0;
  std::size_t connections_ = 0;
  std::size_t shared_slots_wanted_ = 0;  // until they are made
  std::size_t unpromised_slots_ = 0;
  Slots shared_slots_;
  Owned<ibv_srq> shared_receives_;
  ReceiveQueue shared_queue_;
};

}  // namespace weft::rdma
