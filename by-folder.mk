# The product is compiled one folder at a time: the sources of a folder make one translation unit. That takes a
# quarter of the time, and lets the compiler inline across files as link-time optimisation would. So a name that is
# local to a file must still be unique in its folder. "make pml/send.lo" compiles one file by itself.

# $(call folder_objects,SOURCES,NAME) is FOLDER/NAME for each folder that has any of the sources.
folder_objects = $(addsuffix $2,$(sort $(dir $(filter %.cpp,$1))))

am_libruntime_la_OBJECTS = $(call folder_objects,$(libruntime_la_SOURCES),folder.lo)
am_libcore_la_OBJECTS = $(call folder_objects,$(libcore_la_SOURCES),folder.lo)
am_libmpi_abi_la_OBJECTS = $(call folder_objects,$(libmpi_abi_la_SOURCES),folder.lo)
am_launcher_liblauncher_a_OBJECTS = $(call folder_objects,$(launcher_liblauncher_a_SOURCES),folder.o)

folder_sources = $(sort $(filter %.cpp,$(libruntime_la_SOURCES) $(libcore_la_SOURCES) $(libmpi_abi_la_SOURCES) \
  $(launcher_liblauncher_a_SOURCES)))
folder_units = $(call folder_objects,$(folder_sources),folder.cpp)
folder_depends = $(folder_units:.cpp=.d)
# g++ takes an included file for a header, and would warn of its file-local types.
folder_flags = -Wno-subobject-linkage -Wno-unknown-warning-option -MT $@ -MD -MP -MF $(basename $@).d -c -o $@ $<

# A unit is only rewritten when its list changes.
$(folder_units): Makefile
	$(AM_V_at)$(MKDIR_P) $(@D)
	$(AM_V_at)$(srcdir)/scripts/folder-unit $(foreach file,$(folder_sources),$(if $(filter $(@D)/,$(dir $(file))),$(file))) > $@.new
	$(AM_V_at)if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

%/folder.lo: %/folder.cpp
	$(AM_V_CXX)$(LTCXXCOMPILE) $(folder_flags)
%/folder.o: %/folder.cpp
	$(AM_V_CXX)$(CXXCOMPILE) $(folder_flags)

-include $(wildcard $(folder_depends))
CLEANFILES += $(folder_units) $(folder_depends)
