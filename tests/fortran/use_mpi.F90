! The mpi module: names of arguments, strings, arrays of handles, callbacks, and attributes shared with C.
module handlers
  use mpi
  implicit none
  integer :: raised_on = MPI_COMM_NULL, raised = MPI_SUCCESS, cancels = 0
  integer(MPI_ADDRESS_KIND) :: deleted = 0
contains
  subroutine note_error(comm, code)
    integer :: comm, code
    raised_on = comm
    raised = code
  end subroutine

  subroutine note_deletion(comm, key, value, state, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    deleted = value + state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), ierror
    status(MPI_TAG) = int(state)
    call MPI_Status_set_elements(status, MPI_INTEGER, 3, ierror)
  end subroutine

  subroutine release(state, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: ierror
    state = 0
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: complete
    integer :: ierror
    if (.not. complete) cancels = cancels + 1
    ierror = MPI_SUCCESS
  end subroutine
end module

program use_mpi
  use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
  use handlers
  implicit none
  integer :: rank, ranks, parent, e

  call MPI_Init(e)
  call MPI_Comm_get_parent(parent, e)
  if (parent /= MPI_COMM_NULL) then
    call answer_parent()
  else
    call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=rank, ierror=e)
    call MPI_Comm_size(ierror=e, size=ranks, comm=MPI_COMM_WORLD)
    call strings()
    call many_requests()
    call topologies()
    call attributes()
    call errors()
    call generalized_request()
    call memory()
    if (command_argument_count() > 0) call spawn()
  end if
  call MPI_Finalize(e)
contains
  subroutine strings()
    integer :: info, length
    character(12) :: value
    character(MPI_MAX_OBJECT_NAME) :: name
    logical :: found
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key ', ' two words  ', e)
    value = 'untouched'
    call MPI_Info_get(info, 'other', 12, value, found, e)
    call expect(.not. found .and. value == 'untouched', 'a key that is missing')
    call MPI_Info_get(info, 'key', 12, value, found, e)
    call expect(found .and. value == 'two words', 'blanks around a key and a value')
#ifndef MPI_3
    length = 0
    call MPI_Info_get_string(info, 'key', length, value, found, e)
    call expect(length == 9 .and. value == 'two words', 'a length alone')
    length = 3
    call MPI_Info_get_string(info, 'key', length, value, found, e)
    call expect(length == 9 .and. value == 'two', 'a value that is cut')
#endif
    call MPI_Info_free(info, e)
    call MPI_Comm_set_name(MPI_COMM_WORLD, ' all  ', e)
    name = repeat('x', len(name))
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, e)
    call expect(name == ' all' .and. length == 4, 'a name')
  end subroutine

  subroutine many_requests()
    integer, parameter :: n = 200
    integer :: requests(n), indices(n), statuses(MPI_STATUS_SIZE, n), i, done
#ifdef FOREIGN
    integer, volatile :: got(n)
#else
    integer :: got(n) ! the interfaces tell the optimiser that MPI keeps the address
#endif
    do i = 1, n
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, requests(i), e)
    end do
    got(n) = 0
    call PMPI_Send(7, 1, MPI_INTEGER, 0, n, MPI_COMM_SELF, e)
    call MPI_Waitsome(n, requests, done, indices, statuses, e)
    call expect(done == 1 .and. indices(1) == n .and. statuses(MPI_TAG, 1) == n .and. got(n) == 7, 'indices')
    do i = 1, n - 1
      call MPI_Send(i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, e)
    end do
    call MPI_Waitall(n, requests, statuses, e)
    call expect(all(statuses(MPI_TAG, :n - 1) == got(:n - 1)) .and. all(requests == MPI_REQUEST_NULL), 'statuses')
    call MPI_Testsome(n, requests, done, indices, MPI_STATUSES_IGNORE, e)
    call expect(done == MPI_UNDEFINED, 'no requests')
  end subroutine

  subroutine topologies()
    integer :: ring, dims(2), coords(2), in, out, got(1), all(ranks), i
    integer(MPI_ADDRESS_KIND), parameter :: zero(1) = 0
    logical :: periods(2), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.true., .false.], .false., ring, e)
    call MPI_Cart_get(ring, 2, dims, periods, coords, e)
    call expect(periods(1) .and. .not. periods(2), 'logicals')
    call MPI_Comm_free(ring, e)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [modulo(rank - 1, ranks)], MPI_UNWEIGHTED, 1, &
                                        [modulo(rank + 1, ranks)], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., ring, e)
    call MPI_Dist_graph_neighbors_count(ring, in, out, weighted, e)
    call expect(.not. weighted, 'no weights')
    call MPI_Neighbor_alltoallw(rank, [1], zero, [MPI_INTEGER], got, [1], zero, [MPI_INTEGER], ring, e)
    call expect(got(1) == modulo(rank - 1, ranks), 'a datatype for each neighbour')
    all = rank
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [MPI_DATATYPE_NULL], all, [(1, i=1, ranks)], &
                       [(4 * i, i=0, ranks - 1)], [(MPI_INTEGER, i=1, ranks)], ring, e)
    call expect(all(ranks) == ranks - 1, 'a datatype for each rank')
    call MPI_Comm_free(ring, e)
  end subroutine

  subroutine attributes()
    integer(MPI_ADDRESS_KIND), parameter :: large = 2_MPI_ADDRESS_KIND**40 + 5
    integer(MPI_ADDRESS_KIND), external :: attribute_in_c, set_pointer_in_c
    integer, external :: key_from_c
    integer(MPI_ADDRESS_KIND) :: value, address
    integer :: keys(2), comm, copy, i
    logical :: found
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, keys(1), 2_MPI_ADDRESS_KIND, e)
    keys(2) = key_from_c()
    do i = 1, 2
      call MPI_Comm_dup(MPI_COMM_SELF, comm, e)
      call MPI_Comm_set_attr(comm, keys(i), large, e)
      call MPI_Comm_dup(comm, copy, e)
      address = set_pointer_in_c(comm, keys(i))
      if (i == 1) call expect(deleted == large + 2, 'a value in a delete callback')
      call MPI_Comm_get_attr(copy, keys(i), value, found, e)
      call expect(found .and. value == large, 'a copy that outlives the original')
      call expect(attribute_in_c(copy, keys(i)) == large, 'an integer, from C')
      call MPI_Comm_free(copy, e)
      call MPI_Comm_dup(comm, copy, e)
      call MPI_Comm_get_attr(copy, keys(i), value, found, e)
      call expect(value == address .and. attribute_in_c(copy, keys(i)) == 77, 'a pointer that C has set')
      call MPI_Comm_free(copy, e)
      call MPI_Comm_free(comm, e)
      call MPI_Comm_free_keyval(keys(i), e)
    end do
  end subroutine

  subroutine errors()
    integer :: handler, comm, class
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(comm, handler, e)
    call MPI_Errhandler_free(handler, e)
    call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, comm, e)
    call expect(raised_on == comm .and. raised == e, 'an error handler')
    call MPI_Error_class(raised, class, e)
    call expect(class == MPI_ERR_RANK, 'the class of an error')
    call MPI_Comm_free(comm, e)
  end subroutine

  subroutine generalized_request()
    integer(MPI_ADDRESS_KIND), volatile :: state
    integer :: request, status(MPI_STATUS_SIZE), count
    state = 9
    call MPI_Grequest_start(query, release, cancel, state, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    call expect(status(MPI_TAG) == 9 .and. count == 3 .and. cancels == 1 .and. state == 0, 'a generalized request')
  end subroutine

  subroutine memory()
    type(c_ptr) :: base
    integer(MPI_ADDRESS_KIND) :: value, address
    real(8), pointer :: numbers(:)
    integer :: win, bytes
    logical :: found
    call MPI_Win_allocate(80_MPI_ADDRESS_KIND, 8, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, e)
    call c_f_pointer(base, numbers, [10])
    call MPI_Get_address(numbers, address, e)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, e)
    call expect(value == address .and. MPI_Aint_diff(MPI_Aint_add(value, value), address) == value, 'a base')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, e)
    call expect(value == 80, 'the size of a window')
    call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, found, e)
    call expect(value == MPI_WIN_FLAVOR_ALLOCATE, 'the flavor of a window')
    call MPI_Sizeof(numbers, bytes, e)
    call expect(bytes == 8, 'the size of an element')
    call MPI_Win_free(win, e)
  end subroutine

  ! Only the root's arguments count, so the other ranks' lists have no end.
  subroutine spawn()
    character(1000) :: self
    character(8) :: arguments(2, 3), got
    integer :: children, codes(2), child
    call get_command_argument(0, self)
    arguments = reshape([character(8) :: ' a b', 'c', 'd', '', '', ''], [2, 3])
    if (rank /= 0) arguments = 'x'
    call MPI_Comm_spawn_multiple(2, [self, self], arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
                                 MPI_COMM_WORLD, children, codes, e)
    do child = 0, merge(1, -1, rank == 0)
      call MPI_Recv(got, 8, MPI_CHARACTER, child, 0, children, MPI_STATUS_IGNORE, e)
      call expect(got == merge('2a b', '1c  ', child == 0) .and. all(codes == MPI_SUCCESS), 'lists of arguments')
    end do
    call MPI_Comm_disconnect(children, e)
    call MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, e)
    if (rank == 0) call MPI_Recv(got, 8, MPI_CHARACTER, 0, 0, children, MPI_STATUS_IGNORE, e)
    if (rank == 0) call expect(got == '0', 'no arguments')
    call MPI_Comm_disconnect(children, e)
  end subroutine

  subroutine answer_parent()
    character(8) :: answer
    write (answer, '(i1)') command_argument_count()
    call get_command_argument(1, answer(2:))
    call MPI_Send(answer, 8, MPI_CHARACTER, 0, 0, parent, e)
    call MPI_Comm_disconnect(parent, e)
  end subroutine
end program
