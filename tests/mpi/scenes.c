/* Whole programs for scenes.sh, which judges how each one ends. It uses MPI alone, so any MPI can build it.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define REQUIRE(condition)                                    \
  do {                                                        \
    if (!(condition)) {                                       \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
      exit(99);                                               \
    }                                                         \
  } while (0)

static int rank, size, value, sends_seen;
static char big[1 << 20];

/* A profiler, which must see the program's calls and no others. */
int MPI_Send(const void* buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
  ++sends_seen;
  return PMPI_Send(buf, count, type, dest, tag, comm);
}

/* Uses what differs between ABIs: handles, wildcards, the status, marker addresses and callbacks. */
static void tour(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  int count, flag, key, *found, *exposed;
  MPI_Request request;
  MPI_Status status;
  MPI_Comm graph, copy;
  MPI_Win window;

  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  MPI_Send(&rank, 1, MPI_INT, next, 9, MPI_COMM_WORLD);
  MPI_Wait(&request, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  REQUIRE(value == previous && status.MPI_SOURCE == previous && status.MPI_TAG == 9 && count == 1);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  REQUIRE(value == size - 1);

  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &count, &count, &flag);
  REQUIRE(!flag);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(graph, key, &value);
  MPI_Comm_dup(graph, &copy);
  MPI_Comm_get_attr(copy, key, &found, &flag);
  REQUIRE(flag && found == &value);
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  MPI_Error_class(MPI_Ssend(&value, 1, MPI_INT, size, 0, copy), &count);
  REQUIRE(count == MPI_ERR_RANK);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&graph);
  MPI_Comm_free_keyval(&key);

  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  REQUIRE(*exposed == previous);
  MPI_Win_free(&window);

  REQUIRE(sends_seen == 1);
  MPI_Get_library_version(version, &count);
  if (rank == 0) printf("toured %s\n", version);
}

static void freed_sends(void) {
  MPI_Request request;
  if (rank == 0) MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  if (rank == 1) usleep(100000);
  for (int i = 0; i < 200; ++i) {
    const int bytes = i % 50 == 0 ? (int)sizeof big : i;
    if (rank == 1) {
      big[bytes - 1] = 0;
      MPI_Recv(big, bytes, MPI_CHAR, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      REQUIRE(big[bytes - 1] == 'x');
    } else if (i % 100 == 0) {
      if (i == 0) memset(big, 'x', sizeof big);
      MPI_Bsend(big, bytes, MPI_CHAR, 1, i, MPI_COMM_WORLD);
    } else {
      MPI_Isend(big, bytes, MPI_CHAR, 1, i, MPI_COMM_WORLD, &request);
      MPI_Request_free(&request);
    }
  }
}

static struct rusage own_usage(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage;
}

/* Every step allocates and frees the same 2 MiB, whose pages should be faulted in once. */
static void work_arrays(void) {
  enum { steps = 100, arrays = 32, array_bytes = 64 << 10, pages = arrays * array_bytes / 4096 };
  const long faults_before = own_usage().ru_minflt;
  for (int step = 0; step < steps; ++step) {
    char* volatile work[arrays];
    for (int i = 0; i < arrays; ++i) work[i] = (char*)memset(malloc(array_bytes), 1, array_bytes);
    for (int i = 0; i < arrays; ++i) free(work[i]);
  }
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* which replace malloc */
  REQUIRE(own_usage().ru_minflt - faults_before < 4L * pages);
#endif
  (void)faults_before;
}

/* 400 MB of blocking sends to a rank that only polls until it has had a second to be buried. */
static void flood(void) {
  const long before_kib = own_usage().ru_maxrss;
  int flag;
  for (const double until = MPI_Wtime() + 1; rank == 1 && MPI_Wtime() < until;) {
    MPI_Iprobe(0, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < 100000; ++i) {
    if (rank == 0) MPI_Send(big, 4000, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(big, 4000, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
#ifndef __SANITIZE_ADDRESS__ /* which keeps freed memory aside */
  REQUIRE(own_usage().ru_maxrss - before_kib < 256 * 1024);
#endif
  (void)before_kib;
}

static void leftovers(void) {
  MPI_Request request;
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 41, MPI_COMM_WORLD);
  if (rank == 1) MPI_Irecv(&value, 1, MPI_INT, 0, 42, MPI_COMM_WORLD, &request);
}

static void truncation(void) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Irecv(big, 4, MPI_CHAR, rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(&value, 1, MPI_INT, rank, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Send(big + 8, 8, MPI_CHAR, rank, 0, MPI_COMM_WORLD);
  MPI_Waitall(2, requests, statuses);
}

static int on_finalize(MPI_Comm comm, int key, void* attribute, void* extra) {
  (void)comm, (void)key, (void)attribute, (void)extra;
  MPI_Finalized(&value);
  if (rank == 0) printf("finalized in callback: %d\n", value);
  return MPI_Barrier(MPI_COMM_WORLD);
}

static void finalize_at_exit(void) { MPI_Finalize(); }

/* Returns the rank in the set. */
static int use_session(const char* set) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm;
  int members = 1, position;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, set, &group);
  MPI_Comm_create_from_group(group, "scene", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Comm_rank(comm, &position);
  MPI_Comm_size(comm, &size);
  MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, comm);
  REQUIRE(members == size);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  return position;
}

/* The ranks have different numbers of them. */
static int sessions_in_turn(void) {
  if (use_session("mpi://WORLD") == 1) use_session("mpi://SELF");
  use_session("mpi://WORLD");
  MPI_Initialized(&value);
  return value;
}

/* The other rank never starts MPI, and leaves only when this one has finished. */
static int session_alone(const char* mark) {
  if (strcmp(getenv("PMIX_RANK"), "0") != 0) {
    while (unlink(mark) != 0) usleep(1000);
    return 0;
  }
  use_session("mpi://SELF");
  return fclose(fopen(mark, "w"));
}

static int initial_handler(void) {
  REQUIRE(MPI_Info_create(NULL) == MPI_ERR_ARG);
  MPI_Init(NULL, NULL);
  REQUIRE(MPI_Send(NULL, 0, MPI_INT, 9, 0, MPI_COMM_WORLD) == MPI_ERR_RANK);
  MPI_Info_get(MPI_INFO_ENV, "mpi_initial_errhandler", 99, big, &value);
  REQUIRE(strcmp(big, "mpi_errors_return") == 0);
  return MPI_Finalize();
}

static int sessions_around_init(void) {
  MPI_Session outer;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &outer);
  MPI_Init(NULL, NULL);
  MPI_Finalize();
  use_session("mpi://WORLD");
  return MPI_Session_finalize(&outer);
}

static int settings_by_tool(void) {
  MPI_T_cvar_handle handle;
  int index;
  REQUIRE(MPI_T_cvar_get_num(&index) == MPI_T_ERR_NOT_INITIALIZED);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &value);
  MPI_T_cvar_get_index("WEFT_UNEXPECTED_BUDGET", &index);
  MPI_T_cvar_handle_alloc(index, NULL, &handle, &value);
  REQUIRE(MPI_T_cvar_read(handle, big) == MPI_SUCCESS && strcmp(big, "64M") == 0);
  REQUIRE(MPI_T_cvar_write(handle, "plenty") == MPI_T_ERR_INVALID);
  REQUIRE(MPI_T_cvar_write(handle, "2048k") == MPI_SUCCESS);
  MPI_Init(NULL, NULL);
  REQUIRE(MPI_T_cvar_write(handle, "1M") == MPI_T_ERR_CVAR_SET_NEVER);
  MPI_Finalize();
  REQUIRE(MPI_T_cvar_read(handle, big) == MPI_SUCCESS && strcmp(big, "2M") == 0);
  return MPI_T_finalize();
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "tour";
  int flag;
#define SCENE(name) if (strcmp(scene, name) == 0)
  SCENE("before-init") MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  SCENE("sessions-in-turn") return sessions_in_turn();
  SCENE("sessions-around-init") return sessions_around_init();
  SCENE("settings-by-tool") return settings_by_tool();
  SCENE("session-alone") return session_alone(getenv("MARK"));
  SCENE("initial-handler") return initial_handler();
  SCENE("at-exit") atexit(finalize_at_exit);
  MPI_Initialized(&flag);
  REQUIRE(!flag);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  SCENE("tour") tour();
  SCENE("freed-sends") freed_sends();
  SCENE("flood") flood();
  SCENE("work-arrays") work_arrays();
  SCENE("leftovers") leftovers();
  SCENE("truncation") truncation();
  SCENE("bad-rank") MPI_Send(&value, 1, MPI_INT, 9, 0, MPI_COMM_WORLD);
  SCENE("abort") rank == 1 ? MPI_Abort(MPI_COMM_WORLD, 7) : MPI_Barrier(MPI_COMM_WORLD);
  SCENE("at-exit") {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &flag, NULL);
    return MPI_Comm_set_attr(MPI_COMM_SELF, flag, NULL);
  }
  MPI_Finalize();
  MPI_Finalized(&flag);
  REQUIRE(flag);
  SCENE("session-after-finalize") use_session("mpi://WORLD");
  SCENE("after-finalize") MPI_Barrier(MPI_COMM_WORLD);
  return 0;
}
