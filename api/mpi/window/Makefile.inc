mpi_api_sources += api/mpi/window/memory.cpp api/mpi/window/operations.cpp api/mpi/window/properties.cpp \
  api/mpi/window/synchronisation.cpp api/mpi/window/window.hpp
shared_api_sources += api/fork_copy.cpp api/fork_copy.hpp
