mpi_api_sources += api/fortran/support.hpp api/mpi/fortran_sections.cpp

# What the libraries of every ABI are made from.
fortran_generator = $(table_inputs) $(addprefix $(srcdir)/api/fortran/,binding.py entry_points.py)
fortran_headers = $(addprefix $(srcdir)/api/fortran/,arguments.hpp callbacks.hpp sections.hpp support.hpp text.hpp)
# The entry points only pass arguments on, and gain nothing from the time that -O2 would take.
fortran_compile = -fPIC -g0 $(if $(findstring -O0,$(CXXFLAGS)),,-O1 -foptimize-sibling-calls) -c -o $@

fortran_generated = api/fortran/library.cpp api/fortran/modules.f90 api/fortran/mpif.h
EXTRA_DIST += $(fortran_generator) $(fortran_headers) api/fortran/own_bindings.py api/fortran/interfaces.py \
  $(fortran_generated)
# Beside the sources they may have come with the tarball.
CLEANFILES += $(if $(filter .,$(srcdir)),,$(fortran_generated))
$(fortran_generated): $(fortran_generator) api/fortran/own_bindings.py api/fortran/interfaces.py
	$(AM_V_GEN)$(run_generator) $(srcdir)/api/fortran/own_bindings.py $@

if WITH_FORTRAN
fortran_library = .libs/libweft_fortran.so.1
fortran_modules = mpi mpi_ext mpi_f08 mpi_f08_ext weft_mpi_shared
noinst_SCRIPTS = $(fortran_library)
nodist_include_HEADERS = api/fortran/mpif.h
fortran_includedir = $(includedir)
dist_fortran_include_DATA = api/fortran/mpif-ext.h
fortran_include_DATA = $(fortran_modules:%=api/fortran/%.mod)
fortran_sourcedir = $(libdir)/weft
fortran_source_DATA = api/fortran/modules.f90
CLEANFILES += $(fortran_include_DATA) api/fortran/library.o api/fortran/modules.o

api/fortran/library.o: api/fortran/library.cpp $(fortran_headers)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) $(fortran_compile) $<
api/fortran/modules.o: api/fortran/modules.f90
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(FC) $(if $(WERROR),-Wall -Werror) $(FCFLAGS) -fPIC -J$(@D) -c -o $@ $<
$(fortran_include_DATA): api/fortran/modules.o
	@:
$(fortran_library): api/fortran/library.o api/fortran/modules.o libmpi_abi.la
	$(AM_V_CXXLD)$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -o $@ -Wl,-soname,$(@F),-z,nodelete,-rpath,'$$ORIGIN' \
	  $(filter %.o,$^) .libs/libmpi_abi.so && ln -sf $(@F) $(basename $@)

install_hooks += install-fortran
install-fortran:
	$(INSTALL_PROGRAM) $(fortran_library) '$(DESTDIR)$(libdir)'
	ln -sf $(notdir $(fortran_library)) '$(DESTDIR)$(libdir)/libweft_fortran.so'
uninstall_hooks += uninstall-fortran
uninstall-fortran:
	rm -f '$(DESTDIR)$(libdir)'/libweft_fortran.so*
endif
