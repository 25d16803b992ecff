include_HEADERS = $(wildcard $(srcdir)/include/*.h)
mppdir = $(includedir)/mpp
mpp_HEADERS = $(wildcard $(srcdir)/include/mpp/*.h)
mpi_partsdir = $(includedir)/weft
mpi_parts_HEADERS = $(wildcard $(srcdir)/include/weft/mpi_*.h)
