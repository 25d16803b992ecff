#include "transport/rdma/card.hpp"

#include <fcntl.h>

#include <algorithm>

namespace weft::rdma {
namespace {

// Half of these are for sending, and half take datagrams.
constexpr std::size_t most_base_slots = 128;
constexpr std::size_t least_base_slots = 8;
constexpr std::size_t usual_connections = 64;
constexpr std::size_t usual_shared_slots = 384;
constexpr std::size_t most_refill_batch = 16;
constexpr std::uint16_t least_window = 2;
constexpr std::uint16_t most_window = 32;
// Packets that only say how many have been handled cost no credit.
constexpr std::uint16_t slots_for_receipts = 2;
constexpr std::size_t least_slots_per_connection = least_window + slots_for_receipts;

}  // namespace

Slots::Slots(const Verbs& verbs, ibv_pd* domain, std::size_t count, std::size_t least_count) {
  for (; !registration_; count /= 2) {
    pages_ = Mapping(count * slot_bytes);
    ibv_mr* made = verbs.reg_mr(domain, pages_.data(), pages_.size(), IBV_ACCESS_LOCAL_WRITE);
    if (made || count / 2 < least_count) registration_ = own(made, verbs.dereg_mr, "register buffers");
  }
}

ReceiveQueue::ReceiveQueue(ibv_srq* shared, ibv_qp* own, const Slots& slots, std::byte* first,
                           std::size_t count, std::size_t bytes)
    : shared_(shared),
      own_(own),
      shape_(slots.entry(first, bytes)),
      count_(count),
      batch_(std::clamp<std::size_t>(count / 8, 1, most_refill_batch)) {
  for (std::size_t i = 0; i < count; ++i) recycle(first + i * bytes);
  if (!read_.empty()) post();
}

void ReceiveQueue::recycle(std::byte* buffer) {
  read_.push_back(buffer);
  if (read_.size() >= batch_) post();
}

void ReceiveQueue::post() {
  std::array<ibv_sge, most_refill_batch> entries;
  std::array<ibv_recv_wr, most_refill_batch> chain;
  for (std::size_t i = 0; i < read_.size(); ++i) {
    entries[i] = {reinterpret_cast<std::uintptr_t>(read_[i]), shape_.length, shape_.lkey};
    chain[i] = {entries[i].addr, i + 1 < read_.size() ? &chain[i + 1] : nullptr, &entries[i], 1};
  }
  read_.clear();
  ibv_recv_wr* refused = nullptr;
  check_verb(shared_ ? ibv_post_srq_recv(shared_, chain.data(), &refused)
                     : ibv_post_recv(own_, chain.data(), &refused),
             "post receive buffers");
}

Card::Card(const Verbs& verbs, const Log& log, std::string device, const Demand& demand)
    : verbs_(verbs), log_(log), name_(std::move(device)) {
  const DeviceList list(verbs);
  errno = ENODEV;
  ibv_context* opened = nullptr;
  for (ibv_device* candidate : list.devices()) {
    if (name_ == candidate->name) opened = verbs.open_device(candidate);
  }
  context_ = own(opened, verbs.close_device, "open the device");
  check_verb(verbs.query_device(context(), &limits_), "query the device");
  domain_ = own(verbs.alloc_pd(context()), verbs.dealloc_pd, "allocate a protection domain");
  channel_ =
      own(verbs.create_comp_channel(context()), verbs.destroy_comp_channel, "create a completion channel");
  for (const int fd : {channel_->fd, context_->async_fd}) fcntl(fd, F_SETFL, O_NONBLOCK);
  slots_ = Slots(verbs, domain(), most_base_slots, least_base_slots);
  const std::size_t datagram_buffers = slots_.count() / 2 * (slot_bytes / datagram_buffer_bytes);
  datagram_share_ = std::min<std::size_t>(datagram_buffers / demand.datagram_pairs, limits_.max_qp_wr);
  for (std::size_t i = slots_.count() / 2; i < slots_.count(); ++i) free_slots_.push_back(slots_.at(i));

  // Half of the device's queue pairs are left to the file system and to other jobs. The completion queue
  // holds all the work that can be under way, since a queue pair that fails completes all of it.
  const auto left = [](std::size_t all, std::size_t used) { return all - std::min(all, used); };
  const std::size_t base_entries =
      datagram_buffers + demand.datagram_pairs * max_send_depth + usual_shared_slots;
  constexpr std::size_t entries_per_connection = max_send_depth + own_slot_count;
  max_connections_ = std::min({static_cast<std::size_t>(demand.connections.value_or(usual_connections)),
                               left(limits_.max_qp / 2 / demand.host_ranks, demand.datagram_pairs),
                               left(limits_.max_cqe - 1, base_entries) / entries_per_connection});
  const std::size_t entries = base_entries + max_connections_ * entries_per_connection;
  completions_ = own(verbs.create_cq(context(), static_cast<int>(entries), nullptr, channel(), 0),
                     verbs.destroy_cq, "create a completion queue");
  if (limits_.max_srq == 0) return;
  shared_slots_wanted_ =
      std::min<std::size_t>({max_connections_ * (most_window + slots_for_receipts) + most_refill_batch,
                             std::max(usual_shared_slots, max_connections_ * own_slot_count),
                             static_cast<std::size_t>(limits_.max_srq_wr)});
}

std::byte* Card::take_slot() {
  if (free_slots_.empty()) return nullptr;
  std::byte* slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

ReceiveQueue Card::receive_datagrams(ibv_qp* pair) {
  std::byte* first = slots_.at(0) + datagram_buffers_given_ * datagram_buffer_bytes;
  datagram_buffers_given_ += datagram_share_;
  return {nullptr, pair, slots_, first, datagram_share_, datagram_buffer_bytes};
}

ibv_srq* Card::shared_receives() {
  if (shared_slots_wanted_ == 0) return shared_receives_.get();
  const std::size_t wanted = std::exchange(shared_slots_wanted_, 0);
  ibv_srq_init_attr shape{nullptr, {static_cast<std::uint32_t>(wanted), 1, 0}};
  Owned<ibv_srq> made(verbs_.create_srq(domain(), &shape), std::cref(verbs_.destroy_srq));
  if (!made) {
    log_(LogLevel::debug, "%s gives no shared receive queue, so each connection gets buffers", name_.c_str());
    return nullptr;
  }
  shared_slots_ = Slots(verbs_, domain(), wanted, own_slot_count);
  shared_queue_ = {made.get(), nullptr, shared_slots_, shared_slots_.at(0), shared_slots_.count(),
                   slot_bytes};
  unpromised_slots_ = shared_queue_.usable_count();
  max_connections_ = std::min(max_connections_, unpromised_slots_ / least_slots_per_connection);
  shared_receives_ = std::move(made);
  return shared_receives_.get();
}

std::uint16_t Card::promise_window() {
  const bool shares = shared_receives() != nullptr;
  if (connections_ >= max_connections_) return 0;
  ++connections_;
  if (!shares) return own_slot_count - slots_for_receipts;
  const std::size_t kept_for_others = (max_connections_ - connections_) * least_slots_per_connection;
  const auto window =
      std::min<std::size_t>(most_window, unpromised_slots_ - kept_for_others - slots_for_receipts);
  unpromised_slots_ -= window + slots_for_receipts;
  return static_cast<std::uint16_t>(window);
}

void Card::release_window(std::uint16_t window) {
  --connections_;
  unpromised_slots_ += window + slots_for_receipts;
}

}  // namespace weft::rdma
