check_PROGRAMS += tests/io/api.ranks tests/io/faults.ranks
TESTS += tests/io/api.ranks tests/io/faults.ranks
threaded_tests += tests/io/api.ranks
tests_io_api_ranks_SOURCES = tests/io/files_test.cpp tests/io/property_test.cpp tests/io/scratch_file.hpp
tests_io_api_ranks_LDADD = $(mpi_test_ldadd)
tests_io_api_ranks_LDFLAGS = $(test_ldflags)
tests_io_faults_ranks_SOURCES = tests/io/faults_test.cpp tests/io/scratch_file.hpp tests/io/system_calls.hpp
tests_io_faults_ranks_LDADD = $(mpi_test_ldadd) -ldl
tests_io_faults_ranks_LDFLAGS = $(test_ldflags)

TESTS += tests/io/hosts.sh
EXTRA_DIST += tests/io/hosts.sh
