mpi_api_sources += \
  api/mpi/tools/control.cpp api/mpi/tools/events.cpp api/mpi/tools/performance.cpp api/mpi/tools/tools.cpp \
  api/mpi/tools/tools.hpp
