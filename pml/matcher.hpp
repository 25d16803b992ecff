// Pairs messages with receives, in constant time and in the order that MPI demands.
//
// A receive has one of four shapes, by which of source and tag it leaves open. A message looks up each shape
// that is in use, and the earliest posted wins. A message that finds none waits in an index for each shape in
// use.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>

#include "pml/transfer.hpp"

namespace weft {

class Pml;

inline constexpr unsigned receive_shapes = 4;

// An arrival's entry in the index of each shape.
struct ArrivalPlaces {
  QueueEntry places[receive_shapes];
};

// A message that has arrived, or been offered, before its receive.
class Arrival final : public Sink, public ArrivalPlaces {
 public:
  Arrival(Pml& pml, const Envelope& message, Peer from, std::size_t bytes)
      : size(bytes), peer(from), pml_(pml) {
    places[0].key = message;
  }

  const Envelope& envelope() const { return places[0].key; }

  std::size_t size;
  std::byte* data = nullptr;               // follows it in memory, or is late_data; null for a bare offer
  std::unique_ptr<std::byte[]> late_data;  // of an offer that was accepted with no receive
  Transfer* taker = nullptr;               // the receive that matched it while it was still arriving
  std::optional<std::list<Arrival*>::iterator> place_in_line;
  std::optional<BulkNumber> offer;  // that its sender awaits the answer to
  Peer peer;
  bool is_helpers = false;  // long data, which the helper thread allocated
  bool on_credit = false;   // its data is outside the budget
  bool arriving = false;
  bool lost = false;  // its sender failed half-way
  bool dropped = false;

 private:
  std::byte* contiguous_sink() override { return data; }
  void scatter(std::size_t offset, ConstBytes in) override {
    copy_bytes(data + offset, in.data(), in.size());
  }
  void received(Errc result) override;

  Pml& pml_;
};

class Matcher {
 public:
  void post(Transfer& receive) {
    receive.number_ = ++receives_posted_;
    posted_.push(receive);
    if (const unsigned shape = shape_of(receive.key)) [[unlikely]] {
      ++posted_by_shape_[shape];
      ++posted_wildcards_;
    }
  }
  void unpost(Transfer& receive) {
    posted_.remove(receive);
    if (const unsigned shape = shape_of(receive.key)) [[unlikely]] {
      --posted_by_shape_[shape];
      --posted_wildcards_;
    }
  }
  bool has_receives() const { return posted_.size() != 0; }

  // Removes and returns the receive for a message, or null.
  Transfer* take_receive(const Envelope& message) {
    QueueEntry* first = posted_.find(message);
    if (posted_wildcards_ != 0) [[unlikely]]
      first = earliest_with_wildcards(message, first);
    if (!first) return nullptr;
    unpost(Transfer::of(*first));
    return &Transfer::of(*first);
  }
  template <class Visit>
  void for_each_receive(Visit visit) const {
    posted_.for_each([&](QueueEntry& entry) { visit(Transfer::of(entry)); });
  }

  bool has_arrivals() const { return arrivals_[0].size() != 0; }
  std::size_t receive_count() const { return posted_.size(); }
  std::size_t arrival_count() const { return arrivals_[0].size(); }
  void add(Arrival& arrival);
  void remove(Arrival& arrival);
  Arrival* find_arrival(const Envelope& wanted);
  Arrival* find_offer(Peer from, BulkNumber number);
  // The arrival is no longer an offer that could be withdrawn.
  BulkNumber take_offer(Arrival& arrival);
  // In the order they came, within each context. `visit` may remove the arrival that it is given.
  template <class Visit>
  void for_each_arrival(Visit visit) const {
    arrivals_[all_open].for_each([&](QueueEntry& entry) { visit(*arrival_of(&entry)); });
  }

 private:
  static constexpr unsigned source_open = 1;
  static constexpr unsigned tag_open = 2;
  static constexpr unsigned all_open = source_open | tag_open;

  static unsigned shape_of(const Envelope& wanted) {
    return (wanted.source < 0 ? source_open : 0) | (wanted.tag < 0 ? tag_open : 0);
  }
  static Envelope in_shape(const Envelope& message, unsigned shape) {
    return {message.context, shape & source_open ? any_source : message.source,
            shape & tag_open ? any_tag : message.tag};
  }
  static Arrival* arrival_of(QueueEntry* entry) {
    return entry ? static_cast<Arrival*>(reinterpret_cast<ArrivalPlaces*>(entry - shape_of(entry->key)))
                 : nullptr;
  }
  QueueEntry* earliest_with_wildcards(const Envelope& message, QueueEntry* first);
  void index(Arrival& arrival, const Envelope& envelope, unsigned shape);
  void index_offer(Arrival& arrival);

  QueueTable<1> posted_;
  std::size_t posted_wildcards_ = 0;
  std::uint64_t receives_posted_ = 0;
  std::array<std::size_t, receive_shapes> posted_by_shape_{};
  // The exact index and the one by context are always kept; the other two are built from the latter on
  // demand.
  std::array<QueueTable<2>, receive_shapes> arrivals_;
  std::array<bool, receive_shapes> indexed_{true, false, false, true};
  // By sender and number. It is kept only from a cancellation until no arrival is left.
  std::unordered_map<std::uint64_t, Arrival*> offers_;
  bool offers_indexed_ = false;
};

}  // namespace weft
