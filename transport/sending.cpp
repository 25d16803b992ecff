// The fair queue to each peer, and bulk transfers at their sender.
#include "transport/traffic.hpp"
#include "transport/transport.hpp"
#include "transport/wire.hpp"

namespace weft {
namespace {

// While bodies wait, messages get this much of the link between two pieces.
constexpr std::size_t most_overtaking_bytes = 64 * KiB;
constexpr std::size_t message_overhead_bytes = 64;
// Other peers, and what has arrived, get their turn after this much.
constexpr std::size_t bytes_per_turn = 256 * KiB;
// An offer that its receiver cannot fetch needs this side again. For less, the alarm would show in its time.
constexpr std::size_t worth_an_alarm_bytes = 512 * KiB;
constexpr std::size_t line_block_bytes = 64 * KiB;

bool is_turn_of_messages(const Traffic& traffic) {
  return traffic.bodies.empty() || (!traffic.cut_short && traffic.overtaking_bytes < most_overtaking_bytes);
}

}  // namespace

bool Transport::waits_for_link(Peer peer) const {
  const Traffic* waiting = find_traffic(peer);
  return waiting && waiting->waits_for_link();
}

Link* Transport::link_to_overtake(Peer to, std::size_t bytes) {
  Link& link = find_link(to);
  Traffic* waiting = find_traffic(to);
  if (!waiting) return &link;
  if (!waiting->line.empty() || !is_turn_of_messages(*waiting)) return nullptr;
  waiting->overtaking_bytes += bytes + message_overhead_bytes;
  return &link;
}

void Transport::put_in_line(Peer to, Kind kind, ConstBytes header, ConstBytes payload) {
  if (failed(to)) return;
  Traffic& waiting = traffic(to);
  if (waiting.line.empty() || waiting.line.back().used_bytes() > line_block_bytes)
    waiting.line.emplace_back();
  MessageQueue& messages = waiting.line.back();
  std::byte* room = messages.reserve(header.size() + payload.size());
  copy_bytes(room, header.data(), header.size());
  copy_bytes(room + header.size(), payload.data(), payload.size());
  messages.commit(kind, header.size() + payload.size());
  ++routes_[to].put_in_line;
  list(to, waiting);
  poll_soon();
}

void Transport::follow(Peer peer, Source& source) {
  if (passed(peer, mark(peer))) return source.sent(failed(peer) ? Errc::peer_failed : Errc::ok);
  traffic(peer).followers.push_back({mark(peer), &source, nullptr});
}

OutgoingBulk* Transport::open(Peer to, Kind kind, ConstBytes header, Source& source, std::size_t size,
                              bool is_offer) {
  if (failed(to)) {
    source.sent(Errc::peer_failed);
    return nullptr;
  }
  Traffic& waiting = traffic(to);
  if (waiting.unused_numbers.empty()) {
    waiting.unused_numbers.push_back(waiting.outgoing.size());
    waiting.outgoing.emplace_back();
  }
  const BulkNumber number = waiting.unused_numbers.back();
  waiting.unused_numbers.pop_back();
  OutgoingBulk& bulk = waiting.outgoing[number];
  bulk = {{.number = number, .kind = kind, .size = size}, &source, is_offer};
  if (size != 0) link(to).lend(bulk, is_offer);
  const bool is_lent = bulk.key.address != 0;
  waiting.lent_count += is_lent;
  bulk.state = is_offer || is_lent ? Bulk::State::unanswered : Bulk::State::in_pieces;
  const bool piece_follows = bulk.state == Bulk::State::in_pieces && size != 0 && waiting.bodies.empty();
  const transport_wire::Opening opening{size, bulk.key.address, bulk.key.detail, number, kind, is_offer};
  send(to, transport_wire::opening, bytes_of(opening), header,
       piece_follows ? Urgency::with_next : Urgency::now);
  if (is_offer && !is_lent && size >= worth_an_alarm_bytes) poll_soon();
  return &bulk;
}

void Transport::send_bulk(Peer to, Kind kind, ConstBytes header, Source& source, std::size_t size) {
  OutgoingBulk* bulk = open(to, kind, header, source, size, false);
  if (!bulk || bulk->state == Bulk::State::unanswered) return;
  Traffic& waiting = traffic(to);
  if (waiting.line.empty()) return start_body(to, waiting, *bulk);
  waiting.followers.push_back({mark(to), &source, bulk});
}

BulkNumber Transport::offer(Peer to, Kind kind, ConstBytes header, Source& source, std::size_t size) {
  const OutgoingBulk* bulk = open(to, kind, header, source, size, true);
  return bulk ? bulk->number : 0;
}

// A body with no rival moves at once, since its sender may now go on to compute.
void Transport::start_body(Peer to, Traffic& waiting, OutgoingBulk& bulk) {
  if (waiting.bodies.empty()) {
    waiting.overtaking_bytes = 0;
    Link& way = link(to);
    const std::size_t enough = std::min(bulk.size, std::max<std::size_t>(way.eager_bytes, bytes_per_turn));
    Push pushed = Push::piece;
    while (pushed == Push::piece && bulk.moved_bytes < enough) pushed = way.push(bulk);
    if (bulk.bytes_left() == 0) return end_if_confirmed(waiting, bulk);
    if (pushed == Push::part_of_piece) waiting.cut_short = &bulk;
  }
  if (bulk.size == 0) return end(waiting, bulk, Errc::ok);
  waiting.bodies.push(bulk);
  list(to, waiting);
  poll_soon();
}

// Returns whether the link took anything.
bool Transport::send_line(Peer to, Traffic& waiting) {
  Link& way = link(to);
  std::size_t count = 0;
  while (!waiting.line.empty() && is_turn_of_messages(waiting)) {
    MessageQueue& messages = waiting.line.front();
    const auto [kind, bytes] = messages.front();
    std::byte* room = way.reserve(bytes.size());
    if (!room) break;
    copy_bytes(room, bytes.data(), bytes.size());
    way.commit(kind, bytes.size(), Urgency::soon);
    waiting.overtaking_bytes += bytes.size() + message_overhead_bytes;
    ++count;
    messages.pop();
    if (messages.size() == 0) waiting.line.pop_front();
  }
  routes_[to].left_line += count;
  while (!waiting.followers.empty() && passed(to, waiting.followers.front().mark)) {
    const Traffic::Follower follower = waiting.followers.front();
    waiting.followers.pop_front();
    follower.bulk ? start_body(to, waiting, *follower.bulk) : follower.source->sent(Errc::ok);
  }
  return count != 0;
}

bool Transport::send_waiting(Peer to, Traffic& waiting) {
  bool moved = false;
  for (std::size_t turn_bytes = 0; turn_bytes < bytes_per_turn;) {
    moved |= send_line(to, waiting);
    // Whichever has the turn also gets the next room in the link.
    if (waiting.bodies.empty() || (!waiting.line.empty() && is_turn_of_messages(waiting))) break;
    OutgoingBulk& bulk = waiting.cut_short ? *waiting.cut_short : waiting.bodies.front();
    const std::size_t before = bulk.moved_bytes;
    const Push pushed = link(to).push(bulk);
    turn_bytes += bulk.moved_bytes - before;
    moved |= bulk.moved_bytes != before;
    if (pushed == Push::part_of_piece) waiting.cut_short = &bulk;
    if (pushed != Push::piece) break;
    waiting.cut_short = nullptr;
    waiting.overtaking_bytes = 0;
    waiting.bodies.end_turn(bulk);
    if (bulk.bytes_left() != 0) continue;
    waiting.bodies.remove(bulk);
    end_if_confirmed(waiting, bulk);
  }
  return moved;
}

void Transport::confirm_piece(Peer to, OutgoingBulk& bulk) {
  --bulk.unconfirmed_pieces;
  if (bulk.bytes_left() == 0) end_if_confirmed(traffic(to), bulk);
}

void Transport::end_if_confirmed(Traffic& waiting, OutgoingBulk& bulk) {
  if (bulk.unconfirmed_pieces == 0) end(waiting, bulk, Errc::ok);
}

void Transport::end(Traffic& waiting, OutgoingBulk& bulk, Errc result) {
  if (std::exchange(bulk.state, Bulk::State::unused) == Bulk::State::unused) return;
  waiting.lent_count -= bulk.key.address != 0;
  bulk.hold.reset();
  waiting.unused_numbers.push_back(bulk.number);
  bulk.source->sent(result);
}

void Transport::on_answer(Peer from, ConstBytes message) {
  const auto answer = take<transport_wire::Answer>(message);
  const auto result = static_cast<Errc>(answer.result);
  Traffic& waiting = traffic(from);
  if (answer.number >= waiting.outgoing.size() ||
      waiting.outgoing[answer.number].state != Bulk::State::unanswered ||
      (result != Errc::ok && result != Errc::cancelled && result != Errc::revoked))
    weft::fail(Errc::protocol, "it answered an offer that was never made");
  OutgoingBulk& bulk = waiting.outgoing[answer.number];
  if (!answer.wants_pieces) return end(waiting, bulk, result);
  waiting.lent_count -= std::exchange(bulk.key, {}).address != 0;
  bulk.state = Bulk::State::in_pieces;
  start_body(from, waiting, bulk);
}

OutgoingBulk* Transport::lent(Peer to, BulkNumber number) const {
  Traffic* waiting = find_traffic(to);
  if (!waiting || number >= waiting->outgoing.size()) return nullptr;
  OutgoingBulk& bulk = waiting->outgoing[number];
  return bulk.state == Bulk::State::unanswered && bulk.key.address != 0 ? &bulk : nullptr;
}

std::vector<Source*> Transport::unanswered_offers(Kind kind) const {
  std::vector<Source*> sources;
  for (const Peer peer : with_traffic_) {
    for (const OutgoingBulk& bulk : find_traffic(peer)->outgoing) {
      if (bulk.state == Bulk::State::unanswered && bulk.kind == kind) sources.push_back(bulk.source);
    }
  }
  return sources;
}

}  // namespace weft
