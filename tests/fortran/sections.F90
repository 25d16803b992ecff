! Array sections in mpi_f08. Fortran's own assignment says what each call must give.
program sections
  use mpi_f08
  implicit none
  type, bind(C) :: particle
    real(8) :: x
    integer :: y
  end type
  type(MPI_Comm), parameter :: self = MPI_COMM_SELF, world = MPI_COMM_WORLD
  integer, asynchronous :: a(6, 5, 4), b(6, 5, 4)
  integer :: numbers(6, 5, 4), wanted(6, 5, 4), rank, ranks, i

  call MPI_Init()
  call MPI_Comm_rank(world, rank)
  call MPI_Comm_size(world, ranks)
  call expect(MPI_SUBARRAYS_SUPPORTED, 'the constant')
  numbers = reshape([(i, i=1, size(a))], shape(a))
  call every_count()
  call datatypes()
  call collectives()
  call windows()
  call files()
  call partitions()
  call errors()
#ifndef FOREIGN
  call components()
#endif
  call MPI_Finalize()
contains
  subroutine reset()
    a = numbers
    b = 0
    wanted = 0
  end subroutine

  subroutine every_count()
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    integer :: flat(24), count, got
    do count = 0, 24
      call reset()
      call MPI_Irecv(b(2:5, 5:1:-2, ::3), 24, MPI_INTEGER, modulo(rank - 1, ranks), 0, world, requests(1))
      call MPI_Isend(a(6:1:-2, 2:3, :), count, MPI_INTEGER, modulo(rank + 1, ranks), 0, world, requests(2))
      call MPI_Waitall(2, requests, statuses)
      call MPI_Get_count(statuses(1), MPI_INTEGER, got)
      flat = reshape(numbers(6:1:-2, 2:3, :), [24])
      flat(count + 1:) = 0
      wanted(2:5, 5:1:-2, ::3) = reshape(flat, [4, 3, 2])
      call expect(got == count .and. all(b == wanted), 'a part of a section')
    end do
  end subroutine

  subroutine datatypes()
    type(MPI_Datatype) :: gaps
    type(MPI_Request) :: request
    integer :: flat(20), position, packed(2, 8)
    call reset()
    call MPI_Type_vector(3, 2, 3, MPI_INTEGER, gaps)
    call MPI_Type_commit(gaps)
    call MPI_Recv_init(b(3, :, :), 6, MPI_2INTEGER, 0, 0, self, request)
    call MPI_Start(request)
    call MPI_Send(a(1, :, :), 2, gaps, 0, 0, self)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Request_free(request)
    flat = reshape(numbers(1, :, :), [20])
    wanted(3, :, :) = reshape(flat([1, 2, 4, 5, 7, 8, 9, 10, 12, 13, 15, 16]), [5, 4], pad=[0])
    call expect(all(b == wanted), 'items that span elements')

    position = 0
    packed = 0
    call MPI_Pack(a(1, :, :), 1, gaps, packed(2, :), 32, position, self)
    call expect(all(packed(2, :6) == flat([1, 2, 4, 5, 7, 8])) .and. all(packed(1, :) == 0), 'packing')
    call MPI_Type_free(gaps)
  end subroutine

  subroutine collectives()
    type(MPI_Request) :: requests(2)
    integer, asynchronous :: gathered(2, 3 * ranks)
    integer :: round
    call reset()
    call MPI_Iallreduce(a(1, :, 4:1:-1), b(2, :, :), 10, MPI_INTEGER, MPI_SUM, world, requests(1))
    call MPI_Iallreduce(a(2, :, 1), b(2, :, 3), 5, MPI_INTEGER, MPI_MAX, world, requests(2))
    b(2, 5, 4) = -1
    call MPI_Wait(requests(2), MPI_STATUS_IGNORE)
    call wait_in_c(requests(1)%MPI_VAL)
    wanted(2, :, :2) = ranks * numbers(1, :, 4:3:-1)
    wanted(2, :, 3) = numbers(2, :, 1)
    wanted(2, 5, 4) = -1
    call expect(all(b == wanted), 'reductions into parts of one section')

    call MPI_Allreduce_init(MPI_IN_PLACE, a(::5, 1, :), 8, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, requests(1))
    do round = 1, 2
      a = round * numbers
      wanted = a
      wanted(::5, 1, :) = ranks * a(::5, 1, :)
      call MPI_Startall(1, requests)
      call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE)
      call expect(all(a == wanted), 'a persistent reduction')
    end do
    call MPI_Request_free(requests(1))

    a = rank
    gathered = -1
    call MPI_Allgatherv(a(1, :2, 1), 2, MPI_INTEGER, gathered(1, :), [(2, i=1, ranks)], [(3 * i, i=0, ranks - 1)], &
                        MPI_INTEGER, world)
    call expect(all(gathered(1, :) == [(i, i, -1, i=0, ranks - 1)]) .and. all(gathered(2, :) == -1), 'a gather')
    call MPI_Ibcast(a(:, ::2, 2), 18, MPI_INTEGER, ranks - 1, world, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call expect(all(a(:, ::2, 2) == ranks - 1) .and. all(a(:, 2::2, :) == rank), 'a broadcast')
  end subroutine

  subroutine windows()
    type(MPI_Win) :: win
    integer, asynchronous :: exposed(20)
    call reset()
    exposed = 0
    call MPI_Win_create(exposed, 80_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(a(4, 5:1:-1, :), 20, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 20, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(b(1, :, :), 20, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 20, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    wanted(1, :, :) = ranks * numbers(4, 5:1:-1, :)
    call expect(all(b == wanted), 'a window')
    call MPI_Win_free(win)
  end subroutine

  subroutine files()
    type(MPI_File) :: file
    call reset()
    call MPI_File_open(world, 'sections.dat ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file)
    call MPI_File_set_view(file, 80_MPI_OFFSET_KIND * rank, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL)
    call MPI_File_write_all(file, a(2, :, :), 20, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_read_at_all_begin(file, 0_MPI_OFFSET_KIND, b(5, :, :), 20, MPI_INTEGER)
    call MPI_File_read_at_all_end(file, b(5, :, :), MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    wanted(5, :, :) = numbers(2, :, :)
    call expect(all(b == wanted), 'a file')
  end subroutine

  subroutine partitions()
    type(MPI_Request) :: requests(2)
    integer :: n
    do n = 1, 4
      call reset()
      call MPI_Psend_init(a(:3, 1, :), n, 12_MPI_COUNT_KIND / n, MPI_INTEGER, 0, 0, self, MPI_INFO_NULL, requests(1))
      call MPI_Precv_init(b(6:1:-1, 2, 2:3), 4, 3_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, self, MPI_INFO_NULL, requests(2))
      call MPI_Startall(2, requests)
      call MPI_Pready_range(0, n - 1, requests(1))
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      wanted(6:1:-1, 2, 2:3) = reshape(numbers(:3, 1, :), [6, 2])
      call expect(all(b == wanted), 'partitions')
      call MPI_Request_free(requests(1))
      call MPI_Request_free(requests(2))
    end do
  end subroutine

  subroutine errors()
    type(MPI_Comm) :: comm
    type(MPI_Win) :: win
    integer :: codes(4), classes(4)
    call MPI_Comm_dup(world, comm)
    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
    call MPI_Send(a(1, :, 1), 6, MPI_INTEGER, 0, 0, comm, codes(1))
    call MPI_Send(a(1, :, 1), -1, MPI_INTEGER, 0, 0, comm, codes(2))
    call MPI_Send(a(1, :, 1), 1, MPI_DATATYPE_NULL, 0, 0, comm, codes(3))
    call MPI_Win_create(a(1, :, 1), 20_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, comm, win, codes(4))
    do i = 1, 4
      call MPI_Error_class(codes(i), classes(i))
    end do
    call expect(all(classes == [MPI_ERR_BUFFER, MPI_ERR_COUNT, MPI_ERR_TYPE, MPI_ERR_BUFFER]), 'errors')
    call MPI_Comm_free(comm)
  end subroutine

#ifndef FOREIGN
  subroutine components()
    type(particle), asynchronous :: p(5), q(5)
    complex, asynchronous :: z(5)
    character(4), asynchronous :: words(3)
    type(MPI_Request) :: requests(2)
    type(MPI_Datatype) :: fields
    p = [(particle(i, 10 * i), i=1, 5)]
    q = particle(-1, -1)
    z = [(cmplx(i, -i), i=1, 5)]
    call MPI_Irecv(q%y, 5, MPI_INTEGER, 0, 0, self, requests(1))
    call MPI_Isend(p(5:1:-1)%y, 5, MPI_INTEGER, 0, 0, self, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call expect(all(q%y == p(5:1:-1)%y) .and. all(nint(q%x) == -1), 'a component')
    call MPI_Iallreduce(z%re, z%im, 5, MPI_REAL, MPI_SUM, world, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call expect(all(nint(z%im) == ranks * nint(z%re)) .and. nint(z(5)%re) == 5, 'the parts of complex numbers')

    call MPI_Type_create_struct(2, [1, 1], [0_MPI_ADDRESS_KIND, 8_MPI_ADDRESS_KIND], [MPI_REAL8, MPI_INTEGER], fields)
    call MPI_Type_commit(fields)
    call MPI_Sendrecv(p(::2), 3, fields, 0, 0, q(4:2:-1), 3, fields, 0, 0, self, MPI_STATUS_IGNORE)
    call expect(all(nint(q%x) == [-1, 5, 3, 1, -1]) .and. all(q(2:4)%y == [50, 30, 10]), 'structures')
    call MPI_Type_free(fields)
    words = '....'
    call MPI_Sendrecv('abcde', 5, MPI_CHARACTER, 0, 0, words(:)(2:3), 6, MPI_CHARACTER, 0, 0, self, MPI_STATUS_IGNORE)
    call expect(all(words == ['.ab.', '.cd.', '.e..']), 'substrings')
  end subroutine
#endif
end program
