check_PROGRAMS += tests/dynamic/dynamic-scenes
tests_dynamic_dynamic_scenes_SOURCES = tests/dynamic/scenes.c
tests_dynamic_dynamic_scenes_LDADD = libmpi_abi.la
tests_dynamic_dynamic_scenes_LDFLAGS = $(test_ldflags)

dynamic_test_scripts = tests/dynamic/connect.sh tests/dynamic/spawn.sh tests/launcher/tree.sh
TESTS += $(dynamic_test_scripts)
EXTRA_DIST += $(dynamic_test_scripts)

# Needs what check-cluster does.
EXTRA_DIST += tests/dynamic/cluster.sh
check-spawn-cluster: launcher/mpirun tests/dynamic/dynamic-scenes
	$(AM_TESTS_ENVIRONMENT) cd $(abs_srcdir)/tests/launcher && ./with-slurm 3 bash ../dynamic/cluster.sh
