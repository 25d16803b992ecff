/* scenes NAME [ARGUMENT]: jobs that run, fail and hang in the ways that the launcher has to report. Where one
 * rank misbehaves, it is the last. */
#include <mpi.h>
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size, is_last, number;

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static int receive(int source, int tag) {
  int value = 0;
  return MPI_Recv(&value, 1, MPI_INT, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Tells a test that every rank has got this far, and which process the last one is. */
static void announce(void) {
  barrier();
  if (is_last) printf("ready %d\n", getpid());
  fflush(stdout);
}

static void sum(void) {
  int total = 0, hosts = 0, node_rank = 0, found = 0, *program = NULL;
  MPI_Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &node_rank);
  MPI_Comm_free(&node);
  const int leads = node_rank == 0;
  MPI_Allreduce(&leads, &hosts, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
  if (is_last) printf("ranks %d, hosts %d, sum %d, program %d\n", size, hosts, total, found ? *program : -1);
}

static void busy(void) {
  announce();
  for (int going = 1; going;) {
    going = access("stop", F_OK) != 0;
    MPI_Allreduce(MPI_IN_PLACE, &going, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    usleep(1000);
  }
}

static void idle(void) {
  announce();
  while (access("stop", F_OK) != 0) usleep(20000);
}

static void exit_early(void) {
  if (is_last) exit(number);
}

static void abort_one(void) {
  printf("rank %d was here\n", rank);
  barrier();
  if (is_last) MPI_Abort(MPI_COMM_WORLD, number);
}

static void abort_all(void) { MPI_Abort(MPI_COMM_WORLD, number); }

static void raise_signal(void) {
  barrier();
  if (is_last) raise(number);
}

static int* volatile nowhere;

__attribute__((noinline)) static void store_through_null(void) { *nowhere = 1; }

static void crash(void) {
  barrier();
  if (is_last || number) store_through_null();
}

__attribute__((noinline)) static int recurse(int depth) {
  volatile char frame[1024];
  frame[0] = (char)depth;
  return nowhere ? 0 : recurse(depth + 1) + frame[0];
}

static void overflow(void) {
  if (is_last) recurse(0);
}

static void exit_from_handler(int signal_number) { _exit(signal_number == SIGSEGV ? 42 : 43); }

static void survive(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  barrier();
  if (is_last) {
    usleep(100000);
    raise(SIGKILL);
  }
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(receive(size - 1, 0), text, &length);
  printf("rank %d got: %s\n", rank, text);
  fflush(stdout);
  if (number) exit(number);
  pause();
}

/* Once the file "stop" is there the last rank exits, and the others follow it in the way that `number` picks.
 */
static void follow(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (is_last) {
    printf("daemon %d\n", getppid());
    idle();
    exit(3);
  }
  printf("follower %d\n", getpid());
  fflush(stdout);
  announce();
  receive(size - 1, 0);
  if (number == 1) MPI_Abort(MPI_COMM_WORLD, 9);
  if (number == 2) raise(SIGKILL);
  exit(0);
}

static void ring(void) {
  announce();
  receive((rank + 1) % size, 7);
}

/* A ring that polls instead: with a test, with a probe, or with a test and then a long pause. */
static void poll_ring(void) {
  int value = 0, done = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank != 1) MPI_Irecv(&value, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD, &request);
  announce();
  while (!done) {
    if (rank != 1) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Iprobe(2 % size, 7, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
    usleep(rank == 2 ? 60000000 : 1000);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Two ranks that are nearly always waiting for each other, and never stuck. */
static void swap(void) {
  enum { bytes = 8 << 20 };
  char* out = calloc(2, bytes);
  announce();
  for (;;) {
    MPI_Sendrecv(out, bytes, MPI_BYTE, 1 - rank, 0, out + bytes, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
}

static void skip_barrier(void) {
  announce();
  if (!is_last) barrier();
  if (is_last) pause();
}

static void skip_half_barrier(void) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  announce();
  if (rank % 2 == (size - 1) % 2 && !is_last) MPI_Barrier(half);
  pause();
}

static void wrong_tag(void) {
  if (is_last) MPI_Send(&rank, 1, MPI_INT, 0, 8, MPI_COMM_WORLD);
  announce();
  if (rank == 0) receive(size - 1, 9);
  MPI_Finalize();
}

/* Every PE writes to every other, in each of `rounds` lives of the library. */
static int write_to_all(int rounds) {
  int wrong = 0;
  for (int round = 0; round < rounds; ++round) {
    shmem_init();
    const int me = shmem_my_pe(), count = shmem_n_pes();
    int* slots = shmem_calloc(count, sizeof *slots);
    for (int step = 0; step < count; ++step) shmem_int_p(&slots[me], me + round + 1, (me + step) % count);
    shmem_barrier_all();
    for (int pe = 0; pe < count; ++pe) wrong += slots[pe] != pe + round + 1;
    shmem_free(slots);
    if (me == 0) printf("%d PEs wrote to each other\n", count);
    shmem_finalize();
  }
  return wrong != 0;
}

static int global_exit(int status) {
  shmem_init();
  if (shmem_my_pe() == shmem_n_pes() - 1) shmem_global_exit(status);
  shmem_barrier_all();
  return 99;
}

static const struct {
  const char* name;
  void (*play)(void);
} scenes[] = {{"sum", sum},
              {"late", sum},
              {"busy", busy},
              {"idle", idle},
              {"exit", exit_early},
              {"abort", abort_one},
              {"abort-all", abort_all},
              {"raise", raise_signal},
              {"crash", crash},
              {"handled-crash", crash},
              {"overflow", overflow},
              {"survive", survive},
              {"follow", follow},
              {"ring", ring},
              {"poll", poll_ring},
              {"swap", swap},
              {"skip-barrier", skip_barrier},
              {"skip-half-barrier", skip_half_barrier},
              {"wrong-tag", wrong_tag}};

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "sum";
  number = argc > 2 ? atoi(argv[2]) : 0;
  if (strcmp(name, "write-to-all") == 0) return write_to_all(number ? number : 1);
  if (strcmp(name, "global-exit") == 0) return global_exit(number);
  if (strcmp(name, "handled-crash") == 0) signal(SIGSEGV, exit_from_handler);
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; ++i) {
    if (strcmp(name, scenes[i].name) != 0) continue;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    is_last = rank == size - 1;
    scenes[i].play();
    barrier();
    if (strcmp(name, "late") == 0 && is_last) usleep(300000);
    return MPI_Finalize();
  }
  return 2;
}
