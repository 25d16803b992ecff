EXTRA_DIST += $(wildcard $(srcdir)/examples/*.c $(srcdir)/examples/*.f90 $(srcdir)/examples/*.py)
