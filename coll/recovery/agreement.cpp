// Early-returning agreement (ERA) on a binary tree, in 2 log n rounds when nobody dies.
//
// A member's parent is its nearest living ancestor, or with none the lowest living member, which is the root.
// Ballots merge on the way up, the root decides, and the decision goes down; a member is done as soon as it
// has that. One whose parent dies gives the new parent its decision if it has one, and otherwise its ballot
// again. So a new root decides only once it has heard from every subtree that none holds an earlier root's
// decision.
//
// A member takes part in one agreement at a time. So when one is decided, every survivor has the decision
// before it, and only the latest need be kept.
#include <algorithm>

#include "coll/recovery/membership.hpp"
#include "coll/recovery/recovery.hpp"

namespace weft::coll {

std::shared_ptr<const Agreement> Membership::agree(std::uint32_t flag, ContextId context) {
  const auto agreement = std::make_shared<Agreement>();
  Ballot& own = agreement->ballot;
  own.flags[self_ < first_->size() ? 0 : 1] = flag;
  own.context = context;
  const std::vector<Peer> lost = failed();
  for (const Peer each : std::span(lost).first(acknowledged_)) own.acknowledged.push_back(index_of(each));
  std::ranges::sort(own.acknowledged);
  started_.push_back(agreement);
  advance_agreements();
  return agreement;
}

Rank Membership::parent() const {
  for (Rank ancestor = self_; ancestor != 0;) {
    ancestor = (ancestor - 1) / 2;
    if (!is_lost(ancestor)) return ancestor;
  }
  Rank lowest = 0;
  while (lowest != self_ && is_lost(lowest)) ++lowest;
  return lowest;
}

// Whether the topmost living members of the subtree at `top` have voted, with this one counted as dead.
bool Membership::has_voted(const Tally& tally, Rank top) const {
  if (top >= size()) return true;
  if (top != self_ && !is_lost(top)) {
    recovery_.transport().link(peer(top));  // the death of another launcher's rank shows only on a link
    return tally.voters.contains(top);
  }
  return has_voted(tally, 2 * top + 1) && has_voted(tally, 2 * top + 2);
}

void Membership::hear_ballot(Rank from, std::uint64_t number, const Ballot& ballot) {
  if (number + 1 == decided_) tell(from, Subject::decision, number, &decision_);
  if (number < decided_) return;
  Tally& tally = tallies_[number];
  tally.voters.insert(from);
  if (tally.merged) return tally.merged->merge(ballot);
  tally.merged = ballot;
}

void Membership::advance_agreements() {
  while (decided_ != 0 || !started_.empty()) {
    const Rank above = parent();
    if (decided_ != 0 && above != self_ && std::exchange(informed_parent_, above) != above)
      tell(above, Subject::decision, decided_ - 1, &decision_);
    if (started_.empty()) return;

    Tally& tally = tallies_[decided_];
    if (tally.sent_to == above || !has_voted(tally, above == self_ ? 0 : self_)) return;
    Ballot ballot = started_.front()->ballot;
    for (const Peer lost : failed()) ballot.failed.push_back(index_of(lost));
    std::ranges::sort(ballot.failed);
    if (tally.merged) ballot.merge(*tally.merged);
    if (above != self_) return tell(tally.sent_to = above, Subject::ballot, decided_, &ballot);
    decide(ballot, self_);
  }
}

void Membership::decide(const Ballot& decision, Rank from) {
  for (const Rank voter : tallies_[decided_].voters) {
    if (voter != from) tell(voter, Subject::decision, decided_, &decision);
  }
  tallies_.erase(decided_++);
  decision_ = decision;
  informed_parent_ = from;
  *started_.front() = {true, decision};
  started_.pop_front();
}

Peer Membership::adopt(const Ballot& decision) {
  Peer unacknowledged = Peer::none;
  for (const Rank member : decision.failed) {
    if (member == self_) fail(Errc::system, "the other ranks have lost this one, and go on without it");
    recovery_.transport().fail(peer(member), "the other ranks have lost it");
    if (!std::ranges::binary_search(decision.acknowledged, member)) unacknowledged = peer(member);
  }
  return unacknowledged;
}

Ref<const Group> Membership::survivors(const Ballot& decision, const Group& group) const {
  std::vector<Peer> alive;
  for (Rank rank = 0; rank < group.size(); ++rank) {
    if (!std::ranges::binary_search(decision.failed, index_of(group.peer(rank))))
      alive.push_back(group.peer(rank));
  }
  return make_ref<Group>(std::move(alive));
}

}  // namespace weft::coll
