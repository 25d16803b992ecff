// scenes NAME: small MPI programs about ranks that share a host. Each prints "all correct", or aborts.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int rank, size;

static void check(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "rank %d: %s\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 3);
}

static void send_numbers(int to, int first, int count, int length) {
  static int data[50000];
  for (int number = first; number < first + count; ++number) {
    data[0] = data[length - 1] = number;
    MPI_Send(data, length, MPI_INT, to, 0, MPI_COMM_WORLD);
  }
}

static void receive_numbers(int from, int first, int count, int length) {
  static int data[50000];
  for (int number = first; number < first + count; ++number) {
    MPI_Recv(data, length, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check(data[0] == number && data[length - 1] == number, "a message is out of order");
  }
}

// The ranks talk to rank 0 in groups, which together are more than it has rings for. Those who wait answer.
static void take_turns(void) {
  enum { group = 9, count = 40 };
  const int lengths[] = {1, 600, 6000, 50000};
  for (int lap = 0; lap < 2; ++lap) {
    for (int first = 1; first < size; first += group) {
      for (int step = 0; step < 4; ++step) {
        for (int other = first; other < first + group && other < size; ++other) {
          const int repeats = step < 2 ? count : 2;
          if (rank == other) receive_numbers(0, step, 1, lengths[step]);
          if (rank == other) send_numbers(0, 0, repeats, lengths[step]);
          if (rank == 0) send_numbers(other, step, 1, lengths[step]);
          if (rank == 0) receive_numbers(other, 0, repeats, lengths[step]);
        }
        if (rank == 0) usleep(3000);
      }
    }
  }
}

static char* unreadable;

static void stop_inside_send(int signal_number) {
  (void)signal_number;
  raise(SIGSTOP);
  mprotect(unreadable, 1, PROT_READ);  // NOLINT(bugprone-signal-handler)
}

static int is_stopped(int process) {
  char path[64], state = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", process);
  FILE* file = fopen(path, "r");
  check(file && fscanf(file, "%*d %*s %c", &state) == 1, "cannot read a rank's state");
  fclose(file);
  return state == 'T';
}

// Rank 1 stops with half a message in rank 0's inbox, and goes on only once rank 2's have been received.
static void stop_a_sender(void) {
  int process = getpid();
  MPI_Bcast(&process, 1, MPI_INT, 1, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  char data[64];
  if (rank == 1) {
    unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, stop_inside_send);
    MPI_Send(unreadable, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
  } else if (rank == 2) {
    while (!is_stopped(process)) usleep(1000);
    send_numbers(0, 0, 1000, 100);
  } else {
    receive_numbers(2, 0, 1000, 100);
    kill(process, SIGCONT);
    MPI_Recv(data, sizeof data, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

// Before its first message, each rank becomes a user of its own.
static void change_user(void) {
  check(setuid(20000 + rank) == 0, "cannot change the user");
  for (int length = 1; length <= 50000; length *= 36) {
    if (rank == 1) send_numbers(0, 0, 50, length);
    receive_numbers(1 - rank, 0, 50, length);
    if (rank == 0) send_numbers(1, 0, 50, length);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (strcmp(argv[1], "take-turns") == 0) take_turns();
  if (strcmp(argv[1], "stop-a-sender") == 0) stop_a_sender();
  if (strcmp(argv[1], "change-user") == 0) change_user();
  MPI_Finalize();
  if (rank == 0) printf("all correct\n");
  return 0;
}
