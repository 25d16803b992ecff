check_PROGRAMS += tests/install/profile_page.unit
tests_install_profile_page_unit_SOURCES = tests/install/profile_page_test.cpp
tests_install_profile_page_unit_LDADD = launcher/liblauncher.a libruntime.la $(EVENT_LIBS) -lgtest_main $(GTEST_LIBS)
tests_install_profile_page_unit_LDFLAGS = $(test_ldflags)
TESTS += tests/install/profile_page.unit tests/install/prefix.sh tests/install/bench.sh
EXTRA_DIST += tests/install/common.sh tests/install/prefix.sh tests/install/bench.sh tests/install/toolchains.sh \
  tests/install/packages.sh tests/install/project

# These need more than scripts/install-deps installs; .ci/run has the list.
check-toolchains check-packages: check-%: all
	$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/tests/install/$*.sh
