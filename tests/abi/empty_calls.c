/* Prints each call that moves no data and is let pass, though its datatype or operation would not do for any.
 */
#include <mpi.h>
#include <stdio.h>

#define TRY(call) \
  if ((call) == MPI_SUCCESS && rank == 0) printf("%s, %s: %s\n", type_names[t], op_names[o], #call)
#define TRY_AND_WAIT(call) TRY((call) ?: MPI_Wait(&request, MPI_STATUS_IGNORE))

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const MPI_Comm world = MPI_COMM_WORLD;
  int rank, in[8] = {0}, out[8], zeros[2] = {0}, position = 0, *memory;
  MPI_Comm_rank(world, &rank);
  MPI_Win win;
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, world, &memory, &win);
  MPI_Win_lock_all(0, win);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);

  MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE, MPI_BYTE, MPI_DATATYPE_NULL, 0, 0, 0, 0};
  const char* type_names[] = {"int", "double", "byte", "null", "uncommitted", "derived", "mixed", "empty"};
  MPI_Type_contiguous(2, MPI_INT, &types[4]);
  MPI_Type_contiguous(2, MPI_INT, &types[5]);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, types, &types[6]);
  MPI_Type_contiguous(0, MPI_INT, &types[7]);
  for (int t = 5; t < 8; ++t) MPI_Type_commit(&types[t]);
  const MPI_Op ops[] = {MPI_SUM, MPI_BAND, MPI_LOR, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP, MPI_OP_NULL};
  const char* op_names[] = {"sum", "band", "lor", "maxloc", "replace", "no_op", "null"};

  MPI_Request request;
  for (int t = 0; t < 8; ++t) {
    const MPI_Datatype type = types[t], pair[] = {type, type};
    const int count = t == 7, counts[] = {count, count};
    for (int o = 0; o < 7; ++o) {
      const MPI_Op op = ops[o];
      if (type != MPI_DATATYPE_NULL) { /* on which MPICH crashes */
        TRY(MPI_Reduce(in, out, count, type, op, 0, world));
        TRY(MPI_Allreduce(in, out, count, type, op, world));
        TRY(MPI_Scan(in, out, count, type, op, world));
        TRY(MPI_Exscan(in, out, count, type, op, world));
        TRY(MPI_Reduce_scatter(in, out, counts, type, op, world));
        TRY(MPI_Reduce_scatter_block(in, out, count, type, op, world));
        TRY(MPI_Reduce_local(in, out, count, type, op));
        TRY_AND_WAIT(MPI_Iallreduce(in, out, count, type, op, world, &request));
        TRY(MPI_Accumulate(in, count, type, 0, 0, count, type, op, win));
        TRY(MPI_Accumulate(in, 1, type, MPI_PROC_NULL, 0, 1, type, op, win));
        TRY(MPI_Get_accumulate(in, count, type, out, count, type, 0, 0, count, type, op, win));
        TRY(MPI_Fetch_and_op(in, out, type, MPI_PROC_NULL, 0, op, win));
      }
      if (o != 0) continue;
      TRY(MPI_Sendrecv(in, count, type, rank, 0, out, count, type, rank, 0, world, MPI_STATUS_IGNORE));
      TRY(MPI_Send(in, count, type, MPI_PROC_NULL, 0, world));
      TRY(MPI_Send(in, 1, type, MPI_PROC_NULL, 0, world));
      TRY(MPI_Recv(out, 1, type, MPI_PROC_NULL, 0, world, MPI_STATUS_IGNORE));
      TRY(MPI_Bcast(in, count, type, 0, world));
      TRY(MPI_Allgather(in, count, type, out, count, type, world));
      TRY(MPI_Allgatherv(in, count, type, out, counts, zeros, type, world));
      TRY(MPI_Gather(in, count, type, out, count, type, 0, world));
      TRY(MPI_Scatter(in, count, type, out, count, type, 0, world));
      TRY(MPI_Alltoall(in, count, type, out, count, type, world));
      TRY(MPI_Alltoallv(in, counts, zeros, type, out, counts, zeros, type, world));
      TRY(MPI_Alltoallw(in, counts, zeros, pair, out, counts, zeros, pair, world));
      TRY(MPI_Put(in, count, type, 0, 0, count, type, win));
      TRY(MPI_Get(out, count, type, 0, 0, count, type, win));
      TRY(MPI_Put(in, 1, type, MPI_PROC_NULL, 0, 1, type, win));
      TRY(MPI_Pack(in, count, type, out, sizeof out, &position, world));
      TRY(MPI_Unpack(in, sizeof in, &position, out, count, type, world));
      TRY(MPI_Pack_size(count, type, world, out));
    }
  }
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  return MPI_Finalize();
}
