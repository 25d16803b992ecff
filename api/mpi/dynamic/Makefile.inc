mpi_api_sources += api/mpi/dynamic/connect.cpp api/mpi/dynamic/dynamic.hpp api/mpi/dynamic/meeting.cpp \
  api/mpi/dynamic/meeting.hpp api/mpi/dynamic/names.cpp api/mpi/dynamic/port.cpp api/mpi/dynamic/port.hpp \
  api/mpi/dynamic/spawn.cpp
