! Laplace's equation on a square, by Jacobi's method on a grid of ranks. The halos are array sections: rows are
! strided, and go as they are. The boundary is x*x - y*y, which the solution must then equal everywhere.
!
!   mpifort -O2 jacobi.f90 -o jacobi && mpirun -n 4 ./jacobi
program jacobi
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  implicit none
  integer, parameter :: points = 24
  real(real64), allocatable, asynchronous :: u(:, :)
  real(real64), allocatable :: exact(:, :), next(:, :)
  real(real64) :: change, error
  type(MPI_Comm) :: grid
  type(MPI_Request) :: requests(8)
  integer :: ranks, rank, dims(2), coords(2), first(2), last(2), m, n, i, j, up, down, left, right, sweeps

  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  dims = 0
  call MPI_Dims_create(ranks, 2, dims)
  if (any(dims > points)) error stop 'jacobi: too many ranks for the grid'
  call MPI_Cart_create(MPI_COMM_WORLD, 2, dims, [.false., .false.], .true., grid)
  call MPI_Comm_rank(grid, rank)
  call MPI_Cart_coords(grid, rank, 2, coords)
  call MPI_Cart_shift(grid, 0, 1, up, down)
  call MPI_Cart_shift(grid, 1, 1, left, right)

  first = coords * points / dims
  last = (coords + 1) * points / dims
  m = last(1) - first(1)
  n = last(2) - first(2)
  allocate (exact(0:m + 1, 0:n + 1), u(0:m + 1, 0:n + 1), next(m, n))
  do concurrent (i = 0:m + 1, j = 0:n + 1)
    exact(i, j) = real((first(1) + i)**2 - (first(2) + j)**2, real64) / points**2
  end do
  u = exact
  u(1:m, 1:n) = 0

  do sweeps = 1, 10000
    call MPI_Irecv(u(0, 1:n), n, MPI_REAL8, up, 0, grid, requests(1))
    call MPI_Irecv(u(m + 1, 1:n), n, MPI_REAL8, down, 0, grid, requests(2))
    call MPI_Irecv(u(1:m, 0), m, MPI_REAL8, left, 0, grid, requests(3))
    call MPI_Irecv(u(1:m, n + 1), m, MPI_REAL8, right, 0, grid, requests(4))
    call MPI_Isend(u(1, 1:n), n, MPI_REAL8, up, 0, grid, requests(5))
    call MPI_Isend(u(m, 1:n), n, MPI_REAL8, down, 0, grid, requests(6))
    call MPI_Isend(u(1:m, 1), m, MPI_REAL8, left, 0, grid, requests(7))
    call MPI_Isend(u(1:m, n), m, MPI_REAL8, right, 0, grid, requests(8))
    call MPI_Waitall(8, requests, MPI_STATUSES_IGNORE)

    next = (u(0:m - 1, 1:n) + u(2:m + 1, 1:n) + u(1:m, 0:n - 1) + u(1:m, 2:n + 1)) / 4
    change = maxval(abs(next - u(1:m, 1:n)))
    u(1:m, 1:n) = next
    call MPI_Allreduce(MPI_IN_PLACE, change, 1, MPI_REAL8, MPI_MAX, grid)
    if (change < 1e-7_real64) exit
  end do

  error = maxval(abs(u(1:m, 1:n) - exact(1:m, 1:n)))
  call MPI_Allreduce(MPI_IN_PLACE, error, 1, MPI_REAL8, MPI_MAX, grid)
  if (rank == 0) print '(a, i0, a, i0, a, es7.1, 2a)', 'jacobi: ', sweeps, ' sweeps on ', ranks, &
    ' ranks, largest error ', error, ': ', trim(merge('ok   ', 'WRONG', error < 1e-4_real64))
  call MPI_Comm_free(grid)
  call MPI_Finalize()
  if (.not. error < 1e-4_real64) error stop
end program
