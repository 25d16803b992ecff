/* Jobs that lose ranks, for scenes.sh. A survivor exits with 0 only if all that it saw was right. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition)                                                   \
  do {                                                                       \
    if (!(condition)) {                                                      \
      fprintf(stderr, "rank %d, line %d: %s\n", rank, __LINE__, #condition); \
      MPI_Abort(MPI_COMM_WORLD, 99);                                         \
    }                                                                        \
  } while (0)

enum { long_ints = 200000 };
static int rank, size, value, out[long_ints], in[long_ints];
static MPI_Comm comm;

static int class_of(int code) {
  MPI_Error_class(code, &code);
  return code;
}

static int size_of(MPI_Comm which) {
  int members;
  MPI_Comm_size(which, &members);
  return members;
}

static int failed_count(MPI_Comm which) {
  MPI_Group failed;
  int count;
  MPIX_Comm_get_failed(which, &failed);
  MPI_Group_size(failed, &count);
  MPI_Group_free(&failed);
  return count;
}

/* No rank is in an earlier call when the victim dies. */
static void lose(int victim) {
  MPIX_Comm_agree(comm, &value);
  if (rank != victim) return;
  puts("unflushed last words");
  raise(SIGKILL);
}

static void any_source(void) {
  MPI_Comm pair;
  MPI_Request pending, apart;
  MPI_Status status;
  int flag;
  MPI_Comm_split(comm, rank / 2, 0, &pair);
  if (rank == 0) {
    MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &pending);
    MPI_Irecv(in + 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, pair, &apart);
  }
  lose(3);
  if (rank == 0) {
    REQUIRE(MPI_Wait(&pending, &status) == MPIX_ERR_PROC_FAILED_PENDING);
    REQUIRE(MPI_Test(&pending, &flag, &status) == MPIX_ERR_PROC_FAILED_PENDING && !flag);
    REQUIRE(MPI_Waitall(1, &pending, &status) == MPI_ERR_IN_STATUS);
    REQUIRE(status.MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING);
    REQUIRE(MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &status) == MPIX_ERR_PROC_FAILED);
    REQUIRE(MPI_Probe(MPI_ANY_SOURCE, 1, comm, &status) == MPIX_ERR_PROC_FAILED);
    REQUIRE(MPI_Test(&apart, &flag, &status) == MPI_SUCCESS && !flag);
    REQUIRE(failed_count(comm) == 1 && failed_count(pair) == 0);
    REQUIRE(MPIX_Comm_ack_failed(comm, size, &flag) == MPI_SUCCESS && flag == 1);
    REQUIRE(MPI_Send(out, 0, MPI_INT, 1, 0, comm) == MPI_SUCCESS);
    REQUIRE(MPI_Wait(&pending, &status) == MPI_SUCCESS && status.MPI_SOURCE == 1);
    REQUIRE(MPI_Wait(&apart, &status) == MPI_SUCCESS);
  } else if (rank == 1) {
    REQUIRE(MPI_Recv(in, 0, MPI_INT, 0, 0, comm, &status) == MPI_SUCCESS);
    REQUIRE(MPI_Send(out, 1, MPI_INT, 0, 0, comm) == MPI_SUCCESS);
    REQUIRE(MPI_Send(out, 1, MPI_INT, 0, 0, pair) == MPI_SUCCESS);
  }
}

/* The same without the flag, where the launcher soon ends the job. */
static void unsurvivable(void) {
  MPI_Request pending, apart;
  int flag;
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &pending);
  MPI_Irecv(in + 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &apart);
  lose(3);
  REQUIRE(MPI_Wait(&pending, MPI_STATUS_IGNORE) == MPI_ERR_PROC_ABORTED && pending == MPI_REQUEST_NULL);
  REQUIRE(MPI_Test(&apart, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag);
  if (rank == 0) fprintf(stderr, "only its own communicator failed\n");
  pause();
}

static void revocation(void) {
  MPI_Request requests[4];
  MPI_Comm other;
  const int next = (rank + 1) % size;
  int flag;
  MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]);
  MPI_Issend(out, long_ints, MPI_INT, next, 1, comm, &requests[1]);
  MPI_Precv_init(in + 1, 1, 1, MPI_INT, (rank + size - 1) % size, 0, comm, MPI_INFO_NULL, &requests[2]);
  MPI_Psend_init(out, 1, 1, MPI_INT, next, 0, comm, MPI_INFO_NULL, &requests[3]);
  MPI_Start(&requests[2]);
  for (int i = 0; i < 40; ++i) REQUIRE(MPI_Barrier(comm) == MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) MPIX_Comm_revoke(comm);
  REQUIRE(MPI_Barrier(comm) == MPIX_ERR_REVOKED);
  for (int i = 0; i < 3; ++i) REQUIRE(MPI_Wait(&requests[i], MPI_STATUS_IGNORE) == MPIX_ERR_REVOKED);
  REQUIRE(MPIX_Comm_is_revoked(comm, &flag) == MPI_SUCCESS && flag);
  REQUIRE(MPI_Send(out, 1, MPI_INT, next, 0, comm) == MPIX_ERR_REVOKED);
  REQUIRE(MPI_Iprobe(next, 0, comm, &flag, MPI_STATUS_IGNORE) == MPIX_ERR_REVOKED);
  REQUIRE(MPI_Isend(out, 1, MPI_INT, next, 0, comm, requests) == MPI_SUCCESS);
  REQUIRE(MPI_Wait(requests, MPI_STATUS_IGNORE) == MPIX_ERR_REVOKED);
  REQUIRE(MPI_Comm_dup(comm, &other) == MPIX_ERR_REVOKED);
  REQUIRE(MPIX_Comm_shrink(comm, &other) == MPI_SUCCESS && size_of(other) == size);
  REQUIRE(MPI_Barrier(other) == MPI_SUCCESS);
}

static void agreement(void) {
  MPI_Comm half, inter, shrunk;
  MPI_Request requests[2];
  MPI_Comm_split(comm, rank % 2, 0, &half);
  MPI_Intercomm_create(half, 0, comm, 1 - rank % 2, 0, &inter);
  lose(0);
  value = ~(1 << rank);
  REQUIRE(MPIX_Comm_agree(comm, &value) == MPIX_ERR_PROC_FAILED && value == ~14);
  if (rank != 1) MPIX_Comm_failure_ack(comm);
  REQUIRE(MPIX_Comm_agree(comm, &value) == MPIX_ERR_PROC_FAILED);
  MPIX_Comm_failure_ack(comm);
  REQUIRE(MPIX_Comm_agree(comm, &value) == MPI_SUCCESS);

  value = ~(1 << rank);
  MPIX_Comm_failure_ack(inter);
  MPIX_Comm_iagree(inter, &value, &requests[0]);
  MPIX_Comm_ishrink(inter, &shrunk, &requests[1]);
  REQUIRE(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
  REQUIRE(value == (rank == 2 ? ~10 : ~4) && size_of(shrunk) == (rank == 2 ? 1 : 2));
  REQUIRE(MPI_Barrier(shrunk) == MPI_SUCCESS);
}

static void window(void) {
  MPI_Win win;
  MPI_Win_create(in, sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  if (rank == 2) REQUIRE(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win) == 0 && MPI_Win_flush(0, win) == 0);
  lose(2);
  REQUIRE(MPI_Win_fence(0, win) == MPIX_ERR_PROC_FAILED);
  REQUIRE(MPI_Win_free(&win) == MPIX_ERR_PROC_FAILED && win == MPI_WIN_NULL);
}

/* The newcomer dies in its turn, and agreement works across the two jobs. */
static void replacement(char** argv) {
  MPI_Comm inter, survivors;
  MPI_Comm_get_parent(&inter);
  const int is_new = inter != MPI_COMM_NULL;
  if (!is_new) {
    lose(1);
    MPIX_Comm_shrink(comm, &survivors);
    REQUIRE(MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, survivors, &inter, MPI_ERRCODES_IGNORE) ==
            0);
  }
  REQUIRE(MPI_Intercomm_merge(inter, !is_new, &comm) == MPI_SUCCESS && size_of(comm) == 4);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm, &rank);
  REQUIRE(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &survivors) == MPI_SUCCESS);
  REQUIRE(size_of(survivors) == 4);
  lose(0);
  REQUIRE(MPI_Barrier(comm) == MPIX_ERR_PROC_FAILED);
  REQUIRE(MPIX_Comm_shrink(comm, &survivors) == MPI_SUCCESS && size_of(survivors) == 3);
  REQUIRE(MPI_Barrier(survivors) == MPI_SUCCESS);
}

/* Adds up the step's numbers through every kind of traffic. A call that succeeds must be right. */
static int try_step(int step, long* sum) {
  const int members = size_of(comm);
  int place, error;
  long mine = 0;
  MPI_Comm_rank(comm, &place);
  for (int i = place; i < 100; i += members) mine += step * 100 + i;
  const int count = step % 4 == 0 ? long_ints : 1;
  out[count - 1] = (int)mine;
  error = MPI_Sendrecv(out, count, MPI_INT, (place + 1) % members, step, in, count, MPI_INT,
                       step % 2 ? MPI_ANY_SOURCE : (place + members - 1) % members, step, comm,
                       MPI_STATUS_IGNORE);
  if (error) return error;
  if ((error = MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm))) return error;
  *sum = out[count - 1];
  REQUIRE(*sum == step * 10000L + 4950);
  if (step % 3 == 0) {
    MPI_Comm part;
    if ((error = MPI_Comm_split(comm, place % 2, 0, &part))) return error;
    return MPI_Comm_free(&part);
  }
  MPI_Request request;
  if ((error = MPI_Ibcast(sum, 1, MPI_LONG, step % members, comm, &request))) return error;
  return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The seed picks one to three victims, and when a timer kills each. */
static void random_deaths(unsigned seed) {
  const int victims = 1 + rand_r(&seed) % 3;
  const int first = rand_r(&seed) % size;
  const int stride = 1 + 2 * (rand_r(&seed) % 2);
  long delay_us = rand_r(&seed) % 100000;
  MPIX_Comm_agree(comm, &value);
  for (int victim = 0; victim < victims; ++victim) {
    /* Later deaths often fall into the recovery from earlier ones. */
    delay_us += 1 + rand_r(&seed) % (rand_r(&seed) % 2 ? 3000 : 50000);
    if (rank != (first + victim * stride) % size) continue;
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    const struct itimerspec when = {.it_value = {0, delay_us * 1000}};
    timer_t timer;
    REQUIRE(timer_create(CLOCK_MONOTONIC, &death, &timer) == 0 && timer_settime(timer, 0, &when, NULL) == 0);
  }
  long total = 0;
  int steps = 0;
  for (int last_steps = 5; last_steps != 0;) {
    long sum = 0;
    const int error = class_of(try_step(steps, &sum));
    REQUIRE(error == MPI_SUCCESS || error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_REVOKED);
    int succeeded = error == MPI_SUCCESS;
    if (!succeeded) MPIX_Comm_revoke(comm);
    if (MPIX_Comm_agree(comm, &succeeded) == MPI_SUCCESS && succeeded) {
      total += sum;
      ++steps;
      last_steps -= size_of(comm) == size - victims;
    } else {
      MPI_Comm survivors;
      REQUIRE(MPIX_Comm_shrink(comm, &survivors) == MPI_SUCCESS);
      MPI_Comm_free(&comm);
      comm = survivors;
    }
  }
  REQUIRE(total == steps * 100L * (steps * 100L - 1) / 2);
  MPI_Comm_rank(comm, &value);
  if (value == 0) printf("the right answer without %d\n", victims);
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "";
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
#define SCENE(name) if (strcmp(scene, name) == 0)
  SCENE("any-source") any_source();
  SCENE("unsurvivable") unsurvivable();
  SCENE("revocation") revocation();
  SCENE("window") window();
  SCENE("replacement") replacement(argv);
  SCENE("agreement") agreement();
  SCENE("random") random_deaths((unsigned)strtoul(argv[2], NULL, 10));
  REQUIRE(MPI_Finalize() == MPI_SUCCESS);
  return 0;
}
