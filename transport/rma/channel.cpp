#include "transport/rma/channel.hpp"

#include <algorithm>

#include "transport/plain_body.hpp"
#include "transport/remote_memory.hpp"
#include "transport/rma/ledger.hpp"

namespace weft::rma {
namespace {

// A put of this size is worth a round trip beforehand, to then move without copies.
constexpr std::size_t worth_a_round_trip_bytes = 64 * KiB;
// A target keeps at most twice this for a channel, of requests that it holds back and answers that queue.
constexpr std::size_t checkpoint_bytes = 512 * KiB;
// Any number of origins may wait for one lock.
constexpr std::size_t gated_checkpoint_bytes = 64 * KiB;
// What keeping one message costs besides its bytes, so that tiny ones are limited too.
constexpr std::size_t bookkeeping_bytes = 128;

}  // namespace

Channel::Channel(Ledger& ledger, Peer peer)
    : ledger_(ledger),
      transport_(ledger.memory().transport()),
      peer_(peer),
      id_(ledger.memory().enrol(*this)) {}

Channel::~Channel() { ledger_.memory().forget(id_); }

template <class Done>
void Channel::block(Done&& done) {
  if (!done()) transport_.engine().wait(done, ledger_.note(peer_));
}

Ticket Channel::issue(State state) {
  if (issued_ - retired_ == ticket_mask_) [[unlikely]] {
    std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(2 * (ticket_mask_ + 1)));
    const Ticket old_mask = std::exchange(ticket_mask_, 2 * ticket_mask_ + 1);
    for (Ticket live = retired_ + 1; live <= issued_; ++live) entry(live) = std::move(old[live & old_mask]);
  }
  unsettle();
  entry(++issued_).state = state;
  return issued_;
}

void Channel::finish(Ticket ticket) {
  if (ticket <= retired_) return;
  entry(ticket).state = State::done;
  while (retired_ != issued_ && entry(retired_ + 1).state == State::done) ++retired_;
  settle_if_idle();
}

void Channel::enlist() { ledger_.enlist(*this); }

void Channel::settle_if_idle() {
  if (retired_ == issued_ && !unproven_ && !fault_ && unsettled_index_ != settled &&
      !transport_.failed(peer_))
    ledger_.strike(*this);
}

void Channel::post(const Piece& piece, Urgency urgency) {
  const Request request{piece.place.region,
                        piece.place.offset,
                        id_,
                        static_cast<std::uint16_t>(piece.bytes),
                        static_cast<std::uint8_t>(piece.runs.size()),
                        piece.action};
  written_.reset();
  if (piece.runs.empty() && piece.details.empty())
    return transport_.send(peer_, request_kind, bytes_of(request), piece.operand, urgency);
  std::byte header[max_message_bytes];
  std::memcpy(header, &request, sizeof request);
  std::size_t size = sizeof request;
  for (const ConstBytes part : {std::as_bytes(piece.runs), piece.details}) {
    copy_bytes(header + size, part.data(), part.size());
    size += part.size();
  }
  transport_.send(peer_, request_kind, {header, size}, piece.operand, urgency);
}

Ticket Channel::post_question(const Piece& piece, Landing&& landing, std::size_t answer_bytes,
                              Urgency urgency) {
  const Ticket ticket = asked_ = issue(State::asked);
  entry(ticket).bytes = answer_bytes;
  entry(ticket).landing = std::move(landing);
  unproven_ = false;
  post(piece, urgency);
  if (transport_.failed(peer_)) [[unlikely]]
    abandon();
  return ticket;
}

// Bounds the copies that a channel causes at both ends. Neither wait is for anything that is posted later.
void Channel::pace(std::size_t kept_bytes) {
  if (transport_.congested(peer_)) [[unlikely]]
    block([&, mark = transport_.mark(peer_)] { return transport_.passed(peer_, mark); });
  if ((kept_bytes_ += kept_bytes) < (is_gated() ? gated_checkpoint_bytes : checkpoint_bytes)) [[likely]]
    return;
  kept_bytes_ = 0;
  await_one(std::exchange(checkpoint_, flush(Where::target)));
}

void Channel::send(const Piece& piece, Urgency urgency) {
  if (piece.action == Action::lock) gate_ = held_until_ = issued_ + 1;
  // Nobody needs to know when an epoch's end has arrived.
  if (piece.action != Action::unlock && piece.action != Action::complete) {
    unproven_ = true;
    unsettle();
  }
  // The flush that followed the last lone request will likely follow this one, and can share its write.
  const bool brings_flush = urgency == Urgency::soon && ++unflushed_ == 1 && flushes_each_;
  post(piece, brings_flush ? Urgency::with_next : urgency);
  if (brings_flush) post_question({Action::flush}, {}, 0, Urgency::now);
  pace(may_be_held() ? piece.operand.size() + piece.runs.size_bytes() + bookkeeping_bytes : 0);
}

Ticket Channel::ask(const Piece& piece, Landing landing, Urgency urgency) {
  const Ticket ticket = post_question(piece, std::move(landing), piece.bytes, urgency);
  pace(piece.bytes + piece.runs.size_bytes() + bookkeeping_bytes);
  return ticket;
}

std::optional<Ticket> Channel::try_direct(const DirectAccess& access) {
  Link& link = transport_.link(peer_);
  if (!link.reaches_memory) [[likely]]
    return std::nullopt;
  const bool writes = access.type == DirectAccess::Type::put;
  const bool is_copied = writes && access.size <= link.copied_put_bytes;
  if ((writes && !is_copied && access.size <= max_piece_bytes) || may_be_held() ||
      transport_.congested(peer_) || !link.post_direct(access))
    return std::nullopt;
  // The card's word that a write has ended does not mean that the target's memory holds it.
  unproven_ = writes;
  written_ =
      writes ? std::optional(Place{access.region, static_cast<std::int64_t>(access.offset)}) : std::nullopt;
  unsettle();
  if (is_copied) return 0;
  ledger_.memory().expect_direct(peer_, id_, issue(State::moving));
  if (!writes) last_read_ = issued_;
  return issued_;
}

Ticket Channel::put(const Place& to, ConstBytes data) {
  const bool has_passed = !is_gated() || (data.size() >= worth_a_round_trip_bytes && await_gate());
  if (const auto direct =
          try_direct({DirectAccess::Type::put, to.region, static_cast<std::uint64_t>(to.offset),
                      const_cast<std::byte*>(data.data()), data.size()}))
    return *direct;
  if (data.size() <= max_piece_bytes || !has_passed) {
    for (Place at = to; !data.empty(); at.offset += max_piece_bytes) {
      const ConstBytes part = data.first(std::min(data.size(), max_piece_bytes));
      send({Action::put, at, part.size(), part},
           part.size() == data.size() ? Urgency::soon : Urgency::with_next);
      data = data.subspan(part.size());
    }
    return 0;
  }
  const Ticket ticket = issue(State::moving);
  held_until_ = ticket + 1;
  unproven_ = true;
  written_.reset();
  const auto sent = [&memory = ledger_.memory(), id = id_, ticket](Errc) { memory.finish(id, ticket); };
  transport_.send_bulk(peer_, request_kind, bytes_of(Request{to.region, to.offset, id_, 0, 0, Action::put}),
                       make_source(data.data(), sent), data.size());
  pace(bookkeeping_bytes);
  return ticket;
}

Ticket Channel::get(const Place& from, Bytes data) {
  if (const auto direct = try_direct({DirectAccess::Type::get, from.region,
                                      static_cast<std::uint64_t>(from.offset), data.data(), data.size()}))
    return *direct;
  // Behind a lock request it can travel with the flush or unlock that follows.
  const Urgency urgency = is_gated() ? Urgency::with_next : Urgency::now;
  if (data.size() <= max_piece_bytes) return ask({Action::get, from, data.size()}, {data.data()}, urgency);
  const std::uint64_t size = data.size();
  const Ticket ticket = last_read_ =
      post_question({Action::long_get, from, 0, bytes_of(size)}, {data.data()}, size, Urgency::now);
  pace(bookkeeping_bytes);
  return ticket;
}

Ticket Channel::atomic(const Place& word, const Atomic& atomic, void* old_value) {
  auto* old = static_cast<std::byte*>(old_value);
  if (old && atomic.width == 8 && (atomic.op == AtomicOp::add || atomic.op == AtomicOp::compare_swap)) {
    const auto type =
        atomic.op == AtomicOp::add ? DirectAccess::Type::fetch_add : DirectAccess::Type::compare_swap;
    if (const auto direct = try_direct({type, word.region, static_cast<std::uint64_t>(word.offset), old, 8,
                                        atomic.operand, atomic.compare}))
      return *direct;
  }
  const Update update{atomic.operand, atomic.compare, static_cast<std::uint64_t>(atomic.op)};
  if (old) return ask({Action::fetch, word, atomic.width, bytes_of(update)}, {old});
  send({Action::update, word, atomic.width, bytes_of(update)});
  return 0;
}

// The answer is asked for now, so that the gate is usually open again by the next long put.
void Channel::fence() {
  if (!may_be_held()) return;
  gate_ = held_until_;
  if (asked_ < gate_) post_question({Action::flush}, {}, 0, Urgency::with_next);
}

Ticket Channel::flush(Where where) {
  if (where == Where::target && unflushed_ != 0) flushes_each_ = std::exchange(unflushed_, 0) == 1;
  if (where == Where::origin || !unproven_) return issued_;
  if (written_ && try_direct({DirectAccess::Type::get, written_->region,
                              static_cast<std::uint64_t>(written_->offset), ledger_.memory().scratch(), 1}))
    return issued_;
  return post_question({Action::flush}, {}, 0, Urgency::now);
}

void Channel::await(Ticket flush) {
  block([&] { return retired_ >= flush; });
}

void Channel::await_one(Ticket ticket) {
  block([&] { return is_done(ticket); });
}

bool Channel::await_gate() {
  const Ticket gate = gate_;
  if (asked_ < gate) post_question({Action::flush}, {}, 0, Urgency::now);
  block([&] { return answered_ >= gate; });
  return proven_ >= gate;
}

// What the target does not hold back, it has answered before a later question of another channel.
bool Channel::try_gate() {
  const Ticket gate = gate_;
  if (proven_ >= gate) return true;
  if (asked_ < gate) post_question({Action::flush}, {}, 0, Urgency::with_next);
  Ledger other(ledger_.memory(), ledger_.note(peer_));
  Channel& beside = other.to(peer_);
  beside.await(beside.ask({Action::flush}, {}));
  return proven_ >= gate;
}

void Channel::check(Ticket ticket) {
  if (transport_.failed(peer_)) throw transport_.failure(peer_);
  if (const auto refusal = refused_.extract(ticket)) ledger_.raise(peer_, refusal.mapped());
}

void Channel::report() {
  if (transport_.failed(peer_)) [[unlikely]] {
    if (unsettled_index_ != settled) ledger_.strike(*this);
    throw transport_.failure(peer_);
  }
  const std::optional<Fault> fault = std::exchange(fault_, std::nullopt);
  settle_if_idle();
  if (fault) ledger_.raise(peer_, *fault);
}

// The ticket of the oldest question that is still open. An answer of `bytes` has begun to arrive, or a fault.
Ticket Channel::take_answer(std::optional<std::size_t> bytes) {
  Ticket ticket = std::max(answered_, retired_) + 1;
  while (ticket <= asked_ && entry(ticket).state != State::asked) ++ticket;
  if (ticket > asked_ || (bytes && *bytes != entry(ticket).bytes))
    fail(Errc::protocol, "it sent an answer that fits no request");
  if (bytes) proven_ = ticket;
  return answered_ = ticket;
}

void Channel::on_reply(const Reply& reply, ConstBytes body) {
  if (reply.failed) [[unlikely]] {
    const auto fault = take<Fault>(body);
    if (!fault_) fault_ = fault;
    unsettle();
    if (!reply.is_answer) return;
    refused_[take_answer(std::nullopt)] = fault;
    if (fault.reason == Fault::Reason::outside) proven_ = answered_;
  } else if (Landing& landing = entry(take_answer(body.size())).landing; landing.unpacker) {
    landing.unpacker->unpack(landing.offset, body);
  } else if (!body.empty()) {
    copy_bytes(landing.data + landing.offset, body.data(), body.size());
  }
  entry(answered_).landing.unpacker = nullptr;
  finish(answered_);
}

// What the peer had not applied stays unsettled, so that the next flush reports the failure.
void Channel::abandon() {
  for (Entry& lost : entries_) lost = {};
  retired_ = answered_ = issued_;
}

}  // namespace weft::rma
