// What an algorithm works with: messages to post and wait for, scratch memory, and the call's first error.
#pragma once

#include <array>

#include "coll/choice.hpp"
#include "coll/coroutine.hpp"
#include "coll/members.hpp"
#include "coll/team.hpp"
#include "coll/workspace.hpp"

namespace weft::coll {

// All of a call's messages have one tag, so between two ranks they meet in the order they were posted.
//
// After a wrong size an algorithm goes on to its end, so that no other rank is left waiting, and only then is
// the error reported. On a broken team its waits throw.
class Schedule {
 public:
  // Transfers that are waited for together.
  struct Batch {
    Posted* first = nullptr;
  };
  class Wait;
  class Turn;

  // With no `run`, waits block. Otherwise they suspend.
  Schedule(Team& team, const Call& call, int tag, Run* run = nullptr)
      : team_(team), call_(call), run_(run), tag_(tag), number_(team.calls_started()) {}
  Schedule(const Schedule&) = delete;

  Team& team() const { return team_; }
  const Call& call() const { return call_; }
  const Reduction& reduction() const { return *call_.reduction; }
  const char* call_name() const;
  WaitNote note() const { return team_.note(number_); }
  bool blocking() const { return run_ == nullptr; }
  bool checking() const { return team_.collectives().checking(); }
  Algorithm choose(Question question, const Members& members, std::size_t bytes) const {
    return team_.collectives().choose(question, members.size, bytes);
  }

  void send(Peer to, const Buffer& data);
  void receive(Peer from, const Buffer& data, Fit fit = Fit::exact);
  // Sends what depends on earlier receives. After an error it sends nothing, which is an error to the
  // receiver.
  void relay(Peer to, const Buffer& data) { send(to, unless_spoilt(data)); }
  bool spoilt() const { return error_.has_value(); }
  Buffer unless_spoilt(const Buffer& data) const { return spoilt() ? Buffer{} : data; }
  // A message from this rank to itself.
  void copy(const Buffer& from, const Buffer& to, Fit fit = Fit::exact);

  // Takes what has been posted since the last wait or batch, for a later wait.
  Batch set_aside() {
    open_end_ = &open_;
    return {std::exchange(open_, nullptr)};
  }
  // Awaiting these gives the size of the last message received.
  [[nodiscard]] Wait wait(Batch batch);
  [[nodiscard]] Wait wait();

  // A team's calls use its boards one after the other, in the order in which they joined.
  void join_boards();
  // No later stage will use them. All members of the node must say so at the same point.
  void leave_boards() {
    if (std::exchange(uses_boards_, false) && run_) leave_line();
  }
  bool opens_boards() const { return opens_boards_; }
  bool uses_boards() const { return uses_boards_; }
  // Null unless the members have boards and this call may use them.
  Boards* boards(const Members& members) const {
    return uses_boards_ && members.board != no_board ? team_.boards() : nullptr;
  }
  bool has_turn() const { return run_ ? !ahead_ : !team_.last_in_line_; }
  [[nodiscard]] Turn turn();

  // Uninitialised memory that lasts until finish().
  std::byte* scratch(std::size_t bytes) { return workspace().scratch(bytes); }
  // Frees it early: all that was taken since the mark.
  Workspace::Mark scratch_mark() { return workspace().mark(); }
  void free_scratch(const Workspace::Mark& mark) { workspace().free_scratch(mark); }
  // The bytes of a buffer in one piece: where they are, or in scratch memory.
  const std::byte* packed(const Buffer& data);

  void record(const Error& error);
  // In a catch block.
  void record_exception();
  void check_size(Peer from, std::size_t sent_bytes, std::size_t expected_bytes, Fit fit = Fit::exact) {
    if (sent_bytes != expected_bytes && fit != Fit::any) judge_size(from, sent_bytes, expected_bytes, fit);
  }

  // For awaiters. Nobody announces that a polled one holds.
  void suspend(Awaited& awaited, std::coroutine_handle<> waiter, bool polled);
  // For a wait that is over at once: whether so many in a row have been that it should suspend anyway.
  bool should_give_way() { return ++waits_without_pause_ > 64; }
  // Makes the run ready if what it is suspended for has come.
  void stir();

  // Ends the transfers that an algorithm has left behind by throwing, since none may outlive the call.
  bool has_pending() const { return pending_ != 0; }
  Coroutine cancel_pending();
  // Hands over the error, if there was one, and is then as new.
  std::optional<Error> finish();

 private:
  class Drained;

  Workspace& workspace() {
    if (!workspace_) workspace_ = team_.collectives().take_workspace();
    return *workspace_;
  }
  Transfer& add_transfer(std::optional<Fit> fit, std::size_t expected_bytes);
  void judge_size(Peer from, std::size_t sent_bytes, std::size_t expected_bytes, Fit fit);
  void leave_line();
  bool holds_or_blocks(Awaited& awaited);

  Team& team_;
  const Call& call_;
  Run* run_;
  int tag_;
  int number_;
  std::unique_ptr<Workspace> workspace_;
  Posted* open_ = nullptr;
  Posted** open_end_ = &open_;
  std::size_t pending_ = 0;
  Awaited* awaited_ = nullptr;
  Schedule* ahead_ = nullptr;  // these two in the line for the boards
  Schedule* behind_ = nullptr;
  int waits_without_pause_ = 0;
  bool uses_boards_ = false;
  bool opens_boards_ = false;
  std::optional<Error> error_;
};

class Schedule::Wait final : public Awaited {
 public:
  Wait(Schedule& schedule, Batch batch) : schedule_(schedule), first_(batch.first), pending_(batch.first) {}

  bool holds() override {
    while (pending_ && pending_->transfer.done()) pending_ = pending_->next;
    return !pending_ || schedule_.team_.broken();
  }
  bool await_ready();
  void await_suspend(std::coroutine_handle<> waiter) { schedule_.suspend(*this, waiter, false); }
  std::size_t await_resume() { return first_ ? collect() : 0; }

 private:
  std::size_t collect();

  Schedule& schedule_;
  Posted* first_;
  Posted* pending_;
};

class Schedule::Turn final : public Awaited {
 public:
  explicit Turn(Schedule& schedule) : schedule_(schedule) {}

  bool holds() override { return schedule_.has_turn() || schedule_.team_.revoked_or_failed(); }
  bool await_ready() { return schedule_.has_turn() || schedule_.holds_or_blocks(*this); }
  void await_suspend(std::coroutine_handle<> waiter) { schedule_.suspend(*this, waiter, false); }
  void await_resume() const { schedule_.team_.require_working(); }

 private:
  Schedule& schedule_;
};

inline Schedule::Wait Schedule::wait(Batch batch) { return {*this, batch}; }
inline Schedule::Wait Schedule::wait() { return wait(set_aside()); }
inline Schedule::Turn Schedule::turn() { return Turn(*this); }

// What co_await does where it cannot have to suspend, outside a coroutine.
template <class Awaiter>
void block_on(Awaiter awaiter) {
  awaiter.await_ready();
  awaiter.await_resume();
}

// Keeps a few batches in flight: each call sets one aside, and waits for the one `depth` calls before.
template <std::size_t batch_count>
class BatchesInFlight {
 public:
  static constexpr std::size_t depth = batch_count;

  [[nodiscard]] Schedule::Wait advance(Schedule& schedule) {
    return schedule.wait(std::exchange(batches_[count_++ % depth], schedule.set_aside()));
  }

 private:
  std::array<Schedule::Batch, depth> batches_;
  std::size_t count_ = 0;
};

// The error for data of the wrong size.
[[gnu::cold]] Error size_error(const Team& team, Peer from, std::size_t sent_bytes,
                               std::size_t expected_bytes);

}  // namespace weft::coll
