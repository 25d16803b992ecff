check_PROGRAMS += tests/recovery/protocols.unit
TESTS += tests/recovery/protocols.unit
tests_recovery_protocols_unit_SOURCES = tests/recovery/protocols_test.cpp
tests_recovery_protocols_unit_LDADD = $(unit_ldadd)
tests_recovery_protocols_unit_LDFLAGS = $(test_ldflags)
