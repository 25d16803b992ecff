// Reduce, allreduce, reduce-scatter and scans, on packed data.
#include "coll/algorithms.hpp"
#include "coll/boards.hpp"

namespace weft::coll {
namespace {

// One member's partial result, which starts as its operand and then lives in `room`.
class PartialResult {
 public:
  // With no `room` it finds its own.
  PartialResult(Schedule& schedule, const Operands& data, std::byte* room)
      : schedule_(schedule), value_(data.in), room_(room), bytes_(data.bytes) {}

  Buffer part(std::size_t start, std::size_t end) const { return Buffer::of(value_ + start, end - start); }
  Buffer whole() const { return part(0, bytes_); }

  // Asks for another member's partial result over a range. The first goes straight into the room.
  void expect(Peer from, std::size_t start, std::size_t end) {
    if (!room_) room_ = schedule_.scratch(bytes_);
    if (value_ == room_ && !spare_) spare_ = schedule_.scratch(end - start);
    start_ = start;
    other_ = Buffer::of(value_ == room_ ? spare_ : room_ + start, end - start);
    schedule_.receive(from, other_);
  }
  // Takes it in, once it has come. From then on only that range is valid, and the next must lie within it.
  void absorb(bool from_lower_ranks) {
    const std::byte* own = value_ + start_;
    if (!schedule_.spoilt()) {
      schedule_.reduction().apply(from_lower_ranks ? other_.base : own, from_lower_ranks ? own : other_.base,
                                  room_ + start_, other_.size);
    }
    value_ = room_;
  }

 private:
  Schedule& schedule_;
  const std::byte* value_;
  std::byte* room_;
  std::size_t bytes_;
  std::byte* spare_ = nullptr;
  std::size_t start_ = 0;
  Buffer other_;
};

// The member that holds the result of `width` places around `place`: the root if it is among them.
Rank holder_of(const ReductionTree& tree, int place, int width, Rank root) {
  const int first = place & -width;
  return root != everyone && (tree.place_of(root) & -width) == first ? root : tree.rank_from(first);
}

// For short data: log n rounds of S up the tree.
Coroutine binomial_reduce(Schedule& schedule, Members members, Operands data, Rank root) {
  const ReductionTree tree(members.size);
  const int place = tree.place_of(members.rank);
  PartialResult partial(schedule, data, members.rank == root ? data.out : nullptr);
  for (int width = tree.is_paired(members.rank) ? 1 : 2; width < tree.places(); width *= 2) {
    const Peer partner = members.peer(holder_of(tree, place ^ width, width, root));
    if (holder_of(tree, place, 2 * width, root) != members.rank) {
      schedule.relay(partner, partial.whole());
      co_await schedule.wait();
      co_return;
    }
    partial.expect(partner, 0, data.bytes);
    co_await schedule.wait();
    partial.absorb((place & width) != 0);
  }
}

// Members exchange with a partner twice as far away in each of log n rounds. One that shares a leaf of the
// tree first hands its data to the other, and sits out.
//
// For short data they exchange all of it, which is recursive doubling. For long data it is Rabenseifner's:
// each keeps half of what it had, and afterwards the halves are put together again, so that a member sends
// and receives about 2S and reduces S.
Coroutine butterfly_reduce(Schedule& schedule, Members members, Operands data, Rank root, bool halving) {
  const ReductionTree tree(members.size);
  const int place = tree.place_of(members.rank);
  const auto partner = [&](int width) { return members.peer(holder_of(tree, place ^ width, 2, root)); };
  const bool paired = tree.is_paired(members.rank);
  const Peer mate = paired ? members.peer(members.rank ^ 1) : Peer::none;
  PartialResult partial(schedule, data, root == everyone || root == members.rank ? data.out : nullptr);

  if (paired && holder_of(tree, place, 2, root) != members.rank) {
    schedule.relay(mate, partial.whole());
    co_await schedule.wait();
    if (root == everyone) schedule.receive(mate, Buffer::of(data.out, data.bytes));
    co_await schedule.wait();
    co_return;
  }
  if (paired) {
    partial.expect(mate, 0, data.bytes);
    co_await schedule.wait();
    partial.absorb(members.rank % 2 == 1);
  }

  auto* given =
      reinterpret_cast<Range*>(halving ? schedule.scratch(tree.spare_count() * sizeof(Range)) : nullptr);
  Range kept{0, data.bytes};
  int round = 0;
  for (int width = 2; width < tree.places(); width *= 2, ++round) {
    const bool upper = (place & width) != 0;
    Range sent = kept;
    if (halving) {
      const std::size_t middle = kept.slice(0, 2, schedule.reduction().unit_bytes()).end;
      (upper ? kept : sent).start = middle;
      (upper ? sent : kept).end = middle;
      given[round] = sent;
    }
    schedule.relay(partner(width), partial.part(sent.start, sent.end));
    partial.expect(partner(width), kept.start, kept.end);
    co_await schedule.wait();
    partial.absorb(upper);
  }

  for (int width = tree.places() / 2; halving && width >= 2; width /= 2) {
    const Range other = given[--round];
    const bool leaves = root != everyone && ((place ^ tree.place_of(root)) & width) != 0;
    if (!leaves) schedule.receive(partner(width), partial.part(other.start, other.end));
    if (leaves || root == everyone) schedule.relay(partner(width), partial.part(kept.start, kept.end));
    co_await schedule.wait();
    if (leaves) co_return;
    kept = {std::min(kept.start, other.start), std::max(kept.end, other.end)};
  }
  if (paired && root == everyone) {
    schedule.relay(mate, partial.whole());
    co_await schedule.wait();
  }
}

// One that does not block lets the next call have the boards while the leaders are at work.
Coroutine reduce_by_node(Schedule& schedule, Operands data, Rank root) {
  const Stages stages = schedule.team().hierarchy().stages(root == everyone ? 0 : root);
  if (stages.leads() && root != everyone && root != schedule.team().rank())
    data.out = schedule.scratch(data.bytes);
  co_await reduce(schedule, stages.node, data, stages.node_root);
  data.in = data.out;
  if (!schedule.blocking()) schedule.leave_boards();
  if (stages.leads())
    co_await reduce(schedule, stages.leaders, data, root == everyone ? everyone : stages.leaders_root);
  if (root == everyone)
    co_await broadcast(schedule, stages.node, Buffer::of(data.out, data.bytes), stages.node_root);
}

// Very long data goes a segment at a time, which stays in the cache from arriving to leaving again, and
// bounds the scratch memory.
Coroutine reduce_in_segments(Schedule& schedule, Members members, Operands data, Rank root) {
  const std::size_t segment_bytes =
      round_up(512 * KiB * std::min(members.size, 16), schedule.reduction().unit_bytes());
  const bool has_out = root == everyone || root == members.rank;
  const Workspace::Mark mark = schedule.scratch_mark();
  for (std::size_t offset = 0; offset < data.bytes; offset += segment_bytes) {
    const Operands segment{data.in + offset, has_out ? data.out + offset : nullptr,
                           std::min(segment_bytes, data.bytes - offset)};
    co_await butterfly_reduce(schedule, members, segment, root, true);
    schedule.free_scratch(mark);
  }
}

// For short data: an allreduce, of which each member keeps its part.
Coroutine reduce_all_and_keep_part(Schedule& schedule, Members members, Blocks in, std::byte* out) {
  const std::size_t bytes = total_bytes(in, members.size);
  std::byte* whole = concatenate(schedule, in, members.size);
  co_await reduce(schedule, members, {whole, whole, bytes}, everyone);
  copy_bytes(out, whole + total_bytes(in, members.rank), in[members.rank].size);
}

// For long data: an all-to-all, after which each member reduces the parts that it got. Every byte travels
// once.
Coroutine exchange_parts_and_reduce(Schedule& schedule, Members members, Blocks in, std::byte* out) {
  const ReductionTree tree(members.size);
  const std::size_t bytes = in[members.rank].size;
  std::byte* parts = schedule.scratch((members.size + tree.spare_count()) * bytes);
  const Blocks received(Buffer::of(parts, bytes));
  co_await alltoall(schedule, members, in, received, false);
  if (schedule.spoilt()) co_return;
  const auto operand = [&](Rank member) { return parts + member * bytes; };
  tree.evaluate(schedule.reduction(), operand, out, bytes, parts + members.size * bytes);
}

// Hillis and Steele's: log n rounds of S, each of which doubles the run of ranks that a member's result
// covers. An exclusive scan is an inclusive one after every operand has moved up by one rank.
Coroutine doubling_scan(Schedule& schedule, Members members, Operands data, bool exclusive) {
  const Rank first = exclusive ? 1 : 0;
  const std::byte* value = data.in;
  std::byte* spare = nullptr;
  // What arrives goes straight to the result, as long as that holds nothing of use.
  const auto room = [&] {
    if (value == data.out && !spare) spare = schedule.scratch(data.bytes);
    return Buffer::of(value == data.out ? spare : data.out, data.bytes);
  };
  if (exclusive) {
    const Buffer lower = members.rank > 0 ? room() : Buffer{};
    if (members.rank + 1 < members.size) schedule.send(members.peer_at(1), Buffer::of(value, data.bytes));
    if (members.rank > 0) schedule.receive(members.peer_at(-1), lower);
    co_await schedule.wait();
    if (members.rank == 0) co_return;
    schedule.copy(lower, Buffer::of(value = data.out, data.bytes));
  }
  for (int distance = 1; distance < members.size - first; distance *= 2) {
    const bool receives = members.rank - distance >= first;
    const Buffer lower = receives ? room() : Buffer{};
    if (members.rank + distance < members.size)
      schedule.relay(members.peer_at(distance), Buffer::of(value, data.bytes));
    if (receives) schedule.receive(members.peer_at(-distance), lower);
    co_await schedule.wait();
    if (receives && !schedule.spoilt())
      schedule.reduction().apply(lower.base, std::exchange(value, data.out), data.out, data.bytes);
  }
  if (value != data.out) copy_bytes(data.out, value, data.bytes);
}

// Whether a reduction among a whole team is long enough to be pipelined between its nodes.
bool suits_owners(Schedule& schedule, const Members& members, std::size_t bytes) {
  if (members.spread == Spread::one_node) return false;
  const Members leaders = schedule.team().hierarchy().leaders();
  return bytes != 0 &&
         schedule.choose(Question::wire_reduce, leaders, bytes / leaders.size) == Algorithm::lean;
}

}  // namespace

bool combines_by_node(Schedule& schedule) {
  return schedule.reduction().commutative() || schedule.team().hierarchy().in_order();
}

Coroutine reduce(Schedule& schedule, const Members& members, const Operands& data, Rank root) {
  if (members.size == 1) {
    if (data.out != data.in) copy_bytes(data.out, data.in, data.bytes);
    return {};
  }
  if (const Boards* boards = schedule.boards(members)) {
    Board& board = boards->of(members);
    const Algorithm algorithm = board.algorithm_for(schedule.reduction(), data.bytes);
    if (boards->goes_by_tiers(members, algorithm != Algorithm::board))
      return boards->reduce(schedule, data, root);
    if (algorithm != Algorithm::lean) return board.reduce(schedule, algorithm, data, root);
  }
  if (suits_owners(schedule, members, data.bytes)) return reduce_at_owners(schedule, data, root);
  if (members.spread == Spread::several_nodes && combines_by_node(schedule))
    return reduce_by_node(schedule, data, root);
  const bool halving = schedule.choose(Question::reduce, members, data.bytes) == Algorithm::lean;
  if (halving && data.bytes != 0) return reduce_in_segments(schedule, members, data, root);
  if (root == everyone) return butterfly_reduce(schedule, members, data, root, false);
  return binomial_reduce(schedule, members, data, root);
}

Coroutine reduce_scatter(Schedule& schedule, const Members& members, const Blocks& in, std::byte* out) {
  const std::size_t bytes = total_bytes(in, members.size);
  const bool by_ranks = schedule.choose(Question::reduce_scatter, members, bytes) == Algorithm::lean;
  if (suits_owners(schedule, members, bytes)) return reduce_scatter_at_owners(schedule, in, out, by_ranks);
  if (members.size == 1 || !by_ranks) return reduce_all_and_keep_part(schedule, members, in, out);
  return exchange_parts_and_reduce(schedule, members, in, out);
}

Coroutine scan(Schedule& schedule, const Members& members, const Operands& data, bool exclusive) {
  if (members.size > 2 && suits_owners(schedule, members, data.bytes))
    return scan_at_owners(schedule, data, exclusive);
  if (const Boards* boards = schedule.boards(members);
      boards && boards->is_compact() && schedule.blocking()) {
    block_on(schedule.turn());
    if (boards->of(members).scan_now(schedule.reduction(), data, exclusive)) return {};
  }
  if (members.size == schedule.team().member_count()) schedule.leave_boards();
  return doubling_scan(schedule, members, data, exclusive);
}

}  // namespace weft::coll
