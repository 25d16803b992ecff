// Long reductions between nodes. The data is cut into one slice for each owner. Every leader sends each slice
// straight to its owner, which combines the operands in the fixed order and sends the result to whoever wants
// it. So a link carries S(n - 1)/n for each of the two trips, at any n.
//
// Slices move in segments, and in one round a leader works on three stages: it reduces the next segments
// within its subtree, combines an earlier one of its own, and hands still earlier results to its subtree.
#include <numeric>

#include "coll/algorithms.hpp"

namespace weft::coll {
namespace {

// How many rounds a message has to arrive.
constexpr std::size_t rounds_in_flight = 2;

// Integers give the same bits in any order.
bool ignores_order(const Reduction& reduction) {
  for (auto element = Element::int8; element <= Element::logical128;
       element = static_cast<Element>(static_cast<int>(element) + 1)) {
    for (int op = 0; op <= static_cast<int>(Op::logical_xor); ++op) {
      if (reduction.kernel() && find_kernel(static_cast<Op>(op), element) == reduction.kernel()) return true;
    }
  }
  return false;
}

class OwnerPipeline {
 public:
  // `data.out` stands for the bytes that this rank wants.
  OwnerPipeline(Schedule& schedule, const Subtrees& subtrees, const Operands& data, Range wanted)
      : schedule_(schedule),
        own_(subtrees.own),
        leaders_(subtrees.leaders),
        widths_(subtrees.widths),
        data_(data),
        wanted_(wanted),
        owner_count_(leaders_.size) {}
  virtual ~OwnerPipeline() = default;

  // By default every leader is one. These count on from a leader, round the end.
  void choose_owners(Rank first, int count) {
    first_owner_ = first;
    owner_count_ = count;
  }
  Coroutine run();

 protected:
  // The operands of a segment that this rank owns lie in rows, one for each leader.
  virtual void combine_and_send(std::byte* rows, Range segment) = 0;
  // On every rank, once what it wanted of a segment has come.
  virtual Coroutine spread(Range /*segment*/) { return {}; }

  // The result is in the last row.
  Buffer combine(std::byte* rows, std::size_t bytes) const;
  // Every owner starts with a different one.
  template <class Visit>
  void for_each_leader(const Visit& visit) const {
    for (int distance = 1; distance <= leaders_.size; ++distance) visit(leaders_.shifted(distance));
  }

  Schedule& schedule_;
  Members own_;
  Members leaders_;

 private:
  // Empty for a leader that owns nothing.
  Range segment(Rank leader, std::size_t round) const {
    const int owner = (leader - first_owner_ + leaders_.size) % leaders_.size;
    const std::size_t unit = schedule_.reduction().unit_bytes();
    if (owner >= owner_count_ || round >= rounds_) return {};
    return Range{0, data_.bytes}.slice(owner, owner_count_, unit).slice(round, rounds_, unit);
  }
  std::byte* rows(std::size_t round) const { return room_ + round % slots_ * slot_bytes_; }
  // Where the subtree's operand for a leader's segment is put.
  std::byte* place_for(Rank leader, std::size_t round) const {
    if (leader == leaders_.rank) return rows(round) + leader * segment(leader, round).size();
    return rows(round) + (leaders_.size + leader) * segment_bytes_;
  }
  void exchange_operands(std::size_t round);
  void exchange_results(std::size_t round);

  const std::vector<int>& widths_;
  Operands data_;
  Range wanted_;
  Rank first_owner_ = 0;
  int owner_count_;
  std::size_t rounds_ = 0;
  std::size_t segment_bytes_ = 0;
  std::size_t slots_ = 0;
  std::size_t slot_bytes_ = 0;
  std::byte* room_ = nullptr;
};

// Every rank goes through the same rounds, and waits only for what was posted in earlier ones.
Coroutine OwnerPipeline::run() {
  const bool leads = own_.rank == 0;
  rounds_ = segment_count(data_.bytes / owner_count_);
  segment_bytes_ = segment(first_owner_, 0).size();
  slots_ = std::min(rounds_, 2 * rounds_in_flight);
  slot_bytes_ = (own_.size == 1 ? 1 : 2) * segment_bytes_ * leaders_.size;
  if (leads) room_ = schedule_.scratch(slots_ * slot_bytes_);
  const Workspace::Mark mark = schedule_.scratch_mark();

  std::array<Schedule::Batch, rounds_in_flight> batches;
  for (std::size_t round = 0; round < rounds_ + 2 * rounds_in_flight; ++round) {
    Schedule::Batch& batch = batches[round % rounds_in_flight];
    co_await schedule_.wait(batch);
    for (Rank leader = 0; leader < leaders_.size; ++leader) {
      const Range next = segment(leader, round);
      if (next.size() == 0 || (own_.size == 1 && leader != leaders_.rank)) continue;
      const Operands operands{data_.in + next.start, leads ? place_for(leader, round) : nullptr, next.size()};
      co_await reduce(schedule_, own_, operands, 0);
      schedule_.free_scratch(mark);
    }
    exchange_results(round - rounds_in_flight);
    if (leads) exchange_operands(round);
    batch = schedule_.set_aside();
    for (Rank leader = 0; leader < leaders_.size; ++leader) {
      const Range done = segment(leader, round - 2 * rounds_in_flight);
      if (done.size() != 0) co_await spread(done);
      schedule_.free_scratch(mark);
    }
  }
}

void OwnerPipeline::exchange_operands(std::size_t round) {
  const std::size_t owned_bytes = segment(leaders_.rank, round).size();
  for_each_leader([&](Rank leader) {
    if (leader == leaders_.rank) return;
    const Range theirs = segment(leader, round);
    if (theirs.size() != 0) {
      schedule_.relay(leaders_.peer(leader), own_.size == 1
                                                 ? theirs.in(data_.in)
                                                 : Buffer::of(place_for(leader, round), theirs.size()));
    }
    if (owned_bytes != 0)
      schedule_.receive(leaders_.peer(leader), Buffer::of(rows(round) + leader * owned_bytes, owned_bytes));
  });
}

// A result comes only after its owner has had this rank's operand, so it may take that one's place.
void OwnerPipeline::exchange_results(std::size_t round) {
  for_each_leader([&](Rank leader) {
    const Range theirs = segment(leader, round);
    const std::size_t start = std::max(theirs.start, wanted_.start);
    const std::size_t end = std::min(theirs.end, wanted_.end);
    if (start < end)
      schedule_.receive(leaders_.peer(leader), Buffer::of(data_.out + (start - wanted_.start), end - start));
  });
  const Range owned = segment(leaders_.rank, round);
  if (own_.rank == 0 && owned.size() != 0) combine_and_send(rows(round), owned);
}

// Two neighbouring subtrees of one width make one of twice that.
Buffer OwnerPipeline::combine(std::byte* rows, std::size_t bytes) const {
  std::vector<std::pair<const std::byte*, int>> open;
  for (Rank leader = 0; leader < leaders_.size && !schedule_.spoilt(); ++leader) {
    std::byte* row = rows + leader * bytes;
    int width = widths_[leader];
    for (; !open.empty() && open.back().second == width; open.pop_back(), width *= 2)
      schedule_.reduction().apply(open.back().first, row, bytes);
    open.emplace_back(row, width);
  }
  return Buffer::of(rows + (leaders_.size - 1) * bytes, bytes);
}

class AllreducePipeline final : public OwnerPipeline {
 public:
  AllreducePipeline(Schedule& schedule, const Subtrees& subtrees, const Operands& data)
      : OwnerPipeline(schedule, subtrees, data, {0, subtrees.own.rank == 0 ? data.bytes : 0}),
        out_(data.out) {}

 private:
  void combine_and_send(std::byte* rows, Range segment) override {
    const Buffer result = combine(rows, segment.size());
    for_each_leader([&](Rank leader) { schedule_.relay(leaders_.peer(leader), result); });
  }
  Coroutine spread(Range segment) override { return broadcast(schedule_, own_, segment.in(out_), 0); }

  std::byte* out_;
};

// Each rank of the team wants the bytes from its start to the next one's.
class ScatterPipeline final : public OwnerPipeline {
 public:
  ScatterPipeline(Schedule& schedule, const Subtrees& subtrees, const Operands& data,
                  const std::vector<std::size_t>& starts)
      : OwnerPipeline(schedule, subtrees, data,
                      {starts[schedule.team().rank()], starts[schedule.team().rank() + 1]}),
        starts_(starts) {}

 private:
  void combine_and_send(std::byte* rows, Range segment) override {
    const Buffer result = combine(rows, segment.size());
    for (std::size_t start = segment.start; start < segment.end;) {
      const auto next = std::ranges::upper_bound(starts_, start);
      const std::size_t end = std::min(*next, segment.end);
      schedule_.relay(schedule_.team().group().peer(static_cast<Rank>(next - starts_.begin()) - 1),
                      Buffer::of(result.base + (start - segment.start), end - start));
      start = end;
    }
  }

  const std::vector<std::size_t>& starts_;
};

// Each leader gets its own prefix, in the order of doubling_scan. Where it speaks for several ranks, that is
// the prefix of the nodes before, which they put in front of a scan among themselves.
class ScanPipeline final : public OwnerPipeline {
 public:
  ScanPipeline(Schedule& schedule, const Subtrees& subtrees, const Operands& data, bool exclusive,
               bool by_node, std::byte* prefix)
      : OwnerPipeline(schedule, subtrees, {data.in, prefix, data.bytes},
                      {0, subtrees.own.rank == 0 && subtrees.leaders.rank != 0 ? data.bytes : 0}),
        operands_(data),
        prefix_(prefix),
        exclusive_(exclusive),
        by_node_(by_node) {}

 private:
  void combine_and_send(std::byte* rows, Range segment) override {
    const std::size_t bytes = segment.size();
    const int shift = exclusive_ || by_node_ ? 1 : 0;
    const int count = leaders_.size - shift;
    for (int distance = 1; distance < count && !schedule_.spoilt(); distance *= 2) {
      for (int row = count - 1; row >= distance; --row)
        schedule_.reduction().apply(rows + (row - distance) * bytes, rows + row * bytes, bytes);
    }
    for_each_leader([&](Rank leader) {
      if (leader != 0)
        schedule_.relay(leaders_.peer(leader), Buffer::of(rows + (leader - shift) * bytes, bytes));
    });
  }

  Coroutine spread(Range segment) override {
    if (!by_node_ && leaders_.rank != 0) co_return;
    const bool has_own_result = !exclusive_ || own_.rank != 0;
    if (!has_own_result && leaders_.rank == 0 && own_.size == 1) co_return;
    std::byte* out = operands_.out ? operands_.out + segment.start : nullptr;
    const Operands own{operands_.in + segment.start, out, segment.size()};
    co_await scan(schedule_, own_, own, exclusive_);
    if (leaders_.rank == 0) co_return;
    const Buffer prefix = segment.in(prefix_);
    co_await broadcast(schedule_, own_, prefix, 0);
    if (!has_own_result) copy_bytes(out, prefix.base, prefix.size);
    if (has_own_result && !schedule_.spoilt()) schedule_.reduction().apply(prefix.base, out, prefix.size);
  }

  Operands operands_;
  std::byte* prefix_;
  bool exclusive_;
  bool by_node_;
};

}  // namespace

// The root of a reduce owns nothing, so that its link brings in only the result.
Coroutine reduce_at_owners(Schedule& schedule, Operands data, Rank root) {
  Hierarchy& hierarchy = schedule.team().hierarchy();
  const Subtrees subtrees =
      combines_by_node(schedule) ? hierarchy.nodes_as_subtrees() : hierarchy.subtrees_of_ranks();
  if (root == everyone) {
    AllreducePipeline pipeline(schedule, subtrees, data);
    co_await pipeline.run();
    co_return;
  }
  std::vector<std::size_t> starts(hierarchy.all().size + 1);
  std::fill(starts.begin() + root + 1, starts.end(), data.bytes);
  ScatterPipeline pipeline(schedule, subtrees, data, starts);
  const int count = subtrees.leaders.size;
  const Rank beside_root = hierarchy.first_beside(subtrees.leaders, root);
  pipeline.choose_owners(count == 2 ? beside_root : (beside_root + 1) % count, count - 1);
  co_await pipeline.run();
}

// Where it combines `by_ranks` alone, a node may hold several subtrees of that order, and must send each.
Coroutine reduce_scatter_at_owners(Schedule& schedule, Blocks in, std::byte* out, bool by_ranks) {
  Hierarchy& hierarchy = schedule.team().hierarchy();
  const Members all = hierarchy.all();
  const Subtrees subtrees = (by_ranks ? ignores_order(schedule.reduction()) : combines_by_node(schedule))
                                ? hierarchy.nodes_as_subtrees()
                                : hierarchy.subtrees_of_ranks();
  std::vector<Rank> ranks(all.size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<std::size_t> starts{0};
  for (const Rank rank : ranks) starts.push_back(starts.back() + in[rank].size);
  const std::byte* whole = packed_in_place(in, ranks);
  if (!whole) whole = concatenate(schedule, in, all.size);

  const Buffer result = Buffer::of(out, in[all.rank].size);
  std::byte* room = overlap(result, Buffer::of(whole, starts.back())) ? schedule.scratch(result.size) : out;
  ScatterPipeline pipeline(schedule, subtrees, {whole, room, starts.back()}, starts);
  co_await pipeline.run();
  schedule.copy(Buffer::of(room, result.size), result);
}

// Each rank's result has an order of its own. So where the order shows, every rank's operand must travel.
Coroutine scan_at_owners(Schedule& schedule, Operands data, bool exclusive) {
  Hierarchy& hierarchy = schedule.team().hierarchy();
  const Members all = hierarchy.all();
  const bool by_node =
      all.spread == Spread::several_nodes && hierarchy.in_order() && ignores_order(schedule.reduction());
  const Subtrees subtrees = by_node ? hierarchy.nodes_as_subtrees() : Subtrees{all.alone(), all};
  ScanPipeline pipeline(schedule, subtrees, data, exclusive, by_node,
                        by_node ? schedule.scratch(data.bytes) : data.out);
  co_await pipeline.run();
}

}  // namespace weft::coll
