foreign_fortran_generated = $(addprefix api/abi/fortran/,mpich.cpp openmpi.cpp openmpi_blocks.cpp)
foreign_fortran_headers = $(addprefix $(srcdir)/api/abi/fortran/,mpich.hpp openmpi.hpp symbols.hpp)
EXTRA_DIST += api/abi/fortran/foreign_bindings.py $(foreign_fortran_headers) $(foreign_fortran_generated)
CLEANFILES += $(if $(filter .,$(srcdir)),,$(foreign_fortran_generated)) $(foreign_fortran_generated:.cpp=.o)

$(foreign_fortran_generated): api/abi/fortran/foreign_bindings.py $(fortran_generator) $(abi_inputs)
	$(AM_V_GEN)$(run_generator) $(srcdir)/api/abi/fortran/foreign_bindings.py $@
api/abi/fortran/mpich.o api/abi/fortran/openmpi.o: api/abi/fortran/%.o: api/abi/fortran/%.cpp api/abi/%/mpi.h \
  $(fortran_headers) $(foreign_fortran_headers)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -include $(filter %/mpi.h,$^) $(fortran_compile) $<
api/abi/fortran/openmpi_blocks.o: api/abi/fortran/openmpi_blocks.cpp $(foreign_fortran_headers)
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) $(fortran_compile) $<

# Open MPI's other two only lead to the first.
openmpi_mpifh = $(abi_folder)/openmpi/libmpi_mpifh.so.40
openmpi_modules = $(abi_folder)/openmpi/libmpi_usempi_ignore_tkr.so.40 $(abi_folder)/openmpi/libmpi_usempif08.so.40
mpich_libraries += $(abi_folder)/mpich/libmpifort.so.12
openmpi_libraries += $(openmpi_mpifh) $(openmpi_modules)

$(abi_folder)/mpich/libmpifort.so.12: api/abi/fortran/mpich.o $(mpich_layer) $(standard_library)
	$(abi_link) $^
$(openmpi_layer): api/abi/fortran/openmpi_blocks.o
$(openmpi_mpifh): api/abi/fortran/openmpi.o $(openmpi_layer) $(standard_library)
	$(abi_link) $^
$(openmpi_modules): $(openmpi_mpifh) $(openmpi_layer)
	$(abi_link) $^
