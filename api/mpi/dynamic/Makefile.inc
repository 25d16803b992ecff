mpi_api_sources += api/mpi/dynamic/unsupported.cpp
