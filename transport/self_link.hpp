#pragma once

#include "transport/link.hpp"
#include "transport/message_queue.hpp"

namespace weft {

class Transport;

// A rank's route to itself. Messages wait for the next poll, so that no handler runs inside a post.
class SelfLink final : public Link {
 public:
  explicit SelfLink(Driver& poller) : poller_(poller) { fragment_bytes = 32 * KiB; }

  const char* name() const override { return "self"; }
  std::byte* reserve(std::size_t bytes) override;
  void commit(Kind kind, std::size_t bytes, Urgency urgency) override;
  void lend(OutgoingBulk& bulk, bool is_offer) override;
  Fetch fetch(IncomingBulk& bulk, bool is_mutual) override;

  bool has_messages() const { return posted_.size() != 0; }
  // Returns whether there was anything.
  bool deliver_to(Transport& transport);

 private:
  Driver& poller_;
  MessageQueue posted_;
  MessageQueue delivering_;
};

}  // namespace weft
