#include "osc/active.hpp"

namespace weft::osc {

void ActiveSync::require_no_epoch() const {
  epoch_.require_none();
  if (exposed_) epoch_.reject("has an exposure epoch open: call MPI_Win_wait first");
}

void ActiveSync::fence(bool closes_epoch, bool opens_epoch) {
  if (epoch_.kind() == Epoch::Kind::fence) epoch_.end();
  require_no_epoch();
  // The other ranks wait in the barrier, so an access that this one got wrong must not keep it out.
  std::optional<Error> error;
  try {
    targets_.flush_all(rma::Where::target);
  } catch (const Error& thrown) {
    error = thrown;
  }
  if (opens_epoch) epoch_.begin(Epoch::Kind::fence);
  if (closes_epoch || opens_epoch) team_.barrier();
  if (error) throw Error(*error);
}

void ActiveSync::post(std::vector<Rank> origins, bool unchecked) {
  if (exposed_) epoch_.reject("has an exposure epoch open already: call MPI_Win_wait first");
  if (epoch_.kind() == Epoch::Kind::fence) {
    epoch_.require_none();
    epoch_.end();
  }
  exposed_ = true;
  awaited_origins_ = std::move(origins);
  if (unchecked) return;
  const Storage& storage = targets_.storage();
  for (const Rank origin : awaited_origins_)
    storage.service().signal(team_.group().peer(origin),
                             {storage.id(), storage.rank(), Signal::Event::posted});
}

// It does not wait: each target's post is needed only by the first operation on that target.
void ActiveSync::start(std::span<const Rank> ranks, bool unchecked) {
  epoch_.require_none();
  epoch_.begin(Epoch::Kind::start);
  for (const Rank rank : ranks)
    epoch_.add(targets_[rank], unchecked ? Target::State::active : Target::State::invited);
}

// Several threads may be here for one target at once.
void ActiveSync::open(Target& target) {
  if (target.state == Target::State::idle) return epoch_.add(target, Target::State::active);
  targets_.wait(target, [&] { return target.is_open() || target.posts != 0 || targets_.has_failed(target); });
  if (target.is_open() || target.posts == 0) return;
  --target.posts;
  target.become(Target::State::active);
}

void ActiveSync::complete() {
  if (epoch_.kind() != Epoch::Kind::start)
    epoch_.reject("has no access epoch to complete: call MPI_Win_start first");
  Storage& storage = targets_.storage();
  targets_.fence_mapped(rma::Where::target);
  std::vector<rma::Channel*> channels;
  channels.reserve(epoch_.members().size());
  for (Target* target : epoch_.members()) {
    open(*target);
    channels.push_back(&target->channel);
    if (target->rank == storage.rank()) {
      ++storage.exposure().completions(target->peer());
    } else {
      target->channel.await_reads();
      target->channel.send({rma::Action::complete, {storage.id(), 0}}, Urgency::now);
    }
  }
  // The word follows the data, so nothing has to be acknowledged, except that only the target of a dynamic
  // window can say whether an access was in range.
  targets_.await(channels, storage.flavour() == Flavour::dynamic ? rma::Where::target : rma::Where::origin);
  epoch_.end();
  rma::Ledger::report(channels);
}

bool ActiveSync::has_ended(Peer origin) {
  return targets_.storage().exposure().completions(origin) != 0 || targets_.transport().failed(origin);
}

// Strikes off the origins that have completed, and ends the epoch with the last of them.
bool ActiveSync::try_end_exposure() {
  for (; !awaited_origins_.empty(); awaited_origins_.pop_back()) {
    const Peer origin = team_.group().peer(awaited_origins_.back());
    if (!has_ended(origin)) return false;
    if (std::uint32_t& completions = targets_.storage().exposure().completions(origin); completions != 0) {
      --completions;
    } else {
      lost_origin_ = origin;
    }
  }
  exposed_ = false;
  if (lost_origin_ != Peer::none) throw targets_.transport().failure(std::exchange(lost_origin_, Peer::none));
  return true;
}

void ActiveSync::require_exposure() const {
  if (!exposed_) epoch_.reject("has no exposure epoch to wait for: call MPI_Win_post first");
}

void ActiveSync::wait_for_origins() {
  require_exposure();
  while (!try_end_exposure()) {
    const Peer origin = team_.group().peer(awaited_origins_.back());
    const std::uint32_t& completions = targets_.storage().exposure().completions(origin);
    Transport& transport = targets_.transport();
    transport.engine().wait([&] { return completions != 0 || transport.failed(origin); },
                            targets_.ledger().note(origin));
  }
}

bool ActiveSync::test_origins() {
  require_exposure();
  targets_.transport().engine().progress();
  return try_end_exposure();
}

}  // namespace weft::osc
