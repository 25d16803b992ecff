// Collectives between the two groups of an intercommunicator. What is the same for a whole group crosses
// once, between the groups' first members; blocks that differ cross directly.
#include "coll/algorithms.hpp"

namespace weft::coll {
namespace {

// The first members swap data, and each hands what it got to its own group.
Coroutine swap_and_broadcast(Schedule& schedule, Members own, Buffer given, Buffer taken) {
  if (own.rank == 0) {
    const Peer counterpart = schedule.team().remote()->peer(0);
    schedule.receive(counterpart, taken);
    schedule.relay(counterpart, given);
    co_await schedule.wait();
  }
  co_await broadcast(schedule, own, taken, 0);
}

Coroutine barrier_across(Schedule& schedule, Members own) {
  std::byte* tokens = schedule.scratch(2);
  tokens[0] = std::byte{};
  co_await barrier(schedule, own);
  co_await swap_and_broadcast(schedule, own, Buffer::of(tokens, 1), Buffer::of(tokens + 1, 1));
}

// `root` is as in a Call.
Coroutine broadcast_across(Schedule& schedule, Members own, Buffer data, Rank root) {
  const Group& remote = *schedule.team().remote();
  if (root == root_here) schedule.send(remote.peer(0), data);
  if (root >= 0 && own.rank == 0) schedule.receive(remote.peer(root), data);
  co_await schedule.wait();
  if (root >= 0) co_await broadcast(schedule, own, data, 0);
}

Coroutine announce_across(Schedule& schedule, Members own, Buffer data) {
  const bool starts_here = own.peer(0) == schedule.team().member(0);
  if (!starts_here) {
    co_await broadcast_across(schedule, own, data, 0);
  } else {
    if (own.rank == 0) co_await broadcast_across(schedule, own, data, root_here);
    co_await broadcast(schedule, own, data, 0);
  }
}

Coroutine reduce_across(Schedule& schedule, Members own) {
  const Call& call = schedule.call();
  const Group& remote = *schedule.team().remote();
  if (call.operation == Operation::reduce && call.root < 0) {
    if (call.root == root_here) schedule.receive(remote.peer(0), call.receive.first);
    co_await schedule.wait();
    co_return;
  }

  const bool scatters = call.operation == Operation::reduce_scatter;
  const std::size_t bytes = scatters ? total_bytes(call.send, own.size) : call.send.first.size;
  const std::byte* in =
      scatters ? concatenate(schedule, call.send, own.size) : schedule.packed(call.send.first);
  const Buffer sum = Buffer::of(own.rank == 0 ? schedule.scratch(bytes) : nullptr, bytes);
  co_await reduce(schedule, own, {in, sum.base, bytes}, 0);

  if (call.operation == Operation::reduce) {
    if (own.rank == 0) schedule.relay(remote.peer(call.root), sum);
    co_await schedule.wait();
  } else if (!scatters) {
    co_await swap_and_broadcast(schedule, own, sum, call.receive.first);
  } else {
    // The packed copy of the operand has done its job, and takes the other group's result.
    const Buffer theirs = Buffer::of(in, bytes);
    if (own.rank == 0) {
      schedule.receive(remote.peer(0), theirs);
      schedule.relay(remote.peer(0), sum);
      co_await schedule.wait();
    }
    const std::span<Buffer> parts = block_list(schedule, own.size);
    for (Rank member = 0; member < own.size; in += parts[member++].size)
      parts[member] = Buffer::of(in, call.send[member].size);
    co_await scatter(schedule, own, Blocks(parts), call.receive.first, 0, true);
  }
}

Coroutine move_blocks_across(Schedule& schedule, Members own) {
  const Call& call = schedule.call();
  const Group& remote = *schedule.team().remote();
  if (call.operation == Operation::alltoall || call.operation == Operation::allgather) {
    const Blocks send = call.operation == Operation::alltoall ? call.send : Blocks(call.send.first, 0);
    co_await pairwise_exchange(schedule, own, remote, send, call.receive);
    co_return;
  }
  const bool gathers = call.operation == Operation::gather;
  if (call.root >= 0) {
    if (gathers) schedule.send(remote.peer(call.root), call.send.first);
    if (!gathers) schedule.receive(remote.peer(call.root), call.receive.first, Fit::at_most);
  }
  for (Rank member = 0; call.root == root_here && member < remote.size(); ++member) {
    if (gathers) schedule.receive(remote.peer(member), call.receive[member], Fit::at_most);
    if (!gathers) schedule.send(remote.peer(member), call.send[member]);
  }
  co_await schedule.wait();
}

}  // namespace

Coroutine perform_in_two_groups(Schedule& schedule) {
  const Call& call = schedule.call();
  const Members& own = schedule.team().hierarchy().all();
  switch (call.operation) {
    case Operation::barrier: return barrier_across(schedule, own);
    case Operation::announce: return announce_across(schedule, own, call.receive.first);
    case Operation::broadcast: return broadcast_across(schedule, own, call.receive.first, call.root);
    case Operation::gather:
    case Operation::scatter:
    case Operation::allgather:
    case Operation::alltoall: return move_blocks_across(schedule, own);
    case Operation::reduce:
    case Operation::allreduce:
    case Operation::reduce_scatter: return reduce_across(schedule, own);
    default: fail(Errc::invalid, "this collective is not defined between two groups");
  }
}

}  // namespace weft::coll
