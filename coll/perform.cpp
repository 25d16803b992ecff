// From a Call to its algorithm, and what the algorithms share.
#include "coll/algorithms.hpp"

namespace weft::coll {
namespace {

Coroutine reduce_packed(Schedule& schedule, const Members& all, std::byte* out) {
  const Call& call = schedule.call();
  if (call.operation == Operation::reduce_scatter) return reduce_scatter(schedule, all, call.send, out);
  const Operands data{schedule.packed(call.send.first), out, call.send.first.size};
  if (call.operation == Operation::scan || call.operation == Operation::exscan)
    return scan(schedule, all, data, call.operation == Operation::exscan);
  return reduce(schedule, all, data, call.operation == Operation::reduce ? call.root : everyone);
}

Coroutine reduce_and_unpack(Schedule& schedule, const Members& all, Buffer result) {
  std::byte* out = schedule.scratch(result.size);
  co_await reduce_packed(schedule, all, out);
  result.write(0, {out, result.size});
}

Coroutine perform_reduction(Schedule& schedule, const Members& all) {
  const Call& call = schedule.call();
  const bool gets_result = call.operation == Operation::reduce   ? all.rank == call.root
                           : call.operation == Operation::exscan ? all.rank != 0
                                                                 : true;
  const Buffer result = gets_result ? call.receive.first : Buffer{};
  return result.layout ? reduce_and_unpack(schedule, all, result) : reduce_packed(schedule, all, result.base);
}

Coroutine dispatch(Schedule& schedule) {
  const Call& call = schedule.call();
  if (schedule.team().remote() && !call.own_group) return perform_in_two_groups(schedule);
  const Members& all = schedule.team().hierarchy().all();
  switch (call.operation) {
    case Operation::barrier: return barrier(schedule, all);
    case Operation::announce: return broadcast(schedule, all, call.receive.first, 0);
    case Operation::broadcast: return broadcast(schedule, all, call.receive.first, call.root);
    case Operation::gather:
      return gather(schedule, all, call.send.first, call.receive, call.root, call.irregular);
    case Operation::scatter:
      return scatter(schedule, all, call.send, call.receive.first, call.root, call.irregular);
    case Operation::allgather: return allgather(schedule, all, call.send.first, call.receive);
    case Operation::alltoall: return alltoall(schedule, all, call.send, call.receive, call.in_place);
    case Operation::neighbours: return exchange_with_neighbours(schedule);
    default: return perform_reduction(schedule, all);
  }
}

// Whether there are boards is settled only once the calls before have had their turn.
Coroutine open_and_dispatch(Schedule& schedule) {
  if (schedule.uses_boards()) {
    co_await schedule.turn();
    if (schedule.opens_boards()) co_await schedule.team().open_boards(schedule);
  }
  co_await dispatch(schedule);
}

// Calls that differ have not happened, so they must not count toward the boards.
Coroutine compare_and_dispatch(Schedule& schedule) {
  co_await compare_calls(schedule);
  if (schedule.blocking()) schedule.join_boards();
  co_await open_and_dispatch(schedule);
}

Coroutine await_posted(Schedule& schedule) { co_await schedule.wait(); }

}  // namespace

Coroutine perform(Schedule& schedule) {
  schedule.team().require_working();
  if (schedule.checking()) return compare_and_dispatch(schedule);
  schedule.join_boards();
  return schedule.team().opening_boards() ? open_and_dispatch(schedule) : dispatch(schedule);
}

Coroutine conclude(Schedule& schedule) {
  if (!schedule.blocking() && schedule.has_pending()) return await_posted(schedule);
  block_on(schedule.wait());
  return {};
}

// Short segments fill a pipeline soon, and long ones cost fewer instructions for each byte.
std::size_t segment_count(std::size_t bytes) {
  const std::size_t segment_bytes = std::clamp(bytes / 128, 32 * KiB, 512 * KiB);
  return std::max<std::size_t>((bytes + segment_bytes - 1) / segment_bytes, 1);
}

std::size_t total_bytes(const Blocks& blocks, int count) {
  if (!blocks.listed) return blocks.first.size * count;
  std::size_t total = 0;
  for (const Buffer& block : std::span(blocks.listed, count)) total += block.size;
  return total;
}

std::byte* concatenate(Schedule& schedule, const Blocks& blocks, int count) {
  std::byte* whole = schedule.scratch(total_bytes(blocks, count));
  std::size_t offset = 0;
  for (Rank index = 0; index < count; offset += blocks[index++].size)
    blocks[index].read(0, {whole + offset, blocks[index].size});
  return whole;
}

std::byte* packed_in_place(const Blocks& blocks, std::span<const Rank> order) {
  Buffer whole;
  for (const Rank index : order) {
    const Buffer block = blocks[index];
    if (block.size == 0) continue;
    if (whole.size == 0) whole.base = block.base;
    if (block.layout || block.base != whole.base + whole.size) return nullptr;
    whole.size += block.size;
  }
  return whole.base;
}

std::span<Buffer> block_list(Schedule& schedule, int count) {
  auto* list = reinterpret_cast<Buffer*>(schedule.scratch(count * sizeof(Buffer)));
  std::uninitialized_default_construct_n(list, count);
  return {list, static_cast<std::size_t>(count)};
}

}  // namespace weft::coll
