check_PROGRAMS += tests/network/tcp.unit
TESTS += tests/network/tcp.unit tests/network/info.sh
tests_network_tcp_unit_SOURCES = tests/network/tcp.cpp tests/network/rig.hpp
tests_network_tcp_unit_LDADD = $(unit_ldadd)
tests_network_tcp_unit_LDFLAGS = $(test_ldflags)

if WITH_RDMA
check_PROGRAMS += tests/network/rdma.unit
TESTS += tests/network/rdma.unit
threaded_tests += tests/network/rdma.unit
tests_network_rdma_unit_SOURCES = tests/network/rdma_set_up.cpp tests/network/rdma_transfers.cpp \
  tests/network/rdma_pool.cpp tests/network/rdma_endings.cpp tests/network/rdma_cluster.hpp tests/network/fake_verbs.cpp tests/network/fake_verbs.hpp
tests_network_rdma_unit_LDADD = $(unit_ldadd)
tests_network_rdma_unit_LDFLAGS = $(test_ldflags)
endif

check_PROGRAMS += tests/network/memory.ranks tests/network/workload
TESTS += tests/network/memory.ranks
tests_network_memory_ranks_SOURCES = tests/network/memory.cpp
tests_network_memory_ranks_LDADD = $(mpi_test_ldadd)
tests_network_memory_ranks_LDFLAGS = $(test_ldflags)
tests_network_workload_SOURCES = tests/network/workload.c
tests_network_workload_LDADD = libmpi_abi.la
tests_network_workload_LDFLAGS = $(test_ldflags)
EXTRA_DIST += tests/network/faults.sh tests/network/info.sh tests/network/over-tcp.sh tests/network/fuzz_wire.cpp \
  tests/lab/check-rdma tests/lab/faults.sh tests/lab/rdma-vm tests/lab/suites.sh

# The first needs root, nftables and sshd; the second installs QEMU, and fetches Debian's kernel for it.
check-network: all-am tests/network/workload
	$(AM_TESTS_ENVIRONMENT) bash $(abs_srcdir)/tests/network/over-tcp.sh
RDMA_TESTS = $(filter %.ranks,$(TESTS))
check-rdma: all-am tests/network/workload tests/dynamic/dynamic-scenes $(RDMA_TESTS)
	$(AM_TESTS_ENVIRONMENT) $(srcdir)/tests/lab/check-rdma $(RDMA_TESTS)

# Needs clang and its runtime libraries. Only what reads the wire is instrumented.
FUZZ_SECONDS ?= 60
CLEANFILES += tests/network/fuzz-wire
tests/network/fuzz-wire: $(srcdir)/tests/network/fuzz_wire.cpp transport/folder.cpp transport/tcp/folder.cpp pml/folder.cpp libcore.la
	$(AM_V_GEN)clang++ -std=c++20 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $(DEFS) \
	  $(AM_CPPFLAGS) $(filter %.cpp,$^) .libs/libcore.a $(libruntime_la_LIBADD) $(VERBS_LIBS) $(GTEST_LIBS) -o $@
fuzz-wire: tests/network/fuzz-wire
	tests/network/fuzz-wire -max_total_time=$(FUZZ_SECONDS) -use_value_profile=1 -len_control=0
