// Barrier and broadcast.
#include "coll/algorithms.hpp"
#include "coll/binomial_tree.hpp"
#include "coll/boards.hpp"

namespace weft::coll {
namespace {

// Hensgen, Finkel and Manber's: log n rounds of one empty message.
Coroutine dissemination_barrier(Schedule& schedule, Members members) {
  for (int distance = 1; distance < members.size; distance *= 2) {
    schedule.send(members.peer_at(distance), {});
    schedule.receive(members.peer_at(-distance), {});
    co_await schedule.wait();
  }
}

// One that does not block lets the next call have the boards while the leaders are at work.
Coroutine barrier_by_node(Schedule& schedule) {
  const Stages stages = schedule.team().hierarchy().stages(0);
  co_await barrier(schedule, stages.node);
  if (!schedule.blocking()) schedule.leave_boards();
  if (stages.leads()) co_await barrier(schedule, stages.leaders);
  co_await broadcast(schedule, stages.node, Buffer::of(new (schedule.scratch(1)) std::byte{}, 1),
                     stages.node_root);
}

// For short data: log n rounds of S.
//
// The root's size alone picks the algorithm, so that a rank with the wrong one gets an error and no hang.
// Where the data does not simply come down the tree, an empty message and then that size come instead.
Coroutine binomial_broadcast(Schedule& schedule, Members members, Buffer data, Rank root, Cutoff* cutoff) {
  const BinomialTree tree(members, root);
  const Peer parent = members.peer_at(-tree.to_parent);
  std::size_t bytes = data.size;
  bool has_data = true;
  if (tree.place != 0) {
    schedule.receive(parent, data, Fit::any);
    bytes = co_await schedule.wait();
    if (bytes == 0) {
      std::byte* announced = schedule.scratch(sizeof bytes);
      schedule.receive(parent, Buffer::of(announced, sizeof bytes));
      co_await schedule.wait();
      std::memcpy(&bytes, announced, sizeof bytes);
      has_data = false;
    }
  }

  const bool cut_off = cutoff && cutoff->cuts(bytes);
  for (int child = tree.farthest_child; child != 0; child /= 2) {
    if (has_data && !cut_off && bytes != 0 && bytes == data.size) {
      schedule.send(members.peer_at(child), data);
    } else {
      auto* announced = new (schedule.scratch(sizeof bytes)) std::size_t(bytes);
      schedule.send(members.peer_at(child), {});
      schedule.send(members.peer_at(child), Buffer::of(announced, sizeof bytes));
    }
  }
  co_await schedule.wait();
  if (cut_off) co_return;
  schedule.check_size(members.peer(root), bytes, data.size);
  if (!has_data) schedule.check_size(parent, 0, data.size);
}

// One member's place in one of two binary trees over all members but the root, which feeds the top of each.
// They are numbered as heaps, from opposite ends, so that no member has children in both.
class HeapTree {
 public:
  HeapTree(const Members& members, Rank root, bool mirrored)
      : members_(members), root_(root), mirrored_(mirrored), index_(mirror(members.shifted(-root))) {}

  std::size_t depth() const { return std::bit_width(static_cast<unsigned>(index_)); }
  Peer top() const { return peer(1); }
  Peer parent() const { return peer(index_ / 2); }
  void send_to_children(Schedule& schedule, const Buffer& data) const {
    for (int child = std::max(2 * index_, 1); child <= 2 * index_ + 1 && child < members_.size; ++child)
      schedule.relay(peer(child), data);
  }

 private:
  int mirror(int index) const { return mirrored_ && index != 0 ? members_.size - index : index; }
  Peer peer(int index) const { return members_.peer((root_ + mirror(index)) % members_.size); }

  Members members_;
  Rank root_;
  bool mirrored_;
  int index_;
};

// For long data, after Sanders, Speck and Traeff: the segments take the two trees in turn, so no leader sends
// or receives more than S, in 2 log n steps plus the segments. A segment reaches a leader two steps after its
// parent; to wait for it sooner would hold up the other tree. Each goes on into the node as it comes.
//
// The tops answer each segment, which paces the root. Otherwise one tree would take more than half of its
// link, and the other could never catch up.
Coroutine two_tree_broadcast(Schedule& schedule, Stages stages, Buffer data, std::size_t bytes) {
  const bool is_root = stages.leads() && stages.leaders.rank == stages.leaders_root;
  const bool staged = data.layout || data.size != bytes;
  std::byte* whole = staged ? schedule.scratch(bytes) : data.base;
  if (staged && is_root) data.read(0, {whole, bytes});
  const std::size_t count = segment_count(bytes);
  const auto segment = [&](std::size_t index) { return Range{0, bytes}.slice(index, count).in(whole); };

  const std::array trees = {HeapTree(stages.leaders, stages.leaders_root, false),
                            HeapTree(stages.leaders, stages.leaders_root, true)};
  std::vector<Schedule::Batch> arrivals(count);
  for (std::size_t index = 0; stages.leads() && !is_root && index < count; ++index) {
    schedule.receive(trees[index % 2].parent(), segment(index));
    arrivals[index] = schedule.set_aside();
  }
  const std::size_t latest = 2 * std::max(trees[0].depth(), trees[1].depth());
  BatchesInFlight<8> sends;
  for (std::size_t step = 0; step < latest + count + decltype(sends)::depth; ++step) {
    const HeapTree& tree = trees[step % 2];
    const std::size_t due = step - 2 * tree.depth();
    if (stages.leads() && due < count) {
      co_await schedule.wait(arrivals[due]);
      if (tree.depth() == 1) schedule.send(tree.parent(), {});
      tree.send_to_children(schedule, segment(due));
      if (is_root) schedule.receive(tree.top(), {});
    }
    co_await sends.advance(schedule);
    if (step - latest < count)
      co_await broadcast(schedule, stages.node, segment(step - latest), stages.node_root);
  }
  if (staged && !is_root) data.write(0, {whole, std::min(bytes, data.size)});
}

Coroutine broadcast_in_stages(Schedule& schedule, Stages stages, Buffer data,
                              std::size_t longest_short_bytes) {
  Cutoff cutoff{longest_short_bytes};
  if (stages.leads())
    co_await binomial_broadcast(schedule, stages.leaders, data, stages.leaders_root, &cutoff);
  co_await broadcast(schedule, stages.node, data, stages.node_root, &cutoff);
  if (!cutoff.reached()) co_return;
  co_await two_tree_broadcast(schedule, stages, data, cutoff.bytes);
  schedule.check_size(stages.leaders.peer(stages.leaders_root), cutoff.bytes, data.size);
}

}  // namespace

Coroutine barrier(Schedule& schedule, const Members& members) {
  if (members.spread == Spread::several_nodes) return barrier_by_node(schedule);
  const Boards* boards = schedule.boards(members);
  if (!boards) return dissemination_barrier(schedule, members);
  return boards->goes_by_tiers(members) ? boards->barrier(schedule) : boards->of(members).barrier(schedule);
}

Coroutine broadcast(Schedule& schedule, const Members& members, Buffer data, Rank root, Cutoff* cutoff) {
  if (members.size == 1) return {};
  if (members.rank == root) {
    data = schedule.unless_spoilt(data);
    if (cutoff && cutoff->reached()) data.size = cutoff->bytes;
  }
  if (members.spread == Spread::several_nodes) {
    const Stages stages = schedule.team().hierarchy().stages(root);
    const Rules& rules = schedule.team().collectives().rules;
    return broadcast_in_stages(schedule, stages, data,
                               rules.lean_beyond(Question::wire_broadcast, stages.leaders.size));
  }
  if (const Boards* boards = schedule.boards(members)) {
    return boards->goes_by_tiers(members) ? boards->broadcast(schedule, data, root, cutoff)
                                          : boards->of(members).broadcast(schedule, data, root, cutoff);
  }
  if (cutoff) return binomial_broadcast(schedule, members, data, root, cutoff);
  return broadcast_by_messages(schedule, members, data, root);
}

Coroutine broadcast_by_messages(Schedule& schedule, const Members& members, const Buffer& data, Rank root) {
  const Question question = members.spread == Spread::flat ? Question::wire_broadcast : Question::broadcast;
  const std::size_t limit =
      members.size == 2 ? any_bytes : schedule.team().collectives().rules.lean_beyond(question, members.size);
  if (limit == any_bytes) return binomial_broadcast(schedule, members, data, root, nullptr);
  return broadcast_in_stages(schedule, {members.alone(), 0, members, root}, data, limit);
}

}  // namespace weft::coll
