check_PROGRAMS += tests/runtime/runtime.unit
TESTS += tests/runtime/runtime.unit
tests_runtime_runtime_unit_SOURCES = tests/runtime/runtime_test.cpp
tests_runtime_runtime_unit_LDADD = $(unit_ldadd)
tests_runtime_runtime_unit_LDFLAGS = $(test_ldflags)
threaded_tests += tests/runtime/runtime.unit
