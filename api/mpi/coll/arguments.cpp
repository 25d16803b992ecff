#include "api/mpi/coll/arguments.hpp"

#include <algorithm>

#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

using coll::Blocks;
using coll::Operation;

// What a call names the arguments of one side, in its plain, v and w forms.
struct SideNames {
  BufferNames plain;
  const char* counts;
  const char* types;
};
constexpr SideNames sending{send_names, "sendcounts", "sendtypes"};
constexpr SideNames receiving{receive_names, "recvcounts", "recvtypes"};
constexpr SideNames scattered_operand{{"sendbuf", "recvcount", "datatype"}, "recvcounts", ""};

MPI_Count bytes_spanned(const char* name, MPI_Count items, MPI_Count item_bytes) {
  MPI_Count bytes = 0;
  if (__builtin_mul_overflow(items, item_bytes, &bytes))
    fail(MPI_ERR_COUNT, "%s reaches past the end of the address space", name);
  return bytes;
}

[[gnu::always_inline]] inline Buffer single_buffer(const Side& side, const BufferNames& names) {
  return buffer_of(side.buffer, side.count, side.type, names);
}

// Block `index` of a v or w form, `offset` bytes into the buffer.
[[gnu::noinline]] Buffer listed_block(const Side& side, const SideNames& names, int index, MPI_Count offset) {
  const MPI_Count count = side.counts[index];
  if (count < 0) check_count(format("%s[%d]", names.counts, index).c_str(), count);
  // An empty block of a w form need not have a type.
  if (count == 0) return {};
  const bool typed_alone = side.form == Side::Form::w;
  // With MPI_BOTTOM the displacement may be the address, but not one in the first page.
  const bool displaces = side.buffer != MPI_IN_PLACE && (side.buffer || offset >= MPI_Count{4 * KiB});
  Buffer block =
      buffer_of(displaces ? displaced(side.buffer, offset) : side.buffer, count,
                typed_alone ? side.types[index] : side.type,
                {names.plain.buffer, names.counts, typed_alone ? names.types : names.plain.datatype});
  if (!displaces) block.base = displaced(block.base, offset);
  return block;
}

// Where the items have no layout, as most have, one look at the type serves all the blocks of a v form.
Blocks listed_blocks(const Side& side, const SideNames& names, int count, BlockList& list) {
  const bool typed_alone = side.form == Side::Form::w;
  const MPI_Count unit_bytes = typed_alone ? 1 : type_of(side.type, names.plain.datatype).extent();
  const bool is_placed = !typed_alone && side.buffer && side.buffer != MPI_IN_PLACE;
  const std::size_t item_bytes = is_placed ? types.get(side.type).packed_item_bytes : 0;
  check_array(names.counts, side.counts.array(), count);
  if (!side.back_to_back) check_array("the array of displacements", side.displacements.array(), count);
  if (typed_alone) check_array(names.types, side.types, count);
  const std::span<Buffer> blocks = list.resize(count);
  MPI_Count items_before = 0;
  for (int index = 0; index < count; ++index) {
    const MPI_Count items = side.counts[index];
    const MPI_Count offset = bytes_spanned(
        "a displacement", side.back_to_back ? items_before : side.displacements[index], unit_bytes);
    blocks[index] = item_bytes != 0 && items > 0 && items <= INT_MAX
                        ? Buffer::of(displaced(side.buffer, offset), items * item_bytes)
                        : listed_block(side, names, index, offset);
    if (blocks[index].layout) list.has_layouts = true;
    if (side.back_to_back && __builtin_add_overflow(items_before, items, &items_before))
      fail(MPI_ERR_COUNT, "the sum of %s does not fit in an MPI_Count", names.counts);
  }
  return Blocks(blocks);
}

Blocks blocks_of(const Side& side, const SideNames& names, std::size_t block_count, BlockList& list) {
  const auto count = static_cast<int>(block_count);
  if (side.form != Side::Form::plain) return listed_blocks(side, names, count, list);
  if (side.count == 0) return single_buffer(side, names.plain);
  const MPI_Count extent = type_of(side.type, names.plain.datatype).extent();
  check_count(names.plain.count, side.count);
  const MPI_Count stride = bytes_spanned(names.plain.count, side.count, extent);
  bytes_spanned(names.plain.count, count, stride);
  return {count == 0 ? Buffer{} : single_buffer(side, names.plain), stride};
}

}  // namespace

void CollectiveArguments::set_root(Operation operation, int root) {
  call_.operation = operation;
  call_.root = root_in(comm_, root);
}

void CollectiveArguments::broadcast(const Side& data, int root) {
  set_root(Operation::broadcast, root);
  if (call_.root != coll::root_beside) call_.receive = single_buffer(data, broadcast_names);
}

void CollectiveArguments::gather(const Side& send, const Side& receive, int root) {
  set_root(Operation::gather, root);
  call_.irregular = receive.form != Side::Form::plain;
  const bool in_place = is_root() && is_in_place(send.buffer);
  if (call_.root >= 0 && !in_place) call_.send = single_buffer(send, send_names);
  if (is_root()) call_.receive = blocks_of(receive, receiving, comm_.peers->size(), receive_list_);
  if (in_place) call_.send = call_.receive[root];
}

void CollectiveArguments::scatter(const Side& send, const Side& receive, int root) {
  set_root(Operation::scatter, root);
  call_.irregular = send.form != Side::Form::plain;
  const bool in_place = is_root() && is_in_place(receive.buffer);
  if (call_.root >= 0 && !in_place) call_.receive = single_buffer(receive, receive_names);
  if (is_root()) call_.send = blocks_of(send, sending, comm_.peers->size(), send_list_);
  if (in_place) call_.receive = call_.send[root];
}

void CollectiveArguments::allgather(const Side& send, const Side& receive) {
  call_.operation = Operation::allgather;
  call_.irregular = receive.form != Side::Form::plain;
  call_.receive = blocks_of(receive, receiving, comm_.peers->size(), receive_list_);
  call_.send = is_in_place(send.buffer) ? call_.receive[comm_.rank] : single_buffer(send, send_names);
}

void CollectiveArguments::alltoall(const Side& send, const Side& receive) {
  call_.operation = Operation::alltoall;
  call_.irregular = receive.form != Side::Form::plain;
  call_.in_place = is_in_place(send.buffer);
  call_.receive = blocks_of(receive, receiving, comm_.peers->size(), receive_list_);
  call_.send = call_.in_place ? call_.receive : blocks_of(send, sending, comm_.peers->size(), send_list_);
  if (call_.in_place) return;
  check_apart(call_.send.first, call_.receive.first);
  for (Rank rank = 0; rank < std::ssize(send_list_.blocks()); ++rank) {
    // A rank's own block may stay where it is.
    if (rank != comm_.rank || comm_.is_inter) check_apart(call_.send[rank], call_.receive[rank]);
  }
}

void CollectiveArguments::neighbour_allgather(const Side& send, const Side& receive) {
  neighbour_alltoall(send, receive);
  call_.send.stride_bytes = 0;
}

void CollectiveArguments::neighbour_alltoall(const Side& send, const Side& receive) {
  const Topology& topology = comm_.require_topology();
  call_.operation = Operation::neighbours;
  call_.sources = topology.sources;
  call_.destinations = topology.destinations;
  call_.cartesian = topology.kind == MPI_CART;
  call_.send = blocks_of(send, sending, topology.destinations.size(), send_list_);
  call_.receive = blocks_of(receive, receiving, topology.sources.size(), receive_list_);
  check_apart(call_.send.first, call_.receive.first, "each needs memory of its own");
}

void CollectiveArguments::set_reduction(Operation operation, MPI_Op op, MPI_Datatype type, bool moves_data) {
  call_.operation = operation;
  reduction_ = reduction_of(op, type, moves_data);
  call_.reduction = &reduction_;
}

void CollectiveArguments::set_operands(const Side& send, void* recvbuf, bool gets_result) {
  const bool in_place = is_in_place(send.buffer);
  if (gets_result || in_place) call_.receive = buffer_of(recvbuf, send.count, send.type, result_names);
  call_.send = in_place ? call_.receive : single_buffer(send, operand_names);
  if (!in_place) check_apart(call_.send.first, call_.receive.first);
}

void CollectiveArguments::reduce(const Side& send, void* recvbuf, MPI_Op op, int root) {
  set_root(Operation::reduce, root);
  if (call_.root == coll::root_beside) return;
  check_count("count", send.count);
  set_reduction(Operation::reduce, op, send.type, send.count != 0);
  const bool in_place = is_root() && is_in_place(send.buffer);
  if (call_.root >= 0 && !in_place) call_.send = single_buffer(send, operand_names);
  if (is_root()) {
    call_.receive = buffer_of(recvbuf, send.count, send.type, result_names);
    check_apart(call_.send.first, call_.receive.first);
  }
  if (in_place) call_.send = call_.receive;
}

void CollectiveArguments::allreduce(const Side& send, void* recvbuf, MPI_Op op) {
  set_operands(send, recvbuf, true);
  set_reduction(Operation::allreduce, op, send.type, send.count != 0);
}

void CollectiveArguments::scan(const Side& send, void* recvbuf, MPI_Op op, Operation which) {
  comm_.require_intra();
  set_operands(send, recvbuf, which == Operation::scan || comm_.rank != 0);
  set_reduction(which, op, send.type, send.count != 0);
}

// Programs put the result on the rank's own block of the operand, so only one pointer for both is refused.
void CollectiveArguments::set_scattered_reduction(bool one_pointer, MPI_Op op, MPI_Datatype type) {
  if (one_pointer) check_apart(call_.receive.first, call_.receive.first);
  const bool moves_data =
      call_.send.first.size != 0 || std::ranges::any_of(send_list_.blocks(), &Buffer::size);
  set_reduction(Operation::reduce_scatter, op, type, moves_data);
}

void CollectiveArguments::reduce_scatter_block(const Side& send, void* recvbuf, MPI_Op op) {
  call_.receive = buffer_of(recvbuf, send.count, send.type, {"recvbuf", "recvcount", "datatype"});
  const Side operand(is_in_place(send.buffer) ? recvbuf : send.buffer, send.count, send.type);
  call_.send = blocks_of(operand, scattered_operand, comm_.size(), send_list_);
  set_scattered_reduction(send.buffer == recvbuf, op, send.type);
}

void CollectiveArguments::reduce_scatter(const void* sendbuf, void* recvbuf, Numbers counts,
                                         MPI_Datatype type, MPI_Op op) {
  check_pointer("recvcounts", counts.array());
  Side operand(is_in_place(sendbuf) ? recvbuf : sendbuf, counts, counts, type);
  operand.back_to_back = true;
  call_.irregular = true;
  call_.send = blocks_of(operand, scattered_operand, comm_.size(), send_list_);
  call_.receive = buffer_of(recvbuf, counts[comm_.rank], type, {"recvbuf", "recvcounts", "datatype"});
  set_scattered_reduction(sendbuf == recvbuf, op, type);
}

std::vector<Ref<const Datatype>> CollectiveArguments::find_layouts() const {
  std::vector<Ref<const Datatype>> held;
  const auto hold = [&](const Buffer& buffer) {
    if (buffer.layout && (held.empty() || held.back().get() != buffer.layout))
      held.emplace_back(buffer.layout);
  };
  hold(call_.send.first);
  hold(call_.receive.first);
  std::ranges::for_each(send_list_.blocks(), hold);
  std::ranges::for_each(receive_list_.blocks(), hold);
  return held;
}

}  // namespace weft::mpi
