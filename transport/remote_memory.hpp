// One-sided access to memory that is not mapped here: what all the windows, contexts and files of a process
// share. They post through a ledger each (rma/ledger.hpp). No operation needs a call from its target.
#pragma once

#include <functional>
#include <list>
#include <unordered_map>

#include "transport/region_server.hpp"
#include "transport/rma/ledger.hpp"
#include "transport/segments.hpp"

namespace weft {

struct Pending {
  bool done() const {
    std::erase_if(open, [&](const auto& one) {
      if (one.transport->failed(one.channel->peer())) failed_peer = one.channel->peer();
      return one.channel->is_done(one.ticket);
    });
    return open.empty();
  }

  struct Open {
    Transport* transport;
    rma::Channel* channel;
    rma::Ticket ticket;
  };
  mutable std::vector<Open> open;
  mutable Peer failed_peer = Peer::none;
};

struct Strides {
  std::size_t count;
  std::size_t block_bytes;
  std::ptrdiff_t local_stride_bytes;
  std::ptrdiff_t remote_stride_bytes;
};

class RemoteMemory {
 public:
  RemoteMemory(Transport& transport, Segments* segments);
  RemoteMemory(const RemoteMemory&) = delete;

  Transport& transport() const { return transport_; }
  rma::RegionServer& regions() { return server_; }

  // Lets peers reach a range, which stays valid until withdraw(). A region that many ranks have may take an
  // even `name` that they agree on, such as a context, and they then need no keys.
  RegionKey expose(Bytes range, RegionId name = 0, rma::RegionOwner* owner = nullptr);
  void withdraw(RegionId region);

  // For a network whose card reaches memory. `pinned` says whether any of a range's pages must stay as they
  // are.
  void set_card_hooks(std::function<void(RegionId)> withdrawn, std::function<bool(ConstBytes)> pinned);
  void finish_direct(Peer peer);

  // The former interface, on a ledger of its own, for callers that have yet to move.
  void put(const RemoteAddress& to, ConstBytes data, Pending& pending) {
    track(to.peer, common_.to(to.peer).put({to.region, std::int64_t(to.offset)}, data), pending);
  }
  void get(const RemoteAddress& from, Bytes data, Pending& pending) {
    track(from.peer, common_.to(from.peer).get({from.region, std::int64_t(from.offset)}, data), pending);
  }
  void put_strided(RemoteAddress to, const std::byte* data, const Strides& s, Pending& pending) {
    for (std::size_t i = 0; i < s.count;
         ++i, to.offset += s.remote_stride_bytes, data += s.local_stride_bytes)
      put(to, {data, s.block_bytes}, pending);
  }
  void get_strided(RemoteAddress at, std::byte* data, const Strides& s, Pending& pending) {
    for (std::size_t i = 0; i < s.count;
         ++i, at.offset += s.remote_stride_bytes, data += s.local_stride_bytes)
      get(at, {data, s.block_bytes}, pending);
  }
  void atomic(const RemoteAddress& word, const Atomic& atomic, void* old, Pending& pending) {
    track(word.peer, common_.to(word.peer).atomic({word.region, std::int64_t(word.offset)}, atomic, old),
          pending);
  }
  void flush(Peer peer, Pending& pending) {
    track(peer, common_.to(peer).flush(rma::Where::target), pending);
  }
  void flush_all(Pending& pending) {
    for (const rma::Channel* channel : common_.unsettled()) flush(channel->peer(), pending);
  }
  bool all_applied() const { return common_.is_settled(); }
  void wait(Pending& pending, const WaitNote& note) {
    transport_.engine().wait([&] { return pending.done(); }, note);
    if (pending.failed_peer != Peer::none)
      throw transport_.failure(std::exchange(pending.failed_peer, Peer::none));
  }

 private:
  friend class rma::Channel;

  void track(Peer peer, rma::Ticket ticket, Pending& pending) {
    if (ticket != 0) pending.open.push_back({&transport_, &common_.to(peer), ticket});
  }

  // What is under way names its channel by id, since it may outlast it.
  rma::ChannelId enrol(rma::Channel& channel);
  void forget(rma::ChannelId id);
  rma::Channel* find(rma::ChannelId id);
  rma::Channel* addressee(Peer from, const rma::Reply& reply);
  void finish(rma::ChannelId id, rma::Ticket ticket);
  void expect_direct(Peer peer, rma::ChannelId id, rma::Ticket ticket) {
    direct_[peer].emplace_back(id, ticket);
  }
  // Where a read that only proves a write may land.
  std::byte* scratch() { return &scratch_; }

  void on_reply(Peer from, ConstBytes message);
  Sink* on_long_answer(Peer from, ConstBytes header, std::size_t size);
  void on_failure(Peer lost);

  Transport& transport_;
  rma::RegionServer server_;
  Segments* segments_;
  std::function<void(RegionId)> on_withdrawn_;
  RegionId regions_made_ = 0;
  std::unordered_map<rma::ChannelId, rma::Channel*> channels_;
  rma::Channel* latest_ = nullptr;
  rma::ChannelId channels_made_ = 0;
  std::unordered_map<Peer, std::list<std::pair<rma::ChannelId, rma::Ticket>>> direct_;  // with the card
  std::byte scratch_{};
  rma::Ledger common_{*this, {.kind = WaitNote::Kind::memory}};
};

}  // namespace weft
