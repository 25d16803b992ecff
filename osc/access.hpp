// The way of one operation to its target's memory.
#pragma once

#include "osc/active.hpp"
#include "osc/passive.hpp"

namespace weft::osc {

// One operation: `bytes` of the target's items are read or written.
struct Access {
  Operation operation;
  Rank rank;
  std::int64_t displacement;
  const Datatype* type;
  std::size_t count;
  std::size_t bytes;
  Buffer operand;
  Buffer result;
  bool has_request = false;  // and so may be waited for with no call on the window
};

// Stands for an operation until its origin's buffers are free or filled.
struct Receipt {
  bool is_done() const { return !channel || channel->is_done(ticket); }

  rma::Channel* channel = nullptr;
  rma::Ticket ticket = 0;
};

class Accessor {
 public:
  Accessor(Targets& targets, Epoch& epoch, ActiveSync& active, PassiveSync& passive)
      : targets_(targets), storage_(targets.storage()), epoch_(epoch), active_(active), passive_(passive) {}

  Receipt perform(const Access& access);

 private:
  // `there` is the target's items, whose addresses are offsets in its window.
  rma::Ticket perform_dynamic(Target& target, const Access& access, const Buffer& there,
                              const Bounds& bounds);
  void perform_mapped(Target& target, const Access& access, const Buffer& there, std::byte* base);
  rma::Ticket send_pieces(Target& target, const Access& access, const Buffer& there);

  Targets& targets_;
  Storage& storage_;
  Epoch& epoch_;
  ActiveSync& active_;
  PassiveSync& passive_;
};

}  // namespace weft::osc
