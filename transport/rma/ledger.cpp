#include "transport/rma/ledger.hpp"

#include "transport/remote_memory.hpp"

namespace weft::rma {

WaitNote Ledger::note(Peer peer) const {
  WaitNote note = note_;
  note.peer = peer;
  return note;
}

Channel& Ledger::open(Peer peer) {
  return *(latest_ = &channels_.try_emplace(peer, *this, peer).first->second);
}

Channel* Ledger::find(Peer peer) {
  const auto found = channels_.find(peer);
  return found == channels_.end() ? nullptr : &found->second;
}

void Ledger::enlist(Channel& channel) {
  channel.unsettled_index_ = unsettled_.size();
  unsettled_.push_back(&channel);
  is_settled_.store(false, std::memory_order_relaxed);
}

void Ledger::strike(Channel& channel) {
  Channel* last = unsettled_.back();
  unsettled_[last->unsettled_index_ = channel.unsettled_index_] = last;
  unsettled_.pop_back();
  channel.unsettled_index_ = Channel::settled;
  is_settled_.store(unsettled_.empty(), std::memory_order_release);
}

void Ledger::await(std::span<Channel* const> channels, Where where) {
  if (channels.size() == 1) return channels[0]->await(channels[0]->flush(where));
  std::vector<Ticket> flushes;
  flushes.reserve(channels.size());
  for (Channel* channel : channels) flushes.push_back(channel->flush(where));
  for (std::size_t i = 0; i < channels.size(); ++i) channels[i]->await(flushes[i]);
}

void Ledger::report(std::span<Channel* const> channels) {
  std::optional<Error> first;
  for (Channel* channel : channels) {
    try {
      channel->report();
    } catch (const Error& error) {
      if (!first) first = error;
    }
  }
  if (first) throw Error(*first);
}

void Ledger::complete(Where where) {
  if (unsettled_.size() > 1) return complete(unsettled(), where);
  if (Channel* only = unsettled_.empty() ? nullptr : unsettled_[0]) complete({&only, 1}, where);
}

void Ledger::raise(Peer peer, const Fault& fault) const {
  if (explain_) explain_(peer, fault);
  fail(Errc::out_of_range, "%s no longer exposes the memory that was accessed",
       memory_.transport().job().peers().describe(peer).c_str());
}

}  // namespace weft::rma
