// Allgather.
#include "coll/algorithms.hpp"
#include "coll/boards.hpp"

namespace weft::coll {
namespace {

// Bruck's, for short blocks: log n rounds, each of which doubles the run of blocks that a member has. It
// sends and receives S in all, and copies it once more.
Coroutine bruck_allgather(Schedule& schedule, Members members, Blocks all) {
  const auto run_bytes = [&](int first, int count) {
    if (!all.listed) return all.first.size * count;
    std::size_t bytes = 0;
    for (int distance = first; distance < first + count; ++distance)
      bytes += all[members.shifted(distance)].size;
    return bytes;
  };
  std::byte* run = schedule.scratch(total_bytes(all, members.size));
  all[members.rank].read(0, {run, all[members.rank].size});
  for (int have = 1; have < members.size; have *= 2) {
    const int count = std::min(have, members.size - have);
    schedule.receive(members.peer_at(have), Buffer::of(run + run_bytes(0, have), run_bytes(have, count)));
    schedule.relay(members.peer_at(-have), Buffer::of(run, run_bytes(0, count)));
    co_await schedule.wait();
  }
  for (int distance = 1; distance < members.size; ++distance) {
    run += all[members.shifted(distance - 1)].size;
    const Buffer block = all[members.shifted(distance)];
    block.write(0, {run, block.size});
  }
}

// For long blocks: n - 1 rounds and no copy.
Coroutine ring_allgather(Schedule& schedule, Members members, Buffer mine, Blocks all) {
  if (lies_on_anothers_block(mine, members, all)) mine = all[members.rank];
  for (int round = 0; round + 1 < members.size; ++round) {
    // The original is cheaper for another CPU to read than the copy that this one has just written.
    schedule.relay(members.peer_at(1), round == 0 ? mine : all[members.shifted(-round)]);
    schedule.receive(members.peer_at(-1), all[members.shifted(-round - 1)]);
    co_await schedule.wait();
  }
}

// For long data on several nodes: the leaders pass their nodes' shares round a ring, in segments that go on
// into the node as they come. Each byte enters a node once.
Coroutine pipelined_ring_allgather(Schedule& schedule, Members node, Members leaders, Blocks shares) {
  std::vector<Buffer> segments;  // the own node's, and then the others' in the order they come
  std::size_t own_count = 0;
  std::size_t sent_count = 0;
  for (int distance = 0; distance < leaders.size; ++distance) {
    const Buffer share = shares[leaders.shifted(-distance)];
    sent_count = segments.size();
    for (std::size_t index = 0, count = segment_count(share.size); index < count; ++index)
      segments.push_back(Range{0, share.size}.slice(index, count).in(share.base));
    if (distance == 0) own_count = segments.size();
  }
  const bool leads = node.rank == 0;
  std::vector<Schedule::Batch> arrivals(segments.size());
  for (std::size_t index = own_count; leads && index < segments.size(); ++index) {
    schedule.receive(leaders.peer_at(-1), segments[index]);
    arrivals[index] = schedule.set_aside();
  }
  BatchesInFlight<2> sends;
  for (std::size_t index = 0; index < segments.size() + decltype(sends)::depth; ++index) {
    const bool arrives = index >= own_count && index < segments.size();
    if (arrives) co_await schedule.wait(arrivals[index]);
    if (leads && index < sent_count) schedule.relay(leaders.peer_at(1), segments[index]);
    co_await sends.advance(schedule);
    if (arrives) co_await broadcast(schedule, node, segments[index], 0);
  }
}

// The blocks must lie node by node. Unless they do so in the program's buffer, they go through scratch
// memory.
Coroutine allgather_by_node(Schedule& schedule, Blocks all) {
  Hierarchy& hierarchy = schedule.team().hierarchy();
  const Members node = hierarchy.node();
  const Members leaders = hierarchy.leaders();
  const std::vector<Rank>& ranks = hierarchy.ranks_by_node().ranks;
  const std::vector<int>& starts = hierarchy.ranks_by_node().starts;
  const int count = hierarchy.all().size;
  const std::size_t bytes = total_bytes(all, count);
  std::byte* whole = packed_in_place(all, ranks);
  const bool staged = whole == nullptr;
  if (staged) whole = schedule.scratch(bytes);

  const std::span<Buffer> neighbours = block_list(schedule, node.size);
  const std::span<Buffer> shares = block_list(schedule, leaders.size);
  std::byte* next = whole;
  for (Rank index = 0; index < leaders.size; ++index) {
    shares[index].base = next;
    for (int place = starts[index]; place < starts[index + 1]; next += all[ranks[place++]].size) {
      if (index == leaders.rank) neighbours[place - starts[index]] = Buffer::of(next, all[ranks[place]].size);
    }
    shares[index].size = next - shares[index].base;
  }

  co_await allgather(schedule, node, all[hierarchy.all().rank], Blocks(neighbours));
  if (schedule.choose(Question::wire_allgather, leaders, bytes / leaders.size) == Algorithm::lean) {
    co_await pipelined_ring_allgather(schedule, node, leaders, Blocks(shares));
  } else {
    if (node.rank == 0) co_await allgather(schedule, leaders, shares[leaders.rank], Blocks(shares));
    co_await broadcast(schedule, node, Buffer::of(whole, bytes), 0);
  }
  for (int place = 0; staged && place < count; whole += all[ranks[place++]].size)
    all[ranks[place]].write(0, {whole, all[ranks[place]].size});
}

}  // namespace

Coroutine allgather(Schedule& schedule, const Members& members, Buffer mine, const Blocks& all) {
  const Buffer own = all[members.rank];
  schedule.copy(mine, own, Fit::at_most);
  if (members.size == 1) return {};
  if (members.spread == Spread::several_nodes) return allgather_by_node(schedule, all);
  const std::size_t mean_bytes = all.listed ? total_bytes(all, members.size) / members.size : own.size;
  if (const Boards* boards = schedule.boards(members)) {
    if (schedule.choose(Question::shared_allgather, members, mean_bytes) == Algorithm::board)
      return boards->of(members).allgather(schedule, all);
    if (members.size == schedule.team().member_count()) schedule.leave_boards();
  }
  if (members.size > 2 && schedule.choose(Question::allgather, members, mean_bytes) == Algorithm::logarithmic)
    return bruck_allgather(schedule, members, all);
  return ring_allgather(schedule, members, mine.size == own.size ? mine : own, all);
}

}  // namespace weft::coll
