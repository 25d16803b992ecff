check_PROGRAMS += tests/mpi/api.ranks tests/mpi/scenes tests/mpi/beside_shmem
TESTS += tests/mpi/api.ranks tests/mpi/scenes.sh tests/mpi/surface.sh
EXTRA_DIST += tests/mpi/scenes.sh tests/mpi/surface.sh

tests_mpi_api_ranks_SOURCES = tests/mpi/callbacks.cpp tests/mpi/errors.cpp tests/mpi/messages.cpp \
  tests/mpi/partitioned.cpp tests/mpi/sessions.cpp tests/mpi/tools.cpp tests/mpi/world.hpp
tests_mpi_api_ranks_LDADD = $(mpi_test_ldadd)
tests_mpi_api_ranks_LDFLAGS = $(test_ldflags)

tests_mpi_scenes_LDADD = libmpi_abi.la
tests_mpi_scenes_LDFLAGS = $(test_ldflags)

tests_mpi_beside_shmem_LDADD = libmpi_abi.la
tests_mpi_beside_shmem_LDFLAGS = $(test_ldflags)

threaded_tests += tests/mpi/api.ranks

include tests/recovery/Makefile.inc
