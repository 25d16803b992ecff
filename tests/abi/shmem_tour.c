/* Uses the constants and names in which Open MPI's OpenSHMEM differs from Weft's. */
#include <shmem.h>
#include <stdio.h>

int main(void) {
  static int bits, flags[2];
  static long value;
  static uint64_t signal = 5;
  shmem_init();
  const int next = (shmem_my_pe() + 1) % shmem_n_pes();
  shmem_ctx_int_atomic_or(SHMEM_CTX_DEFAULT, &bits, 6, next);
  shmem_int_wait_until(&bits, SHMEM_CMP_EQ, 6);
  const int outcomes[] = {shmem_int_test(&bits, SHMEM_CMP_NE, 6), shmem_int_test(&bits, SHMEM_CMP_GT, 5),
                          shmem_int_test(&bits, SHMEM_CMP_LE, 5), shmem_int_test(&bits, SHMEM_CMP_LT, 7),
                          shmem_int_test(&bits, SHMEM_CMP_GE, 7)};
  int right = !outcomes[0] && outcomes[1] && !outcomes[2] && outcomes[3] && !outcomes[4];
#ifdef SHMEM_SIGNAL_ADD
  const long sent = 9;
  shmem_long_put_signal(&value, &sent, 1, &signal, 2, SHMEM_SIGNAL_ADD, next);
  shmem_uint64_wait_until(&signal, SHMEM_CMP_NE, 5);
  right &= shmem_signal_fetch(&signal) == 7 && value == 9;
  right &= shmem_int_test_any(flags, 2, NULL, SHMEM_CMP_EQ, 0) < 2;
  right &= shmem_team_n_pes(SHMEM_TEAM_WORLD) == shmem_n_pes();
#endif
  if (shmem_my_pe() == 0) printf("%d PEs\n", shmem_n_pes());
  shmem_finalize();
  return !right;
}
