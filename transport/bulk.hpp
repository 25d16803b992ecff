// A bulk transfer at its two ends.
//
// Its sender numbers it and posts an *opening*, a message with its header. The body then comes in pieces that
// carry the number and an offset, between other messages and the pieces of other transfers. Where the opening
// has a key, the receiver may instead *fetch* the body from the sender's memory. The body of an *offer* waits
// until the receiver accepts it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "transport/message.hpp"

namespace weft {

// Where the receiver's link finds a body. The address is 0 if there is nothing to fetch.
struct BulkKey {
  std::uint64_t address = 0;
  std::uint32_t detail = 0;
};

struct Bulk {
  enum class State : std::uint8_t {
    unused,
    unanswered,  // an offer, or at the sender any with a key
    in_pieces,
    fetching,
  };

  std::size_t bytes_left() const { return size - moved_bytes; }

  BulkNumber number = 0;
  State state = State::unused;
  Kind kind = 0;
  std::size_t size = 0;
  std::size_t moved_bytes = 0;
  BulkKey key;
  Bulk* next = nullptr;

  // These are the link's to use.
  std::uint8_t stage = 0;
  std::uint64_t note = 0;
  std::shared_ptr<const void> hold;  // let go when the transfer ends
};

struct OutgoingBulk : Bulk {
  Source* source = nullptr;
  bool is_offer = false;
  unsigned unconfirmed_pieces = 0;  // which the link may have to send again
};

struct IncomingBulk : Bulk {
  Sink* sink = nullptr;
};

// The transfers of one peer and direction that wait for the link. Those of about one size go one after
// another, which ends each as soon as can be. The sizes take turns, so none waits for a much longer one.
template <class Transfer>
class BulkQueue {
 public:
  bool empty() const { return filled_ == 0; }

  void push(Transfer& bulk) {
    const unsigned index = class_of(bulk);
    Line& line = lines_[index];
    bulk.next = nullptr;
    (line.first ? line.last->next : line.first) = &bulk;
    line.last = &bulk;
    filled_ |= 1U << index;
  }
  void remove(Transfer& bulk) {
    const unsigned index = class_of(bulk);
    Line& line = lines_[index];
    Bulk* before = nullptr;
    for (Bulk* one = line.first; one != &bulk; one = one->next) before = one;
    (before ? before->next : line.first) = bulk.next;
    if (line.last == &bulk) line.last = before;
    if (!line.first) filled_ &= ~(1U << index);
  }

  // The oldest of the size whose turn it is. The queue must not be empty.
  Transfer& front() const { return static_cast<Transfer&>(*lines_[current()].first); }
  void end_turn(const Transfer& served) { turn_ = class_of(served) + 1; }

 private:
  static constexpr unsigned size_classes = 10;

  struct Line {
    Bulk* first = nullptr;
    Bulk* last = nullptr;
  };

  // From 16 KiB, each class is four times as long as the last.
  static unsigned class_of(const Bulk& bulk) {
    return std::min<unsigned>((std::bit_width(bulk.size / (16 * KiB)) + 1) / 2, size_classes - 1);
  }
  unsigned current() const {
    const unsigned later = filled_ >> turn_ << turn_;
    return std::countr_zero(later != 0 ? later : filled_);
  }

  std::array<Line, size_classes> lines_;
  unsigned filled_ = 0;
  unsigned turn_ = 0;
};

}  // namespace weft
