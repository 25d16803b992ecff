// The entry points. The three blocking calls that programs make most often, and with the least data, go
// straight to the team.
#include "api/mpi/coll/forms.hpp"

namespace weft::mpi {
namespace {

[[gnu::always_inline]] inline void broadcast_now(Comm& comm, void* buffer, MPI_Count count,
                                                 MPI_Datatype datatype, int root) {
  const Rank from = root_in(comm, root);
  const Buffer data =
      from == coll::root_beside ? Buffer{} : buffer_of(buffer, count, datatype, broadcast_names);
  const Ref<const Datatype> in_use(data.layout);  // another thread may free it meanwhile
  comm.team().broadcast(data, from);
}

[[gnu::always_inline]] inline void allreduce_now(Comm& comm, const void* sendbuf, void* recvbuf,
                                                 MPI_Count count, MPI_Datatype datatype, MPI_Op op) {
  const Buffer result = buffer_of(recvbuf, count, datatype, result_names);
  const bool in_place = sendbuf == MPI_IN_PLACE && !comm.is_inter;
  const Buffer operand = in_place ? result : buffer_of(sendbuf, count, datatype, operand_names);
  if (!in_place) check_apart(operand, result);
  comm.team().allreduce(operand, result, reduction_of(op, datatype, result.size != 0));
}

}  // namespace

WEFT_MPI(Barrier, MPI_Comm comm) {
  return guarded(comms, comm, [](Comm& found) { found.team().barrier(); });
}

WEFT_MPI(Ibarrier, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [](CollectiveArguments& given) { given.barrier(); });
}

WEFT_MPI(Barrier_init, MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  return prepare_collective(comm, info, request, [](CollectiveArguments& given) { given.barrier(); });
}

// clang-format off
WEFT_MPI_COUNTED(Bcast, (void* buffer, Count count, MPI_Datatype datatype, int root, MPI_Comm comm), {
  return guarded(comms, comm, [&](Comm& found) { broadcast_now(found, buffer, count, datatype, root); });
})
WEFT_REQUEST_FORMS(Bcast, Ibcast, (void* buffer, Count count, MPI_Datatype datatype, int root),
                   broadcast({buffer, count, datatype}, root))

// The parameters of one side in each form, and the Side that they make.
#define WEFT_SEND const void* sendbuf, Count sendcount, MPI_Datatype sendtype
#define WEFT_SEND_V const void* sendbuf, const Count sendcounts[], const Displacement sdispls[], MPI_Datatype sendtype
#define WEFT_SEND_W(Offset) \
  const void* sendbuf, const Count sendcounts[], const Offset sdispls[], const MPI_Datatype sendtype[]
#define WEFT_RECEIVE void* recvbuf, Count recvcount, MPI_Datatype recvtype
#define WEFT_RECEIVE_V void* recvbuf, const Count recvcounts[], const Displacement rdispls[], MPI_Datatype recvtype
#define WEFT_RECEIVE_W(Offset) \
  void* recvbuf, const Count recvcounts[], const Offset rdispls[], const MPI_Datatype recvtype[]
#define WEFT_SENT Side(sendbuf, sendcount, sendtype)
#define WEFT_SENT_EACH Side(sendbuf, sendcounts, sdispls, sendtype)
#define WEFT_RECEIVED Side(recvbuf, recvcount, recvtype)
#define WEFT_RECEIVED_EACH Side(recvbuf, recvcounts, rdispls, recvtype)

WEFT_ALL_FORMS(Gather, Igather, (WEFT_SEND, WEFT_RECEIVE, int root), gather(WEFT_SENT, WEFT_RECEIVED, root))
WEFT_ALL_FORMS(Gatherv, Igatherv, (WEFT_SEND, WEFT_RECEIVE_V, int root),
               gather(WEFT_SENT, WEFT_RECEIVED_EACH, root))
WEFT_ALL_FORMS(Scatter, Iscatter, (WEFT_SEND, WEFT_RECEIVE, int root), scatter(WEFT_SENT, WEFT_RECEIVED, root))
WEFT_ALL_FORMS(Scatterv, Iscatterv, (WEFT_SEND_V, WEFT_RECEIVE, int root),
               scatter(WEFT_SENT_EACH, WEFT_RECEIVED, root))
WEFT_ALL_FORMS(Allgather, Iallgather, (WEFT_SEND, WEFT_RECEIVE), allgather(WEFT_SENT, WEFT_RECEIVED))
WEFT_ALL_FORMS(Allgatherv, Iallgatherv, (WEFT_SEND, WEFT_RECEIVE_V), allgather(WEFT_SENT, WEFT_RECEIVED_EACH))
WEFT_ALL_FORMS(Alltoall, Ialltoall, (WEFT_SEND, WEFT_RECEIVE), alltoall(WEFT_SENT, WEFT_RECEIVED))
WEFT_ALL_FORMS(Alltoallv, Ialltoallv, (WEFT_SEND_V, WEFT_RECEIVE_V), alltoall(WEFT_SENT_EACH, WEFT_RECEIVED_EACH))
WEFT_ALL_FORMS(Alltoallw, Ialltoallw, (WEFT_SEND_W(Displacement), WEFT_RECEIVE_W(Displacement)),
               alltoall(WEFT_SENT_EACH, WEFT_RECEIVED_EACH))

WEFT_ALL_FORMS(Neighbor_allgather, Ineighbor_allgather, (WEFT_SEND, WEFT_RECEIVE),
               neighbour_allgather(WEFT_SENT, WEFT_RECEIVED))
WEFT_ALL_FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, (WEFT_SEND, WEFT_RECEIVE_V),
               neighbour_allgather(WEFT_SENT, WEFT_RECEIVED_EACH))
WEFT_ALL_FORMS(Neighbor_alltoall, Ineighbor_alltoall, (WEFT_SEND, WEFT_RECEIVE),
               neighbour_alltoall(WEFT_SENT, WEFT_RECEIVED))
WEFT_ALL_FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, (WEFT_SEND_V, WEFT_RECEIVE_V),
               neighbour_alltoall(WEFT_SENT_EACH, WEFT_RECEIVED_EACH))
WEFT_ALL_FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, (WEFT_SEND_W(MPI_Aint), WEFT_RECEIVE_W(MPI_Aint)),
               neighbour_alltoall(WEFT_SENT_EACH, WEFT_RECEIVED_EACH))

#define WEFT_REDUCED const void* sendbuf, void* recvbuf, Count count, MPI_Datatype datatype, MPI_Op op
#define WEFT_OPERANDS Side(sendbuf, count, datatype), recvbuf, op

WEFT_MPI_COUNTED(Allreduce, (WEFT_REDUCED, MPI_Comm comm), {
  return guarded(comms, comm, [&](Comm& found) { allreduce_now(found, sendbuf, recvbuf, count, datatype, op); });
})
WEFT_REQUEST_FORMS(Allreduce, Iallreduce, (WEFT_REDUCED), allreduce(WEFT_OPERANDS))
WEFT_ALL_FORMS(Reduce, Ireduce, (WEFT_REDUCED, int root), reduce(WEFT_OPERANDS, root))
WEFT_ALL_FORMS(Scan, Iscan, (WEFT_REDUCED), scan(WEFT_OPERANDS, coll::Operation::scan))
WEFT_ALL_FORMS(Exscan, Iexscan, (WEFT_REDUCED), scan(WEFT_OPERANDS, coll::Operation::exscan))
WEFT_ALL_FORMS(Reduce_scatter_block, Ireduce_scatter_block, (WEFT_REDUCED), reduce_scatter_block(WEFT_OPERANDS))
WEFT_ALL_FORMS(Reduce_scatter, Ireduce_scatter,
               (const void* sendbuf, void* recvbuf, const Count recvcounts[], MPI_Datatype datatype, MPI_Op op),
               reduce_scatter(sendbuf, recvbuf, recvcounts, datatype, op))
// clang-format on

}  // namespace weft::mpi
