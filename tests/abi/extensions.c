/* What only MPICH's ABI has. The first argument makes the job leave its errors fatal. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

int MPIX_Send_enqueue(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm);

static void add_state(void* in, void* inout, MPI_Count count, MPI_Datatype type, void* state) {
  for (int i = 0; i < count && type == MPI_INT; ++i) ((int*)inout)[i] += ((int*)in)[i] + *(int*)state;
}

static void release(void* state) { *(int*)state = 0; }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (argc == 1) MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  int error_class, state = 100, sum = 1;
  MPI_Error_class(MPIX_Send_enqueue(&sum, 1, MPI_INT, 0, 0, comm), &error_class);

  uint16_t half = 0x3e00, brain = 0x3fc0; /* 1.5 */
  MPI_Allreduce(MPI_IN_PLACE, &half, 1, MPIX_C_FLOAT16, MPI_SUM, comm);
  MPI_Allreduce(MPI_IN_PLACE, &brain, 1, MPIX_BFLOAT16, MPI_PROD, comm);
  MPI_Op op;
  MPIX_Op_create_x(add_state, release, 1, &state, &op);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, comm);
  MPI_Op_free(&op);
  printf("refused %d, GPU %d, half %x, brain %x, sum %d, state %d\n",
         error_class == MPI_ERR_UNSUPPORTED_OPERATION, MPIX_Query_cuda_support(), half, brain, sum, state);
  MPI_Comm_free(&comm);
  return MPI_Finalize();
}
