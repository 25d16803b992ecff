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

 private:
  friend class rma::Channel;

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
};

}  // namespace weft
