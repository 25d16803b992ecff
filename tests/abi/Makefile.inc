TESTS += tests/abi/foreign.sh
EXTRA_DIST += tests/abi/compare-with-peer tests/abi/empty_calls.c tests/abi/extensions.c tests/abi/extents.c \
  tests/abi/foreign.sh tests/abi/shmem_tour.c tests/abi/sum.F90 tests/abi/tour.c
tests/abi/foreign.log: api/abi/mpich/mpi.h api/abi/openmpi/mpi.h

# Each of the PEERS is the prefix of an installed MPICH or Open MPI.
check-abi: all-am api/abi/mpich/mpi.h api/abi/openmpi/mpi.h
	$(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(abs_builddir)/tests/abi/staged'
	for peer in $${PEERS:?}; do \
	  $(srcdir)/tests/abi/compare-with-peer "$$peer" '$(abs_builddir)/tests/abi/staged$(prefix)' || exit; \
	done
	rm -rf tests/abi/staged
