! Uses sentinels, a status and predefined handles through the binding that MODULE names, or else mpif.h.
program sum
#ifdef MODULE
  use MODULE
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: rank, ranks, total, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Sendrecv(1, 1, MPI_INTEGER, rank, 0, total, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  if (total /= ranks) error stop 'the sum is wrong'
  if (rank == 0) print '(i0, a)', total, ' ranks in Fortran'
  call MPI_Finalize(error)
end program
