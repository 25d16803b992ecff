check_PROGRAMS += tests/transport/suite.ranks
TESTS += tests/transport/suite.ranks
tests_transport_suite_ranks_SOURCES = tests/transport/suite.cpp tests/transport/copy_choice_test.cpp
tests_transport_suite_ranks_LDADD = api/folder.lo libcore.la $(GTEST_LIBS)
tests_transport_suite_ranks_LDFLAGS = $(test_ldflags)
threaded_tests += tests/transport/suite.ranks

check_PROGRAMS += tests/transport/scenes
TESTS += tests/transport/one-host.sh
EXTRA_DIST += tests/transport/one-host.sh
tests_transport_scenes_LDADD = libmpi_abi.la
tests_transport_scenes_LDFLAGS = $(test_ldflags)
