// Reductions on the board, straight out of the other members' slots.
#include "coll/board.hpp"

namespace weft::coll {
namespace {

std::size_t whole_units(std::size_t bytes, const Reduction& reduction) {
  return bytes - bytes % reduction.unit_bytes();
}

}  // namespace

// Works strip by strip, and calls then(offset, size) while each is still in the cache.
template <class Operand, class Then>
void Board::evaluate(const Reduction& reduction, const Operand& operand, std::byte* out, std::size_t bytes,
                     const Then& then) {
  const std::size_t strip =
      bytes <= strip_bytes ? bytes : std::max(whole_units(strip_bytes, reduction), reduction.unit_bytes());
  if (spare_.size() < strip * tree_.spare_count()) spare_.resize(strip * tree_.spare_count());
  for (std::size_t offset = 0; offset < bytes; offset += strip) {
    const auto part = [&](Rank member) { return operand(member) + offset; };
    const std::size_t size = std::min(strip, bytes - offset);
    tree_.evaluate(reduction, part, out + offset, size, spare_.data());
    then(offset, size);
  }
}

Algorithm Board::algorithm_for(const Reduction& reduction, std::size_t bytes) const {
  if (bytes <= sizeof(Head::data)) return Algorithm::board;
  const Algorithm algorithm = team_.collectives().choose(Question::shared_reduce, members_.size, bytes);
  const std::size_t room = algorithm == Algorithm::board ? chunk_bytes : cell_bytes_;
  return reduction.unit_bytes() > room ? Algorithm::lean : algorithm;
}

bool Board::reduce_now(const Reduction& reduction, const Operands& data, Rank root) {
  if (data.bytes > sizeof(Head::data) || root != everyone) [[unlikely]]
    return reduce_in_one_step(reduction, data, root);
  poll_now_and_then();
  const CallSteps steps(*this, 1);
  Head* heads = &head(steps.first, 0);
  claim_now(steps.first);
  copy_bytes(heads[members_.rank].data, data.in, data.bytes);
  post(steps.first, data.bytes);
  meet_now(nullptr, steps.first, data.bytes);
  const auto operand = [&](Rank member) { return member == members_.rank ? data.in : heads[member].data; };
  tree_.evaluate(reduction, operand, data.out, data.bytes, spare_.data());
  return true;
}

[[gnu::noinline]] bool Board::reduce_in_one_step(const Reduction& reduction, const Operands& data,
                                                 Rank root) {
  if (data.bytes > chunk_bytes || algorithm_for(reduction, data.bytes) != Algorithm::board) return false;
  poll_now_and_then();
  const CallSteps steps(*this, 1);
  // Nobody reads a root's head, except a member whose size has led it to another algorithm.
  bool posts = members_.rank != root;
  for_each_other([&](Rank member) {
    if (posts) return;
    await(head(steps.first, member).step, steps.first);
    posts = head(steps.first, member).call_bytes != data.bytes;
  });
  if (posts) {
    claim_now(steps.first);
    copy_bytes(slot(steps.first, members_.rank, data.bytes), data.in, data.bytes);
    post(steps.first, data.bytes);
  }
  if (root != everyone && root != members_.rank) return true;
  meet_now(nullptr, steps.first, data.bytes);
  wake_sleepers();
  const auto operand = [&](Rank member) {
    return member == members_.rank ? data.in : slot(steps.first, member, data.bytes);
  };
  evaluate(reduction, operand, data.out, data.bytes, [](std::size_t, std::size_t) {});
  return true;
}

// A member waits only for those below it.
bool Board::scan_now(const Reduction& reduction, const Operands& data, bool exclusive) {
  if (data.bytes > chunk_bytes || algorithm_for(reduction, data.bytes) != Algorithm::board) return false;
  poll_now_and_then();
  const CallSteps steps(*this, 1);
  if (members_.rank + 1 < members_.size) {
    claim_now(steps.first);
    copy_bytes(slot(steps.first, members_.rank, data.bytes), data.in, data.bytes);
    post(steps.first, data.bytes);
    wake_sleepers();
    for (Rank reader = members_.rank + 1; engine_.profile() && reader < members_.size; ++reader)
      add_to_profile(data.bytes, reader);
  }
  for (Rank member = 0; member < members_.rank; ++member) {
    const Head& lower = head(steps.first, member);
    await(lower.step, steps.first);
    if (lower.call_bytes != data.bytes) report_size(nullptr, member, lower.call_bytes, data.bytes);
  }
  const int count = members_.rank + (exclusive ? 0 : 1);
  if (count == 0) return true;
  if (spare_.size() < data.bytes * tree_.spare_count()) spare_.resize(data.bytes * tree_.spare_count());
  const auto operand = [&](Rank member) {
    return member == members_.rank ? data.in : slot(steps.first, member, data.bytes);
  };
  const std::byte* result =
      evaluate_prefix(reduction, operand, 0, count, data.out, data.bytes, spare_.data());
  if (result != data.out) copy_bytes(data.out, result, data.bytes);
  return true;
}

// With Algorithm::board, each member that wants the result reads (n - 1) S.
Coroutine Board::reduce(Schedule& schedule, Algorithm algorithm, const Operands& data, Rank root) {
  add_to_profile(data.bytes, root);
  if (algorithm == Algorithm::round_trips) return reduce_in_slices(schedule, data, root);
  if (root != everyone && root != members_.rank) return contribute(schedule, data);
  const Reduction* reduction = &schedule.reduction();
  return exchange(
      schedule, data.bytes, data.bytes, whole_units(chunk_bytes, *reduction),
      [=, this](Step step, std::size_t offset, std::size_t size) {
        if (members_.rank != root) copy_bytes(slot(step, members_.rank, data.bytes), data.in + offset, size);
      },
      [=, this](Step step, std::size_t offset, std::size_t size) {
        const auto operand = [&](Rank member) {
          return member == members_.rank ? data.in + offset : slot(step, member, data.bytes);
        };
        evaluate(*reduction, operand, data.out + offset, size, [](std::size_t, std::size_t) {});
      });
}

// The part of a member that wants no result, and so waits for no other's data.
Coroutine Board::contribute(Schedule& schedule, Operands data) {
  co_await schedule.turn();
  const std::size_t piece_bytes = whole_units(chunk_bytes, schedule.reduction());
  CallSteps steps(*this, data.bytes <= piece_bytes ? 1 : (data.bytes + piece_bytes - 1) / piece_bytes);
  steps.finish_all();
  Step step = steps.first;
  std::size_t offset = 0;
  do {
    co_await claim(schedule, step);
    copy_bytes(slot(step, members_.rank, data.bytes), data.in + offset,
               std::min(piece_bytes, data.bytes - offset));
    post(step++, data.bytes);
    wake_sleepers();
  } while ((offset += piece_bytes) < data.bytes);
}

// A reduce-scatter and an allgather of every piece: each member reduces one slice, and answers with the
// result. It reads less than 2S.
Coroutine Board::reduce_in_slices(Schedule& schedule, const Operands& data, Rank root) {
  const Reduction* reduction = &schedule.reduction();
  const std::size_t slice_bytes = whole_units(cell_bytes_, *reduction);
  const std::size_t piece_bytes = slice_bytes * members_.size;
  const auto slice = [=, this](std::size_t piece, Rank member) {
    const std::size_t start = piece * piece_bytes;
    if (data.bytes - start >= piece_bytes)
      return Range{start + member * slice_bytes, start + (member + 1) * slice_bytes};
    return Range{start, data.bytes}.slice(member, members_.size, reduction->unit_bytes());
  };
  const auto fill = [=, this](Step step, std::size_t piece) {
    for_each_other([&](Rank member) {
      const Range theirs = slice(piece, member);
      copy_bytes(cell(step, members_.rank, member), data.in + theirs.start, theirs.size());
    });
  };
  const auto answer = [=, this](Step step, std::size_t piece) {
    const Rank self = members_.rank;
    const Range own = slice(piece, self);
    const auto operand = [&](Rank member) {
      return member == self ? data.in + own.start : cell(step, member, self);
    };
    const auto place = [&](Rank member) {
      return member == self ? data.out + own.start : cell(step, member, self);
    };
    const Rank keeper = root == everyone ? members_.shifted(1) : root;
    std::byte* result = place(keeper);
    evaluate(*reduction, operand, result, own.size(), [&](std::size_t offset, std::size_t bytes) {
      for (Rank member = 0; root == everyone && member < members_.size; ++member) {
        if (member != keeper) copy_bytes(place(member) + offset, result + offset, bytes);
      }
    });
  };
  const auto collect = [=, this](Step step, std::size_t piece) {
    for_each_other([&](Rank member) {
      const Range theirs = slice(piece, member);
      copy_bytes(data.out + theirs.start, cell(step, members_.rank, member), theirs.size());
    });
  };
  return round_trips(schedule, data.bytes, (data.bytes + piece_bytes - 1) / piece_bytes,
                     root == everyone || root == members_.rank, fill, answer, collect);
}

}  // namespace weft::coll
