// The channels of one window, context or file, and which of them have work outstanding. Everything here needs
// the engine held, except where said.
//
//   Channel& channel = ledger.to(peer);
//   channel.put({region, offset}, data);
//   ledger.complete(Where::target);
#pragma once

#include <atomic>
#include <functional>
#include <unordered_map>
#include <vector>

#include "transport/rma/channel.hpp"

namespace weft::rma {

class Ledger {
 public:
  // Throws the error for a request that a peer has refused.
  using Explain = std::function<void(Peer, const Fault&)>;

  // `note` is for the hang report.
  Ledger(RemoteMemory& memory, const WaitNote& note, Explain explain = {})
      : memory_(memory), note_(note), explain_(std::move(explain)) {}
  Ledger(const Ledger&) = delete;

  RemoteMemory& memory() const { return memory_; }
  WaitNote note(Peer peer) const;
  // It is made on first use, and lasts as long as the ledger.
  Channel& to(Peer peer) { return latest_ && latest_->peer() == peer ? *latest_ : open(peer); }
  Channel* find(Peer peer);

  // This one needs no engine.
  bool is_settled() const { return is_settled_.load(std::memory_order_acquire); }
  // A copy, since other threads may post and flush during a wait.
  std::vector<Channel*> unsettled() const { return unsettled_; }

  // Waits for what has been posted so far, on all of the channels at once. This throws nothing.
  static void await(std::span<Channel* const> channels, Where where);
  // Reports on each of them, and throws the first error.
  static void report(std::span<Channel* const> channels);
  static void complete(std::span<Channel* const> channels, Where where) {
    await(channels, where);
    report(channels);
  }
  void complete(Where where);

 private:
  friend class Channel;

  Channel& open(Peer peer);
  void enlist(Channel& channel);
  void strike(Channel& channel);
  [[noreturn]] void raise(Peer peer, const Fault& fault) const;

  RemoteMemory& memory_;
  WaitNote note_;
  Explain explain_;
  std::unordered_map<Peer, Channel> channels_;
  Channel* latest_ = nullptr;
  std::vector<Channel*> unsettled_;
  std::atomic<bool> is_settled_ = true;
};

}  // namespace weft::rma
