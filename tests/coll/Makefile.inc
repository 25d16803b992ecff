check_PROGRAMS += tests/coll/algorithms.unit
TESTS += tests/coll/algorithms.unit
tests_coll_algorithms_unit_SOURCES = tests/coll/engine_test.cpp tests/coll/faults_test.cpp \
  tests/coll/order_test.cpp tests/coll/results_test.cpp tests/coll/scale_test.cpp tests/coll/simulated.hpp \
  tests/coll/tiers_test.cpp
tests_coll_algorithms_unit_LDADD = $(unit_ldadd)
tests_coll_algorithms_unit_LDFLAGS = $(test_ldflags)

check_PROGRAMS += tests/coll/api.ranks
TESTS += tests/coll/api.ranks
threaded_tests += tests/coll/api.ranks
tests_coll_api_ranks_SOURCES = tests/coll/api_test.cpp
tests_coll_api_ranks_LDADD = $(mpi_test_ldadd)
tests_coll_api_ranks_LDFLAGS = $(test_ldflags)

EXTRA_DIST += bench/limited-links bench/limited_links.c
