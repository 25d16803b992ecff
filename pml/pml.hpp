// Tagged messages: matching, and the eager and rendezvous protocols. Everything here needs the engine held.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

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
  explicit Pml(Transport& transport);
  ~Pml();

  Transport& transport() const { return transport_; }
  Engine& engine() const { return transport_.engine(); }

  ContextId make_context();
  // Sends count in the engine's profile from now on.
  void start_profile() { ++unusual_; }

  // Sends a small message with no Transfer. Returns false, having done nothing, if that is not possible now.
  [[gnu::always_inline]] bool try_send(Peer to, const Envelope& envelope, const Buffer& data) {
    std::uint16_t& allowance = allowances_[index_of(to)];
    if (data.size > short_message_bytes || unusual_ || allowance == 0) [[unlikely]]
      return try_send_carefully(to, envelope, data);
    --allowance;
    return post_small(to, envelope, data);
  }
  void start_send(Transfer& transfer, Peer to, const Envelope& envelope, const Buffer& data,
                  SendMode mode = SendMode::standard);
  // `from` is the peer that has rank wanted.source, or Peer::none for any_source. A receive from any source
  // ends with peer_failed when any peer fails.
  void start_receive(Transfer& transfer, Peer from, const Envelope& wanted, const Buffer& data) {
    transfer.begin(Transfer::Stage::posted, from, wanted, data);
    if (matcher_.has_arrivals() || transport_.any_failed()) return match_or_post(transfer);
    matcher_.post(transfer);
  }
  // Asks for an unmatched send or receive to end as cancelled. It ends either way, with no call from its
  // peer.
  void cancel(Transfer& transfer);

  // The first message that such a receive would match. This does not poll.
  std::optional<Probe> probe(const Envelope& wanted);
  // Takes that message out of matching, or returns null. It must then be received.
  Arrival* claim(const Envelope& wanted);
  void start_receive(Transfer& transfer, Arrival& claimed, const Buffer& data);

  // For the hang report and the checking mode.
  std::vector<UnmatchedMessage> unmatched_messages(std::size_t at_most) const;

 private:
  // What there is to remember of a peer beyond small messages.
  struct Partner {
    Queue queued;                // sends that wait for the link
    Queue matched;               // sends whose data waits for the link
    Queue cleared;               // receives whose data has been asked for, in the order it will come
    bool holds_us_back = false;  // its budget is spent, so messages to it are only announced
    bool held_back = false;
    bool owes_present = false;
  };

  [[gnu::always_inline]] bool post_small(Peer to, const Envelope& envelope, const Buffer& data) {
    const auto fill = [&](std::byte * room) __attribute__((always_inline)) {
      // The reader is polling the first line, so that is written last.
      data.read(0, {room + sizeof envelope, data.size});
      envelope.store_to(room);
    };
    return transport_.try_send(to, pml_wire::eager, sizeof envelope + data.size, Urgency::now, fill);
  }

  // send.cpp
  bool try_send_carefully(Peer to, Envelope envelope, const Buffer& data);
  bool suits_message(Peer to, std::size_t size);
  bool held_back_by(Peer peer) const;
  bool take_turn(Peer to);
  void launch(Transfer& send);
  void offer(Transfer& send, bool with_data);
  Transfer& redeem(Peer from, std::uint64_t ticket);
  void cancel_send(Transfer& send);
  void on_clear(Peer peer);
  void on_matched(Peer from, ConstBytes message);
  void on_withdrawn(Peer from, ConstBytes message);
  void on_hold_back(Peer from, ConstBytes message);
  void on_roll_call(Peer from, ConstBytes message);
  void on_present(Peer from, ConstBytes message);
  void fail_sends(Peer peer, std::vector<Transfer*>& ended);

  // receive.cpp
  void match_or_post(Transfer& receive);
  Transfer* match(Peer from, const Envelope& envelope, std::size_t size);
  Arrival& keep(Peer from, const Envelope& envelope, std::size_t size, bool with_data,
                std::uint32_t ticket = Arrival::no_ticket);
  void consume(Transfer& receive, Arrival& arrival);
  void release(Arrival& arrival);
  void acknowledge(Transfer& receive, std::uint64_t ticket, bool wants_data);
  void on_eager(Peer from, ConstBytes message);
  Sink* on_eager_stream(Peer from, ConstBytes header, std::size_t size);
  void on_offer(Peer from, ConstBytes message);
  Sink* on_data_stream(Peer from, std::size_t size);
  void on_withdraw(Peer from, ConstBytes message);
  void fail_receives(Peer peer, std::vector<Transfer*>& ended);

  void on_failure(Peer peer);

  friend class Arrival;

  Transport& transport_;
  int unusual_ = 0;  // reasons that a small send needs a second look: holding back, draining, profiling
  Peer draining_ = Peer::none;             // the peer whose queued sends are being launched
  std::vector<std::uint16_t> allowances_;  // by peer: how many more messages until the next roll call
  Matcher matcher_;
  std::unordered_map<Peer, Partner> partners_;
  std::vector<Transfer*> offered_;  // by ticket
  std::vector<std::uint32_t> free_tickets_;
  std::size_t unexpected_bytes_ = 0;
  std::vector<Peer> held_back_;
  std::vector<void*> spare_arrivals_;
  std::uint64_t contexts_made_ = 0;
};

}  // namespace weft
