check_PROGRAMS += tests/io/api.ranks tests/io/faults
TESTS += tests/io/api.ranks
threaded_tests += tests/io/api.ranks
tests_io_api_ranks_SOURCES = tests/io/files_test.cpp tests/io/property_test.cpp tests/io/scratch_file.hpp
tests_io_api_ranks_LDADD = $(mpi_test_ldadd)
tests_io_api_ranks_LDFLAGS = $(test_ldflags)
tests_io_faults_SOURCES = tests/io/faults_test.cpp tests/io/scratch_file.hpp tests/io/system_calls.hpp
tests_io_faults_LDADD = $(mpi_test_ldadd) -ldl
tests_io_faults_LDFLAGS = $(test_ldflags)

check_PROGRAMS += tests/io/scenes
tests_io_scenes_SOURCES = tests/io/scenes.c
tests_io_scenes_LDADD = libmpi_abi.la
tests_io_scenes_LDFLAGS = $(test_ldflags)
TESTS += tests/io/hosts.sh tests/io/scenes.sh
EXTRA_DIST += tests/io/hosts.sh tests/io/scenes.sh

# Like check-rdma, this installs QEMU and fetches Debian's kernel for it.
check_PROGRAMS += tests/io/nfs
tests_io_nfs_SOURCES = tests/io/nfs_test.cpp tests/io/scratch_file.hpp
tests_io_nfs_LDADD = $(mpi_test_ldadd)
tests_io_nfs_LDFLAGS = $(test_ldflags)
EXTRA_DIST += tests/io/over-nfs.sh
check-nfs: launcher/mpirun tests/io/nfs tests/io/api.ranks
	RDMA_VM_LIMIT=$${RDMA_VM_LIMIT:-600} $(srcdir)/tests/lab/rdma-vm \
	  "BUILD_DIR='$(abs_builddir)' bash '$(abs_srcdir)/tests/io/over-nfs.sh'"
