# All but main(), so that tests can link it.
noinst_LIBRARIES = launcher/liblauncher.a
launcher_liblauncher_a_AR = $(AR) cr
launcher_sources = launcher/arguments.hpp launcher/intel_pinning.cpp launcher/intel_pinning.hpp \
  launcher/option_actions.cpp launcher/option_actions.hpp launcher/option_table.cpp launcher/schedulers.cpp \
  launcher/schedulers.hpp launcher/binding.cpp launcher/binding.hpp launcher/child.cpp \
  launcher/child.hpp launcher/console.cpp launcher/console.hpp launcher/environment.cpp \
  launcher/environment.hpp launcher/files.cpp launcher/files.hpp launcher/hang_report.cpp \
  launcher/hang_report.hpp launcher/hostfile.cpp launcher/hosts.cpp launcher/hosts.hpp \
  launcher/line_merger.cpp launcher/line_merger.hpp launcher/option_values.cpp launcher/option_values.hpp \
  launcher/options.cpp launcher/options.hpp launcher/output_pattern.cpp launcher/output_pattern.hpp \
  launcher/placement.cpp launcher/placement.hpp \
  launcher/profile_page.cpp launcher/profile_page.hpp launcher/remote_start.cpp launcher/remote_start.hpp \
  launcher/source_lines.cpp launcher/source_lines.hpp launcher/topology.cpp launcher/topology.hpp

# What ranks need to say where they are, and what older systems lack.
runtime_sources += runtime/job/ancestry.cpp runtime/job/ancestry.hpp runtime/job/job_log.cpp \
  runtime/job/job_log.hpp runtime/stack.cpp runtime/stack.hpp runtime/system.cpp runtime/system.hpp \
  runtime/job/rank_reporter.cpp runtime/job/rank_reporter.hpp runtime/tracer.hpp

bin_PROGRAMS += launcher/mpirun
launcher_mpirun_SOURCES = launcher/main.cpp
launcher_mpirun_LDADD = launcher/liblauncher.a libruntime.la $(EVENT_LIBS)

dist_man_MANS += launcher/mpirun.1
completiondir = $(datadir)/bash-completion/completions
EXTRA_DIST += launcher/completion.bash

install_hooks += install-launcher-names
uninstall_hooks += uninstall-launcher-names
install-launcher-names:
	$(MKDIR_P) '$(DESTDIR)$(man1dir)' '$(DESTDIR)$(completiondir)'
	$(INSTALL_DATA) $(srcdir)/launcher/completion.bash '$(DESTDIR)$(completiondir)/mpirun'
	for name in mpiexec mpiexec.hydra oshrun; do \
	  ln -sf mpirun '$(DESTDIR)$(bindir)'/$$name && ln -sf mpirun '$(DESTDIR)$(completiondir)'/$$name && \
	  ln -sf mpirun.1 '$(DESTDIR)$(man1dir)'/$$name.1 || exit; \
	done
uninstall-launcher-names:
	for name in mpirun mpiexec mpiexec.hydra oshrun; do \
	  rm -f '$(DESTDIR)$(bindir)'/$$name '$(DESTDIR)$(completiondir)'/$$name '$(DESTDIR)$(man1dir)'/$$name.1; \
	done
