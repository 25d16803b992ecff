// Epochs in which the target takes no part: locks and flushes.
//
// A lock whose word is mapped is taken before lock() returns, and so are all of lock_all on one host. The
// rest are *deferred*: lock() only asks, and the target holds back what follows until it can grant; lock_all
// asks a rank when it is first touched. Programs avoid deadlock by taking locks in one order, so a thread's
// deferred lock is taken in full before its next. They also order them by messages, so before a thread
// communicates, its deferred lock takes its place in the queue.
#pragma once

#include <vector>

#include "osc/epoch.hpp"

namespace weft::osc {

class PassiveSync {
 public:
  PassiveSync(Targets& targets, Epoch& epoch)
      : targets_(targets),
        epoch_(epoch),
        deferred_(targets.storage().service().deferred_locks),
        eager_ranks_{targets.storage().rank()} {}
  PassiveSync(const PassiveSync&) = delete;
  ~PassiveSync();

  // `unchecked` is the program's promise that no lock is in the way.
  void lock(Rank rank, LockMode mode, bool unchecked);
  void unlock(Rank rank);
  void lock_all(bool unchecked);
  void unlock_all();
  void flush(Rank rank, rma::Where where);
  void flush_all(rma::Where where);
  // For finalization: gives up the locks that are still held.
  void unlock_any();

  // Takes a deferred lock in full. Or it only makes sure that the target has seen it, which for all ranks
  // means those with a connection already. If that fails, the operations of the lock's own epoch say so.
  void secure(Rank rank, bool in_full);
  // Opens a target of a lock_all epoch.
  void join(Target& target);
  // From now on the program may load and store this target's memory itself.
  void lock_eagerly(Target& target);

  // The fast paths, for a target whose lock is mapped.
  bool try_lock(Target& target, LockMode mode) {
    return deferred_.empty() && target.control->lock.try_acquire(mode);
  }
  void release_mapped(Target& target) {
    // The release is an atomic instruction, which orders the loads and stores before it.
    if (target.control->lock.release(target.lock)) [[unlikely]]
      server().pass_on(*target.control, target.peer());
  }

 private:
  LockServer& server() const { return targets_.storage().exposure().locks(); }
  void send(Target& target, rma::Action action, LockMode mode, Urgency urgency);
  void acquire_mapped(Target& target, LockMode mode);
  void join_mapped(Target& target);
  template <class Held>
  void await_mapped(const Target& target, Held&& held);
  void take_deferred();
  void secure_all(bool in_full);
  void forget_deferred(Rank rank);
  void release(std::span<Target* const> targets, std::span<rma::Channel* const> channels);

  Targets& targets_;
  Epoch& epoch_;
  std::vector<Service::DeferredLock>& deferred_;
  std::vector<Rank> eager_ranks_;  // those that lock_all locks before it returns, over several hosts
  bool all_unchecked_ = false;
  int securing_threads_ = 0;
};

}  // namespace weft::osc
