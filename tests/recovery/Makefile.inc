check_PROGRAMS += tests/recovery/protocols.unit
TESTS += tests/recovery/protocols.unit
tests_recovery_protocols_unit_SOURCES = tests/recovery/protocols_test.cpp
tests_recovery_protocols_unit_LDADD = $(unit_ldadd)
tests_recovery_protocols_unit_LDFLAGS = $(test_ldflags)

recovery_test_programs = tests/recovery/scenes tests/recovery/example
check_PROGRAMS += $(recovery_test_programs)
TESTS += tests/recovery/scenes.sh
EXTRA_DIST += tests/recovery/scenes.sh
tests_recovery_scenes_LDADD = libmpi_abi.la -lrt
tests_recovery_scenes_LDFLAGS = $(test_ldflags)
tests_recovery_example_SOURCES = examples/recover.c
tests_recovery_example_LDADD = libmpi_abi.la
tests_recovery_example_LDFLAGS = $(test_ldflags)

# Needs root and sshd.
RECOVERY_JOBS = 200
RECOVERY_SEEDS = 10000
check-recovery: launcher/mpirun tests/recovery/protocols.unit $(recovery_test_programs)
	TEST_SEEDS=$(RECOVERY_SEEDS) tests/recovery/protocols.unit
	$(AM_TESTS_ENVIRONMENT) RECOVERY_JOBS=$(RECOVERY_JOBS) RECOVERY_HOSTS=h1:2,h2:2,h3:2,h4:2 \
	  $(abs_srcdir)/tests/launcher/with-hosts 4 $(abs_srcdir)/tests/recovery/scenes.sh test_random_deaths
