// What a link moves by RDMA read, write and atomics.
#include <algorithm>

#include "transport/rdma/rdma_link.hpp"

namespace weft::rdma {
namespace {

constexpr std::size_t max_keys = 4096;

ibv_sge entry_for(const Pin& pin, const std::byte* data, std::size_t size) {
  return {reinterpret_cast<std::uintptr_t>(data), static_cast<std::uint32_t>(size), pin->lkey};
}

}  // namespace

void RdmaLink::lend(OutgoingBulk& bulk, bool) {
  const std::byte* body = bulk.source->contiguous_source();
  if (!open_ || !body || bulk.size < 32 * KiB) return;
  const Pin pin = commons_.registrations.borrow(card_->domain(), {body, bulk.size});
  if (pin) bulk.key = {reinterpret_cast<std::uintptr_t>(body), pin->rkey};
  bulk.hold = pin;
}

Fetch RdmaLink::fetch(IncomingBulk& bulk, bool) {
  if (!open_) return Fetch::waiting;
  std::byte* to = pair_->reads() ? bulk.sink->contiguous_sink() : nullptr;
  if (to && !bulk.hold) bulk.hold = commons_.registrations.borrow(card_->domain(), {to, bulk.size});
  if (!bulk.hold) return Fetch::impossible;
  if (bulk.bytes_left() == 0) return Fetch::whole;
  if (bulk.note == bulk.size || bulk.note - bulk.moved_bytes > max_fetch_bytes || !pair_->has_room(2))
    return Fetch::waiting;
  const std::size_t size =
      std::min<std::size_t>({bulk.size - bulk.note, max_fetch_bytes, pair_->terms().max_transfer_bytes,
                             theirs_.max_transfer_bytes});
  pair_
      ->add(IBV_WR_RDMA_READ,
            entry_for(std::static_pointer_cast<const ibv_mr>(bulk.hold), to + bulk.note, size),
            {.type = Work::Type::pull, .bulk = &bulk, .bytes = size})
      .wr.rdma = {bulk.key.address + bulk.note, bulk.key.detail};
  bulk.note += size;
  pair_->post();
  return Fetch::moved;
}

// The region may have been withdrawn since, or be shorter than the whole pieces that the peer asks for.
void RdmaLink::on_key_wanted(const Notice& wish) {
  const Bytes region = commons_.memory.regions().range_of(wish.region);
  Notice answer{0, 0, wish.region, wish.offset, 0, 0};
  if (wish.offset < region.size()) {
    const Bytes part =
        region.subspan(wish.offset, std::min<std::size_t>(wish.size, region.size() - wish.offset));
    if (const Pin pin =
            commons_.registrations.grant(card_->domain(), wish.region, part, pair_->terms().global_atomics))
      answer = {
          reinterpret_cast<std::uintptr_t>(part.data()), part.size(), wish.region, wish.offset, pin->rkey, 0};
  }
  notify(key, answer);
}

// Asks, once, for a key that is missing.
const RangeIndex<RdmaLink::RemoteKey>::Entry* RdmaLink::find_key(const DirectAccess& access) {
  if (const auto* found = keys_.find(access.region, {access.offset, access.offset + access.size}))
    return found->value.address != 0 ? found : nullptr;
  if (keys_.size() >= max_keys) keys_ = {};
  const AddressRange pieces = whole_pieces(access.offset, access.size);
  keys_.add(access.region, pieces, {});
  notify(key_wanted, {0, pieces.size(), access.region, pieces.start, 0, 0});
  return nullptr;
}

bool RdmaLink::post_direct(const DirectAccess& access) {
  const bool is_put = access.type == DirectAccess::Type::put;
  const bool is_atomic = !is_put && access.type != DirectAccess::Type::get;
  if (!open_ || access.size == 0 || (!is_put && !pair_->reads()) ||
      access.size > std::min(pair_->terms().max_transfer_bytes, theirs_.max_transfer_bytes))
    return false;
  // Other updaters use the target's CPUs.
  if (is_atomic && (!theirs_.global_atomics || card_->limits().atomic_cap == IBV_ATOMIC_NONE)) return false;
  const auto* remote = find_key(access);
  // With every credit back, the peer has handled every message that this must not overtake.
  if (!remote || credits_ != theirs_.window || !pair_->has_room(2)) return false;
  const std::uint64_t address = remote->value.address + (access.offset - remote->range.start);
  if (is_atomic && address % sizeof(std::uint64_t) != 0) return false;

  Work work{is_put ? Work::Type::direct_put : Work::Type::direct_fetch};
  ibv_sge data{};
  if (!is_put && access.size <= slot_bytes) {
    if (!(work.slot = card_->take_slot())) return false;
    work.copy_to = {access.local, access.size};
    data = card_->slots().entry(work.slot, access.size);
  } else {
    if (!(work.pin = commons_.registrations.borrow(card_->domain(), {access.local, access.size})))
      return false;
    data = entry_for(work.pin, access.local, access.size);
  }
  if (!is_atomic) {
    pair_->add(is_put ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, data, std::move(work)).wr.rdma = {
        address, remote->value.value};
  } else if (access.type == DirectAccess::Type::fetch_add) {
    pair_->add(IBV_WR_ATOMIC_FETCH_AND_ADD, data, std::move(work)).wr.atomic = {address, access.operand, 0,
                                                                                remote->value.value};
  } else {
    pair_->add(IBV_WR_ATOMIC_CMP_AND_SWP, data, std::move(work)).wr.atomic = {
        address, access.compare, access.operand, remote->value.value};
  }
  pair_->post();
  if (pair_->post_error() != 0) enlist_as_writer();
  return true;
}

}  // namespace weft::rdma
