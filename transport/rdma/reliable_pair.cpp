#include "transport/rdma/reliable_pair.hpp"

#include <algorithm>
#include <cmath>

namespace weft::rdma {
namespace {

constexpr int max_read_depth = 16;
constexpr std::uint8_t retry_count = 6;  // Soft-RoCE takes 7 to mean for ever
constexpr std::uint8_t rnr_retry_for_ever = 7;
constexpr std::uint8_t rnr_wait_640_us = 12;

// Each of the tries lasts 4.096 microseconds times two to this power.
std::uint8_t timeout_exponent(double retry_s) {
  return static_cast<std::uint8_t>(
      std::clamp(std::round(std::log2(retry_s / (retry_count + 1) / 4.096e-6)), 1.0, 31.0));
}

}  // namespace

ReliablePair::ReliablePair(RdmaLink& owner, const Path& path, std::uint16_t window)
    : QueuePair(path.datagrams->card(), path.datagrams->port()),
      link(owner),
      path_(path),
      promise_(&card(), [window](Card* from) { from->release_window(window); }) {
  ibv_srq* shared = card().shared_receives();
  if (!shared) own_slots_ = Slots(card().verbs(), card().domain(), own_slot_count, own_slot_count);
  create(IBV_QPT_RC, shared, own_slot_count);
  const ibv_device_attr& limits = card().limits();
  terms_ = {number(),
            static_cast<std::uint32_t>(random_token() % (1 << 24)),
            port().max_transfer_bytes,
            window,
            static_cast<std::uint8_t>(std::min(limits.max_qp_rd_atom, max_read_depth)),
            limits.atomic_cap == IBV_ATOMIC_GLOB};

  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT};
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  if (terms_.global_atomics) attributes.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
  attributes.pkey_index = path.datagrams->partition_index;
  attributes.port_num = port().number;
  modify(attributes, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT, "initialize a queue pair");
  if (!shared) own_receives_ = {nullptr, handle(), own_slots_, own_slots_.at(0), own_slot_count, slot_bytes};
}

void ReliablePair::connect(const Settings& settings, const Terms& theirs, double retry_s) {
  if (theirs.window == 0 || theirs.max_transfer_bytes == 0)
    fail(Errc::protocol, "it offered a connection that takes nothing");
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR};
  attributes.path_mtu = static_cast<ibv_mtu>(std::min(path_.here.mtu, path_.there.mtu));
  attributes.dest_qp_num = theirs.number;
  attributes.rq_psn = theirs.first_sequence_number;
  attributes.max_dest_rd_atomic = std::min(terms_.serves_reads, theirs.serves_reads);
  attributes.min_rnr_timer = rnr_wait_640_us;
  attributes.ah_attr = route_between(settings, port(), path_.here, path_.there);
  modify(attributes,
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER,
         "address a queue pair to its peer");

  read_depth_ = static_cast<std::uint8_t>(
      std::min<int>(attributes.max_dest_rd_atomic, card().limits().max_qp_init_rd_atom));
  attributes = {.qp_state = IBV_QPS_RTS};
  attributes.sq_psn = terms_.first_sequence_number;
  attributes.max_rd_atomic = read_depth_;
  attributes.timeout = timeout_exponent(retry_s);
  attributes.retry_cnt = retry_count;
  attributes.rnr_retry = rnr_retry_for_ever;
  modify(attributes,
         IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
         "make a queue pair ready to send");
  theirs_ = theirs;
}

}  // namespace weft::rdma
