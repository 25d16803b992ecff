#include "pml/pml.hpp"

namespace weft {

Pml::Pml(Transport& transport)
    : transport_(transport), allowances_(transport.job().size(), pml_wire::messages_per_roll_call) {
  transport.on_message<&Pml::on_roll_call>(pml_wire::roll_call, *this);
  transport.on_message<&Pml::on_present>(pml_wire::present, *this);
  transport.on_message<&Pml::on_eager>(pml_wire::eager, *this);
  transport.on_message<&Pml::on_offer>(pml_wire::offer, *this);
  transport.on_message<&Pml::on_matched>(pml_wire::matched, *this);
  transport.on_message<&Pml::on_withdraw>(pml_wire::withdraw, *this);
  transport.on_message<&Pml::on_withdrawn>(pml_wire::withdrawn, *this);
  transport.on_message<&Pml::on_hold_back>(pml_wire::hold_back, *this);
  transport.on_stream(pml_wire::eager, [this](Peer from, ConstBytes header, std::size_t size) {
    return on_eager_stream(from, header, size);
  });
  transport.on_stream(pml_wire::data,
                      [this](Peer from, ConstBytes, std::size_t size) { return on_data_stream(from, size); });
  transport.on_clear([this](Peer peer) { on_clear(peer); });
  transport.on_failure([this](Peer peer) { on_failure(peer); });
}

Pml::~Pml() {
  matcher_.for_each_arrival([](Arrival& arrival) { operator delete(&arrival); });
  for (void* spare : spare_arrivals_) operator delete(spare);
}

ContextId Pml::make_context() {
  static_assert(max_job_size <= 1 << 20);
  return (ContextId{1} * index_of(transport_.self()) << 43) + first_made_context +
         contexts_made_++ * subcontexts_per_context;
}

void Pml::cancel(Transfer& transfer) {
  if (transfer.stage_ != Transfer::Stage::posted) return cancel_send(transfer);
  matcher_.unpost(transfer);
  transfer.message_bytes_ = 0;
  transfer.cancelled_ = true;
  transfer.finish(Errc::ok);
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
void Pml::on_failure(Peer peer) {
  std::vector<Transfer*> ended;
  fail_sends(peer, ended);
  fail_receives(peer, ended);
  for (Transfer* transfer : ended) {
    transfer->stage_ = Transfer::Stage::moving;
    transfer->peer_ = peer;
    transfer->message_bytes_ = 0;
  }
  for (Transfer* transfer : ended) transfer->finish(Errc::peer_failed);
}

}  // namespace weft
