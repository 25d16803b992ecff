# The daemons, and the part of mpirun that talks to them.
launcher_sources += launcher/cluster.cpp launcher/cluster.hpp launcher/daemon/addresses.cpp \
  launcher/daemon/addresses.hpp launcher/daemon/daemon.cpp launcher/daemon/daemon.hpp \
  launcher/daemon/elf_file.cpp launcher/daemon/elf_file.hpp launcher/daemon/pmix_server.cpp \
  launcher/daemon/pmix_server.hpp launcher/daemon/programs.cpp launcher/daemon/programs.hpp \
  launcher/daemon/rank_lines.cpp launcher/daemon/rank_lines.hpp launcher/daemon/rank_streams.cpp \
  launcher/daemon/rank_streams.hpp launcher/daemon/ranks.cpp launcher/daemon/ranks.hpp \
  launcher/daemon/relay.cpp launcher/daemon/uplink.hpp launcher/daemons.cpp launcher/daemons.hpp \
  launcher/frames.cpp launcher/frames.hpp launcher/heartbeat.cpp launcher/heartbeat.hpp launcher/inquiry.cpp \
  launcher/inquiry.hpp launcher/jobs.cpp launcher/jobs.hpp launcher/launch.cpp launcher/launch.hpp \
  launcher/loop.cpp launcher/loop.hpp launcher/losses.cpp launcher/messages.cpp launcher/messages.hpp \
  launcher/spawning.cpp launcher/supervisor.cpp launcher/supervisor.hpp launcher/verdict.cpp \
  launcher/verdict.hpp
launcher/daemon/%.$(OBJEXT): AM_CPPFLAGS += -DWEFT_BIN_TO_LIB='"$(bin_to_lib)"'
