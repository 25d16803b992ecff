# A NAME.unit program runs by itself, a NAME.ranks program under mpirun at several rank counts over each
# transport, and a NAME.sh script against the build tree.
TEST_EXTENSIONS = .unit .ranks .sh
RANKS_LOG_COMPILER = $(srcdir)/tests/support/run-ranks
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export BUILD_DIR='$(abs_builddir)' SOURCE_DIR='$(abs_srcdir)';
EXTRA_DIST += tests/support/run-ranks

# With -no-install a test is a real executable, not a libtool script that every rank would have to run.
test_ldflags = -no-install
unit_ldadd = tests/support/libsim.la libcore.la -lgtest_main $(GTEST_LIBS)
mpi_test_ldadd = tests/support/libmpi_main.la libmpi_abi.la $(GTEST_LIBS)
shmem_test_ldadd = tests/support/libshmem_main.la libmpi_abi.la $(GTEST_LIBS)

if HAVE_GTEST
check_LTLIBRARIES += tests/support/libmpi_main.la tests/support/libshmem_main.la tests/support/libsim.la
tests_support_libsim_la_SOURCES = tests/support/fiber.hpp tests/support/pattern.hpp tests/support/sim.cpp tests/support/sim.hpp
tests_support_libmpi_main_la_SOURCES = tests/support/mpi_errors.hpp tests/support/mpi_main.cpp \
  tests/support/rank_printer.hpp
tests_support_libshmem_main_la_SOURCES = tests/support/shmem_main.cpp
include tests/runtime/Makefile.inc
include tests/job/Makefile.inc
include tests/datatype/Makefile.inc
include tests/transport/Makefile.inc
include tests/network/Makefile.inc
include tests/pml/Makefile.inc
include tests/coll/Makefile.inc
include tests/osc/Makefile.inc
include tests/shmem/Makefile.inc
include tests/mpi/Makefile.inc
include tests/mpi_comm/Makefile.inc
include tests/launcher/Makefile.inc
include tests/install/Makefile.inc
include tests/io/Makefile.inc
include tests/dynamic/Makefile.inc
include tests/fortran/Makefile.inc
include tests/abi/Makefile.inc
include tests/faults/Makefile.inc
else
check-local:
	@echo "The tests need GoogleTest: install libgtest-dev and run configure again." >&2; exit 1
endif
