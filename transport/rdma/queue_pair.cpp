#include "transport/rdma/queue_pair.hpp"

#include <algorithm>
#include <bit>

namespace weft::rdma {

ibv_ah_attr route_between(const Settings& settings, const Port& port, const PortAddress& here,
                          const PortAddress& there) {
  ibv_ah_attr route{};
  route.port_num = port.number;
  route.sl = static_cast<std::uint8_t>(settings.service_level);
  const bool infiniband = here.fabric == Fabric::infiniband;
  if (infiniband) route.dlid = there.lid;
  if (infiniband && here.gid.shares_prefix(there.gid, 64) && !here.needs_global_header &&
      !there.needs_global_header)
    return route;
  route.is_global = 1;
  route.grh.dgid = std::bit_cast<ibv_gid>(there.gid);
  route.grh.sgid_index = static_cast<std::uint8_t>(here.gid_index);
  route.grh.hop_limit = 64;
  route.grh.traffic_class = static_cast<std::uint8_t>(settings.traffic_class);
  return route;
}

QueuePair::~QueuePair() { destroy(); }

void QueuePair::destroy() {
  if (pair_) card_.pairs.erase(number());
  pair_.reset();
  for (; retired_ != added_; ++retired_) {
    if (std::byte* slot = work_[retired_ % max_send_depth].slot) card_.return_slot(slot);
  }
}

// No query tells how much inline data a driver takes.
void QueuePair::create(ibv_qp_type type, ibv_srq* shared, std::uint32_t own_receives) {
  ibv_qp* made = nullptr;
  for (const std::uint32_t inline_bytes : {220U, 60U, 0U}) {
    ibv_qp_init_attr shape{nullptr, card_.completions(), card_.completions(), shared};
    shape.qp_type = type;
    shape.cap = {depth_, shared ? 0U : own_receives, 1, shared ? 0U : 1U, inline_bytes};
    made = card_.verbs().create_qp(card_.domain(), &shape);
    inline_bytes_ = shape.cap.max_inline_data;
    if (made) break;
  }
  pair_ = own(made, card_.verbs().destroy_qp, "create a queue pair");
  card_.pairs[number()] = this;
}

void QueuePair::modify(ibv_qp_attr attributes, int mask, const char* action) {
  int error = ETIMEDOUT;
  for (int tries = 0; tries < address_tries && error == ETIMEDOUT; ++tries)
    error = card_.verbs().modify_qp(pair_.get(), &attributes, mask | IBV_QP_STATE);
  check_verb(error, action);
}

ibv_send_wr& QueuePair::add(ibv_wr_opcode opcode, const ibv_sge& data, Work work) {
  if (chain_length_ == max_chain) post();
  if (chain_length_ != 0) chain_[chain_length_ - 1].next = &chain_[chain_length_];
  chain_data_[chain_length_] = data;
  ibv_send_wr& request = chain_[chain_length_];
  request = {id_ << 32 | std::uint64_t{added_} << 1 | 1, nullptr, &chain_data_[chain_length_],
             data.length != 0, opcode};
  ++chain_length_;
  if (work.type == Work::Type::copied && data.length <= inline_bytes_) request.send_flags |= IBV_SEND_INLINE;
  // A card may let later work overtake a read or an atomic.
  if (fetch_count_ != 0 && opcode != IBV_WR_RDMA_READ) request.send_flags |= IBV_SEND_FENCE;
  fetch_count_ += work.type == Work::Type::direct_fetch;
  work_[added_++ % max_send_depth] = std::move(work);
  return request;
}

void QueuePair::post() {
  if (chain_length_ == 0) return;
  const unsigned length = std::exchange(chain_length_, 0);
  const auto work_of = [&](unsigned i) -> Work& { return work_[(added_ - length + i) % max_send_depth]; };
  // Ask for a completion only if something waits for it, or to keep the send queue from filling.
  unsignalled_count_ += length;
  if (unsignalled_count_ >= depth_ / 4 || std::any_of(chain_.begin(), chain_.begin() + length, [](auto& one) {
        return !(one.send_flags & IBV_SEND_INLINE);
      })) {
    chain_[length - 1].send_flags |= IBV_SEND_SIGNALED;
    unsignalled_count_ = 0;
  }
  ibv_send_wr* refused = nullptr;
  if (post_error_ == 0) post_error_ = ibv_post_send(pair_.get(), chain_.data(), &refused);
  for (unsigned i = 0; i < length; ++i) {
    if ((chain_[i].send_flags & IBV_SEND_INLINE) && work_of(i).slot)
      card_.return_slot(std::exchange(work_of(i).slot, nullptr));
  }
}

bool QueuePair::retire(const ibv_wc& completion, Work& work) {
  const auto last = static_cast<std::uint16_t>(completion.wr_id >> 1);
  if (retired_ == static_cast<std::uint16_t>(last + 1)) return false;
  work = std::move(work_[retired_++ % max_send_depth]);
  fetch_count_ -= work.type == Work::Type::direct_fetch;
  copy_bytes(work.copy_to.data(), work.slot, work.copy_to.size());
  if (work.slot) card_.return_slot(work.slot);
  work.pin.reset();
  return true;
}

}  // namespace weft::rdma
