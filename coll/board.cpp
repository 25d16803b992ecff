// The board's waiting, and its collectives that only move data.
#include "coll/board.hpp"

#include "runtime/posix.hpp"

namespace weft::coll {

std::size_t Board::bytes_for(int members, std::size_t slots) {
  return round_up(sizeof(Common) + members * (sizeof(Reader) + slots * (sizeof(Head) + chunk_bytes)),
                  page_bytes());
}

// A page comes to lie on the NUMA node that touches it first, so members write only their own parts.
Board::Board(Team& team, const Members& members, std::byte* pages, std::size_t slots)
    : members_(members),
      engine_(team.transport().engine()),
      slot_mask_(slots - 1),
      common_(reinterpret_cast<Common*>(pages + members.size * slots * chunk_bytes)),
      readers_(reinterpret_cast<Reader*>(common_ + 1)),
      heads_(reinterpret_cast<Head*>(readers_ + members.size)),
      chunks_(pages),
      cell_bytes_(chunk_bytes / (members.size - 1)),
      tree_(members.size),
      spare_(tree_.spare_count() * sizeof(Head::data)),
      team_(team) {
  cell_bytes_ -= cell_bytes_ % (cell_bytes_ >= strip_bytes ? strip_bytes : cache_line_bytes);
  if (members.rank == 0) new (common_) Common{};
  new (readers_ + members.rank) Reader{};
  for (Step step = 0; step < slots; ++step) head(step, members.rank).step.store(0, std::memory_order_relaxed);
}

void Board::find_finished_by_all() {
  Step least = UINT64_MAX;
  for_each_other([&](Rank member) {
    least = std::min(least, readers_[member].finished.load(std::memory_order_acquire));
  });
  finished_by_all_ = least;
}

void Board::await_readers(Step step) {
  for_each_other([&](Rank member) { await(readers_[member].finished, step); });
  find_finished_by_all();
}

void Board::await_slowly(const Counter& counter, Step step) {
  for (int spins = engine_.crowded() ? 0 : 64; spins != 0; --spins) {
    cpu_relax();
    if (counter.load(std::memory_order_acquire) >= step) return;
  }
  Arrivals arrival(*this, nullptr, counter, 1, nullptr, step);
  const auto unwatch = [&](Awaited* watched) { team_.collectives().unwatch(*watched); };
  const std::unique_ptr<Awaited, decltype(unwatch)> watched(&arrival, unwatch);
  team_.collectives().watch(arrival);
  engine_.wait([&] { return arrival.holds(); }, team_.note(team_.calls_started()));
  team_.require_working();
}

// A long call whose partners keep up lets the rest of the engine have a turn now and then.
bool Board::Arrivals::ready_without_blocking() { return holds() && !schedule_->should_give_way(); }

void Board::Arrivals::before_sleep() {
  if (have_come()) return;
  Reader& own = board_.readers_[board_.members_.rank];
  own.awaited_offset = reinterpret_cast<const std::byte*>(next_) - reinterpret_cast<const std::byte*>(&own);
  own.awaited_step = step_;
  own.asleep.store(true);
  board_.common_->any_asleep.store(true);
}

// Only those whose wait is over: waking all at every post would cost the square of their number.
void Board::wake_each_sleeper() {
  const auto is_due = [](const Reader& reader) {
    const std::byte* counter = reinterpret_cast<const std::byte*>(&reader) + reader.awaited_offset;
    return reinterpret_cast<const Counter*>(counter)->load() >= reader.awaited_step;
  };
  // Cleared first, so that one who falls asleep during the search sets it again.
  common_->any_asleep = false;
  if (std::none_of(readers_, readers_ + members_.size,
                   [](const Reader& reader) { return reader.asleep.load(); }))
    return;
  common_->any_asleep = true;
  for (Rank member = 0; member < members_.size; ++member) {
    Reader& reader = readers_[member];
    if (reader.asleep && is_due(reader) && reader.asleep.exchange(false) && member != members_.rank)
      team_.transport().wake(members_.peer(member));
  }
}

void Board::add_to_profile(std::size_t bytes, Rank reader) const {
  for (Rank member = 0; engine_.profile() && member < members_.size; ++member) {
    if (member != members_.rank && (reader == everyone || reader == member))
      engine_.profile()->add_transfer(members_.peer(member), bytes);
  }
}

void Board::report_size(Schedule* schedule, Rank member, std::size_t sent_bytes,
                        std::size_t expected_bytes) const {
  if (!schedule) throw size_error(team_, members_.peer(member), sent_bytes, expected_bytes);
  schedule->check_size(members_.peer(member), sent_bytes, expected_bytes);
}

bool Board::sizes_agree(Schedule& schedule, Step step, std::size_t call_bytes) {
  const Head* heads = &head(step, 0);
  for (Rank member = 0; member < members_.size; ++member) {
    if (member == members_.rank || heads[member].call_bytes == call_bytes) continue;
    report_size(&schedule, member, heads[member].call_bytes, call_bytes);
    return false;
  }
  return true;
}

void Board::barrier_now() {
  poll_now_and_then();
  const CallSteps steps(*this, 1);
  claim_now(steps.first);
  post(steps.first, 0);
  meet_now(nullptr, steps.first, 0);
}

Coroutine Board::barrier(Schedule& schedule) {
  add_to_profile(0, everyone);
  const auto nothing = [](Step, std::size_t, std::size_t) {};
  return exchange(schedule, 0, 0, 0, nothing, nothing);
}

bool Board::broadcast_now(const Buffer& data, Rank root) {
  const auto suits = [&] {
    return data.size <= chunk_bytes && team_.collectives().choose(Question::shared_broadcast, members_.size,
                                                                  data.size) == Algorithm::board;
  };
  if (data.size > sizeof(Head::data) && !suits()) return false;
  poll_now_and_then();
  if (members_.rank != root) {
    await(head(next_step_, root).step, next_step_);
    if (head(next_step_, root).call_bytes != data.size) return false;
  }
  const CallSteps steps(*this, 1);
  const Bytes place(slot(steps.first, root, data.size), data.size);
  if (members_.rank != root) {
    data.write(0, place);
    return true;
  }
  claim_now(steps.first);
  data.read(0, place);
  post(steps.first, data.size);
  return true;
}

// The others follow the root's size, whatever their own. Data that does not suit the board goes as messages.
Coroutine Board::broadcast(Schedule& schedule, Buffer data, Rank root, Cutoff* cutoff) {
  co_await schedule.turn();
  const bool posts = members_.rank == root;
  if (!posts) co_await posted_by(schedule, next_step_, root);
  const std::size_t bytes = posts ? data.size : head(next_step_, root).call_bytes;
  const bool cut_off = cutoff && cutoff->cuts(bytes);
  const bool suits =
      !cut_off && (bytes <= sizeof(Head::data) ||
                   schedule.choose(Question::shared_broadcast, members_, bytes) == Algorithm::board);
  {
    const std::size_t carried = suits ? bytes : 0;
    const std::size_t pieces = std::max<std::size_t>((carried + chunk_bytes - 1) / chunk_bytes, 1);
    const CallSteps steps(*this, pieces);
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      const Step step = steps.first + piece;
      const std::size_t offset = piece * chunk_bytes;
      const std::size_t end = std::min({offset + chunk_bytes, carried, data.size});
      if (posts) {
        co_await claim(schedule, step);
        if (offset < end) data.read(offset, {slot(step, root, bytes), end - offset});
        post(step, bytes);
      } else {
        if (piece != 0) co_await posted_by(schedule, step, root);
        if (offset < end) data.write(offset, {slot(step, root, bytes), end - offset});
      }
      if (piece + 1 < pieces) finish(step);
    }
  }
  if (suits) {
    if (posts) add_to_profile(bytes, everyone);
    schedule.check_size(members_.peer(root), bytes, data.size);
  } else if (!cut_off) {
    if (members_.size == team_.member_count()) schedule.leave_boards();
    co_await broadcast_by_messages(schedule, members_, data, root);
  }
}

Coroutine Board::allgather(Schedule& schedule, Blocks all) {
  std::size_t longest = all.first.size;
  for (Rank member = 0; all.listed && member < members_.size; ++member)
    longest = std::max(longest, all[member].size);
  const Buffer own = all[members_.rank];
  add_to_profile(own.size, everyone);
  return exchange(
      schedule, total_bytes(all, members_.size), longest, chunk_bytes,
      [=, this](Step step, std::size_t offset, std::size_t size) {
        if (offset < own.size)
          own.read(offset, {slot(step, members_.rank, longest), std::min(size, own.size - offset)});
      },
      [=, this](Step step, std::size_t offset, std::size_t size) {
        for_each_other([&](Rank member) {
          const Buffer block = all[member];
          if (offset < block.size)
            block.write(offset, {slot(step, member, longest), std::min(size, block.size - offset)});
        });
      });
}

Algorithm Board::algorithm_for_alltoall(std::size_t block_bytes) const {
  if (cell_bytes_ == 0) return Algorithm::lean;
  return team_.collectives().choose(Question::shared_alltoall, members_.size, block_bytes);
}

// The blocks to receive into are at least as long as those to send. Short ones lie side by side, in the head
// if they fit.
Coroutine Board::alltoall(Schedule& schedule, Algorithm algorithm, Blocks send, Blocks receive) {
  const std::size_t bytes = send.first.size;
  add_to_profile(bytes, everyone);
  schedule.copy(send[members_.rank], receive[members_.rank], Fit::any);
  if (algorithm == Algorithm::round_trips && bytes != 0)
    return alltoall_by_round_trips(schedule, send, receive);
  const auto place = [this, all_bytes = bytes * (members_.size - 1)](Step step, Rank from, Rank to,
                                                                     std::size_t size) {
    return Bytes(slot(step, from, all_bytes) + (to < from ? to : to - 1) * size, size);
  };
  return exchange(
      schedule, bytes, bytes, cell_bytes_,
      [=, this](Step step, std::size_t offset, std::size_t size) {
        for_each_other([&](Rank to) { send[to].read(offset, place(step, members_.rank, to, size)); });
      },
      [=, this](Step step, std::size_t offset, std::size_t size) {
        for_each_other(
            [&](Rank from) { receive[from].write(offset, place(step, from, members_.rank, size)); });
      });
}

// The first half of each piece of a block goes out in the sender's cell, and the second half as its answer.
Coroutine Board::alltoall_by_round_trips(Schedule& schedule, const Blocks& send, const Blocks& receive) {
  const std::size_t bytes = send.first.size;
  const std::size_t piece_bytes = 2 * cell_bytes_;
  struct Halves {
    std::size_t start, first_bytes, second_bytes;
  };
  const auto halves = [=](std::size_t piece) {
    const std::size_t size = std::min(piece_bytes, bytes - piece * piece_bytes);
    return Halves{piece * piece_bytes, size - size / 2, size / 2};
  };
  return round_trips(
      schedule, bytes, (bytes + piece_bytes - 1) / piece_bytes, true,
      [=, this](Step step, std::size_t piece) {
        const Halves at = halves(piece);
        for_each_other([&](Rank to) {
          send[to].read(at.start, {cell(step, members_.rank, to), at.first_bytes});
        });
      },
      [=, this](Step step, std::size_t piece) {
        const Halves at = halves(piece);
        for_each_other([&](Rank other) {
          for (std::size_t done = 0; done < at.first_bytes; done += strip_bytes) {
            std::byte* strip = cell(step, other, members_.rank) + done;
            receive[other].write(at.start + done, {strip, std::min(strip_bytes, at.first_bytes - done)});
            send[other].read(at.start + at.first_bytes + done,
                             {strip, std::min(strip_bytes, at.second_bytes - done)});
          }
        });
      },
      [=, this](Step step, std::size_t piece) {
        const Halves at = halves(piece);
        for_each_other([&](Rank from) {
          receive[from].write(at.start + at.first_bytes, {cell(step, members_.rank, from), at.second_bytes});
        });
      });
}

}  // namespace weft::coll
