// What the transport has under way with one peer. An idle peer has none of it.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "transport/bulk.hpp"
#include "transport/message_queue.hpp"

namespace weft {

struct Traffic {
  // A sender that waits until the link has taken the messages before `mark`. With a transfer, its body may
  // then start.
  struct Follower {
    std::uint64_t mark;
    Source* source;
    OutgoingBulk* bulk;
  };

  bool waits_for_link() const { return !line.empty() || !followers.empty() || !bodies.empty(); }
  bool idle() const { return !listed && unused_numbers.size() == outgoing.size() && open_incoming == 0; }
  // An offer that has no answer may never get one.
  bool is_sending_a_body() const {
    return std::ranges::any_of(outgoing, [](const OutgoingBulk& bulk) {
      return bulk.state == Bulk::State::unanswered ? !bulk.is_offer : bulk.state != Bulk::State::unused;
    });
  }

  // The fair queue. Messages keep their order, and share the link with the pieces of bodies.
  std::deque<MessageQueue> line;
  std::deque<Follower> followers;
  BulkQueue<OutgoingBulk> bodies;
  OutgoingBulk* cut_short = nullptr;  // its piece is only partly in the link
  std::size_t overtaking_bytes = 0;   // of the messages since the last piece
  bool listed = false;                // among those that the transport polls

  // By number, which is the sender's and is soon used again.
  std::deque<OutgoingBulk> outgoing;
  std::vector<BulkNumber> unused_numbers;
  std::size_t lent_count = 0;
  std::unordered_map<std::uint64_t, IncomingBulk> incoming;
  std::size_t open_incoming = 0;
  BulkQueue<IncomingBulk> fetches;
};

}  // namespace weft
