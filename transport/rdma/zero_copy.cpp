// What a link moves by RDMA read, write and atomics.
#include <algorithm>

#include "transport/rdma/rdma_link.hpp"

namespace weft::rdma {
namespace {

constexpr std::size_t max_keys = 4096;
// A body of several of these is spread over the rails. Each takes the next as it ends one, and so carries a
// share that follows its rate.
constexpr std::size_t spread_read_bytes = 256 * KiB;
constexpr std::size_t reads_ahead = 2;

ibv_sge entry_for(const Pin& pin, const std::byte* data, std::size_t size) {
  return {reinterpret_cast<std::uintptr_t>(data), static_cast<std::uint32_t>(size), pin->lkey};
}

}  // namespace

void RdmaLink::lend(OutgoingBulk& bulk, bool) {
  const std::byte* body = bulk.source->contiguous_source();
  if (!body || bulk.size < least_read_bytes) return;
  warm(heat_to_connect);
  if (!connection() || connection()->closing) return;
  const Pin pin = commons_.registrations.borrow(datagrams_->card().domain(), {body, bulk.size});
  if (pin) bulk.key = {reinterpret_cast<std::uintptr_t>(body), pin->rkey};
  bulk.hold = pin;
}

void RdmaLink::on_body_key_wanted(const Notice& wish) {
  OutgoingBulk* bulk = commons_.transport.lent(peer_, static_cast<BulkNumber>(wish.subject));
  const Connection* side = connection(wish.rail);
  if (!bulk || !side || !side->pair) return;
  const Pin pin = commons_.registrations.borrow(side->pair->card().domain(),
                                                {bulk->source->contiguous_source(), bulk->size});
  if (!pin) return;
  bulk->hold = std::make_shared<std::pair<Pin, std::shared_ptr<const void>>>(pin, bulk->hold);
  notify(body_key, {.subject = wish.subject, .remote_key = pin->rkey, .rail = wish.rail});
}

BodyReads& RdmaLink::reads_of(IncomingBulk& bulk) {
  BodyReads*& known = activity().fetches[bulk.number];
  if (known) return *known;
  known = new BodyReads{bulk};
  known->rails[0] = {true, bulk.key.detail};
  bulk.hold = {known, [this](BodyReads* ended) {
                 activity_->fetches.erase(ended->bulk.number);
                 delete ended;
               }};
  if (bulk.size >= reads_ahead * spread_read_bytes) request_side_connections();
  return *known;
}

// Asks, once, for what is missing.
bool RdmaLink::can_read(BodyReads& body, std::uint8_t rail) {
  const Connection* open = open_connection(rail);
  BodyReads::Rail& way = body.rails[rail];
  if (!open || !open->pair->reads() || (rail != 0 && body.bulk.size < reads_ahead * spread_read_bytes))
    return false;
  if (!std::exchange(way.asked, true)) notify(body_key_wanted, {.subject = body.bulk.number, .rail = rail});
  if (way.remote_key && !way.pin) {
    way.pin = commons_.registrations.borrow(open->pair->card().domain(),
                                            {body.bulk.sink->contiguous_sink(), body.bulk.size});
    if (!way.pin) way.remote_key.reset();
  }
  return way.pin != nullptr;
}

Fetch RdmaLink::fetch(IncomingBulk& bulk, bool) {
  std::byte* sink = bulk.sink->contiguous_sink();
  if (!sink || stage_ != Stage::proven) return Fetch::impossible;
  if (bulk.bytes_left() == 0) return Fetch::whole;
  BodyReads& body = reads_of(bulk);
  std::optional<std::uint8_t> best;
  std::size_t most_bytes = max_fetch_bytes;
  for (std::uint8_t rail = 0; rail < max_rails; ++rail) {
    if (rail != 0 && connection(rail) && bulk.size >= reads_ahead * spread_read_bytes)
      most_bytes = spread_read_bytes;
    if (can_read(body, rail) && (!best || connection(rail)->reading_bytes < connection(*best)->reading_bytes))
      best = rail;
  }
  if (!best) {
    const bool is_coming = connection() && !connection()->closing && !connection()->peer_ready;
    if (is_coming || body.under_way != 0) return Fetch::waiting;
    bulk.hold.reset();
    return Fetch::impossible;
  }
  Connection& open = *connection(*best);
  if ((body.begun_bytes == bulk.size && body.to_repeat.empty()) ||
      open.reading_bytes >= reads_ahead * most_bytes || !open.pair->has_room(2))
    return Fetch::waiting;

  if (body.to_repeat.empty()) {
    body.to_repeat.push_back({&body, body.begun_bytes, std::min(bulk.size - body.begun_bytes, most_bytes)});
    body.begun_bytes += body.to_repeat.back().bytes;
  }
  BodyReads::Read& rest = body.to_repeat.back();
  const BodyReads::Read read{&body, rest.offset, std::min(rest.bytes, open.pair->max_transfer_bytes())};
  rest.offset += read.bytes;
  if ((rest.bytes -= read.bytes) == 0) body.to_repeat.pop_back();
  const BodyReads::Rail& way = body.rails[*best];
  open.pair
      ->add(IBV_WR_RDMA_READ, entry_for(way.pin, sink + read.offset, read.bytes), {Work::Type::body_read})
      .wr.rdma = {bulk.key.address + read.offset, *way.remote_key};
  open.reads.push_back(read);
  open.reading_bytes += read.bytes;
  open.used = true;
  ++body.under_way;
  post_now(*open.pair);
  return Fetch::moved;
}

void RdmaLink::on_work_done(ReliablePair& pair, const ibv_wc& completion) {
  Connection& done = *connection(rail_of(pair));
  for (Work work; stage_ != Stage::abandoned && pair.retire(completion, work);) {
    if (work.type == Work::Type::direct_put || work.type == Work::Type::direct_fetch)
      commons_.memory.finish_direct(peer_);
    if (work.type != Work::Type::body_read) continue;
    const BodyReads::Read read = done.reads.front();
    done.reads.pop_front();
    done.reading_bytes -= read.bytes;
    --read.body->under_way;
    read.body->bulk.moved_bytes += read.bytes;
  }
  if (stage_ != Stage::abandoned && done.closing) enlist_as_writer();
}

// The region may have been withdrawn since, or be shorter than the whole pieces that the peer asks for.
void RdmaLink::on_key_wanted(const Notice& wish) {
  if (commons_.registrations.may_be_stale()) revoke_stale_keys(commons_);
  Connection* asker = connection();
  if (!asker || asker->closing) return;
  const Bytes region = commons_.memory.regions().range_of(wish.subject);
  if (wish.offset >= region.size()) return;
  const Bytes part =
      region.subspan(wish.offset, std::min<std::size_t>(wish.size, region.size() - wish.offset));
  const Pin pin = commons_.registrations.grant(asker->pair->card().domain(), wish.subject, part,
                                               asker->pair->terms().global_atomics);
  if (!pin) return;
  asker->gave_keys = true;
  notify(
      key,
      {{}, reinterpret_cast<std::uintptr_t>(part.data()), part.size(), wish.subject, wish.offset, pin->rkey});
}

void RdmaLink::on_key(Kind kind, const Notice& notice) {
  if (kind == body_key) {
    const auto fetch = activity().fetches.find(static_cast<BulkNumber>(notice.subject));
    if (fetch != activity_->fetches.end()) fetch->second->rails[notice.rail].remote_key = notice.remote_key;
  } else if (Connection* open = open_connection()) {
    open->keys.add(notice.subject, {notice.offset, notice.offset + notice.size},
                   {notice.address, notice.remote_key});
  }
}

// Asks, once, for a key that is missing.
const RangeIndex<Connection::RemoteKey>::Entry* RdmaLink::find_key(Connection& open,
                                                                   const DirectAccess& access) {
  if (const auto* found = open.keys.find(access.region, {access.offset, access.offset + access.size}))
    return found->value.address != 0 ? found : nullptr;
  if (open.keys.size() >= max_keys) open.keys = {};
  const AddressRange pieces = whole_pieces(access.offset, access.size);
  open.keys.add(access.region, pieces, {});
  notify(key_wanted, {.size = pieces.size(), .subject = access.region, .offset = pieces.start});
  return nullptr;
}

bool RdmaLink::post_direct(const DirectAccess& access) {
  warm(heat_to_connect);
  Connection* open = open_connection();
  if (!open) return false;
  open->used = true;
  ReliablePair& pair = *open->pair;
  Card& card = pair.card();
  const bool is_put = access.type == DirectAccess::Type::put;
  const bool is_atomic = !is_put && access.type != DirectAccess::Type::get;
  if (access.size == 0 || (!is_put && !pair.reads()) || access.size > pair.max_transfer_bytes()) return false;
  // Other updaters use the target's CPUs.
  if (is_atomic && (!pair.their_terms().global_atomics || card.limits().atomic_cap == IBV_ATOMIC_NONE))
    return false;
  const auto* remote = find_key(*open, access);
  if (!remote || ordered_until_ != handled_by_peer_ || activity_->packet_is_ordered || !pair.has_room(2))
    return false;
  const std::uint64_t address = remote->value.address + (access.offset - remote->range.start);
  if (is_atomic && address % sizeof(std::uint64_t) != 0) return false;

  const bool is_copied = is_put && access.size <= copied_put_bytes;
  Work work{is_copied ? Work::Type::copied : is_put ? Work::Type::direct_put : Work::Type::direct_fetch};
  ibv_sge data{reinterpret_cast<std::uintptr_t>(access.local), static_cast<std::uint32_t>(access.size), 0};
  if (is_put ? !is_copied : access.size > slot_bytes) {
    if (!(work.pin = commons_.registrations.borrow(card.domain(), {access.local, access.size}))) return false;
    data.lkey = work.pin->lkey;
  } else if (!is_put || access.size > pair.inline_bytes()) {
    if (!(work.slot = card.take_slot())) return false;
    is_put ? copy_bytes(work.slot, access.local, access.size)
           : void(work.copy_to = {access.local, access.size});
    data = card.slots().entry(work.slot, access.size);
  }
  if (!is_atomic) {
    pair.add(is_put ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, data, std::move(work)).wr.rdma = {
        address, remote->value.value};
  } else if (access.type == DirectAccess::Type::fetch_add) {
    pair.add(IBV_WR_ATOMIC_FETCH_AND_ADD, data, std::move(work)).wr.atomic = {address, access.operand, 0,
                                                                              remote->value.value};
  } else {
    pair.add(IBV_WR_ATOMIC_CMP_AND_SWP, data, std::move(work)).wr.atomic = {
        address, access.compare, access.operand, remote->value.value};
  }
  post_now(pair);
  return true;
}

}  // namespace weft::rdma
