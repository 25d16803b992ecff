#include "osc/passive.hpp"

#include <algorithm>
#include <string_view>

#include "runtime/text.hpp"

namespace weft::osc {
namespace {

using DeferredLock = Service::DeferredLock;

std::vector<rma::Channel*> channels_of(std::span<Target* const> targets) {
  std::vector<rma::Channel*> channels;
  channels.reserve(targets.size());
  for (Target* target : targets) channels.push_back(&target->channel);
  return channels;
}

bool pass_gate(Target& target, bool waits_for_grant) {
  return waits_for_grant ? target.channel.await_gate() : target.channel.try_gate();
}

}  // namespace

PassiveSync::~PassiveSync() {
  std::erase_if(deferred_, [&](const DeferredLock& lock) { return lock.window == this; });
}

void PassiveSync::send(Target& target, rma::Action action, LockMode mode, Urgency urgency) {
  target.channel.send({.action = action, .place = {targets_.storage().id(), 0}, .operand = bytes_of(mode)},
                      urgency);
}

void PassiveSync::lock(Rank rank, LockMode mode, bool unchecked) {
  if (!epoch_.may_lock()) epoch_.require_none();
  take_deferred();
  Target& target = targets_.meet(rank);
  if (target.is_locked()) epoch_.reject(format("is locked at rank %d already", rank));
  targets_.require_alive(target);
  if (!unchecked && target.control) {
    acquire_mapped(target, mode);
  } else if (!unchecked) {
    send(target, rma::Action::lock, mode, Urgency::with_next);
    deferred_.push_back({std::this_thread::get_id(), this, rank});
  }
  epoch_.add_lock(target, unchecked ? Target::State::assumed : Target::State::locked, mode);
}

void PassiveSync::take_deferred() {
  const auto own = std::ranges::find(deferred_, std::this_thread::get_id(), &DeferredLock::thread);
  if (own == deferred_.end()) return;
  const DeferredLock lock = *own;
  deferred_.erase(own);
  lock.window->secure(lock.rank, true);
}

void PassiveSync::secure(Rank rank, bool in_full) {
  ++securing_threads_;
  rank == DeferredLock::all_ranks ? secure_all(in_full) : void(pass_gate(targets_[rank], in_full));
  --securing_threads_;
}

// One after another, as a program would that locks several ranks: to hold a later lock while it waits for an
// earlier one could block that one's holder.
void PassiveSync::secure_all(bool in_full) {
  const Group& group = *targets_.storage().group();
  for (Rank rank = 0; rank < group.size(); ++rank) {
    if (!in_full && std::string_view(targets_.transport().route_name(group.peer(rank))) == "none") continue;
    try {
      Target& target = targets_.meet(rank);
      join(target);
      if (!pass_gate(target, in_full) && !in_full) return;
    } catch (const Error&) {
      continue;
    }
  }
}

void PassiveSync::forget_deferred(Rank rank) {
  std::erase_if(deferred_,
                [&](const DeferredLock& lock) { return lock.window == this && lock.rank == rank; });
}

// A member that has failed may hold the lock for ever.
template <class Held>
void PassiveSync::await_mapped(const Target& target, Held&& held) {
  bool is_held = false;
  targets_.wait(
      target, [&] { return (is_held = is_held || held()) || server().lost_member() != Group::absent; },
      Rest::light);
  if (!is_held) throw targets_.transport().failure(targets_.storage().group()->peer(server().lost_member()));
}

void PassiveSync::acquire_mapped(Target& target, LockMode mode) {
  Control& control = *target.control;
  if (control.lock.try_acquire(mode)) return;
  const LockWord::Ticket ticket = control.lock.enqueue();
  bool named = false;
  await_mapped(target, [&] {
    if (!named && control.lock.places_before(ticket) < Control::named_waiters) {
      control.waiter(ticket) = targets_.storage().rank();
      named = true;
    }
    return control.try_redeem(ticket, mode);
  });
  if (mode == LockMode::shared) server().pass_on(control, target.peer());
}

void PassiveSync::join_mapped(Target& target) {
  LockWord& lock = target.control->lock;
  if (lock.has_queue() && !target.control->may_pass(target.passed))
    return acquire_mapped(target, LockMode::shared);
  lock.join();
  try {
    await_mapped(target, [&] { return lock.joined(); });
  } catch (const Error&) {
    lock.release(LockMode::joining);
    throw;
  }
}

// Several threads may be here for one target at once.
void PassiveSync::join(Target& target) {
  targets_.wait(target, [&] { return target.state != Target::State::joining; });
  if (target.is_open()) return;
  if (all_unchecked_) return epoch_.add(target, Target::State::assumed, LockMode::joining);
  target.become(Target::State::joining);
  try {
    target.control ? join_mapped(target)
                   : send(target, rma::Action::lock, LockMode::joining, Urgency::with_next);
  } catch (const Error&) {
    target.become(Target::State::idle);
    throw;
  }
  epoch_.add(target, Target::State::locked, LockMode::joining);
}

void PassiveSync::lock_all(bool unchecked) {
  epoch_.require_none();
  take_deferred();
  epoch_.begin(Epoch::Kind::lock_all);
  all_unchecked_ = unchecked;
  if (unchecked) return;
  const Storage& storage = targets_.storage();
  const bool at_once = storage.is_on_one_host();
  try {
    for (std::size_t i = 0; i < (at_once ? storage.size() : eager_ranks_.size()); ++i) {
      Target& target = targets_.meet(at_once ? static_cast<Rank>(i) : eager_ranks_[i]);
      if (targets_.has_failed(target)) continue;
      join(target);
      if (!target.control) target.channel.await_gate();
    }
  } catch (const Error&) {
    unlock_all();
    throw;
  }
  if (!at_once) deferred_.push_back({std::this_thread::get_id(), this, DeferredLock::all_ranks});
}

void PassiveSync::lock_eagerly(Target& target) {
  if (std::exchange(target.locked_eagerly, true)) return;
  eager_ranks_.insert(std::ranges::lower_bound(eager_ranks_, target.rank), target.rank);
  if (epoch_.kind() == Epoch::Kind::lock_all) join(target);
}

void PassiveSync::release(std::span<Target* const> targets, std::span<rma::Channel* const> channels) {
  for (Target* target : targets) {
    if (target->state != Target::State::locked || target->control) continue;
    target->channel.await_reads();
    send(*target, rma::Action::unlock, target->lock,
         target->channel.needs_proof() ? Urgency::with_next : Urgency::now);
  }
  targets_.await(channels, rma::Where::target);
  for (Target* target : targets) {
    if (target->state == Target::State::locked && target->control) release_mapped(*target);
  }
}

void PassiveSync::unlock(Rank rank) {
  Target* const target = targets_.find(rank);
  if (epoch_.kind() == Epoch::Kind::lock_all) epoch_.require_none();
  if (!target || !target->is_locked())
    epoch_.reject(format("is not locked at target rank %d: call MPI_Win_lock first", rank));
  forget_deferred(rank);
  rma::Channel* const channel = &target->channel;
  release({&target, 1}, {&channel, 1});
  epoch_.remove_lock(*target);
  channel->report();
  targets_.spend(1);
}

void PassiveSync::unlock_all() {
  if (epoch_.kind() != Epoch::Kind::lock_all)
    epoch_.reject("is not locked at all ranks: call MPI_Win_lock_all first");
  forget_deferred(DeferredLock::all_ranks);
  // Another thread may have begun the epoch, and be securing its lock just now.
  targets_.wait(targets_[targets_.storage().rank()], [&] { return securing_threads_ == 0; });
  const std::vector<rma::Channel*> channels = channels_of(epoch_.members());
  release(epoch_.members(), channels);
  epoch_.end();
  rma::Ledger::report(channels);
  targets_.spend(1);
}

void PassiveSync::unlock_any() {
  std::vector<Target*> locked;
  targets_.for_each([&](Target& target) {
    if (target.is_locked()) locked.push_back(&target);
  });
  release(locked, channels_of(locked));
  for (Target* target : locked) target->become(Target::State::idle);
}

void PassiveSync::flush(Rank rank, rma::Where where) {
  Target* target = targets_.find(rank);
  if (epoch_.kind() != Epoch::Kind::lock_all && (!target || !target->is_locked()))
    epoch_.reject(format("is not locked at target rank %d, so there is nothing to flush", rank));
  if (target) {
    targets_.flush(*target, where);
  } else if (const Peer peer = targets_.storage().group()->peer(rank); targets_.transport().failed(peer)) {
    throw targets_.transport().failure(peer);
  }
  targets_.spend(1);
}

void PassiveSync::flush_all(rma::Where where) {
  if (!epoch_.is_passive()) epoch_.reject("is not locked at any rank, so there is nothing to flush");
  targets_.flush_all(where);
  targets_.spend(1);
}

}  // namespace weft::osc
