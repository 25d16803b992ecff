! The mpi_f08 module, but for its array sections.
module operations
  use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
  use mpi_f08
  implicit none
  type(MPI_Win) :: raised_on = MPI_WIN_NULL
contains
  subroutine append_digits(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:, :), right(:, :)
    call expect(datatype == MPI_2INTEGER, 'the datatype of an operation')
    call c_f_pointer(invec, left, [2, len])
    call c_f_pointer(inoutvec, right, [2, len])
    right(1, :) = left(1, :) * right(2, :) + right(1, :)
    right(2, :) = left(2, :) * right(2, :)
  end subroutine

  subroutine note_error(win, error_code)
    type(MPI_Win) :: win
    integer :: error_code
    raised_on = win
  end subroutine
end module

program use_mpi_f08
  use, intrinsic :: iso_c_binding, only: c_associated, c_loc
  use operations
  implicit none
  integer :: rank, ranks, provided

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call PMPI_Comm_size(comm=MPI_COMM_WORLD, size=ranks)
  call handles_and_statuses()
  call callbacks()
  call buffers()
#ifndef FOREIGN
  call profiling()
  call abi()
#endif
  call MPI_Finalize()
contains
  subroutine handles_and_statuses()
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    class(*), allocatable :: anything
    integer, asynchronous :: got(3), sent(2)
    integer :: ierror, count
    sent = [4, 5]
    ierror = -1
    call MPI_Irecv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, requests(1), ierror)
    call MPI_Isend(sent, 2, MPI_INTEGER, 0, 6, MPI_COMM_SELF, requests(2))
    call expect(ierror == MPI_SUCCESS .and. requests(1) /= MPI_REQUEST_NULL, 'an optional ierror')
    call MPI_Waitall(2, requests, statuses)
    call MPI_Get_count(statuses(1), MPI_INTEGER, count)
    call expect(count == 2 .and. statuses(1)%MPI_TAG == 6 .and. requests(2) == MPI_REQUEST_NULL, 'a status')
#ifndef MPI_3_COUNTS
    block
      integer(MPI_COUNT_KIND) :: large
      type(MPI_Datatype) :: huge_type
      call MPI_Sendrecv(sent, 2_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, got(2:), 2_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, &
                        MPI_COMM_SELF, MPI_STATUS_IGNORE)
      call MPI_Type_contiguous(2_MPI_COUNT_KIND**33, MPI_INTEGER, huge_type)
      call MPI_Type_size(huge_type, large)
      call expect(all(got == [4, 4, 5]) .and. large == 2_MPI_COUNT_KIND**35, 'large counts')
      call MPI_Type_free(huge_type)
    end block
#endif
    allocate (anything, source=MPI_COMM_WORLD)
    call expect(same_type_as(anything, anything) .and. storage_size(anything) == 32, 'a polymorphic handle')
  end subroutine

  subroutine callbacks()
    type(MPI_Op) :: op
    type(MPI_Errhandler) :: handler
    type(MPI_Win) :: win
    type(MPI_Datatype) :: first, second
    integer(MPI_ADDRESS_KIND) :: value
    integer :: digits(2), ierror, key, i
    logical :: found
    call MPI_Op_create(append_digits, .false., op)
    digits = [rank + 1, 10]
    call MPI_Allreduce(MPI_IN_PLACE, digits, 1, MPI_2INTEGER, op, MPI_COMM_WORLD)
    call expect(digits(1) == sum([(i * 10**(ranks - i), i=1, ranks)]), 'an operation that does not commute')
    call MPI_Op_free(op)

    call MPI_Win_create(digits, 8_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_create_errhandler(note_error, handler)
    call MPI_Win_set_errhandler(win, handler)
    call MPI_Errhandler_free(handler)
    call MPI_Win_unlock(-9, win, ierror)
    call expect(ierror /= MPI_SUCCESS .and. raised_on == win, 'the error handler of a window')
    call MPI_Win_free(win)

    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
    call MPI_Type_dup(MPI_REAL, first)
    call MPI_Type_set_attr(first, key, -3_MPI_ADDRESS_KIND)
    call MPI_Type_dup(first, second)
    call MPI_Type_free(first)
    call MPI_Type_get_attr(second, key, value, found)
    call expect(found .and. value == -3, 'a predefined callback')
    call MPI_Type_free(second)
  end subroutine

  subroutine buffers()
    character, target, asynchronous :: room(1000)
    type(c_ptr) :: address
    integer(MPI_ADDRESS_KIND) :: position
    integer :: bytes
    call MPI_Buffer_attach(room, 1000)
    call MPI_Buffer_detach(address, bytes)
    call expect(c_associated(address, c_loc(room)) .and. bytes == 1000, 'a detached buffer')
    position = 0
    call MPI_Pack_external('external32', 258, 1, MPI_INTEGER, room, 1000_MPI_ADDRESS_KIND, position)
    call expect(all(ichar(room(:4)) == [0, 0, 1, 2]) .and. position == 4, 'a string beside buffers')
#ifndef FOREIGN
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
    call MPI_Buffer_detach(address, bytes)
    call expect(c_associated(address, c_loc(MPI_BUFFER_AUTOMATIC)), 'an automatic buffer')
#endif
  end subroutine

#ifndef FOREIGN
  subroutine profiling()
    integer, external :: sends_seen
    integer(MPI_ADDRESS_KIND), external :: address_sent
    integer(MPI_ADDRESS_KIND) :: address
    real :: a(4, 4)
    a = 0
    call MPI_Send(a(1, :), 4, MPI_REAL, MPI_PROC_NULL, 0, MPI_COMM_WORLD)
    call MPI_Send(a(:, 2:3), 8, MPI_REAL, MPI_PROC_NULL, 0, MPI_COMM_WORLD)
    call PMPI_Send(a, 1, MPI_REAL, MPI_PROC_NULL, 0, MPI_COMM_WORLD)
    call MPI_Get_address(a(1, 2), address)
    call expect(sends_seen() == 2, 'a profiler sees each call once, and no PMPI_ call')
    call expect(address_sent() == address, 'a contiguous section is not copied')
  end subroutine

  subroutine abi()
    type(MPI_Info) :: info
    character(8) :: value
    integer :: length, ierror, class
    logical :: yes, no, found
    call MPI_Abi_get_fortran_booleans(4, yes, no, found)
    call expect(found .and. yes .and. .not. no, 'the logicals of the compiler')
    call MPI_Abi_get_fortran_info(info)
    length = len(value)
    call MPI_Info_get_string(info, 'mpi_double_precision_size', length, value, found)
    call expect(found .and. value == '8', 'the types of the compiler')
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Abi_set_fortran_info(info, ierror)
    call MPI_Error_class(ierror, class)
    call expect(class == MPI_ERR_ABI .and. MPIX_Query_cuda_support() == 0, 'a second compiler')
    call MPI_Info_free(info)
  end subroutine
#endif
end program
