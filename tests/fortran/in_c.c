/* The C half of the Fortran tests: a profiler, and what a library in C does with Fortran's handles. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int sends;
static const void* sent;

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  ++sends;
  sent = buf;
  return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int sends_seen_(void) { return sends; }
MPI_Aint address_sent_(void) { return (MPI_Aint)sent; }

/* The length of the text follows the arguments. */
void expect_(const int* holds, const char* what, size_t length) {
  if (*holds) return;
  fprintf(stderr, "FAILED: %.*s\n", (int)length, what);
  exit(1);
}

MPI_Aint attribute_in_c_(const MPI_Fint* comm, const int* key) {
  MPI_Aint* value = NULL;
  int found = 0;
  MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &value, &found);
  return found ? *value : -1;
}

MPI_Aint set_pointer_in_c_(const MPI_Fint* comm, const int* key) {
  static MPI_Aint target = 77;
  MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, &target);
  return (MPI_Aint)&target;
}

int key_from_c_(void) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  return key;
}

void wait_in_c_(MPI_Fint* number) {
  MPI_Request request = MPI_Request_f2c(*number);
  MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
  *number = MPI_Request_c2f(request);
}

int tag_in_c_(const MPI_Fint* status) {
  MPI_Status converted;
  if (status == MPI_F_STATUS_IGNORE) return -1;
  MPI_Status_f2c(status, &converted);
  return converted.MPI_TAG;
}
