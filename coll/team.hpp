// The ranks that take part in collectives together. Everything here needs the engine held, destructors too.
//
//   team.allreduce(in, out, sum);
//   team.run({.operation = Operation::gather, .send = mine, .receive = Buffer::of(all, mine.size)});
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "coll/call.hpp"
#include "coll/collectives.hpp"
#include "coll/members.hpp"

namespace weft::coll {

class Board;
class Boards;
class Schedule;

// Making one costs no communication and no allocation. Its members count their collectives, so all of them
// must make the same calls in the same order on one Team object each, which they keep for as long as the
// context is in use. Destroying it is not collective, and never waits.
class Team {
 public:
  // The team alone uses `context`. With `remote` it has two groups, as an intercommunicator has.
  Team(Collectives& collectives, Ref<const Group> group, Rank rank, ContextId context,
       Ref<const Group> remote = {});
  Team(const Team&) = delete;
  ~Team();

  // These block. They throw Error (truncated, peer_failed, mismatch, no_memory), and by then nothing uses the
  // buffers any more. For the forms that do not block, see run.hpp.
  void run(const Call& call);
  void barrier();
  void allreduce(const Buffer& send, const Buffer& receive, const Reduction& reduction);
  void broadcast(const Buffer& data, Rank root);
  // `all` has room for mine.size bytes from each rank.
  void allgather(const Buffer& mine, void* all) {
    run({.operation = Operation::allgather, .send = mine, .receive = Buffer::of(all, mine.size)});
  }

  // Ends this member's calls, those under way and all later ones, with that error. A transport handler may
  // call it. A call that gives up for a lost member does the same, since it leaves stray messages behind.
  void revoke(const Error& why);

  Collectives& collectives() const { return collectives_; }
  const Group& group() const { return *group_; }
  const Group* remote() const { return remote_.get(); }
  Rank rank() const { return rank_; }
  int size() const { return group_->size(); }
  ContextId context() const { return context_; }

  // For the hang report and the checking mode. Its owner keeps the text alive.
  const char* name = nullptr;

  // The rest is for the algorithms.

  Transport& transport() const { return collectives_.pml().transport(); }
  Hierarchy& hierarchy() { return hierarchy_ ? *hierarchy_ : make_hierarchy(); }
  int calls_started() const { return static_cast<int>(calls_ % (1U << 31)); }
  // For the hang report, of the call with that number.
  WaitNote note(int number) const;
  // Counts a call that does not block, and gives it a tag of its own.
  int take_tag();
  // The members of both groups, in an order that all of them agree on.
  int member_count() const { return size() + (remote_ ? remote_->size() : 0); }
  Peer member(Rank index) const;
  Rank member_index(Peer peer) const;
  // An envelope names its sender by its rank, with a mark if it goes from one group to the other.
  Rank own_source_for(Peer to) const {
    return remote_ && group_->rank_of(to) == Group::absent ? rank_ + across_groups : rank_;
  }
  Rank source_of(Peer from) const {
    const Rank own = group_->rank_of(from);
    return own != Group::absent ? own : remote_->rank_of(from) + across_groups;
  }
  // "rank 3", or "remote rank 3".
  std::string describe(Peer member, const char* noun = "rank") const;

  // One that has failed, or Peer::none.
  Peer lost_member() const;
  bool revoked_or_failed() const { return error_ != nullptr; }
  // Whether a wait should give up. Then require_working() throws.
  bool broken() {
    if (losses_seen_ != collectives_.losses()) [[unlikely]]
      look_for_loss();
    return revoked_or_failed();
  }
  void require_working() const {
    if (error_) [[unlikely]]
      throw Error(*error_);
  }

  Boards* boards() const { return boards_.get(); }
  // Whether a call has been chosen to open them, and has yet to.
  bool opening_boards() const { return openings_ != 0; }
  // For that call, in its turn. It is collective over this rank's node.
  Coroutine open_boards(Schedule& schedule);

 private:
  friend class Schedule;

  static constexpr Rank across_groups = 1 << 30;

  Hierarchy& make_hierarchy();
  bool own_group_is_first() const;
  bool counts_toward_boards(Operation operation);
  void update_short_cut();
  void look_for_loss();
  void run_schedule(const Call& call);

  Board* short_cut_ = nullptr;  // set while short blocking calls may go straight to this board
  std::uint64_t calls_ = 0;
  std::uint64_t calls_without_boards_ = 0;
  std::uint64_t opening_call_;
  Collectives& collectives_;
  Ref<const Group> group_;
  Ref<const Group> remote_;
  Rank rank_;
  std::uint32_t runs_ = 0;
  unsigned losses_seen_ = 0;
  int openings_ = 0;
  ContextId context_;
  Schedule* last_in_line_ = nullptr;  // of the runs that use the boards
  std::unique_ptr<Error> error_;
  std::unique_ptr<Hierarchy> hierarchy_;
  std::unique_ptr<Boards> boards_;
};

}  // namespace weft::coll
