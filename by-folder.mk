# The product is compiled one folder at a time: the sources of a folder make one translation unit. That takes a
# quarter of the time, and lets the compiler inline across files as link-time optimisation would. So a name that is
# local to a file must still be unique in its folder. "make pml/send.lo" compiles one file by itself.

nodist_libruntime_la_SOURCES = runtime/folder.cpp runtime/job/folder.cpp
nodist_libcore_la_SOURCES = coll/folder.cpp coll/recovery/folder.cpp datatype/folder.cpp io/folder.cpp osc/folder.cpp \
  pml/folder.cpp spml/folder.cpp transport/folder.cpp transport/rdma/folder.cpp transport/rma/folder.cpp \
  transport/shm/folder.cpp transport/tcp/folder.cpp
nodist_libmpi_abi_la_SOURCES = api/folder.cpp api/mpi/folder.cpp api/mpi/coll/folder.cpp api/mpi/comm/folder.cpp \
  api/mpi/datatype/folder.cpp api/mpi/dynamic/folder.cpp api/mpi/file/folder.cpp api/mpi/tools/folder.cpp \
  api/mpi/window/folder.cpp api/shmem/folder.cpp
nodist_launcher_liblauncher_a_SOURCES = launcher/folder.cpp launcher/daemon/folder.cpp

product_sources = $(runtime_sources) $(core_sources) $(shared_api_sources) $(mpi_api_sources) $(shmem_api_sources) \
  $(launcher_sources)
EXTRA_DIST += $(product_sources)
folder_sources = $(sort $(filter %.cpp,$(product_sources)))
folder_units = $(addsuffix folder.cpp,$(sort $(dir $(folder_sources))))
CLEANFILES += $(folder_units)
# g++ takes an included file for a header, and would warn of its file-local types.
%/folder.lo %/folder.o: AM_CXXFLAGS += -Wno-subobject-linkage -Wno-unknown-warning-option

# A unit is only rewritten when its list changes.
$(folder_units): Makefile
	$(AM_V_at)$(MKDIR_P) $(@D)
	$(AM_V_at)$(srcdir)/scripts/folder-unit $(foreach file,$(folder_sources),$(if $(filter $(@D)/,$(dir $(file))),$(file))) > $@.new
	$(AM_V_at)if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
