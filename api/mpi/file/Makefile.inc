mpi_api_sources += api/mpi/file/unsupported.cpp
