ACLOCAL_AMFLAGS = -I m4
AUTOMAKE_OPTIONS = -Wno-override
AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/include $(PMIX_CFLAGS) $(HWLOC_CFLAGS) $(EVENT_CFLAGS) $(VERBS_CFLAGS)
AM_CFLAGS = -Wall -Wextra $(WERROR)
# Merging two small loads into one vector load stalls it behind every store in flight, shared lines included.
AM_CXXFLAGS = -std=c++20 -pthread -Wall -Wextra -Wno-missing-field-initializers $(WERROR) \
  -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt -fno-tree-slp-vectorize

# Each folder's fragment adds to these.
bin_PROGRAMS =
bin_SCRIPTS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
lib_LTLIBRARIES =
man_MANS =
dist_man_MANS =
TESTS =
# Those of TESTS that are also run under ThreadSanitizer.
threaded_tests =
EXTRA_DIST =
CLEANFILES =
BUILT_SOURCES =
# Phony targets that run after the programs and libraries are installed, and after they are removed.
install_hooks =
uninstall_hooks =
# The C entry points of MPI, which are compiled once for each ABI.
mpi_api_sources =
# The other entry points and the state of the process, which no ABI changes.
shared_api_sources =
shmem_api_sources =

# Installed files find each other by relative paths, so that a prefix can be moved.
relative_path = $(shell realpath -ms --relative-to='$1' '$2')
bin_to_lib = $(call relative_path,$(bindir),$(libdir))
relocatable_ldflags = -Wl,-rpath,'$$ORIGIN/$(bin_to_lib)'

# libruntime is runtime/, all that the launcher links; libcore is every layer between it and api/.
noinst_LTLIBRARIES = libruntime.la libcore.la
runtime_sources =
libruntime_la_LIBADD = $(PMIX_LIBS) $(HWLOC_LIBS)
core_sources =
libcore_la_LIBADD = libruntime.la

include include/Makefile.inc
include runtime/Makefile.inc
include runtime/job/Makefile.inc
include datatype/Makefile.inc
include transport/Makefile.inc
include transport/shm/Makefile.inc
include transport/tcp/Makefile.inc
include transport/rdma/Makefile.inc
include pml/Makefile.inc
include coll/Makefile.inc
include coll/recovery/Makefile.inc
include osc/Makefile.inc
include spml/Makefile.inc
include io/Makefile.inc
include api/Makefile.inc
include api/mpi/Makefile.inc
include api/mpi/comm/Makefile.inc
include api/mpi/datatype/Makefile.inc
include api/mpi/coll/Makefile.inc
include api/mpi/window/Makefile.inc
include api/mpi/file/Makefile.inc
include api/mpi/dynamic/Makefile.inc
include api/shmem/Makefile.inc
include api/table/Makefile.inc
include api/fortran/Makefile.inc
include api/abi/Makefile.inc
include launcher/Makefile.inc
include launcher/daemon/Makefile.inc
include tools/Makefile.inc
include bench/Makefile.inc
include examples/Makefile.inc
include docs/Makefile.inc
include tests/Makefile.inc
include by-folder.mk

install-exec-hook: $(install_hooks)
uninstall-hook: $(uninstall_hooks)
.PHONY: $(install_hooks) $(uninstall_hooks)

# Optimising the tests would take longer than running them.
tests/%.o: override CXXFLAGS += -O0

threaded-programs: launcher/mpirun $(threaded_tests)
check-threaded: threaded-programs
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS= TESTS='$(threaded_tests)'
.PHONY: threaded-programs check-threaded

EXTRA_DIST += README.md scripts
