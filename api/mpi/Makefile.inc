mpi_api_sources += \
  api/mpi/buffered.cpp api/mpi/buffered.hpp api/mpi/check.cpp api/mpi/check.hpp api/mpi/completion.cpp \
  api/mpi/entry.hpp api/mpi/environment.cpp api/mpi/errhandler.cpp api/mpi/errhandler.hpp api/mpi/error.cpp \
  api/mpi/error.hpp api/mpi/exchange.cpp api/mpi/handle.cpp api/mpi/handle.hpp api/mpi/init.cpp \
  api/mpi/leftovers.cpp api/mpi/leftovers.hpp api/mpi/message.cpp api/mpi/message.hpp api/mpi/numbers.hpp \
  api/mpi/old_names.cpp api/mpi/partitioned.cpp api/mpi/session.cpp api/mpi/session.hpp \
  api/mpi/probe.cpp api/mpi/request.cpp api/mpi/request.hpp api/mpi/state.hpp api/mpi/status.cpp \
  api/mpi/status.hpp api/mpi/fortran_info.cpp

include api/mpi/tools/Makefile.inc
