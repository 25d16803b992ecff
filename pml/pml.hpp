// Tagged messages: matching, and the eager and rendezvous protocols. Everything here needs the engine held.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "pml/budget.hpp"
#include "pml/group.hpp"
#include "pml/matcher.hpp"
#include "pml/transfer.hpp"
#include "pml/wire.hpp"
#include "transport/transport.hpp"

namespace weft {

enum class SendMode : std::uint8_t { standard, synchronous };

struct Probe {
  Envelope envelope;
  std::size_t bytes;
  Peer peer;
};

class Pml {
 public:
  struct QueueLengths {
    std::size_t posted;
    std::size_t unexpected;
    std::size_t unexpected_bytes;
  };

  explicit Pml(Transport& transport);
  ~Pml();

  Transport& transport() const { return transport_; }
  Engine& engine() const { return transport_.engine(); }

  ContextId make_context();
  // Sends count in the engine's profile from now on.
  void start_profile() { profiling_ = true; }

  // Sends a small message with no Transfer. Returns false, having done nothing, if that is not possible now.
  [[gnu::always_inline]] bool try_send(Peer to, const Envelope& envelope, const Buffer& data) {
    if (data.size > short_message_bytes || profiling_) [[unlikely]]
      return try_send_carefully(to, envelope, data);
    return post_small(to, envelope, data);
  }
  void start_send(Transfer& transfer, Peer to, const Envelope& envelope, const Buffer& data,
                  SendMode mode = SendMode::standard);
  // `from` is the peer that has rank wanted.source, or Peer::none for any_source. No failure ends a receive
  // from any source that is still unmatched: its owner knows whose messages it awaits, and cancels it.
  void start_receive(Transfer& transfer, Peer from, const Envelope& wanted, const Buffer& data) {
    transfer.begin(Transfer::Stage::posted, from, wanted, data);
    if (matcher_.has_arrivals() || troubled_) return match_or_post(transfer);
    matcher_.post(transfer);
  }
  // Asks for an unmatched send or receive to end as cancelled. It ends either way, with no call from its
  // peer. Not for handlers.
  void cancel(Transfer& transfer);
  // All that is unmatched on a context, now or later, ends with Errc::revoked, and its messages are dropped.
  void revoke(ContextId context);

  // The first message that such a receive would match. This does not poll.
  std::optional<Probe> probe(const Envelope& wanted);
  // Takes that message out of matching, or returns null. It must then be received.
  Arrival* claim(const Envelope& wanted);
  void start_receive(Transfer& transfer, Arrival& claimed, const Buffer& data);

  // For the hang report, the checking mode and tools.
  std::vector<UnmatchedMessage> unmatched_messages(std::size_t at_most) const;
  QueueLengths queue_lengths() const {
    return {matcher_.receive_count(), matcher_.arrival_count(), unexpected_bytes_};
  }

 private:
  // The credit that this rank has with a receiver.
  struct Purse {
    std::int32_t credit = base_credit;  // 0 while sends are queued, so that none overtakes them
    bool denied = false;                // the receiver has said that it has no more
  };
  // Sends that wait for the answer to a wish for credit.
  struct Backlog {
    Queue sends;
    std::int32_t credit = 0;
  };

  [[gnu::always_inline]] bool post_small(Peer to, const Envelope& envelope, const Buffer& data) {
    std::int32_t& credit = purses_[to].credit;
    if (credit < credit_for(data.size)) [[unlikely]]
      return false;
    const auto fill = [&](std::byte * room) __attribute__((always_inline)) {
      credit -= credit_for(data.size);
      // The reader is polling the first line, so that is written last.
      data.read(0, {room + sizeof envelope, data.size});
      envelope.store_to(room);
    };
    return transport_.try_send(to, pml_wire::eager, sizeof envelope + data.size, Urgency::now, fill);
  }
  bool is_revoked(ContextId context) const { return troubled_ && revoked_.contains(context); }

  // send.cpp
  bool try_send_carefully(Peer to, Envelope envelope, const Buffer& data);
  bool suits_message(Peer to, std::size_t size);
  bool launch(Transfer& send, std::int32_t& credit);
  void offer(Transfer& send, pml_wire::Offered how);
  void withdraw(Transfer& send, Errc reason);
  void on_credit(Peer from, ConstBytes message);
  void on_credit_recalled(Peer from, ConstBytes message);

  // receive.cpp
  void match_or_post(Transfer& receive);
  Transfer* match(Peer from, const Envelope& envelope, std::size_t size);
  Arrival& keep(Peer from, const Envelope& envelope, std::size_t size, bool with_data);
  void consume(Transfer& receive, Arrival& arrival);
  void drop(Arrival& arrival, Errc reason);
  void release(Arrival& arrival);
  void take_waiting_offers();
  void on_eager(Peer from, ConstBytes message);
  Sink* on_eager_bulk(Peer from, ConstBytes header, std::size_t size);
  void on_offer(Peer from, ConstBytes header, std::size_t size, BulkNumber number);
  void on_withdraw(Peer from, ConstBytes message);
  void on_credit_returned(Peer from, ConstBytes message);

  template <class Ends>
  void end_receives(Ends ends, Errc reason);
  void on_failure(Peer peer);

  friend class Arrival;

  Transport& transport_;
  bool profiling_ = false;
  bool troubled_ = false;  // a peer has failed, or a context is revoked
  PeerMap<Purse> purses_;
  Matcher matcher_;
  Budget budget_{transport_};
  std::unordered_map<Peer, Backlog> backlogs_;
  std::list<Arrival*> waiting_offers_;  // those made for lack of credit, until there is room for their data
  std::size_t unexpected_bytes_ = 0;
  std::vector<void*> spare_arrivals_;
  std::unordered_set<ContextId> revoked_;
  std::uint64_t contexts_made_ = 0;
};

}  // namespace weft
