lib_LTLIBRARIES += libmpi_abi.la
libmpi_abi_la_LIBADD = libcore.la
# The helper thread and the exit handlers must not outlive their code, so dlclose leaves the library loaded.
# Its calls of its own functions must not reach a foreign ABI's layer, which has the same names.
api_ldflags = -Wl,-z,nodelete,-Bsymbolic-functions -Wl,--version-script=$(srcdir)/api/exports.map
libmpi_abi_la_LDFLAGS = -version-info 1:0:0 $(api_ldflags)
EXTRA_DIST += api/exports.map

mpi_api_sources += api/mpi/foreign.cpp api/mpi/foreign.hpp
shared_api_sources += api/process.cpp api/process.hpp
