c     A program of the old kind: mpif.h in fixed form, buffers of several
c     types for one routine, and MPI-1's attributes.
      program fixed
      implicit none
      include 'mpif.h'
      integer rank, ranks, ierr, total, key, copy, value, bytes, before
      integer status(MPI_STATUS_SIZE), requests(2), which, op, pair
      integer(kind=MPI_ADDRESS_KIND) places(2)
      integer sends_seen, tag_in_c
      double precision x(2, 3), y
      character*9 word
      logical found
c     So that the call with MPI_BOTTOM is known to reach them.
      common /reached/ y, total
      external plus_state, larger

      call MPI_INIT(ierr)
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, ierr)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, ranks, ierr)
      call expect(MPI_WTIME() .gt. 0 .and. PMPI_WTICK() .lt. 1, 'time')

      total = rank + 1
      call MPI_ALLREDUCE(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, ierr)
      call expect(2 * total .eq. ranks * (ranks + 1), 'in place')
      call MPI_OP_CREATE(larger, .true., op, ierr)
      call MPI_ALLREDUCE(dble(rank), y, 1, MPI_DOUBLE_PRECISION, op,
     &                   MPI_COMM_WORLD, ierr)
      call expect(nint(y) .eq. ranks - 1, 'an operation')
      call MPI_OP_FREE(op, ierr)
      call expect(op .eq. MPI_OP_NULL, 'a freed handle')

      requests(1) = MPI_REQUEST_NULL
      call MPI_IRECV(word, 9, MPI_CHARACTER, MPI_ANY_SOURCE,
     &               MPI_ANY_TAG, MPI_COMM_SELF, requests(2), ierr)
      before = sends_seen()
      call MPI_SEND('some text', 9, MPI_CHARACTER, 0, 5, MPI_COMM_SELF,
     &              ierr)
      call expect(sends_seen() .eq. before + SEEN, 'the profiler')
      call MPI_WAITANY(2, requests, which, status, ierr)
      call expect(which .eq. 2 .and. word .eq. 'some text', 'index')
      call expect(tag_in_c(status) .eq. 5, 'a status in C')
      call expect(tag_in_c(MPI_STATUS_IGNORE) .eq. -1, 'no status in C')
      call MPI_WAITANY(2, requests, which, MPI_STATUS_IGNORE, ierr)
      call expect(which .eq. MPI_UNDEFINED, 'no index')

      call MPI_GET_ADDRESS(total, places(1), ierr)
      call MPI_GET_ADDRESS(y, places(2), ierr)
      call MPI_TYPE_CREATE_STRUCT(2, (/1, 1/), places,
     &     (/MPI_INTEGER, MPI_DOUBLE_PRECISION/), pair, ierr)
      call MPI_TYPE_COMMIT(pair, ierr)
      total = rank + 3
      y = rank + 4
      call MPI_BCAST(MPI_BOTTOM, 1, pair, 0, MPI_COMM_WORLD, ierr)
      call expect(total .eq. 3 .and. nint(y) .eq. 4, 'bottom')
      call MPI_TYPE_FREE(pair, ierr)

      call MPI_TYPE_STRUCT(3, (/1, 1, 1/), (/-4, 0, 20/),
     &     (/MPI_LB, MPI_INTEGER, MPI_UB/), pair, ierr)
      call MPI_TYPE_EXTENT(pair, bytes, ierr)
      call expect(bytes .eq. 24, 'the bounds of MPI-1')
      call MPI_TYPE_FREE(pair, ierr)

      call MPI_KEYVAL_CREATE(plus_state, MPI_NULL_DELETE_FN, key, -10,
     &                       ierr)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, 3, ierr)
      call MPI_COMM_DUP(MPI_COMM_WORLD, copy, ierr)
      call MPI_ATTR_GET(copy, key, value, found, ierr)
      call expect(found .and. value .eq. -7, 'an old attribute')
      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, value, found, ierr)
      call expect(found .and. value .ge. 32767, 'a predefined one')
      call MPI_COMM_FREE(copy, ierr)

#ifndef MPICH
      call MPI_F_SYNC_REG(x)
      call MPI_SIZEOF(x, bytes, ierr)
      call expect(bytes .eq. 8, 'the size of an element')
#endif
      call MPI_FINALIZE(ierr)
      end

      subroutine plus_state(comm, key, state, old, new, keep, ierr)
      implicit none
      integer comm, key, state, old, new, ierr
      logical keep
      new = old + state
      keep = .true.
      ierr = 0
      end

      subroutine larger(from, to, n, datatype)
      implicit none
      include 'mpif.h'
      integer n, datatype
      double precision from(n), to(n)
      call expect(datatype .eq. MPI_DOUBLE_PRECISION, 'its datatype')
      to = max(from, to)
      end
