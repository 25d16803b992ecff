// All-to-all, and its neighbourhood forms.
#include "coll/algorithms.hpp"
#include "coll/boards.hpp"

namespace weft::coll {
namespace {

// How many peers a pairwise exchange works with at once.
constexpr int exchange_window = 32;

// A sparse pattern should make no connection for its empty blocks.
bool is_skipped(const Schedule& schedule, const Buffer& block) {
  return block.size == 0 && schedule.call().irregular && !schedule.checking();
}

// Bruck's, for short blocks: log n rounds of S / 2. A block that has a distance to go moves by each of that
// distance's binary digits in turn.
Coroutine bruck_alltoall(Schedule& schedule, Members members, Blocks send, Blocks receive) {
  const std::size_t bytes = send.first.size;
  std::byte* held = schedule.scratch(2 * members.size * bytes);
  std::byte* outgoing = held + members.size * bytes;
  std::byte* incoming = outgoing + members.size / 2 * bytes;
  for (int distance = 0; distance < members.size; ++distance)
    schedule.copy(send[members.shifted(distance)], Buffer::of(held + distance * bytes, bytes));
  for (int digit = 1; digit < members.size; digit *= 2) {
    const auto for_each_run = [&](const auto& visit) {
      std::size_t offset = 0;
      for (int first = digit; first < members.size; first += 2 * digit) {
        const std::size_t run_bytes = std::min(digit, members.size - first) * bytes;
        visit(held + first * bytes, offset, run_bytes);
        offset += run_bytes;
      }
      return offset;
    };
    const std::size_t moved = for_each_run([&](std::byte* run, std::size_t offset, std::size_t size) {
      copy_bytes(outgoing + offset, run, size);
    });
    schedule.receive(members.peer_at(-digit), Buffer::of(incoming, moved));
    schedule.relay(members.peer_at(digit), Buffer::of(outgoing, moved));
    co_await schedule.wait();
    for_each_run([&](std::byte* run, std::size_t offset, std::size_t size) {
      copy_bytes(run, incoming + offset, size);
    });
  }
  for (int distance = 0; distance < members.size; ++distance)
    receive[members.shifted(-distance)].write(0, {held + distance * bytes, bytes});
}

// In place: n rounds, in which pairs of members swap a block, so that one block of scratch memory is enough.
Coroutine pairwise_swaps(Schedule& schedule, Members members, Blocks blocks) {
  std::size_t longest = 0;
  for (Rank member = 0; member < members.size; ++member) longest = std::max(longest, blocks[member].size);
  std::byte* outgoing = schedule.scratch(longest);
  for (int round = 0; round < members.size; ++round) {
    const Rank partner = (round - members.rank + members.size) % members.size;
    const Buffer block = blocks[partner];
    if (partner == members.rank || is_skipped(schedule, block)) continue;
    block.read(0, {outgoing, block.size});
    schedule.receive(members.peer(partner), block, Fit::at_most);
    schedule.send(members.peer(partner), Buffer::of(outgoing, block.size));
    co_await schedule.wait();
  }
}

// For long blocks between nodes: a segment of every block in each round. Whole blocks would be flows that
// share a link unevenly, and leave it idle toward their end.
Coroutine pipelined_exchange(Schedule& schedule, Members members, Blocks send, Blocks receive) {
  const std::size_t bytes = send.first.size;
  if (send.first.layout) send = Buffer::of(concatenate(schedule, send, members.size), bytes);
  const Blocks room =
      receive.first.layout ? Buffer::of(schedule.scratch(members.size * bytes), bytes) : receive;
  const std::size_t count = segment_count(bytes);
  BatchesInFlight<2> rounds;
  for (std::size_t round = 0; round < count + decltype(rounds)::depth; ++round) {
    for (int distance = 1; round < count && distance < members.size; ++distance) {
      const Range segment = Range{0, bytes}.slice(round, count);
      schedule.send(members.peer_at(distance), segment.in(send[members.shifted(distance)].base));
      schedule.receive(members.peer_at(-distance), segment.in(room[members.shifted(-distance)].base));
    }
    co_await rounds.advance(schedule);
  }
  for (Rank member = 0; member < members.size; ++member) {
    const Buffer block = member == members.rank ? send[member] : room[member];
    schedule.copy(Buffer{block.base, bytes, block.layout}, receive[member], Fit::any);
  }
}

// Every member starts with a different peer. Sends go first, since a peer may be waiting for them.
void post_exchanges(Schedule& schedule, const Members& members, const Group& peers, const Blocks& send,
                    const Blocks& receive, int first) {
  const int steps = std::max(members.size, peers.size());
  const int begin = first == 0 && &peers == members.group ? 1 : first;
  const int end = std::min(steps, first + exchange_window);
  for (int step = begin; step < end; ++step) {
    const Rank target = members.rank + step - (members.rank + step < steps ? 0 : steps);
    if (target < peers.size() && !is_skipped(schedule, send[target]))
      schedule.send(peers.peer(target), send[target]);
  }
  for (int step = begin; step < end; ++step) {
    const Rank source = members.rank - step + (members.rank < step ? steps : 0);
    if (source < peers.size() && !is_skipped(schedule, receive[source]))
      schedule.receive(peers.peer(source), receive[source], Fit::at_most);
  }
}

Coroutine alltoall_by_size(Schedule& schedule, const Members& members, const Blocks& send,
                           const Blocks& receive, bool in_place) {
  const bool regular = !send.listed && !receive.listed;
  if (const Boards* boards = regular ? schedule.boards(members) : nullptr) {
    Board& board = boards->of(members);
    const Algorithm algorithm = board.algorithm_for_alltoall(send.first.size);
    if (algorithm != Algorithm::lean) return board.alltoall(schedule, algorithm, send, receive);
  }
  schedule.leave_boards();
  if (regular && members.size > 2 &&
      schedule.choose(Question::alltoall, members, send.first.size) == Algorithm::logarithmic)
    return bruck_alltoall(schedule, members, send, receive);
  if (in_place) return pairwise_swaps(schedule, members, receive);
  if (regular && members.spread != Spread::one_node &&
      schedule.choose(Question::wire_alltoall, members, send.first.size) == Algorithm::lean)
    return pipelined_exchange(schedule, members, send, receive);
  const Buffer own = send[members.rank];
  if (members.size > exchange_window || own.size > short_message_bytes)
    return pairwise_exchange(schedule, members, *members.group, send, receive);
  // A short own block is copied while the others are on their way.
  post_exchanges(schedule, members, *members.group, send, receive, 0);
  schedule.copy(own, receive[members.rank], Fit::at_most);
  return conclude(schedule);
}

}  // namespace

// For long or irregular blocks: each travels once.
Coroutine pairwise_exchange(Schedule& schedule, Members members, const Group& peers, Blocks send,
                            Blocks receive) {
  for (int first = 0; first < std::max(members.size, peers.size()); first += exchange_window) {
    post_exchanges(schedule, members, peers, send, receive, first);
    co_await schedule.wait();
  }
  // Done last, so that no peer waits for it.
  if (&peers == members.group) schedule.copy(send[members.rank], receive[members.rank], Fit::at_most);
}

Coroutine alltoall(Schedule& schedule, const Members& members, const Blocks& send, const Blocks& receive,
                   bool in_place) {
  const std::size_t bytes = send.first.size;
  if (send.listed || receive.listed || receive.first.size >= bytes) [[likely]]
    return alltoall_by_size(schedule, members, send, receive, in_place);
  schedule.check_size(members.peer(members.rank), bytes, receive.first.size);
  return alltoall_by_size(schedule, members, send, Buffer::of(schedule.scratch(members.size * bytes), bytes),
                          in_place);
}

Coroutine exchange_with_neighbours(Schedule& schedule) {
  const Call& call = schedule.call();
  const Group& group = schedule.team().group();
  for (Rank index = 0; const Rank destination : call.destinations) {
    if (destination != no_neighbour) schedule.send(group.peer(destination), call.send[index]);
    ++index;
  }
  // The order matters where both neighbours in a dimension are one rank.
  for (Rank place = 0; place < std::ssize(call.sources); ++place) {
    const Rank index = call.cartesian ? place ^ 1 : place;
    if (call.sources[index] != no_neighbour)
      schedule.receive(group.peer(call.sources[index]), call.receive[index], Fit::at_most);
  }
  return conclude(schedule);
}

}  // namespace weft::coll
