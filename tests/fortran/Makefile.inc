EXTRA_DIST += $(addprefix tests/fortran/,bindings.sh fixed_form.F flang.sh foreign.sh in_c.c plugin.F90 plugins.c programs.sh \
  sections.F90 use_mpi.F90 use_mpi_f08.F90)
if WITH_FORTRAN
TESTS += tests/fortran/bindings.sh
endif

check-flang: all
	$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/tests/fortran/flang.sh

# Each names an installed library with its Fortran wrappers.
check-foreign-fortran: all
	$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/tests/fortran/foreign.sh $$MPICH_PREFIX $$OPENMPI_PREFIX
