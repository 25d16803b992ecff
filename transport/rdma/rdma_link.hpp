// Both directions of the RDMA connection to one peer.
//
// Messages travel in *packets*: a word of returned credits, and then frames as on TCP. A packet with frames
// costs a credit, which comes back once they have been handled. The ends also trade *notices*. With those,
// the receiver of a long stream *pulls* it by RDMA read, and the origin of puts and gets obtains *keys* to
// the peer's regions.
#pragma once

#include <optional>
#include <vector>

#include "transport/rdma/setup.hpp"

namespace weft::rdma {

class RdmaLink;

struct Commons {
  Transport& transport;
  RemoteMemory& memory;
  Registrations registrations;
  std::vector<RdmaLink*> writers;  // those with something left to post or to report
  bool polling = false;
};

class RdmaLink final : public Link {
 public:
  RdmaLink(Commons& commons, Peer peer) : commons_(commons), peer_(peer) {}

  const char* name() const override { return "rdma"; }
  std::byte* reserve(std::size_t bytes) override;
  void commit(Kind kind, std::size_t bytes, Urgency urgency) override;
  void lend(OutgoingBulk& bulk, bool is_offer) override;
  Fetch fetch(IncomingBulk& bulk, bool is_mutual) override;
  bool post_direct(const DirectAccess& access) override;
  void abandon() override;

  // The rest is for the network. What throws Error fails the peer.
  QueuePair& create_pair(Card& card, const Port& port, std::uint32_t id);
  QueuePair* pair() const { return pair_.get(); }
  Peer peer() const { return peer_; }
  void open(const Terms& theirs);
  void on_packet(ConstBytes packet);
  void on_work_done(const ibv_wc& completion);
  // Posts what has waited, and returns whether there was any.
  bool flush();
  // Takes the link off the list of writers, unless it has more to post.
  bool retire_as_writer();

 private:
  enum NoticeKind : Kind { key_wanted = first_kind::link, key };
  struct Notice {
    std::uint64_t address;  // 0 in a key that is refused
    std::uint64_t size;
    RegionId region;
    std::uint64_t offset;
    std::uint32_t remote_key;
    std::uint32_t stream_kind;  // an offer has this, and the stream's header after it
  };
  struct RemoteKey {
    std::uint64_t address = 0;  // 0 while there is no answer, or after a refusal
    std::uint32_t value = 0;
  };

  bool start_packet();
  void seal_packet();
  bool owes_credits() const { return owed_ > 0 && owed_ >= pair_->terms().window / 2U; }
  void enlist_as_writer();
  void notify(NoticeKind kind, const Notice& notice = {});
  void on_notice(Kind kind, ConstBytes frame);

  // In zero_copy.cpp.
  void on_key_wanted(const Notice& wish);
  const RangeIndex<RemoteKey>::Entry* find_key(const DirectAccess& access);

  Commons& commons_;
  Peer peer_;
  Card* card_ = nullptr;
  Terms theirs_{};
  bool open_ = false;
  bool is_writer_ = false;

  std::byte* packet_ = nullptr;
  std::size_t packet_bytes_ = 0;
  unsigned credits_ = 0;
  std::uint32_t owed_ = 0;
  std::vector<std::pair<NoticeKind, Notice>> notices_;

  RangeIndex<RemoteKey> keys_;
  std::unique_ptr<QueuePair> pair_;  // last, so that the card stops before memory is let go
};

}  // namespace weft::rdma
