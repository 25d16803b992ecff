bin_SCRIPTS += tools/mpicc tools/mpicxx
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = tools/weft.pc
valgrinddir = $(libdir)/weft
dist_valgrind_DATA = tools/valgrind.supp
EXTRA_DIST += tools/wrapper.in tools/weft.pc.in
CLEANFILES += tools/mpicc tools/mpicxx tools/weft.pc

fill_in = sed -e 's|@version[@]|$(VERSION)|' -e 's|@bin_to_lib[@]|$(bin_to_lib)|' \
  -e 's|@bin_to_include[@]|$(call relative_path,$(bindir),$(includedir))|' \
  -e 's|@pc_to_include[@]|$(call relative_path,$(pkgconfigdir),$(includedir))|'
# $(call make_wrapper,LANGUAGE,VARIABLE[,FILE OF ADDITIONS])
make_wrapper = $(MKDIR_P) tools && sed -e '/@additions[@]/{' $(if $3,-e 'r $3') -e 'd;}' $< | $(fill_in) \
  -e 's|@language[@]|$1|' -e 's|@variable[@]|WEFT_$2|' -e 's|@compiler[@]|$(filter-out ccache,$($2))|' \
  -e 's|@module_maker[@]|$(FC_VERSION)|' > $@ && chmod +x $@

tools/mpicc: tools/wrapper.in Makefile
	$(AM_V_GEN)$(call make_wrapper,C,CC)
tools/mpicxx: tools/wrapper.in Makefile
	$(AM_V_GEN)$(call make_wrapper,C++,CXX)
tools/weft.pc tools/weft-fortran.pc: tools/%.pc: tools/%.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) tools && $(fill_in) -e 's|@fortran_flags[@]|$(FC_MISMATCH)|' $< > $@

dist_man_MANS += tools/mpicc.1 tools/weft-info.1

cxx_wrapper_aliases = mpic++ oshcxx oshc++
man_aliases = $(addsuffix .1,oshcc mpicxx $(cxx_wrapper_aliases))
library_aliases = libmpi.so liboshmem.so

EXTRA_DIST += tools/wrapper-fortran.in tools/weft-fortran.pc.in tools/weft-build-fortran.in
if WITH_FORTRAN
bin_SCRIPTS += tools/mpifort tools/weft-build-fortran
pkgconfig_DATA += tools/weft-fortran.pc
dist_man_MANS += tools/mpifort.1
CLEANFILES += tools/mpifort tools/weft-build-fortran tools/weft-fortran.pc
fortran_wrapper_aliases = mpif90 mpif77
fortran_man_aliases = mpif90.1 mpif77.1 weft-build-fortran.1

tools/mpifort: tools/wrapper.in tools/wrapper-fortran.in Makefile
	$(AM_V_GEN)$(call make_wrapper,Fortran,FC,$(srcdir)/tools/wrapper-fortran.in)
tools/weft-build-fortran: tools/weft-build-fortran.in Makefile
	$(AM_V_GEN)$(call make_wrapper)
endif

# Libtool's .la file goes, because it names the prefix.
install_hooks += install-aliases
install-aliases:
	ln -sf mpicc '$(DESTDIR)$(bindir)/oshcc'
	for name in $(cxx_wrapper_aliases); do ln -sf mpicxx '$(DESTDIR)$(bindir)'/$$name; done
	for name in $(fortran_wrapper_aliases); do ln -sf mpifort '$(DESTDIR)$(bindir)'/$$name; done
	for name in $(library_aliases); do ln -sf libmpi_abi.so.1 '$(DESTDIR)$(libdir)'/$$name; done
	rm -f '$(DESTDIR)$(libdir)/libmpi_abi.la'
	$(MKDIR_P) '$(DESTDIR)$(man1dir)'
	for name in $(man_aliases); do ln -sf mpicc.1 '$(DESTDIR)$(man1dir)'/$$name; done
	for name in $(fortran_man_aliases); do ln -sf mpifort.1 '$(DESTDIR)$(man1dir)'/$$name; done

uninstall_hooks += uninstall-aliases
uninstall-aliases:
	for name in oshcc $(cxx_wrapper_aliases) $(fortran_wrapper_aliases); do rm -f '$(DESTDIR)$(bindir)'/$$name; done
	for name in $(library_aliases); do rm -f '$(DESTDIR)$(libdir)'/$$name; done
	rm -f '$(DESTDIR)$(libdir)'/libmpi_abi.so*
	for name in $(man_aliases) $(fortran_man_aliases); do rm -f '$(DESTDIR)$(man1dir)'/$$name; done
