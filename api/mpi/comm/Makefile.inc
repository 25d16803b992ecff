mpi_api_sources += \
  api/mpi/comm/attributes.cpp api/mpi/comm/attributes.hpp api/mpi/comm/cartesian.cpp api/mpi/comm/comm.cpp \
  api/mpi/comm/comm.hpp api/mpi/comm/create.cpp api/mpi/comm/create.hpp api/mpi/comm/from_groups.cpp \
  api/mpi/comm/graph.cpp api/mpi/comm/group.cpp api/mpi/comm/hardware.cpp api/mpi/comm/info.cpp \
  api/mpi/comm/info.hpp api/mpi/comm/recovery.cpp api/mpi/comm/topology.cpp api/mpi/comm/topology.hpp
