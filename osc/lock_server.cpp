#include "osc/lock_server.hpp"

namespace weft::osc {

void LockServer::request(const rma::Origin& origin, LockMode mode) {
  LockWord& lock = control_.lock;
  if (mode == LockMode::joining && lock.has_queue() && !control_.may_pass(passed_[origin.peer]))
    mode = LockMode::shared;
  const bool joins = mode == LockMode::joining;
  if (joins) lock.join();
  if (joins ? lock.joined() : lock.try_acquire(mode)) return;
  // Counted before the word is looked at again, so that whoever releases it after that look tells this rank.
  ++control_.parked;
  (joins ? joining_ : queued_).push_back({origin, mode, joins ? 0 : lock.enqueue()});
  service_.memory().regions().stall(origin);
  grant_parked();
}

void LockServer::release(LockMode mode) {
  if (!control_.lock.is_held(mode)) fail(Errc::protocol, "it released a window's lock that nobody held");
  if (control_.lock.release(mode)) pass_on(control_, service_.self());
}

void LockServer::grant_parked() {
  // What is resumed may unlock and come back here, and the loop then sees that release itself.
  if (std::exchange(granting_, true)) return;
  for (;;) {
    if (!joining_.empty() && control_.lock.joined()) {
      resume(joining_);
    } else if (!queued_.empty() && control_.try_redeem(queued_.front().ticket, queued_.front().mode)) {
      if (queued_.front().mode == LockMode::shared) wake_next_waiter(control_);
      resume(queued_);
    } else if (lost_ != Group::absent && !(joining_.empty() && queued_.empty())) {
      if (!joining_.empty()) control_.lock.release(LockMode::joining);
      resume(joining_.empty() ? queued_ : joining_, rma::Fault{rma::Fault::Reason::member_lost, lost_});
    } else {
      break;
    }
  }
  granting_ = false;
}

void LockServer::resume(std::list<Parked>& queue, const std::optional<rma::Fault>& refusal) {
  const rma::Origin origin = queue.front().origin;
  queue.pop_front();
  --control_.parked;
  service_.memory().regions().resume(origin, refusal);
}

void LockServer::refuse_waiters(Rank lost) {
  if (lost_ == Group::absent) lost_ = lost;
  grant_parked();
}

// Tells the head of the queue, if it is a rank that has mapped the word.
void LockServer::wake_next_waiter(Control& control) {
  if (!control.lock.has_queue()) return;
  // The slot may be stale, which costs only a needless message.
  const Rank next = control.waiter(control.lock.head()).load();
  if (next >= 0 && next < group_.size() && group_.peer(next) != service_.self())
    service_.signal(group_.peer(next), {window_, 0, Signal::Event::lock_released});
}

void LockServer::pass_on(Control& control, Peer owner) {
  wake_next_waiter(control);
  if (control.parked.load() != 0) service_.signal(owner, {window_, 0, Signal::Event::lock_released});
}

}  // namespace weft::osc
