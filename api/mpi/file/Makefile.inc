mpi_api_sources += api/mpi/file/access.cpp api/mpi/file/file.cpp api/mpi/file/file.hpp \
  api/mpi/file/representation.cpp api/mpi/file/representation.hpp api/mpi/file/view.cpp
