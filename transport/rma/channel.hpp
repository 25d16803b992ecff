// What one window, context or file has posted to one peer, and how much of that is known to be done.
//
// The target applies a channel's requests in order, and holds them back while the body of an earlier put is
// arriving or a lock is not yet granted. It cannot hold back a body, or what a card does. So those wait here,
// at the *gate*, which a lock request or a fence shuts and a later answer opens.
//
// Posts may wait for room, and other threads may post meanwhile. Handlers must not post.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/ref.hpp"
#include "transport/atomic.hpp"
#include "transport/memory_wire.hpp"
#include "transport/transport.hpp"

namespace weft {
class RemoteMemory;
}

namespace weft::rma {

class Ledger;

// Stands for an operation until its local buffer is free or filled. Ticket 0 is done from the start.
using Ticket = std::uint64_t;

// Where a flush wants operations to be complete.
enum class Where : std::uint8_t { origin, target };

struct Place {
  RegionId region;
  std::int64_t offset;
};

// One request. With `runs`, their offsets count from the start of the region.
struct Piece {
  Action action;
  Place place;
  std::size_t bytes = 0;  // that it touches, and that its answer has
  ConstBytes operand;
  ConstBytes details;
  std::span<const Run> runs;
};

// Takes fetched bytes that do not lie in one piece.
class Unpacker : public Counted {
 public:
  virtual ~Unpacker() = default;
  virtual void unpack(std::size_t offset, ConstBytes in) = 0;
};

// Where an answer goes: to `offset` of the unpacker if there is one, and otherwise of `data`.
struct Landing {
  std::byte* data = nullptr;
  std::size_t offset = 0;
  Ref<Unpacker> unpacker;
};

class Channel {
 public:
  Channel(Ledger& ledger, Peer peer);
  Channel(const Channel&) = delete;
  ~Channel();

  Peer peer() const { return peer_; }

  // A card carries these out where it can. Short puts and updates are batched, and are done at once.
  Ticket put(const Place& to, ConstBytes data);
  Ticket get(const Place& from, Bytes data);
  // `old_value`, unless null, receives atomic.width bytes.
  Ticket atomic(const Place& word, const Atomic& atomic, void* old_value);
  // These always go as messages. The first is for actions that have no answer.
  void send(const Piece& piece, Urgency urgency = Urgency::soon);
  Ticket ask(const Piece& piece, Landing landing, Urgency urgency = Urgency::now);
  // Later puts land after earlier ones. Without this only long ones may pass each other.
  void fence();

  // Whether the target may still be holding something back, so that a fence has work to do.
  bool may_be_held() const { return proven_ < held_until_; }
  // Whether a flush at the target would send something.
  bool needs_proof() const { return unproven_; }
  bool is_done(Ticket ticket) const { return ticket <= retired_ || entry(ticket).state == State::done; }
  // Waits for one operation, and throws if it has failed or the peer has.
  void wait(Ticket ticket) {
    if (!is_done(ticket)) await_one(ticket);
    if (transport_.failed(peer_) || !refused_.empty()) [[unlikely]]
      check(ticket);
  }

  // The next five throw nothing: report() does.
  // Begins a flush. What was posted before it, and nothing later, is complete once await() returns for this.
  Ticket flush(Where where);
  void await(Ticket flush);
  // Waits until the gate as it stands is open, or the lock was refused. Returns which.
  bool await_gate();
  // Waits only until the target has seen all that was posted. Returns whether the gate is open by then.
  bool try_gate();
  // Waits for the gets that may read the target's memory after later requests have been applied.
  void await_reads() { await(last_read_); }
  // Throws the peer's failure, or the first fault since the last report.
  void report();
  // Makes the ledger's next flush look at this channel.
  void unsettle() {
    if (unsettled_index_ == settled) enlist();
  }

 private:
  friend class weft::RemoteMemory;
  friend class Ledger;

  static constexpr std::size_t settled = SIZE_MAX;

  enum class State : std::uint8_t { asked, moving, done };
  struct Entry {
    State state = State::done;
    std::size_t bytes = 0;
    Landing landing;
  };

  Entry& entry(Ticket ticket) { return entries_[ticket & ticket_mask_]; }
  const Entry& entry(Ticket ticket) const { return entries_[ticket & ticket_mask_]; }
  Ticket issue(State state);
  void finish(Ticket ticket);
  void enlist();
  void settle_if_idle();

  bool is_gated() const { return proven_ < gate_; }
  void post(const Piece& piece, Urgency urgency);
  Ticket post_question(const Piece& piece, Landing&& landing, std::size_t answer_bytes, Urgency urgency);
  void pace(std::size_t kept_bytes);
  std::optional<Ticket> try_direct(const DirectAccess& access);

  void await_one(Ticket ticket);
  void check(Ticket ticket);
  template <class Done>
  void block(Done&& done);

  // For RemoteMemory.
  Ticket take_answer(std::optional<std::size_t> bytes);
  void on_reply(const Reply& reply, ConstBytes body);
  void abandon();

  Ledger& ledger_;
  Transport& transport_;
  const Peer peer_;
  const ChannelId id_;
  std::size_t unsettled_index_ = settled;

  std::vector<Entry> entries_;  // a ring of those after retired_
  Ticket ticket_mask_ = 0;
  Ticket issued_ = 0;
  Ticket retired_ = 0;   // it and all before it are done
  Ticket asked_ = 0;     // the newest that wants an answer
  Ticket answered_ = 0;  // the newest whose answer has begun to arrive
  Ticket proven_ = 0;    // the same, without refusals
  Ticket held_until_ = 0;
  Ticket gate_ = 0;
  Ticket last_read_ = 0;
  bool flushes_each_ = false;
  std::uint64_t unflushed_ = 0;   // requests with no answer of their own, since the latest flush
  bool unproven_ = false;         // no ticket stands for the newest write
  std::optional<Place> written_;  // by the card, if that was the newest operation

  std::size_t kept_bytes_ = 0;  // that the target may have to keep, since the checkpoint
  Ticket checkpoint_ = 0;
  std::optional<Fault> fault_;
  std::map<Ticket, Fault> refused_;
};

}  // namespace weft::rma
