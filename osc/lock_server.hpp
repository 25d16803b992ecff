// Works on the lock of one rank's window for the origins that cannot map it, and hands locks on.
#pragma once

#include <list>
#include <unordered_map>

#include "osc/control.hpp"
#include "osc/service.hpp"
#include "pml/group.hpp"

namespace weft::osc {

class LockServer {
 public:
  LockServer(Service& service, ContextId window, const Group& group, Control& control)
      : service_(service), window_(window), group_(group), control_(control) {}

  // A request that cannot be granted yet stalls its channel.
  void request(const rma::Origin& origin, LockMode mode);
  void release(LockMode mode);
  // Resumes the origins whose locks can now be granted.
  void grant_parked();
  // A failed member may hold the lock for ever, so from now on no request waits for it.
  void refuse_waiters(Rank lost);
  Rank lost_member() const { return lost_; }

  // Tells those who wait for the lock of any rank, `owner`, that it has been released.
  void pass_on(Control& control, Peer owner);

 private:
  struct Parked {
    rma::Origin origin;
    LockMode mode;
    LockWord::Ticket ticket;
  };

  void wake_next_waiter(Control& control);
  void resume(std::list<Parked>& queue, const std::optional<rma::Fault>& refusal = std::nullopt);

  Service& service_;
  ContextId window_;
  const Group& group_;
  Control& control_;
  std::list<Parked> queued_;  // in the order of their tickets
  std::list<Parked> joining_;
  std::unordered_map<Peer, std::uint64_t> passed_;  // for Control::may_pass
  Rank lost_ = Group::absent;
  bool granting_ = false;
};

}  // namespace weft::osc
