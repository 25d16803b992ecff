EXTRA_DIST += tests/abi/compare-with-mpich

# MPICH_PREFIX names an installed MPICH 5, with mpi4py and NumPy for the last step.
check-abi: all
	$(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(abs_builddir)/tests/abi/staged'
	$(srcdir)/tests/abi/compare-with-mpich "$${MPICH_PREFIX:?}" '$(abs_builddir)/tests/abi/staged$(prefix)'
	rm -rf tests/abi/staged
