#include "pml/matcher.hpp"

namespace weft {
namespace {

std::uint64_t offer_key(Peer from, BulkNumber number) {
  return static_cast<std::uint64_t>(index_of(from)) << 32 | number;
}

}  // namespace

QueueEntry* Matcher::earliest_with_wildcards(const Envelope& message, QueueEntry* first) {
  for (unsigned shape = 1; shape < receive_shapes; ++shape) {
    QueueEntry* other = posted_by_shape_[shape] != 0 ? posted_.find(in_shape(message, shape)) : nullptr;
    if (other && (!first || Transfer::of(*other).number_ < Transfer::of(*first).number_)) first = other;
  }
  return first;
}

void Matcher::index(Arrival& arrival, const Envelope& envelope, unsigned shape) {
  QueueEntry& place = arrival.places[shape];
  place.key = in_shape(envelope, shape);
  arrivals_[shape].push(place);
}

void Matcher::index_offer(Arrival& arrival) {
  if (arrival.offer) offers_.emplace(offer_key(arrival.peer, *arrival.offer), &arrival);
}

void Matcher::add(Arrival& arrival) {
  const Envelope envelope = arrival.envelope();
  for (unsigned shape = 0; shape < receive_shapes; ++shape) {
    if (indexed_[shape]) index(arrival, envelope, shape);
  }
  if (offers_indexed_) [[unlikely]]
    index_offer(arrival);
}

void Matcher::remove(Arrival& arrival) {
  for (unsigned shape = 0; shape < receive_shapes; ++shape) {
    if (indexed_[shape]) arrivals_[shape].remove(arrival.places[shape]);
  }
  if (offers_indexed_) [[unlikely]] {
    if (arrival.offer) offers_.erase(offer_key(arrival.peer, *arrival.offer));
    offers_indexed_ = has_arrivals();
  }
}

Arrival* Matcher::find_offer(Peer from, BulkNumber number) {
  if (!has_arrivals()) return nullptr;
  if (!std::exchange(offers_indexed_, true))
    for_each_arrival([&](Arrival& arrival) { index_offer(arrival); });
  const auto found = offers_.find(offer_key(from, number));
  return found == offers_.end() ? nullptr : found->second;
}

BulkNumber Matcher::take_offer(Arrival& arrival) {
  const BulkNumber number = std::exchange(arrival.offer, {}).value_or(0);
  offers_.erase(offer_key(arrival.peer, number));
  return number;
}

Arrival* Matcher::find_arrival(const Envelope& wanted) {
  if (!has_arrivals()) return nullptr;
  const unsigned shape = shape_of(wanted);
  if (!std::exchange(indexed_[shape], true))
    for_each_arrival([&](Arrival& arrival) { index(arrival, arrival.envelope(), shape); });
  return arrival_of(arrivals_[shape].find(wanted));
}

}  // namespace weft
