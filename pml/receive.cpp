// The receiver's side of both protocols, and the messages that come before their receives.
#include <sys/mman.h>

#include <new>

#include "pml/pml.hpp"

namespace weft {
namespace {

// Arrivals with up to this much data are all one size, and some are kept for reuse.
constexpr std::size_t pooled_data_bytes = 16;
constexpr std::size_t most_spare_arrivals = 1024;

constexpr std::size_t discarded_bytes = 128 * KiB;

// malloc keeps what the helper allocated in an arena of that thread's, which would double the budget.
void discard_pages(Bytes data) {
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(data.data()) % page_bytes();
  madvise(&data[lead], (data.size() - lead) / page_bytes() * page_bytes(), MADV_DONTNEED);
}

std::size_t budget_share(const Arrival& arrival) { return sizeof(Arrival) + arrival.size; }

Envelope without_wildcards(const Envelope& envelope) {
  if (envelope.source < 0 || envelope.tag < 0)
    fail(Errc::protocol, "it sent a message with a wildcard in it");
  return envelope;
}

}  // namespace

[[gnu::always_inline]] inline Transfer* Pml::match(Peer from, const Envelope& envelope, std::size_t size) {
  Transfer* receive = matcher_.take_receive(without_wildcards(envelope));
  if (!receive) return nullptr;
  receive->key.source = envelope.source;
  receive->key.tag = envelope.tag;
  receive->peer_ = from;
  receive->message_bytes_ = size;
  receive->stage_ = Transfer::Stage::moving;
  if (!matcher_.has_receives()) transport_.suggest_pause();
  return receive;
}

// Data that finds no room in the budget stays on its sender's credit.
Arrival& Pml::keep(Peer from, const Envelope& envelope, std::size_t size, bool with_data) {
  const std::size_t data_bytes = with_data ? size : 0;
  void* room = nullptr;
  if (data_bytes <= pooled_data_bytes && !spare_arrivals_.empty()) {
    room = spare_arrivals_.back();
    spare_arrivals_.pop_back();
  } else {
    room = operator new(sizeof(Arrival) + std::max(data_bytes, pooled_data_bytes), std::nothrow);
  }
  if (!room)
    fail(Errc::no_memory, "there is no memory to keep its message of %zu bytes; raise ulimit -v", size);
  auto& arrival = *new (room) Arrival(*this, envelope, from, size);
  if (!with_data) return arrival;
  arrival.data = reinterpret_cast<std::byte*>(&arrival + 1);
  arrival.is_helpers = size >= discarded_bytes && engine().held_by_helper();
  unexpected_bytes_ += size;
  arrival.on_credit = !budget_.reserve(budget_share(arrival));
  if (!arrival.on_credit) budget_.give_back(from, size);
  return arrival;
}

void Pml::release(Arrival& arrival) {
  if (arrival.place_in_line) waiting_offers_.erase(*arrival.place_in_line);
  if (arrival.data) {
    unexpected_bytes_ -= arrival.size;
    arrival.on_credit ? budget_.give_back(arrival.peer, arrival.size)
                      : budget_.release(budget_share(arrival));
  }
  if (arrival.is_helpers) discard_pages({arrival.data, arrival.size});
  const bool is_pooled = !arrival.data || arrival.late_data || arrival.size <= pooled_data_bytes;
  arrival.~Arrival();
  if (is_pooled && spare_arrivals_.size() < most_spare_arrivals) {
    spare_arrivals_.push_back(&arrival);
  } else {
    operator delete(&arrival);
  }
}

void Pml::take_waiting_offers() {
  while (!waiting_offers_.empty() && budget_.reserve(budget_share(*waiting_offers_.front()))) {
    Arrival& arrival = *waiting_offers_.front();
    arrival.late_data.reset(new (std::nothrow) std::byte[arrival.size]);
    if (!arrival.late_data) return budget_.release(budget_share(arrival));
    waiting_offers_.pop_front();
    arrival.place_in_line.reset();
    arrival.data = arrival.late_data.get();
    arrival.is_helpers = arrival.size >= discarded_bytes && engine().held_by_helper();
    unexpected_bytes_ += arrival.size;
    arrival.arriving = true;
    transport_.accept(arrival.peer, matcher_.take_offer(arrival), arrival);
  }
}

void Pml::match_or_post(Transfer& receive) {
  if (Arrival* arrival = claim(receive.key)) return consume(receive, *arrival);
  if (is_revoked(receive.key.context)) return receive.finish_unmatched(Errc::revoked);
  if (receive.peer_ != Peer::none && transport_.failed(receive.peer_))
    return receive.finish_unmatched(Errc::peer_failed);
  matcher_.post(receive);
}

void Pml::start_receive(Transfer& transfer, Arrival& claimed, const Buffer& data) {
  transfer.begin(Transfer::Stage::moving, claimed.peer, claimed.envelope(), data);
  consume(transfer, claimed);
}

void Pml::consume(Transfer& receive, Arrival& arrival) {
  receive.key = arrival.envelope();
  receive.peer_ = arrival.peer;
  receive.message_bytes_ = arrival.size;
  receive.stage_ = Transfer::Stage::moving;
  if (arrival.arriving) {
    arrival.taker = &receive;
    return;
  }
  const std::optional<BulkNumber> offer = arrival.offer;
  const bool has_data = arrival.data != nullptr;
  const bool lost = arrival.lost;
  if (has_data && !lost) receive.scatter(0, {arrival.data, arrival.size});
  release(arrival);
  take_waiting_offers();
  if (!has_data) return transport_.accept(receive.peer_, *offer, receive);
  if (offer) transport_.refuse(receive.peer_, *offer, Errc::ok);
  receive.received(lost ? Errc::peer_failed : Errc::ok);
}

// The arrival is not, or no longer, in the matcher.
void Pml::drop(Arrival& arrival, Errc reason) {
  arrival.dropped = true;
  if (arrival.arriving) return;
  if (arrival.offer) transport_.refuse(arrival.peer, *arrival.offer, reason);
  release(arrival);
}

void Arrival::received(Errc result) {
  arriving = false;
  lost = result != Errc::ok;
  if (taker) return pml_.consume(*taker, *this);
  if (dropped) pml_.release(*this);
}

void Pml::on_eager(Peer from, ConstBytes message) {
  const auto envelope = take<Envelope>(message);
  if (Transfer* receive = match(from, envelope, message.size())) [[likely]] {
    receive->scatter(0, message);
    budget_.give_back(from, message.size());
    return receive->received(Errc::ok);
  }
  if (is_revoked(envelope.context)) return budget_.give_back(from, message.size());
  Arrival& arrival = keep(from, envelope, message.size(), true);
  copy_bytes(arrival.data, message.data(), message.size());
  matcher_.add(arrival);
}

Sink* Pml::on_eager_bulk(Peer from, ConstBytes header, std::size_t size) {
  const auto envelope = take<Envelope>(header);
  if (size > pml_wire::max_eager_bytes) fail(Errc::protocol, "it sent %zu bytes that nobody asked for", size);
  Transfer* receive = match(from, envelope, size);
  if (receive || is_revoked(envelope.context)) {
    budget_.give_back(from, size);
    return receive;
  }
  Arrival& arrival = keep(from, envelope, size, true);
  arrival.arriving = true;
  matcher_.add(arrival);
  return &arrival;
}

void Pml::on_offer(Peer from, ConstBytes header, std::size_t size, BulkNumber number) {
  using enum pml_wire::Offered;
  const auto envelope = take<Envelope>(header);
  const auto how = take<pml_wire::Offered>(header);
  const bool has_data = how == with_data;
  if (how > for_credit || (has_data ? size : header.size()) != 0 ||
      (how == for_credit && size > pml_wire::max_eager_bytes))
    fail(Errc::protocol, "it sent a malformed offer");
  if (has_data) size = header.size();
  if (how == for_credit) budget_.top_up(from, size);

  Transfer* receive = match(from, envelope, size);
  if (receive && !has_data) return transport_.accept(from, number, *receive);
  if (receive || is_revoked(envelope.context)) {
    transport_.refuse(from, number, receive ? Errc::ok : Errc::revoked);
    if (has_data) budget_.give_back(from, size);
    if (!receive) return;
    receive->scatter(0, header);
    return receive->received(Errc::ok);
  }
  Arrival& arrival = keep(from, envelope, size, has_data);
  copy_bytes(arrival.data, header.data(), header.size());
  arrival.offer = number;
  matcher_.add(arrival);
  if (how != for_credit) return;
  arrival.place_in_line = waiting_offers_.insert(waiting_offers_.end(), &arrival);
  take_waiting_offers();
}

void Pml::on_withdraw(Peer from, ConstBytes message) {
  const auto withdrawal = take<pml_wire::Withdrawal>(message);
  Arrival* arrival = matcher_.find_offer(from, withdrawal.number);
  if (!arrival) return;
  matcher_.remove(*arrival);
  drop(*arrival, withdrawal.is_revoked ? Errc::revoked : Errc::cancelled);
}

void Pml::on_credit_returned(Peer from, ConstBytes message) {
  const auto returned = take<pml_wire::Credit>(message);
  budget_.on_returned(from, returned.bytes);
  take_waiting_offers();
  if (returned.is_dialogue) budget_.lend(from, 0);
  budget_.settle(from, returned.is_dialogue != 0);
}

}  // namespace weft
