// Bulk transfers at their receiver.
#include "transport/traffic.hpp"
#include "transport/transport.hpp"
#include "transport/wire.hpp"

namespace weft {
namespace {

// How many transfers of one size may be fetched at once, where the link has to wait for each.
constexpr int most_fetches_at_once = 8;

class DroppingSink final : public Sink {
  std::byte* contiguous_sink() override { return nullptr; }
  void scatter(std::size_t, ConstBytes) override {}
  void received(Errc) override { delete this; }
};

}  // namespace

void Transport::on_opening(Peer from, ConstBytes message) {
  const auto opening = take<transport_wire::Opening>(message);
  Traffic& open = traffic(from);
  const Kind kind = opening.kind;
  if (kind >= first_kind::link || !(opening.is_offer ? !!offer_handlers_[kind] : !!bulk_handlers_[kind]))
    weft::fail(Errc::protocol, "it opened a transfer of a kind that nothing here handles");
  IncomingBulk& bulk = open.incoming[opening.number];
  if (bulk.state != Bulk::State::unused) weft::fail(Errc::protocol, "it opened a transfer twice");
  bulk = {{opening.number,
           Bulk::State::unanswered,
           kind,
           opening.size,
           0,
           {opening.key_address, opening.key_detail}}};
  ++open.open_incoming;
  if (opening.is_offer) return offer_handlers_[kind](from, message, opening.size, opening.number);

  Sink* sink = bulk_handlers_[kind](from, message, opening.size);
  if (!sink) sink = new DroppingSink;
  if (failed(from)) return sink->received(Errc::peer_failed);
  if (opening.key_address != 0) return accept(from, opening.number, *sink);
  bulk.sink = sink;
  bulk.state = Bulk::State::in_pieces;
  add_piece(from, bulk, 0);
}

void Transport::accept(Peer from, BulkNumber number, Sink& sink) {
  if (failed(from)) return sink.received(Errc::peer_failed);
  Traffic& open = traffic(from);
  IncomingBulk& bulk = open.incoming[number];
  bulk.sink = &sink;
  if (bulk.size == 0 || bulk.key.address == 0) return answer(from, open, bulk, bulk.size != 0);
  bulk.state = Bulk::State::fetching;
  const bool has_rival = !open.fetches.empty();
  open.fetches.push(bulk);
  if (!has_rival) fetch(from, open, bulk);
  if (!open.fetches.empty()) list(from, open);
}

void Transport::refuse(Peer from, BulkNumber number, Errc reason) {
  if (failed(from)) return;
  Traffic& open = traffic(from);
  answer(from, open, open.incoming[number], false, reason);
}

void Transport::answer(Peer to, Traffic& open, IncomingBulk& bulk, bool wants_pieces, Errc result) {
  send(to, transport_wire::answer,
       bytes_of(transport_wire::Answer{bulk.number, wants_pieces, static_cast<std::uint16_t>(result)}));
  if (!wants_pieces) return end(open, bulk, result);
  bulk.state = Bulk::State::in_pieces;
  bulk.moved_bytes = 0;
}

Fetch Transport::fetch(Peer from, Traffic& open, IncomingBulk& bulk) {
  const Fetch step = link(from).fetch(bulk, open.lent_count != 0);
  if (step == Fetch::whole || step == Fetch::impossible) {
    open.fetches.remove(bulk);
    answer(from, open, bulk, step == Fetch::impossible);
  }
  return step;
}

bool Transport::continue_fetches(Peer from, Traffic& open) {
  Bulk* bulk = &open.fetches.front();
  open.fetches.end_turn(open.fetches.front());
  for (int tried = 0; bulk && tried < most_fetches_at_once; ++tried, bulk = bulk->next) {
    if (fetch(from, open, static_cast<IncomingBulk&>(*bulk)) != Fetch::waiting) return true;
  }
  return false;
}

IncomingBulk& Transport::awaiting_piece(Peer from, std::uint64_t number, std::uint64_t offset,
                                        std::uint64_t bytes) {
  Traffic& open = traffic(from);
  const auto found = open.incoming.find(number);
  if (found == open.incoming.end() || found->second.state != Bulk::State::in_pieces)
    weft::fail(Errc::protocol, "it sent a piece of a transfer that is not open");
  IncomingBulk& bulk = found->second;
  if (!fits(offset, bytes, bulk.size) || bytes > bulk.bytes_left())
    weft::fail(Errc::protocol, "it sent more of a transfer than it announced");
  return bulk;
}

void Transport::add_piece(Peer from, IncomingBulk& bulk, std::size_t bytes) {
  bulk.moved_bytes += bytes;
  try {
    if (bulk.bytes_left() == 0) end(traffic(from), bulk, Errc::ok);
  } catch (const std::exception& error) {
    fail_for(from, error);
  }
}

void Transport::on_piece(Peer from, ConstBytes message) {
  const auto piece = take<transport_wire::Piece>(message);
  IncomingBulk& bulk = awaiting_piece(from, piece.number, piece.offset, message.size());
  if (!message.empty()) bulk.sink->scatter(piece.offset, message);
  add_piece(from, bulk, message.size());
}

void Transport::end(Traffic& open, IncomingBulk& bulk, Errc result) {
  if (std::exchange(bulk.state, Bulk::State::unused) == Bulk::State::unused) return;
  bulk.hold.reset();
  --open.open_incoming;
  if (bulk.sink) bulk.sink->received(result);
}

}  // namespace weft
