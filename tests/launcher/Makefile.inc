launcher_test_programs = tests/launcher/scenes tests/launcher/pmix-client
check_PROGRAMS += $(launcher_test_programs)
tests_launcher_scenes_SOURCES = tests/launcher/scenes.c
tests_launcher_scenes_CFLAGS = $(AM_CFLAGS) -g -fno-optimize-sibling-calls
tests_launcher_scenes_LDADD = libmpi_abi.la
tests_launcher_scenes_LDFLAGS = $(test_ldflags)
tests_launcher_pmix_client_SOURCES = tests/launcher/pmix_client.c
tests_launcher_pmix_client_LDADD = $(PMIX_LIBS)

launcher_test_scripts = tests/launcher/usage.sh tests/launcher/streams.sh tests/launcher/endings.sh \
  tests/launcher/remote.sh tests/launcher/sites.sh tests/launcher/diagnosis.sh
TESTS += $(launcher_test_scripts)
EXTRA_DIST += $(launcher_test_scripts) tests/launcher/common.sh tests/launcher/cluster.sh \
  tests/launcher/many-hosts.sh tests/launcher/slurm.sh tests/launcher/with-hosts tests/launcher/with-slurm

# Needs root, sshd and Slurm.
check-cluster: launcher/mpirun $(launcher_test_programs)
	$(AM_TESTS_ENVIRONMENT) cd $(abs_srcdir)/tests/launcher && ./with-hosts 4 bash cluster.sh && \
	  ./with-hosts 64 bash many-hosts.sh && ./with-slurm 3 bash slurm.sh

check_PROGRAMS += tests/launcher/launcher.unit tests/launcher/pages
TESTS += tests/launcher/launcher.unit
tests_launcher_launcher_unit_SOURCES = tests/launcher/placement_test.cpp tests/launcher/reports_test.cpp \
  tests/launcher/other_launchers_test.cpp tests/launcher/placed.hpp
tests_launcher_launcher_unit_LDADD = launcher/liblauncher.a libruntime.la $(EVENT_LIBS) -lgtest_main $(GTEST_LIBS)
tests_launcher_pages_SOURCES = tests/launcher/pages.cpp
tests_launcher_pages_LDADD = launcher/liblauncher.a libruntime.la $(EVENT_LIBS)

update-pages: tests/launcher/pages
	tests/launcher/pages write $(srcdir)

EXTRA_DIST += tests/launcher/fuzz/channel.cpp tests/launcher/fuzz/command_line.cpp tests/launcher/fuzz/hostfile.cpp \
  tests/launcher/fuzz/run

fuzz-launcher:
	$(srcdir)/tests/launcher/fuzz/run tests/launcher/fuzzing $(FUZZ_SECONDS)

# Other systems; the script says what each needs.
EXTRA_DIST += tests/systems/check
check-oldest check-aarch64 check-aarch64-all: launcher/mpirun
	$(AM_TESTS_ENVIRONMENT) $(srcdir)/tests/systems/check $(@:check-%=%)
distclean-local: distclean-systems
distclean-systems:
	rm -rf tests/systems/oldest tests/systems/aarch64
