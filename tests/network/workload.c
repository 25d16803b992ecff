// workload ROUNDS: rounds of collectives, long messages and one-sided calls, with every value checked.
// With 0 rounds it prints "ready" and the last rank's process id, and goes on until the file "stop" exists.
// While the file "pause" exists the ranks make no call; while "flood" does, the last rank stops itself and is
// sent much. With the argument "verdicts", the last rank instead kills itself amid transfers, and rank 0
// prints how each of its requests ended. With "stopped-target", rank 0 puts and gets while the last is
// stopped.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { block = 2048, large = 80000, flood = 1 << 20, request_count = 12 };

static int rank, size;

static long value(long round, int from, int index) { return round * 1000003 + from * 7919L + index; }

static void fill(long* data, int count, long round) {
  for (int i = 0; i < count; ++i) data[i] = value(round, rank, i);
}

static void check(const char* what, const long* data, int count, long round, int from, int first) {
  for (int i = 0; i < count; ++i) {
    if (data[i] == value(round, from, first + i)) continue;
    fprintf(stderr, "rank %d: wrong %s from rank %d in round %ld at %d\n", rank, what, from, round, i);
    MPI_Abort(MPI_COMM_WORLD, 3);
  }
}

static void play_round(long round, long* out, long* in, long* exposed, MPI_Win window) {
  const int left = (rank + size - 1) % size, right = (rank + 1) % size;
  fill(out, size * block + large, round);
  MPI_Alltoall(out, block, MPI_LONG, in, block, MPI_LONG, MPI_COMM_WORLD);
  for (int from = 0; from < size; ++from) check("block", in + from * block, block, round, from, rank * block);
  MPI_Sendrecv(out, large, MPI_LONG, right, 0, in, large, MPI_LONG, left, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  check("message", in, large, round, left, 0);

  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window);
  MPI_Put(out, large, MPI_LONG, right, 0, large, MPI_LONG, window);
  MPI_Win_flush(right, window);
  MPI_Get(in, large, MPI_LONG, right, 0, large, MPI_LONG, window);
  MPI_Win_unlock(right, window);
  check("get", in, large, round, rank, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
  check("put", exposed, large, round, left, 0);
  MPI_Win_unlock(rank, window);
}

// More than the buffers on the way hold, so that a stopped receiver leaves its sender stuck.
static void flood_last_rank(long round) {
  static long data[flood];
  MPI_Request requests[8];
  if (rank == 0) fill(data, flood, round);
  for (int i = 0; i < 8; ++i) {
    requests[i] = MPI_REQUEST_NULL;
    long* part = data + i * (flood / 8);
    if (rank == 0) MPI_Isend(part, flood / 8, MPI_LONG, size - 1, 1, MPI_COMM_WORLD, &requests[i]);
    if (rank == size - 1) MPI_Irecv(part, flood / 8, MPI_LONG, 0, 1, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
  if (rank == size - 1) check("flood", data, flood, round, 0, 0);
}

static void play(long rounds) {
  long *out = malloc((size * block + large) * sizeof *out), *in = malloc((size * block + large) * sizeof *in);
  long* exposed = NULL;
  MPI_Win window;
  MPI_Win_allocate(large * sizeof *exposed, sizeof *exposed, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed,
                   &window);
  for (long round = 1;; ++round) {
    play_round(round, out, in, exposed, window);
    int orders[2] = {round == rounds || (rounds == 0 && access("stop", F_OK) == 0),
                     access("flood", F_OK) == 0};
    MPI_Allreduce(MPI_IN_PLACE, orders, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (rounds == 0 && round == 1 && rank == size - 1) printf("ready %d\n", getpid());
    if (orders[1] && rank == size - 1) raise(SIGSTOP);
    fflush(stdout);
    if (orders[1]) flood_last_rank(round);
    if (orders[0]) break;
    while (access("pause", F_OK) == 0) usleep(20000);
  }
  MPI_Win_free(&window);
  free(out);
  free(in);
  if (rank == 0) printf("all correct\n");
}

static void give_verdicts(void) {
  static long data[request_count][flood];
  MPI_Request requests[request_count];
  const int victim = size - 1;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (rank == victim) {
    MPI_Recv(data, 1, MPI_LONG, 0, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    raise(SIGKILL);
  }
  if (rank != 0) pause();
  for (int i = 0; i < request_count; ++i) {
    if (i % 3 == 0) MPI_Irecv(data[i], flood, MPI_LONG, victim, i, MPI_COMM_WORLD, &requests[i]);
    if (i % 3 == 1) MPI_Issend(data[i], 1, MPI_LONG, victim, i, MPI_COMM_WORLD, &requests[i]);
    if (i % 3 == 2) MPI_Isend(data[i], flood, MPI_LONG, victim, i, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Send(data, 1, MPI_LONG, victim, 99, MPI_COMM_WORLD);
  for (int i = 0; i <= request_count; ++i) {
    const int error = i < request_count ? MPI_Wait(&requests[i], MPI_STATUS_IGNORE)
                                        : MPI_Ssend(data, 1, MPI_LONG, victim, 0, MPI_COMM_WORLD);
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(error, text, &length);
    printf("%s\n", text);
  }
  fflush(stdout);
  pause();
}

static void access_stopped_target(void) {
  static long out[large], in[large], exposed[large];
  const int target = size - 1;
  int process = getpid();
  MPI_Win window;
  MPI_Win_create(exposed, sizeof exposed, sizeof *exposed, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Bcast(&process, 1, MPI_INT, target, MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window);
  // The first rounds make the connection and fetch the keys.
  for (long round = 0; rank == 0 && round < 24; ++round) {
    const int count = round % 2 ? large : 1;
    if (round == 16) kill(process, SIGSTOP);
    fill(out, count, round);
    MPI_Put(out, count, MPI_LONG, target, 0, count, MPI_LONG, window);
    MPI_Win_flush(target, window);
    MPI_Get(in, count, MPI_LONG, target, 0, count, MPI_LONG, window);
    MPI_Win_flush(target, window);
    check("get", in, count, round, rank, 0);
  }
  if (rank == 0) kill(process, SIGCONT);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc > 1 && strcmp(argv[1], "verdicts") == 0) give_verdicts();
  const int stops_target = argc > 1 && strcmp(argv[1], "stopped-target") == 0;
  if (stops_target) access_stopped_target();
  play(argc > 1 && !stops_target ? strtol(argv[1], NULL, 10) : 1);
  MPI_Finalize();
  return 0;
}
