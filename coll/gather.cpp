// Gather and scatter.
#include "coll/algorithms.hpp"
#include "coll/binomial_tree.hpp"

namespace weft::coll {
namespace {

// For short blocks: log n rounds, in which each subtree's blocks travel together.
Coroutine binomial_gather(Schedule& schedule, Members members, Buffer mine, Blocks all, Rank root) {
  const BinomialTree tree(members, root);
  const std::size_t bytes = tree.place == 0 ? all.first.size : mine.size;
  std::byte* blocks = schedule.scratch(tree.width * bytes);
  for (int child = tree.farthest_child; child != 0; child /= 2)
    schedule.receive(members.peer_at(child),
                     Buffer::of(blocks + child * bytes, tree.width_of_child(child) * bytes));
  co_await schedule.wait();
  if (tree.place == 0) {
    schedule.copy(mine, all[root], Fit::at_most);
    for (int place = 1; place < tree.width; ++place)
      all[members.shifted(place)].write(0, {blocks + place * bytes, bytes});
  } else {
    mine.read(0, {blocks, bytes});
    schedule.relay(members.peer_at(-tree.to_parent), Buffer::of(blocks, tree.width * bytes));
    co_await schedule.wait();
  }
}

Coroutine binomial_scatter(Schedule& schedule, Members members, Blocks all, Buffer mine, Rank root) {
  const BinomialTree tree(members, root);
  const std::size_t bytes = tree.place == 0 ? all.first.size : mine.size;
  std::byte* blocks = schedule.scratch(tree.width * bytes);
  if (tree.place == 0) {
    for (int place = 1; place < tree.width; ++place)
      all[members.shifted(place)].read(0, {blocks + place * bytes, bytes});
  } else {
    schedule.receive(members.peer_at(-tree.to_parent), Buffer::of(blocks, tree.width * bytes));
    co_await schedule.wait();
  }
  for (int child = tree.farthest_child; child != 0; child /= 2)
    schedule.relay(members.peer_at(child),
                   Buffer::of(blocks + child * bytes, tree.width_of_child(child) * bytes));
  schedule.copy(tree.place == 0 ? all[root] : Buffer::of(blocks, bytes), mine, Fit::at_most);
  co_await schedule.wait();
}

// For long or irregular blocks: each travels once, in a message of its own.
Coroutine linear_gather(Schedule& schedule, const Members& members, Buffer mine, const Blocks& all,
                        Rank root) {
  if (members.rank == root) {
    if (lies_on_anothers_block(mine, members, all))
      schedule.copy(std::exchange(mine, all[root]), all[root], Fit::at_most);
    for (int distance = 1; distance < members.size; ++distance)
      schedule.receive(members.peer_at(distance), all[members.shifted(distance)], Fit::at_most);
    schedule.copy(mine, all[root], Fit::at_most);
  } else {
    schedule.send(members.peer(root), mine);
  }
  return conclude(schedule);
}

Coroutine copy_once_sent(Schedule& schedule, Buffer from, Buffer to) {
  co_await schedule.wait();
  schedule.copy(from, to, Fit::at_most);
}

Coroutine linear_scatter(Schedule& schedule, const Members& members, const Blocks& all, const Buffer& mine,
                         Rank root) {
  if (members.rank == root) {
    for (int distance = 1; distance < members.size; ++distance)
      schedule.send(members.peer_at(distance), all[members.shifted(distance)]);
    if (lies_on_anothers_block(mine, members, all)) return copy_once_sent(schedule, all[root], mine);
    schedule.copy(all[root], mine, Fit::at_most);
  } else {
    schedule.receive(members.peer(root), mine, Fit::at_most);
  }
  return conclude(schedule);
}

bool suits_tree(const Schedule& schedule, const Members& members, std::size_t block_bytes) {
  return members.size > 2 &&
         schedule.choose(Question::gather, members, block_bytes) == Algorithm::logarithmic;
}

}  // namespace

bool lies_on_anothers_block(const Buffer& mine, const Members& members, const Blocks& all) {
  for (Rank member = 0; member < members.size; ++member) {
    if (member != members.rank && overlap(mine, all[member])) return true;
  }
  return false;
}

Coroutine gather(Schedule& schedule, const Members& members, const Buffer& mine, const Blocks& all, Rank root,
                 bool irregular) {
  if (!irregular && suits_tree(schedule, members, members.rank == root ? all.first.size : mine.size))
    return binomial_gather(schedule, members, mine, all, root);
  return linear_gather(schedule, members, mine, all, root);
}

Coroutine scatter(Schedule& schedule, const Members& members, const Blocks& all, const Buffer& mine,
                  Rank root, bool irregular) {
  if (!irregular && suits_tree(schedule, members, members.rank == root ? all.first.size : mine.size))
    return binomial_scatter(schedule, members, all, mine, root);
  return linear_scatter(schedule, members, all, mine, root);
}

}  // namespace weft::coll
