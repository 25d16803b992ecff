// Who has failed, and revocation.
#include "coll/recovery/membership.hpp"

#include <algorithm>
#include <iterator>

#include "coll/recovery/recovery.hpp"

namespace weft::coll {

Membership::Membership(Recovery& recovery, ContextId context, Ref<const Group> first, Ref<const Group> second)
    : recovery_(recovery),
      context_(context),
      first_(std::move(first)),
      second_(std::move(second)),
      self_(index_of(recovery.transport().self())) {}

Peer Membership::peer(Rank member) const {
  return member < first_->size() ? first_->peer(member) : second_->peer(member - first_->size());
}

Rank Membership::index_of(Peer peer) const {
  const Rank later = second_ ? second_->rank_of(peer) : Group::absent;
  return later == Group::absent ? first_->rank_of(peer) : first_->size() + later;
}

bool Membership::is_lost(Rank member) const { return recovery_.transport().failed(peer(member)); }

std::vector<Peer> Membership::failed() const {
  std::vector<Peer> lost;
  std::ranges::copy_if(recovery_.transport().failed_peers(), std::back_inserter(lost),
                       [&](Peer peer) { return index_of(peer) != Group::absent; });
  return lost;
}

void Membership::acknowledge(int count) {
  acknowledged_ = std::clamp(count, acknowledged_, static_cast<int>(failed().size()));
}

Peer Membership::first_unacknowledged(const Group& among) const {
  int seen = 0;
  for (const Peer lost : recovery_.transport().failed_peers()) {
    if (index_of(lost) != Group::absent && ++seen > acknowledged_ && among.rank_of(lost) != Group::absent)
      return lost;
  }
  return Peer::none;
}

// Each member passes it on to those at distances of a power of two, which takes log n rounds. That alone
// could be cut off by enough deaths, so each also sees to it that the next living member in the ring has
// heard.
void Membership::revoke() {
  if (std::exchange(revoked_, true)) return;
  recovery_.troubled_ = true;
  tell_successor();
  for (int distance = 2; distance < size(); distance *= 2) tell((self_ + distance) % size(), Subject::revoke);
  if (on_revoked) on_revoked();
}

void Membership::tell_successor() {
  Rank next = (self_ + 1) % size();
  while (next != self_ && (is_lost(next) || absent_.contains(next))) next = (next + 1) % size();
  if (next != self_ && std::exchange(successor_, next) != next) tell(next, Subject::revoke);
}

void Membership::tell(Rank member, Subject subject, std::uint64_t number, const Ballot* ballot) {
  recovery_.send(peer(member), {context_, number, subject},
                 ballot ? ballot->encode() : std::vector<std::byte>());
}

void Membership::hear(Rank from, Subject subject, std::uint64_t number, ConstBytes body) {
  switch (subject) {
    case Subject::revoke: return revoke();
    case Subject::absent: absent_.insert(from); return;
    case Subject::ballot: return hear_ballot(from, number, Ballot::decode(body, size()));
    case Subject::decision:
      if (number == decided_ && !started_.empty()) decide(Ballot::decode(body, size()), from);
      return;
  }
  fail(Errc::protocol, "it sent a recovery message of an unknown kind");
}

void Membership::advance() {
  if (revoked_) tell_successor();
  advance_agreements();
}

}  // namespace weft::coll
