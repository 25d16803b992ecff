check_PROGRAMS += tests/osc/sim.unit
TESTS += tests/osc/sim.unit
tests_osc_sim_unit_SOURCES = tests/osc/channel_test.cpp tests/osc/fairness_test.cpp \
  tests/osc/protocol_test.cpp tests/osc/sim_window.hpp tests/osc/workload_test.cpp
tests_osc_sim_unit_LDADD = $(unit_ldadd)
tests_osc_sim_unit_LDFLAGS = $(test_ldflags)

check_PROGRAMS += tests/osc/api.ranks
TESTS += tests/osc/api.ranks
threaded_tests += tests/osc/api.ranks
tests_osc_api_ranks_SOURCES = tests/osc/operations_test.cpp tests/osc/passive_test.cpp \
  tests/osc/test_window.hpp tests/osc/windows_test.cpp
tests_osc_api_ranks_LDADD = $(mpi_test_ldadd)
tests_osc_api_ranks_LDFLAGS = $(test_ldflags)

TESTS += tests/osc/hosts.sh
EXTRA_DIST += tests/osc/hosts.sh
