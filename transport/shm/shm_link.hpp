// This rank's dealings with one peer of its host: its way into that peer's inbox, and the bodies that come
// from there.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "transport/segments.hpp"
#include "transport/shm/cells.hpp"
#include "transport/shm/copy_choice.hpp"
#include "transport/shm/direct_copy.hpp"
#include "transport/transport.hpp"

namespace weft::shm {

class ShmLink;

// What the links of a rank have in common.
struct Commons {
  Transport& transport;
  Inbox& inbox;
  SharedCopies shared_copies{inbox};
  std::vector<ShmLink*> with_chores;
};

class ShmLink final : public Link {
 public:
  // It takes what the peer sends at once, and posts once it is attached to the peer's inbox.
  ShmLink(Commons& commons, Peer peer);
  void attach(PeerMapping inbox, Fd doorbell);

  const char* name() const override { return "shm"; }
  std::byte* reserve(std::size_t bytes) override;
  void commit(Kind kind, std::size_t bytes, Urgency urgency) override;
  Push push(OutgoingBulk& bulk) override;
  void lend(OutgoingBulk& bulk, bool is_offer) override;
  Fetch fetch(IncomingBulk& bulk, bool is_mutual) override;
  void wake() override {
    if (inbox_ && inbox_->asleep.load(std::memory_order_relaxed)) [[unlikely]]
      ring_doorbell();
  }
  void abandon() override;

  // The rest is for the network.
  Peer peer() const { return peer_; }
  bool process_has_ended() const;
  // For ring_recalled, ring_piece and help_wanted. Throws on nonsense.
  void on_notice(Kind kind, ConstBytes payload);
  // Tries to do what the notices have asked for. Returns whether any of it got done.
  bool do_chores();
  bool has_chores() const { return must_return_ring_ || !invitations_.empty(); }

  // The ring that the peer writes, in this rank's inbox; or no_ring.
  void set_opposite_ring(std::uint32_t index);
  // Asks for that ring back, or returns false for "try later".
  bool recall_opposite_ring();

  bool ended_body_in_this_poll() const { return body_end_poll_count_ == engine_.poll_count(); }
  // A message from the peer has come. If one went the other way before it, another probably will, and its
  // line can be on its way here in the meantime.
  void expect_reply() {
    if (position_when_heard_ == position_) return;
    position_when_heard_ = position_;
    if (ring_ && !posted_in_this_poll()) prefetch_to_write(ring_->at(position_));
  }

 private:
  struct SizeTiming {
    CopyChoice choice;
    std::optional<Copy> led;   // the way for this side's next body
    int bodies_to_follow = 0;  // for how many more this side takes the peer's choice
    int bodies_to_skip = 0;
    Copy last_way = Copy::untimed;
    float last_ns_per_byte = 0;
  };
  struct Timing {
    std::array<SizeTiming, size_classes> sizes;
    std::size_t last_long_class = first_long_class;
    std::int64_t last_end_ns = 0;
  };

  // shm_link.cpp
  bool posted_in_this_poll() const { return burst_poll_count_ == engine_.poll_count(); }
  std::byte* reserve_without_ring(std::size_t bytes);
  bool take_ring();
  bool return_ring();
  void prefetch_for_next(std::size_t bytes);
  template <class Notice>
  bool notify(Kind kind, const Notice& notice);
  void ring_doorbell();

  // bodies.cpp
  std::byte* data_of(Shuttle shuttle) const;
  void on_piece(ConstBytes payload);
  bool start_fetch(IncomingBulk& bulk, bool is_mutual);
  Timing& timing();
  bool leads() const;
  Copy way_to_receive(std::size_t size_class);
  void time_body(std::size_t size, Copy way);

  const Engine& engine_;
  Inbox* inbox_ = nullptr;
  Ring* ring_ = nullptr;
  std::uint64_t position_ = 0;
  std::uint64_t next_position_ = 0;
  std::uint64_t position_when_heard_ = 0;
  std::uint64_t room_to_ = 0;
  std::uint64_t stale_payload_to_ = 0;  // up to here, a line may start with old data instead of an old header
  std::uint32_t burst_poll_count_ = 0;
  std::uint32_t body_end_poll_count_ = 0;
  unsigned burst_length_ = 0;

  Commons& commons_;
  Peer peer_;
  CellWriter cells_;
  std::size_t lines_without_ring_ = 0;
  std::uint32_t ring_index_ = no_ring;
  std::uint32_t opposite_index_ = no_ring;
  bool must_return_ring_ = false;
  std::vector<Shuttle> shuttles_;
  DirectCopy direct_;
  std::vector<Invitation> invitations_;
  std::unique_ptr<Timing> timing_;
  PeerMapping mapping_;
  Fd doorbell_;
};

template <class Notice>
bool ShmLink::notify(Kind kind, const Notice& notice) {
  std::byte* room = reserve(sizeof notice);
  if (!room) return false;
  std::memcpy(room, &notice, sizeof notice);
  commit(kind, sizeof notice, Urgency::now);
  return true;
}

}  // namespace weft::shm
