layer_sources = api/abi/callbacks.cpp api/abi/special.cpp
loader_sources = api/abi/loader/elf_image.c api/abi/loader/libraries.c api/abi/loader/process.c api/abi/loader/system.c
abi_headers = api/abi/arguments.hpp api/abi/layer.hpp api/abi/special.hpp
abi_tables = api/abi/foreign.py api/abi/generate.py api/abi/mpich.txt api/abi/openmpi.txt
abi_generated = api/abi/mpich/mpi.h api/abi/mpich/entries.inc api/abi/openmpi/mpi.h api/abi/openmpi/entries.inc
EXTRA_DIST += $(layer_sources) $(loader_sources) $(abi_headers) $(abi_tables) $(abi_generated) \
  api/abi/cxx_stand_in.cpp api/abi/loader/loader.h api/abi/modulefile.in api/abi/oshmem.cpp
abi_inputs = $(table_inputs) $(addprefix $(srcdir)/,$(abi_tables) api/abi/special.hpp)

api/abi/%/mpi.h: $(abi_inputs)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(run_generator) $(srcdir)/api/abi/generate.py $* header > $@.new && mv $@.new $@
api/abi/%/entries.inc: $(abi_inputs)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(run_generator) $(srcdir)/api/abi/generate.py $* layer > $@.new && mv $@.new $@
.SECONDARY: $(abi_generated)

# These libraries have fixed names and no one links with them, so Libtool has no part in them. api/abi/lib has the
# shape of the installed lib.
abi_folder = api/abi/lib/weft
mpich_layer = $(abi_folder)/mpich/libmpi.so.12
openmpi_layer = $(abi_folder)/openmpi/libmpi.so.40
standard_library = api/abi/lib/libmpi_abi.so.1
mpich_libraries = $(mpich_layer)
openmpi_libraries = $(openmpi_layer) $(abi_folder)/openmpi/liboshmem.so.40 $(abi_folder)/openmpi/libmpi_cxx.so.40
include api/abi/fortran/Makefile.inc

if WITH_MPICH_ABI
loader_execdir = $(libdir)/weft
mpich_execdir = $(libdir)/weft/mpich
openmpi_execdir = $(libdir)/weft/openmpi
modulefiledir = $(datadir)/modulefiles
loader_exec_DATA = $(abi_folder)/libweft_loader.so
mpich_exec_DATA = $(mpich_libraries)
openmpi_exec_DATA = $(openmpi_libraries)
modulefile_DATA = api/abi/weft
endif
CLEANFILES += $(mpich_libraries) $(openmpi_libraries) $(standard_library) $(abi_folder)/libweft_loader.so \
  api/abi/weft api/abi/*.o api/abi/*/layer.o api/abi/*.d api/abi/*/layer.d $(abi_generated)

abi_compile = $(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -fPIC -MT $@ -MD -MP -MF $(basename $@).d -c -o $@
# A run path of the old kind lets the program's own choose the C++ run time, as it would without Weft.
abi_link = $(AM_V_CXXLD)$(MKDIR_P) $(@D) && $(CXX) $(CXXFLAGS) $(LDFLAGS) -w -shared -o $@ -Wl,-soname,$(@F) \
  -Wl,-z,nodelete,--disable-new-dtags,-rpath,'$$ORIGIN:$$ORIGIN/../..',--no-as-needed

$(standard_library): libmpi_abi.la
	$(AM_V_at)$(MKDIR_P) $(@D) && ln -sf ../../../.libs/$(@F) $@

api/abi/openmpi/layer.o: abi_flags = -DWEFT_ABI_OPENMPI
api/abi/mpich/layer.o api/abi/openmpi/layer.o: api/abi/%/layer.o: api/abi/%/entries.inc $(layer_sources)
	$(abi_compile) $(abi_flags) $(addprefix -include ,$(addprefix $(srcdir)/,$(layer_sources))) -xc++ $<
api/abi/oshmem.o api/abi/cxx_stand_in.o: api/abi/%.o: api/abi/%.cpp
	$(abi_compile) $<
-include $(wildcard api/abi/*.d api/abi/*/layer.d)

$(mpich_layer): api/abi/mpich/layer.o $(standard_library)
	$(abi_link) $^
$(openmpi_layer): api/abi/openmpi/layer.o api/abi/oshmem.o $(standard_library)
	$(abi_link) $^ -ldl
$(abi_folder)/openmpi/liboshmem.so.40: $(openmpi_layer)
	$(abi_link) $^
$(abi_folder)/openmpi/libmpi_cxx.so.40: api/abi/cxx_stand_in.o $(openmpi_layer) $(standard_library)
	$(abi_link) $^

$(abi_folder)/libweft_loader.so: $(loader_sources) api/abi/loader/loader.h
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(COMPILE) $(LDFLAGS) -shared -fPIC -fvisibility=hidden -ffreestanding \
	  -fno-stack-protector -fno-sanitize=all -fno-profile-arcs -nostdlib -Wl,-z,defs -o $@ $(filter %.c,$^)

api/abi/weft: api/abi/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@version[@]|$(VERSION)|' \
	  -e 's|@to_bin[@]|$(call relative_path,$(datadir)/modulefiles,$(bindir))|' \
	  -e 's|@to_lib[@]|$(call relative_path,$(datadir)/modulefiles,$(libdir))|' $< > $@
