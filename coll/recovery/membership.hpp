// The members of one communicator, as they revoke it and agree in spite of deaths. Everything here needs the
// engine held, and runs from transport handlers too, so it needs no call from another member's program.
//
// Both protocols count on every survivor hearing of every death in the end, and of none that has not
// happened.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "coll/recovery/ballot.hpp"
#include "pml/group.hpp"

namespace weft::coll {

class Recovery;

// What a message between members is about.
enum class Subject : std::uint8_t {
  revoke,
  absent,  // the answer to `revoke` from one that has not made the communicator yet, or has freed it
  ballot,  // of the sender and all below it
  decision,
};

// One agreement at one member. Once it is done, `ballot` is the decision, which all survivors share.
struct Agreement {
  bool done = false;
  Ballot ballot;
};

class Membership {
 public:
  // `second` is null, or the other group of an intercommunicator. Its members' indices follow the first's.
  Membership(Recovery& recovery, ContextId context, Ref<const Group> first, Ref<const Group> second);
  Membership(const Membership&) = delete;

  int size() const { return first_->size() + (second_ ? second_->size() : 0); }
  Peer peer(Rank member) const;
  // Group::absent for a stranger.
  Rank index_of(Peer peer) const;

  // The members that this one knows to have failed, in the order it heard. The first few are acknowledged.
  std::vector<Peer> failed() const;
  int acknowledged() const { return acknowledged_; }
  void acknowledge(int count);
  // The first of `among` whose failure is not acknowledged, or Peer::none.
  Peer first_unacknowledged(const Group& among) const;

  // If any survivor has it revoked, all soon do.
  void revoke();
  bool revoked() const { return revoked_; }

  // All members start their agreements in the same order. They work on a revoked communicator too.
  std::shared_ptr<const Agreement> agree(std::uint32_t flag, ContextId context = 0);
  // Makes the deaths in a decision known here. Returns a dead member that not all had acknowledged, or
  // Peer::none. Not for a transport handler.
  Peer adopt(const Ballot& decision);
  // The members of one of the two groups that are alive by a decision.
  Ref<const Group> survivors(const Ballot& decision, const Group& group) const;

  // Runs once, under the rules for a transport handler.
  std::function<void()> on_revoked;

 private:
  friend class Recovery;

  // What the members below this one have sent for one agreement.
  struct Tally {
    std::optional<Ballot> merged;
    std::set<Rank> voters;
    Rank sent_to = Group::absent;
  };

  bool is_lost(Rank member) const;
  void tell(Rank member, Subject subject, std::uint64_t number = 0, const Ballot* ballot = nullptr);
  void hear(Rank from, Subject subject, std::uint64_t number, ConstBytes body);
  // Does whatever has become possible.
  void advance();
  void tell_successor();

  // agreement.cpp
  Rank parent() const;
  bool has_voted(const Tally& tally, Rank top) const;
  void hear_ballot(Rank from, std::uint64_t number, const Ballot& ballot);
  void advance_agreements();
  void decide(const Ballot& decision, Rank from);

  Recovery& recovery_;
  const ContextId context_;
  const Ref<const Group> first_;
  const Ref<const Group> second_;
  const Rank self_;
  int acknowledged_ = 0;
  bool left_ = false;

  bool revoked_ = false;
  Rank successor_ = Group::absent;  // the last that was told as such
  std::set<Rank> absent_;

  std::uint64_t decided_ = 0;  // how many agreements, and so the number of the next
  std::list<std::shared_ptr<Agreement>> started_;
  std::map<std::uint64_t, Tally> tallies_;
  Ballot decision_;                       // the latest
  Rank informed_parent_ = Group::absent;  // one that is known to have it
};

}  // namespace weft::coll
