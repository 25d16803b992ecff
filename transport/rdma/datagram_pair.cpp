#include "transport/rdma/datagram_pair.hpp"

namespace weft::rdma {
namespace {

// Any value will do whose highest bit is clear, which needs no privilege.
constexpr std::uint32_t queue_key = 0x57656674;

}  // namespace

DatagramPair::DatagramPair(Card& card, const Port& port, std::uint16_t partition)
    : QueuePair(card, port), partition_index(partition) {
  create(IBV_QPT_UD, nullptr, card.datagram_share());
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT};
  attributes.qkey = queue_key;
  attributes.pkey_index = partition;
  attributes.port_num = port.number;
  modify(attributes, IBV_QP_QKEY | IBV_QP_PKEY_INDEX | IBV_QP_PORT, "initialize a queue pair");
  receives_ = card.receive_datagrams(handle());
  modify({.qp_state = IBV_QPS_RTR}, 0, "make a queue pair ready to receive");
  modify({.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN, "make a queue pair ready to send");
}

ibv_ah* DatagramPair::address_handle(const Settings& settings, const PortAddress& here,
                                     const PortAddress& there) {
  Owned<ibv_ah>& known = handles_[{here.gid_index, there.gid.bytes, there.lid}];
  if (known) return known.get();
  ibv_ah_attr route = route_between(settings, port(), here, there);
  ibv_ah* made = nullptr;
  for (int tries = 0; !made && (tries == 0 || errno == ETIMEDOUT) && tries < address_tries; ++tries)
    made = card().verbs().create_ah(card().domain(), &route);
  known = own(made, card().verbs().destroy_ah, "find the way to a peer's port");
  return made;
}

bool DatagramPair::send(ibv_ah* port, std::uint32_t pair_number, const DatagramHead& head, ConstBytes data) {
  if (broken) return true;  // as good as lost
  std::byte* slot = has_room(1) ? card().take_slot() : nullptr;
  if (!slot) return false;
  std::memcpy(slot, &head, sizeof head);
  copy_bytes(slot + sizeof head, data.data(), data.size());
  add(IBV_WR_SEND, card().slots().entry(slot, sizeof head + data.size()), {.slot = slot}).wr.ud = {
      port, pair_number, queue_key};
  return true;
}

// Room for a routing header comes first, whether or not there was one.
ConstBytes DatagramPair::datagram_of(const ibv_wc& completion) {
  const ConstBytes whole(reinterpret_cast<const std::byte*>(completion.wr_id), completion.byte_len);
  return whole.subspan(std::min(whole.size(), sizeof(ibv_grh)));
}

}  // namespace weft::rdma
