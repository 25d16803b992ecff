#include "pml/pml.hpp"

namespace weft {

Pml::Pml(Transport& transport) : transport_(transport) {
  transport.on_message<&Pml::on_eager>(pml_wire::eager, *this);
  transport.on_message<&Pml::on_withdraw>(pml_wire::withdraw, *this);
  transport.on_message<&Pml::on_credit>(pml_wire::credit, *this);
  transport.on_message<&Pml::on_credit_returned>(pml_wire::credit_returned, *this);
  transport.on_message<&Pml::on_credit_recalled>(pml_wire::credit_recalled, *this);
  transport.on_bulk(pml_wire::eager, [this](Peer from, ConstBytes header, std::size_t size) {
    return on_eager_bulk(from, header, size);
  });
  transport.on_offer(pml_wire::offer, [this](Peer from, ConstBytes header, std::size_t size,
                                             BulkNumber number) { on_offer(from, header, size, number); });
  transport.on_failure([this](Peer peer) { on_failure(peer); });
}

Pml::~Pml() {
  matcher_.for_each_arrival([](Arrival& arrival) {
    arrival.~Arrival();
    operator delete(&arrival);
  });
  for (void* spare : spare_arrivals_) operator delete(spare);
}

// Ranks of two jobs may have one number, so each job counts from a place of its own.
ContextId Pml::make_context() {
  static_assert(max_job_size <= 1 << 20);
  constexpr int count_bits = 43;
  constexpr ContextId counts = ((ContextId{1} << count_bits) - first_made_context) / subcontexts_per_context;
  const auto start = static_cast<ContextId>(transport_.job().peers().own_job());
  return (ContextId{1} * index_of(transport_.self()) << count_bits) + first_made_context +
         (start + contexts_made_++) % counts * subcontexts_per_context;
}

void Pml::cancel(Transfer& transfer) {
  if (transfer.stage_ == Transfer::Stage::offered) {
    const Peer peer = transfer.peer_;
    withdraw(transfer, Errc::cancelled);
    if (peer == transport_.self()) transport_.deliver_to_self();
  } else if (transfer.stage_ == Transfer::Stage::queued) {
    backlogs_[transfer.peer_].sends.remove(transfer);
    transfer.finish_unmatched(Errc::cancelled);
  } else if (transfer.stage_ == Transfer::Stage::posted) {
    matcher_.unpost(transfer);
    transfer.finish_unmatched(Errc::cancelled);
  }
}

std::optional<Probe> Pml::probe(const Envelope& wanted) {
  const Arrival* arrival = matcher_.find_arrival(wanted);
  if (!arrival) return {};
  return Probe{arrival->envelope(), arrival->size, arrival->peer};
}

Arrival* Pml::claim(const Envelope& wanted) {
  Arrival* arrival = matcher_.find_arrival(wanted);
  if (arrival) matcher_.remove(*arrival);
  return arrival;
}

std::vector<UnmatchedMessage> Pml::unmatched_messages(std::size_t at_most) const {
  std::vector<UnmatchedMessage> messages;
  matcher_.for_each_arrival([&](const Arrival& arrival) {
    if (messages.size() < at_most)
      messages.push_back({arrival.peer, arrival.envelope().tag, arrival.envelope().context, arrival.size});
  });
  return messages;
}

// All are unlinked before any hears, since a transfer's owner may start or cancel others.
template <class Ends>
void Pml::end_receives(Ends ends, Errc reason) {
  std::vector<Transfer*> ended;
  matcher_.for_each_receive([&](Transfer& receive) {
    if (!ends(receive)) return;
    matcher_.unpost(receive);
    receive.stage_ = Transfer::Stage::moving;
    ended.push_back(&receive);
  });
  for (Transfer* receive : ended) receive->finish_unmatched(reason);
}

// Queued sends end when their turn comes.
void Pml::revoke(ContextId context) {
  troubled_ = true;
  if (!revoked_.insert(context).second) return;
  for (Source* source : transport_.unanswered_offers(pml_wire::offer)) {
    auto& send = static_cast<Transfer&>(*source);
    if (send.key.context == context) withdraw(send, Errc::revoked);
  }
  while (Arrival* arrival = claim({context, any_source, any_tag})) drop(*arrival, Errc::revoked);
  end_receives([&](const Transfer& receive) { return receive.key.context == context; }, Errc::revoked);
}

// Messages that had wholly arrived can still be received.
void Pml::on_failure(Peer peer) {
  troubled_ = true;
  budget_.on_failure(peer);
  if (const auto backlog = backlogs_.find(peer); backlog != backlogs_.end()) {
    while (QueueEntry* send = backlog->second.sends.pop()) Transfer::of(*send).finish(Errc::peer_failed);
  }
  // Once all ranks are closing, one that has gone was not the awaited sender of anything.
  if (transport_.may_hang_up(peer)) return;
  end_receives([&](const Transfer& receive) { return receive.peer_ == peer; }, Errc::peer_failed);
}

}  // namespace weft
