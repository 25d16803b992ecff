// Packets, their order and their receipts.
#include "transport/rdma/rdma_link.hpp"

#include "transport/tcp/frames.hpp"
#include "transport/wire.hpp"

namespace weft::rdma {
namespace {

using tcp::FrameWord;

constexpr std::uint32_t count_mask = ~0U >> 1;
// A receipt that somebody wants waits this long for a packet to go with.
constexpr std::int64_t receipt_delay_ns = 200'000;
// No sender can be further ahead than its windows allow.
constexpr std::uint32_t most_early_packets = 1024;

std::uint32_t distance(std::uint32_t from, std::uint32_t to) { return (to - from) & count_mask; }

// Tagged messages and collectives promise nothing about puts and gets that follow them.
bool is_ordered_with_direct_access(Kind kind, const std::byte* message) {
  if (kind == transport_wire::opening) {
    ConstBytes opening(message, sizeof(transport_wire::Opening));
    kind = take<transport_wire::Opening>(opening).kind;
  }
  return kind >= first_kind::memory && (kind < first_kind::pml || kind >= first_kind::osc);
}

}  // namespace

RdmaLink::RdmaLink(Commons& commons, Peer peer) : peer_(peer), commons_(commons) {
  fragment_bytes = 16 * KiB + sizeof(transport_wire::Piece);
}

Activity& RdmaLink::activity() {
  if (!activity_) {
    activity_ = std::make_unique<Activity>();
    enlist_as_timed();
  }
  return *activity_;
}

void RdmaLink::abandon() {
  stage_ = Stage::abandoned;
  if (!activity_) return;
  if (activity_->packet && activity_->packet != activity_->datagram_packet.data())
    datagrams_->card().return_slot(activity_->packet);
  activity_->packet = nullptr;
  activity_->inquiry.reset();
  for (auto& ended : activity_->connections) {
    if (ended) drop_pair(*ended);
    ended.reset();
  }
}

std::byte* RdmaLink::reserve(std::size_t bytes) {
  if (stage_ != Stage::proven) return nullptr;
  if (commons_.registrations.may_be_stale()) revoke_stale_keys(commons_);
  Activity& active = activity();
  if (active.packet && active.packet_bytes + sizeof(FrameWord) + bytes > slot_bytes) {
    seal_packet();
    // On a connection the packets of a body are posted as one chain.
    commons_.polling || open_connection() ? enlist_as_writer() : send_sealed();
  }
  if (active.packet || start_packet()) return active.packet + active.packet_bytes + sizeof(FrameWord);
  if (!commons_.polling) send_sealed();
  return nullptr;
}

void RdmaLink::commit(Kind kind, std::size_t bytes, Urgency urgency) {
  Activity& active = *activity_;
  const FrameWord word = tcp::frame_word(kind, bytes);
  std::byte* frame = active.packet + active.packet_bytes;
  std::memcpy(frame, &word, sizeof word);
  active.packet_bytes += sizeof word + bytes;
  active.packet_is_ordered |= is_ordered_with_direct_access(kind, frame + sizeof word);
  if (urgency == Urgency::with_next || commons_.polling ||
      (urgency == Urgency::soon && active.burst.may_hold(commons_.transport.engine(), urgency, 1)))
    return enlist_as_writer();
  active.burst.on_batch_sent();
  seal_packet();
  send_sealed();
}

void RdmaLink::send_sealed() {
  if (Connection* open = open_connection()) {
    post_now(*open->pair);
  } else if (!transmit(false)) {
    enlist_as_writer();
  }
}

// The room that this finds in the send queue stays the packet's, since other work leaves one place free.
bool RdmaLink::start_packet() {
  warm(1);
  Activity& active = *activity_;
  if (Connection* open = open_connection()) {
    if (distance(handled_by_peer_, sent_) >= open->pair->their_terms().window || !open->pair->has_room(1))
      return false;
    active.packet = open->pair->card().take_slot();
    open->used = true;
  } else {
    // A datagram could overtake a write that the card has not ended.
    if (!stream_.has_room() || (connection() && connection()->closing && !connection()->drained))
      return false;
    active.datagram_packet.resize(slot_bytes);
    active.packet = active.datagram_packet.data();
  }
  active.packet_bytes = sizeof(PacketHead);
  return active.packet != nullptr;
}

void RdmaLink::write_head(std::byte* packet, bool wants_receipt) {
  const PacketHead head{sent_, reported_ = handled_, wants_receipt};
  std::memcpy(packet, &head, sizeof head);
  activity_->receipt_due_ns = 0;
}

void RdmaLink::seal_packet() {
  if (!activity_ || !activity_->packet) return;
  Activity& active = *activity_;
  std::byte* packet = std::exchange(active.packet, nullptr);
  const bool is_ordered = std::exchange(active.packet_is_ordered, false);
  write_head(packet, is_ordered);
  sent_ = distance(0, sent_ + 1);
  if (is_ordered) ordered_until_ = sent_;
  if (packet == active.datagram_packet.data()) {
    stream_.add({packet, active.packet_bytes}, (128 << mtu_) - sizeof(DatagramHead));
    return enlist_as_timed();
  }
  ReliablePair& pair = *connection()->pair;
  pair.add(IBV_WR_SEND, pair.card().slots().entry(packet, active.packet_bytes), {.slot = packet});
}

// A notice always goes in datagrams, which need no credit.
void RdmaLink::notify(Kind kind, const Notice& notice) {
  seal_packet();
  struct [[gnu::packed]] {
    std::array<std::byte, sizeof(PacketHead)> head;
    FrameWord word;
    Notice notice;
  } packet{{}, tcp::frame_word(kind, sizeof notice), notice};
  activity();
  write_head(packet.head.data(), false);
  sent_ = distance(0, sent_ + 1);
  stream_.add(bytes_of(packet), sizeof packet);
  enlist_as_timed();
  enlist_as_writer();
}

void RdmaLink::ping() {
  if (stage_ == Stage::proven && stream_.unanswered_since_ns() == 0) notify(nothing, {});
}

bool RdmaLink::owes_receipt(bool hurried) const {
  const Connection* open = open_connection();
  if (!open || reported_ == handled_) return false;
  const std::int64_t due_ns = activity_->receipt_due_ns;
  return 2 * distance(reported_, handled_) >= open->pair->terms().window ||
         (due_ns != 0 && (hurried || commons_.now_ns >= due_ns));
}

// It has no frames, and takes no number.
void RdmaLink::send_receipt() {
  ReliablePair& pair = *connection()->pair;
  std::byte* slot = pair.has_room(1) ? pair.card().take_slot() : nullptr;
  if (!slot) return;
  write_head(slot, false);
  pair.add(IBV_WR_SEND, pair.card().slots().entry(slot, sizeof(PacketHead)), {.slot = slot});
}

// The next flush reports a failure.
void RdmaLink::post_now(ReliablePair& pair) {
  pair.post();
  if (pair.post_error() != 0) enlist_as_writer();
}

void RdmaLink::enlist_as_writer() {
  if (!std::exchange(is_writer_, true)) commons_.writers.push_back(this);
}

void RdmaLink::enlist_as_timed() {
  if (!std::exchange(is_timed_, true)) commons_.timed.push_back(this);
}

bool RdmaLink::flush(bool hurried) {
  if (stage_ == Stage::unattached || stage_ == Stage::abandoned || !activity_) return false;
  answer_probe();
  if (stage_ != Stage::proven) return false;
  bool moved = activity_->packet != nullptr;
  seal_packet();
  if (owes_receipt(hurried)) send_receipt();
  for (std::uint8_t rail = 0; rail < max_rails; ++rail) {
    if (connection(rail) && connection(rail)->closing) continue_closing(rail);
    ReliablePair* pair = connection(rail) ? connection(rail)->pair.get() : nullptr;
    if (!pair) continue;
    moved |= pair->has_chain();
    pair->post();
    if (pair->post_error() != 0)
      on_connection_failed(
          *pair, pair->port().name() + ": cannot post to its queue pair: " + strerror(pair->post_error()));
  }
  activity_->has_unsent_datagrams = !transmit(hurried);
  return moved;
}

bool RdmaLink::retire_as_writer() {
  is_writer_ = stage_ == Stage::proven && activity_ &&
               (activity_->packet || activity_->has_unsent_datagrams || owes_receipt(false));
  return !is_writer_;
}

bool RdmaLink::retire_as_timed() {
  if (stage_ != Stage::abandoned && activity_) {
    const Activity& active = *activity_;
    const auto is_closing = [](const auto& one) { return one && one->closing && !one->drained; };
    if (!stream_.rest() || stage_ == Stage::probing || active.packet || !active.early_packets.empty() ||
        active.probe_to_answer || (active.receipt_due_ns != 0 && open_connection()) ||
        std::ranges::any_of(active.connections, is_closing))
      return false;
    activity_->inquiry.reset();
    if (active.fetches.empty() && std::ranges::none_of(active.connections, [](auto& one) { return !!one; }))
      activity_.reset();
  }
  is_timed_ = false;
  return true;
}

void RdmaLink::on_packet(ConstBytes packet) {
  if (stage_ == Stage::abandoned) return;
  ConstBytes frames = packet;
  const auto head = take<PacketHead>(frames);
  // An older count may come after a newer one, by the other way.
  if (distance(handled_by_peer_, head.handled) <= distance(handled_by_peer_, sent_))
    handled_by_peer_ = head.handled;
  if (distance(handled_by_peer_, ordered_until_) > distance(handled_by_peer_, sent_))
    ordered_until_ = handled_by_peer_;
  if (frames.empty()) return;
  Activity& active = activity();
  if (head.number != handled_) {
    if (distance(handled_, head.number) > most_early_packets)
      fail(Errc::protocol, "it sent a packet out of turn");
    active.early_packets[head.number].assign(packet.begin(), packet.end());
    return;
  }
  handle_packet(packet);
  while (!active.early_packets.empty() && stage_ != Stage::abandoned) {
    const auto next = active.early_packets.extract(handled_);
    if (!next) break;
    handle_packet(next.mapped());
  }
  if (owes_receipt(false)) enlist_as_writer();
}

void RdmaLink::handle_packet(ConstBytes packet) {
  const auto head = take<PacketHead>(packet);
  while (!packet.empty() && stage_ != Stage::abandoned) {
    const auto word = take<FrameWord>(packet);
    const auto kind = static_cast<Kind>(word);
    if (word >> 8 > packet.size()) fail(Errc::protocol, "it sent a frame longer than its packet");
    ConstBytes frame = packet.first(word >> 8);
    packet = packet.subspan(frame.size());
    kind < first_kind::link ? commons_.transport.deliver(peer_, kind, frame)
                            : on_notice(kind, take<Notice>(frame));
  }
  handled_ = distance(0, handled_ + 1);
  if (Connection* open = open_connection()) open->used = true;
  if (!head.wants_receipt || activity_->receipt_due_ns != 0) return;
  activity_->receipt_due_ns = commons_.now_ns + receipt_delay_ns;
  enlist_as_timed();
}

}  // namespace weft::rdma
