/* Passes every kind of argument that an ABI spells in its own way. It is C and C++, and holds under each
 * peer's own library too. Rank 0 prints the name of the library that it ran on. */
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(2)))
#ifdef MPI_ABI_VERSION
#define IS_STANDARD 1
#define THROUGH_INTEGER(Kind, handle) MPI_##Kind##_fromint(MPI_##Kind##_toint(handle))
#else
#define IS_STANDARD 0
#define THROUGH_INTEGER(Kind, handle) MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle))
#endif
#define WORLD MPI_COMM_WORLD

enum { many = 100 };
static int rank, size, next, previous;

static int class_of(int code) {
  int error_class = -1;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static int count_in(MPI_Status* status, MPI_Datatype type) {
  int count = -1;
  MPI_Get_count(status, type, &count);
  return count;
}

static void messages(void) {
  MPI_Request requests[2 * many];
  MPI_Status statuses[2 * many], status;
  int in[many], flag, index;
  for (int i = 0; i < many; ++i) {
    MPI_Irecv(&in[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
    MPI_Isend(&rank, 1, MPI_INT, next, i, WORLD, &requests[many + i]);
  }
  MPI_Waitall(2 * many, requests, statuses);
  for (int i = 0; i < many; ++i) {
    CHECK(in[i] == previous && statuses[i].MPI_SOURCE == previous && statuses[i].MPI_TAG == i);
    CHECK(count_in(&statuses[i], MPI_BYTE) == sizeof(int) && requests[i] == MPI_REQUEST_NULL);
  }
  MPI_Waitany(2, requests, &index, &status);
  CHECK(index == MPI_UNDEFINED && status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG);

  status.MPI_ERROR = 12345;
  MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
  CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_ERROR == 12345 && count_in(&status, MPI_INT) == 0);
  MPI_Message message;
  MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
  CHECK(message == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  CHECK(message == MPI_MESSAGE_NULL);

  MPI_Irecv(in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, requests);
  MPI_Cancel(requests);
  MPI_Wait(requests, &status);
  MPI_Test_cancelled(&status, &flag);
  CHECK(flag);
  MPI_Count elements;
  MPI_Status_set_elements_x(&status, MPI_BYTE, 5000000000);
#if !IS_STANDARD
  MPI_Fint in_fortran[8];
  MPI_Status_c2f(&status, in_fortran);
  memset(&status, 0, sizeof status);
  MPI_Status_f2c(in_fortran, &status);
#endif
  MPI_Get_elements_x(&status, MPI_BYTE, &elements);
  CHECK(elements == 5000000000);

  /* More handles than 32 bits have room to count the uses of. */
  for (int i = 0; i < 300; ++i) {
    MPI_Isend(in, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, requests);
    requests[0] = THROUGH_INTEGER(Request, requests[0]);
    MPI_Waitall(1, requests, MPI_STATUSES_IGNORE);
  }
  CHECK(THROUGH_INTEGER(Comm, WORLD) == WORLD && THROUGH_INTEGER(Type, MPI_INT) == MPI_INT);
}

static void add_ints(void* in, void* inout, int* count, MPI_Datatype* type) {
  CHECK(*type == MPI_INT);
  for (int i = 0; i < *count; ++i) ((int*)inout)[i] += ((int*)in)[i];
}

static void collectives(void) {
  int sum = 1, ones[many], places[many], got[many], result, ranks[2] = {MPI_PROC_NULL, 0};
  MPI_Op op;
  MPI_Op_create(add_ints, 1, &op);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD);
  MPI_Op_free(&op);
  CHECK(sum == size && op == MPI_OP_NULL);
  MPI_Datatype types[many];
  for (int i = 0; i < size; ++i)
    ones[i] = 1, places[i] = i * (int)sizeof(int), types[i] = MPI_INT, got[i] = rank;
  MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, got, ones, places, types, WORLD);
  CHECK(got[next] == next);

  MPI_Comm line, host;
  MPI_Cart_create(WORLD, 1, &size, places, 0, &line);
  MPI_Topo_test(line, &result);
  CHECK(result == MPI_CART);
  MPI_Cart_shift(line, 0, size, &got[0], &got[1]);
  CHECK(got[0] == MPI_PROC_NULL && got[1] == MPI_PROC_NULL);
  MPI_Comm_compare(line, WORLD, &result);
  CHECK(result == MPI_CONGRUENT);
  MPI_Comm_free(&line);
  MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                 0, &line);
  MPI_Dist_graph_neighbors_count(line, &got[0], &got[1], &result);
  CHECK(!result);
  const MPI_Aint start = 0;
  MPI_Neighbor_alltoallw(&rank, ones, &start, types, got, ones, &start, types, line);
  CHECK(got[0] == previous);
  MPI_Comm_free(&line);
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Group group;
  MPI_Comm_group(host, &group);
  MPI_Group_translate_ranks(group, 2, ranks, group, got);
  CHECK(got[0] == MPI_PROC_NULL && got[1] == 0);
  MPI_Group_free(&group);
  MPI_Comm_free(&host);
  CHECK(host == MPI_COMM_NULL && group == MPI_GROUP_NULL);
}

static void datatypes(void) {
  /* 19 is the standard ABI's default block length. */
  const int length = 100, cyclic = MPI_DISTRIBUTE_CYCLIC, block = 19 + IS_STANDARD, two = 2;
  int integers[8], bytes, unused, combiner;
  MPI_Datatype type, outer, old;
  MPI_Type_create_darray(2, 0, 1, &length, &cyclic, &block, &two, MPI_ORDER_FORTRAN, MPI_CHAR, &type);
  MPI_Type_size(type, &bytes);
  MPI_Type_get_envelope(type, &unused, &unused, &unused, &combiner);
  MPI_Type_get_contents(type, 8, 0, 1, integers, NULL, &old);
  CHECK(bytes == 3 * block && combiner == MPI_COMBINER_DARRAY && old == MPI_CHAR);
  CHECK(integers[4] == MPI_DISTRIBUTE_CYCLIC && integers[5] == block && integers[7] == MPI_ORDER_FORTRAN);
  MPI_Type_free(&type);

  MPI_Aint lb, inner, extent;
  MPI_Type_create_hvector(3, 4, 25, MPI_INT, &type);
  MPI_Type_get_extent(type, &lb, &inner);
  MPI_Type_create_hvector(2, 3, 4 * inner + 1, type, &outer);
  MPI_Type_get_extent(outer, &lb, &extent);
  CHECK(IS_STANDARD || extent >= 7 * inner + 1);
  MPI_Type_free(&outer);
  MPI_Type_free(&type);
#ifdef MPI_UB
  const int ones[] = {1, 1, 1};
  const MPI_Aint places[] = {-3, 0, 6};
  const MPI_Datatype members[] = {MPI_LB, MPI_INT, MPI_UB};
  MPI_Type_create_struct(3, ones, places, members, &type);
  MPI_Type_get_extent(type, &lb, &extent);
  CHECK(lb == -3 && extent == 9);
  MPI_Type_free(&type);
#endif
  MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
  MPI_Type_size(type, &bytes);
  CHECK(bytes == 8);
}

static int calls;

static int copy_attribute(MPI_Comm comm, int key, void* state, void* value, void* copy, int* keep) {
  CHECK(comm == WORLD && key != MPI_KEYVAL_INVALID && state == &calls);
  *(void**)copy = value;
  *keep = ++calls;
  return MPI_SUCCESS;
}

static int query_request(void* state, MPI_Status* status) {
  MPI_Status_set_elements(status, MPI_INT, *(int*)state);
  MPI_Status_set_cancelled(status, 0);
  status->MPI_SOURCE = MPI_PROC_NULL;
  status->MPI_TAG = 7;
  return MPI_SUCCESS;
}
static int free_request(void* state) { return state == &size ? MPI_SUCCESS : MPI_ERR_OTHER; }
static int cancel_request(void* state, int complete) { return state && complete; }

static void attributes(void) {
  int keys[2], found, *value;
  MPI_Comm copy;
  MPI_Comm_create_keyval(copy_attribute, MPI_COMM_NULL_DELETE_FN, &keys[0], &calls);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[1], NULL);
  for (int i = 0; i < 2; ++i) MPI_Comm_set_attr(WORLD, keys[i], &keys[i]);
  MPI_Comm_dup(WORLD, &copy);
  for (int i = 0; i < 2; ++i) {
    MPI_Comm_get_attr(copy, keys[i], &value, &found);
    CHECK(found && value == &keys[i] && calls == 1);
    MPI_Comm_delete_attr(WORLD, keys[i]);
    MPI_Comm_free_keyval(&keys[i]);
    CHECK(keys[i] == MPI_KEYVAL_INVALID);
  }
  MPI_Comm_get_attr(WORLD, MPI_IO, &value, &found);
  CHECK(found && *value == MPI_ANY_SOURCE);

  char name[200];
  memset(name, 'x', sizeof name);
  name[sizeof name - 1] = '\0';
  MPI_Comm_set_name(copy, name);
  memset(name, 'y', sizeof name);
  MPI_Comm_get_name(copy, name, &found);
  CHECK(found == MPI_MAX_OBJECT_NAME - 1 && name[found] == '\0' && name[found + 1] == 'y');
  MPI_Comm_free(&copy);

  MPI_Request request;
  MPI_Status status;
  MPI_Grequest_start(query_request, free_request, cancel_request, &size, &request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, &status);
  CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == 7 && count_in(&status, MPI_INT) == size);
}

static int handled_class;

static void handle_error(MPI_Comm* comm, int* code, ...) {
  CHECK(*comm == WORLD);
  handled_class = class_of(*code);
}

static void errors(void) {
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(WORLD, &handler);
  CHECK(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Comm_create_errhandler(handle_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Errhandler_free(&handler);
  int data[2] = {0}, sent[2] = {0}, added, code, found, *last;
  MPI_Bcast(data, 1, MPI_INT, size, WORLD);
  CHECK(handled_class == MPI_ERR_ROOT);
  MPI_Add_error_class(&added);
  MPI_Add_error_code(added, &code);
  MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &found);
  MPI_Comm_call_errhandler(WORLD, code);
  CHECK(added > MPI_ERR_LASTCODE && *last >= added && handled_class == added);

  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  /* Each of these is a rank with a meaning in some ABI. */
  for (int to = -4; to < 0; ++to)
    CHECK(class_of(MPI_Send(data, 1, MPI_INT, to, 0, WORLD)) ==
          (to == MPI_PROC_NULL ? MPI_SUCCESS : MPI_ERR_RANK));

  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Irecv(data, 1, MPI_INT, previous, 0, WORLD, &requests[0]);
  MPI_Isend(sent, 2, MPI_INT, next, 0, WORLD, &requests[1]);
  CHECK(class_of(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
  CHECK(class_of(statuses[0].MPI_ERROR) == MPI_ERR_TRUNCATE);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void windows_and_files(void) {
  int *memory, *flavor, found, mode;
  MPI_Win win;
  MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &memory, &win);
  MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavor, &found);
  CHECK(found && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
  MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE, win);
  MPI_Accumulate(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_REPLACE, win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
  CHECK(*memory == previous);
  MPI_Win_unlock(rank, win);
  MPI_Win_free(&win);

  MPI_File file;
  MPI_Status status;
  MPI_Offset end;
  const int wanted = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  CHECK(class_of(MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)) ==
        MPI_ERR_NO_SUCH_FILE);
  CHECK(MPI_File_open(WORLD, "tour.data", wanted, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  MPI_File_get_amode(THROUGH_INTEGER(File, file), &mode);
  MPI_File_write_at_all(file, rank * sizeof(int), &rank, 1, MPI_INT, &status);
  MPI_File_sync(file);
  MPI_Barrier(WORLD);
  MPI_File_seek(file, 0, MPI_SEEK_END);
  MPI_File_get_position(file, &end);
  MPI_File_close(&file);
  CHECK(mode == wanted && count_in(&status, MPI_INT) == 1 && end == size * (int)sizeof(int) &&
        file == MPI_FILE_NULL);
}

int main(int argc, char** argv) {
  int provided, length;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  CHECK(provided >= MPI_THREAD_FUNNELED && provided <= MPI_THREAD_MULTIPLE);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  CHECK(size <= many);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  messages();
  collectives();
  datatypes();
  attributes();
  errors();
  windows_and_files();
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  MPI_Get_library_version(version, &length);
  if (rank == 0) printf("%d ranks on %.4s\n", size, version);
  return MPI_Finalize();
}
