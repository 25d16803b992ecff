// Collectives among some ranks of one node, through pages that they all map.
//
// A call is a series of numbered steps. In a step a member may post: it fills the next of its few slots, and
// then writes the step's number into the slot's head, which the others poll. Short data lies in the head, so
// it arrives in the same cache line as that number; longer data goes through the slot's chunk, a piece per
// step. A slot is used again once every member has said that it has finished reading it.
//
// Every member reads all that it needs straight from the others' slots. So a short call is one step, in which
// a member reads n heads, and ranks that share a CPU need one turn on it each.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "coll/algorithms.hpp"
#include "runtime/cpu.hpp"

namespace weft::coll {

// Members whose sizes differ get Errc::truncated, and the board stays usable.
class Board {
 public:
  static constexpr std::size_t most_slots = 8;

  // In whole pages. `slots` is 4 or 8.
  static std::size_t bytes_for(int members, std::size_t slots);
  // Clears this member's counters, so every member must have made its own before any uses it.
  Board(Team& team, const Members& members, std::byte* pages, std::size_t slots);
  Board(const Board&) = delete;

  // These wait for the schedule's turn. A reduction's root may be `everyone`.
  Coroutine barrier(Schedule& schedule);
  Coroutine broadcast(Schedule& schedule, Buffer data, Rank root, Cutoff* cutoff);
  Coroutine allgather(Schedule& schedule, Blocks all);
  Coroutine alltoall(Schedule& schedule, Algorithm algorithm, Blocks send, Blocks receive);
  Coroutine reduce(Schedule& schedule, Algorithm algorithm, const Operands& data, Rank root);
  // Algorithm::lean if the data should go as messages instead.
  Algorithm algorithm_for_alltoall(std::size_t block_bytes) const;
  Algorithm algorithm_for(const Reduction& reduction, std::size_t bytes) const;

  // The same calls where each instruction shows: blocking, in their turn, with no schedule. They throw their
  // errors, and return false, having done nothing, for data that takes more than one step.
  void barrier_now();
  bool broadcast_now(const Buffer& data, Rank root);
  bool reduce_now(const Reduction& reduction, const Operands& data, Rank root);
  bool scan_now(const Reduction& reduction, const Operands& data, bool exclusive);

 private:
  using Step = std::uint64_t;
  using Counter = std::atomic<Step>;

  static constexpr std::size_t chunk_bytes = 32 * KiB;
  static constexpr std::size_t strip_bytes = 4 * KiB;  // stays in the nearest cache between two passes
  // CPUs fetch lines in pairs, so a pair has one writer.
  static constexpr std::size_t head_bytes = 2 * cache_line_bytes;
  // A call takes a multiple of this many steps, whatever it uses, so that members stay in step after a call
  // in which their sizes differed. It is odd, so that calls start in different slots.
  static constexpr Step steps_per_call = 4097;

  struct alignas(head_bytes) Head {
    Counter step;
    std::uint64_t call_bytes;
    std::byte data[head_bytes - 16];
  };
  struct alignas(head_bytes) Reader {
    Counter finished;
    // While asleep: which counter it waits for, as a distance from this struct, and for what step.
    std::atomic<std::ptrdiff_t> awaited_offset;
    Counter awaited_step;
    std::atomic<bool> asleep;
  };
  struct alignas(head_bytes) Common {
    std::atomic<bool> any_asleep;
  };
  class CallSteps;
  class Arrivals;

  Head& head(Step step, Rank member) const { return heads_[(step & slot_mask_) * members_.size + member]; }
  std::byte* chunk(Step step, Rank member) const {
    return chunks_ + (member * (slot_mask_ + 1) + (step & slot_mask_)) * chunk_bytes;
  }
  // A chunk may be cut into a cell for each of the other members.
  std::byte* cell(Step step, Rank owner, Rank other) const {
    return chunk(step, owner) + (other < owner ? other : other - 1) * cell_bytes_;
  }
  // Where data lies if no member posts more than `most_bytes` in the call.
  std::byte* slot(Step step, Rank member, std::size_t most_bytes) const {
    return most_bytes <= sizeof(Head::data) ? head(step, member).data : chunk(step, member);
  }

  template <class Visit>
  void for_each_other(const Visit& visit) const {
    for (Rank member = 0; member < members_.size; ++member) {
      if (member != members_.rank) visit(member);
    }
  }

  // Until this member may fill its slot; until one other has posted; until all have.
  Arrivals claim(Schedule& schedule, Step step);
  Arrivals posted_by(Schedule& schedule, Step step, Rank member);
  Arrivals posted_by_all(Schedule& schedule, Step step);
  void claim_now(Step step) {
    const Step last = std::exchange(last_posted_[step & slot_mask_], step);
    if (last > finished_by_all_) [[unlikely]]
      await_readers(last);
  }
  // Waits for all, and checks their sizes.
  bool meet_now(Schedule* schedule, Step step, std::size_t call_bytes);
  bool sizes_agree(Schedule& schedule, Step step, std::size_t call_bytes);

  void post(Step step, std::size_t call_bytes) {
    Head& own = head(step, members_.rank);
    own.call_bytes = call_bytes;
    own.step.store(step, std::memory_order_release);
  }
  void finish(Step step) {
    readers_[members_.rank].finished.store(step, std::memory_order_release);
    wake_sleepers();
  }
  void wake_sleepers() {
    if (common_->any_asleep.load(std::memory_order_relaxed)) [[unlikely]]
      wake_each_sleeper();
  }
  void await(const Counter& counter, Step step) {
    if (counter.load(std::memory_order_acquire) < step) await_slowly(counter, step);
  }
  // Blocking calls that never have to wait must still serve other ranks' requests.
  void poll_now_and_then() {
    if (++unpolled_ % 32 == 0) engine_.poll();
  }

  template <class Write, class Read>
  Coroutine exchange(Schedule& schedule, std::size_t call_bytes, std::size_t bytes, std::size_t piece_bytes,
                     const Write& write, const Read& read);
  template <class Write, class Read>
  Coroutine exchange_pieces(Schedule& schedule, std::size_t call_bytes, std::size_t bytes,
                            std::size_t piece_bytes, Write write, Read read);
  template <class Fill, class Answer, class Collect>
  Coroutine round_trips(Schedule& schedule, std::size_t call_bytes, std::size_t pieces, bool collects,
                        Fill fill, Answer answer, Collect collect);
  Coroutine alltoall_by_round_trips(Schedule& schedule, const Blocks& send, const Blocks& receive);
  bool reduce_in_one_step(const Reduction& reduction, const Operands& data, Rank root);
  Coroutine contribute(Schedule& schedule, Operands data);
  Coroutine reduce_in_slices(Schedule& schedule, const Operands& data, Rank root);
  template <class Operand, class Then>
  void evaluate(const Reduction& reduction, const Operand& operand, std::byte* out, std::size_t bytes,
                const Then& then);

  void find_finished_by_all();
  void await_readers(Step step);
  void await_slowly(const Counter& counter, Step step);
  void wake_each_sleeper();
  void add_to_profile(std::size_t bytes, Rank reader) const;
  // With no schedule to record it, it throws.
  [[gnu::cold]] void report_size(Schedule* schedule, Rank member, std::size_t sent_bytes,
                                 std::size_t expected_bytes) const;

  Members members_;
  Engine& engine_;
  Step slot_mask_;
  Common* common_;
  Reader* readers_;
  Head* heads_;
  std::byte* chunks_;
  std::size_t cell_bytes_;
  Step next_step_ = 1;
  Step finished_by_all_ = 0;  // by all the others, as far as this member knows
  unsigned unpolled_ = 0;
  std::array<Step, most_slots> last_posted_{};
  ReductionTree tree_;
  std::vector<std::byte> spare_;
  Team& team_;
};

// The steps of one call, all of which this member has finished when the call ends, even by an error.
class Board::CallSteps {
 public:
  CallSteps(Board& board, std::size_t count) : first(board.next_step_), board_(board) { extend_to(count); }
  CallSteps(const CallSteps&) = delete;
  ~CallSteps() { finish_all(); }

  void extend_to(std::size_t count) {
    board_.next_step_ = first + round_up(std::max<std::size_t>(count, 1), steps_per_call);
  }
  void finish_all() { board_.finish(board_.next_step_ - 1); }
  // Whoever has posted in this call has finished those before.
  void all_have_posted() const { board_.finished_by_all_ = std::max(board_.finished_by_all_, first - 1); }

  const Step first;

 private:
  Board& board_;
};

// The wait for a row of counters, of heads or of readers, to reach a step.
class Board::Arrivals final : public Awaited {
 public:
  Arrivals(Board& board, Schedule* schedule, const Counter& first, int count, const Counter* own, Step step)
      : board_(board),
        schedule_(schedule),
        next_(&first),
        end_(&first + count * stride),
        own_(own),
        step_(step) {}

  bool holds() override { return have_come() || board_.team_.broken(); }
  void before_sleep() override;
  bool await_ready() {
    if (!schedule_->blocking()) return ready_without_blocking();
    board_.poll_now_and_then();
    while (!have_come()) board_.await_slowly(*next_, step_);
    return true;
  }
  void await_suspend(std::coroutine_handle<> waiter) { schedule_->suspend(*this, waiter, true); }
  void await_resume() const { board_.team_.require_working(); }

 private:
  static constexpr std::size_t stride = head_bytes / sizeof(Counter);

  bool have_come() {
    while (next_ != end_ && (next_ == own_ || next_->load(std::memory_order_acquire) >= step_))
      next_ += stride;
    return next_ == end_;
  }
  bool ready_without_blocking();

  Board& board_;
  Schedule* schedule_;
  const Counter* next_;
  const Counter* end_;
  const Counter* own_;
  Step step_;
};

inline Board::Arrivals Board::claim(Schedule& schedule, Step step) {
  const Step last = std::exchange(last_posted_[step & slot_mask_], step);
  if (last > finished_by_all_) find_finished_by_all();
  const int count = last > finished_by_all_ ? members_.size : 0;
  return {*this, &schedule, readers_->finished, count, &readers_[members_.rank].finished, last};
}

inline Board::Arrivals Board::posted_by(Schedule& schedule, Step step, Rank member) {
  return {*this, &schedule, head(step, member).step, 1, nullptr, step};
}

inline Board::Arrivals Board::posted_by_all(Schedule& schedule, Step step) {
  return {*this, &schedule, head(step, 0).step, members_.size, &head(step, members_.rank).step, step};
}

inline bool Board::meet_now(Schedule* schedule, Step step, std::size_t call_bytes) {
  const Head* heads = &head(step, 0);
  for (Rank member = 0; member < members_.size; ++member) {
    if (member == members_.rank) continue;
    await(heads[member].step, step);
    if (heads[member].call_bytes != call_bytes) [[unlikely]] {
      report_size(schedule, member, heads[member].call_bytes, call_bytes);
      return false;
    }
  }
  finished_by_all_ = step - 1;
  return true;
}

// Every member posts `bytes` in pieces with write(step, offset, size), and reads the others' with
// read(step, offset, size).
template <class Write, class Read>
Coroutine Board::exchange(Schedule& schedule, std::size_t call_bytes, std::size_t bytes,
                          std::size_t piece_bytes, const Write& write, const Read& read) {
  if (bytes > piece_bytes || !schedule.blocking() || !schedule.has_turn())
    return exchange_pieces(schedule, call_bytes, bytes, piece_bytes, write, read);
  poll_now_and_then();
  const CallSteps steps(*this, 1);
  claim_now(steps.first);
  write(steps.first, 0, bytes);
  post(steps.first, call_bytes);
  if (!meet_now(&schedule, steps.first, call_bytes)) return {};
  wake_sleepers();
  read(steps.first, 0, bytes);
  return {};
}

// It writes one piece ahead of reading.
template <class Write, class Read>
Coroutine Board::exchange_pieces(Schedule& schedule, std::size_t call_bytes, std::size_t bytes,
                                 std::size_t piece_bytes, Write write, Read read) {
  co_await schedule.turn();
  const std::size_t pieces = bytes <= piece_bytes ? 1 : (bytes + piece_bytes - 1) / piece_bytes;
  const CallSteps steps(*this, pieces);
  for (std::size_t piece = 0; piece <= pieces; ++piece) {
    const Step step = steps.first + piece;
    if (piece < pieces) {
      co_await claim(schedule, step);
      write(step, piece * piece_bytes, std::min(piece_bytes, bytes - piece * piece_bytes));
      post(step, call_bytes);
    }
    if (piece == 0) continue;
    co_await posted_by_all(schedule, step - 1);
    if (!sizes_agree(schedule, step - 1, call_bytes)) break;
    steps.all_have_posted();
    wake_sleepers();
    const std::size_t offset = (piece - 1) * piece_bytes;
    read(step - 1, offset, std::min(piece_bytes, bytes - offset));
    if (piece < pieces) finish(step - 1);
  }
}

// A piece takes two steps. Every member fills its cells; then each answers the others by writing over its
// cell in their chunks; and a piece later, so that nobody waits, the answers are collected. A cache line thus
// makes one trip each way and carries data on both, where otherwise it would have to be taken back empty. All
// three are called with (step, piece).
template <class Fill, class Answer, class Collect>
Coroutine Board::round_trips(Schedule& schedule, std::size_t call_bytes, std::size_t pieces, bool collects,
                             Fill fill, Answer answer, Collect collect) {
  co_await schedule.turn();
  const CallSteps steps(*this, 2 * pieces);
  for (std::size_t piece = 0; piece <= pieces; ++piece) {
    const Step step = steps.first + 2 * piece;
    if (piece < pieces) {
      co_await claim(schedule, step);
      fill(step, piece);
      post(step, call_bytes);
      co_await posted_by_all(schedule, step);
      if (piece == 0 && !sizes_agree(schedule, step, call_bytes)) break;
      steps.all_have_posted();
      wake_sleepers();
      answer(step, piece);
      co_await claim(schedule, step + 1);
      post(step + 1, call_bytes);
    }
    if (piece > 0 && collects) {
      // Those who have posted the next piece have answered this one.
      if (piece == pieces) co_await posted_by_all(schedule, step - 1);
      collect(step - 2, piece - 1);
    }
    if (piece < pieces) finish(step);
  }
}

}  // namespace weft::coll
