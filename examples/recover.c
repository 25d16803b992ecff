// Counts primes in steps, loses a rank on the way, and goes on with those that are left.
//
//   mpicc -O2 recover.c -o recover && mpirun --with-ft ulfm -n 4 ./recover
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

enum { steps = 10, numbers_per_step = 100000, primes_below_a_million = 78498 };

static int is_prime(int number) {
  for (int divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return 0;
  }
  return number >= 2;
}

// The work is shared among whatever ranks `comm` has, so any step can be done again by fewer.
static int count_primes(MPI_Comm comm, int step, int* primes) {
  int rank, ranks, mine = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  for (int i = rank; i < numbers_per_step; i += ranks) mine += is_prime(step * numbers_per_step + i);
  return MPI_Allreduce(&mine, primes, 1, MPI_INT, MPI_SUM, comm);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks, has_key, total = 0;
  int* survives_losses;
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &survives_losses, &has_key);
  const int is_victim = has_key && *survives_losses && rank == 1;

  for (int step = 0; step < steps;) {
    if (is_victim && step == steps / 2) raise(SIGKILL);
    int primes = 0;
    int succeeded = count_primes(comm, step, &primes) == MPI_SUCCESS;
    // A failure may end a call on some ranks only. Revoking ends it for the rest, and after the agreement all
    // take the same branch.
    if (!succeeded) MPIX_Comm_revoke(comm);
    if (MPIX_Comm_agree(comm, &succeeded) == MPI_SUCCESS && succeeded) {
      total += primes;
      ++step;
    } else {
      MPI_Comm survivors;
      MPIX_Comm_shrink(comm, &survivors);
      MPI_Comm_free(&comm);
      comm = survivors;
    }
  }

  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  if (rank == 0) printf("%d primes below a million, with %d ranks at the end\n", total, ranks);
  MPI_Comm_free(&comm);
  MPI_Finalize();
  return total != primes_below_a_million;
}
