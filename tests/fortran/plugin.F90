! Built several times, as shared libraries that do not see each other's symbols.
subroutine sum_in_place(total) bind(C)
#ifdef USED
  use USED
#else
  include 'mpif.h'
#endif
  integer(4) :: total, ierror
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
end subroutine
