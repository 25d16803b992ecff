// Functions that Weft exports but does not provide.
#include "api/mpi/unsupported.hpp"

namespace weft::mpi::unsupported {

/* Spawn and connect */
WEFT_MPI_UNSUPPORTED(Close_port, const char*)
WEFT_MPI_UNSUPPORTED(Comm_accept, const char*, MPI_Info, int, MPI_Comm comm, MPI_Comm*)
WEFT_MPI_UNSUPPORTED(Comm_connect, const char*, MPI_Info, int, MPI_Comm comm, MPI_Comm*)
WEFT_MPI_UNSUPPORTED(Comm_join, int, MPI_Comm*)
WEFT_MPI_UNSUPPORTED(Comm_spawn, const char*, char**, int, MPI_Info, int, MPI_Comm comm, MPI_Comm*, int*)
WEFT_MPI_UNSUPPORTED(Comm_spawn_multiple, int, char**, char***, const int*, const MPI_Info*, int,
                     MPI_Comm comm, MPI_Comm*, int*)
WEFT_MPI_UNSUPPORTED(Lookup_name, const char*, MPI_Info, char*)
WEFT_MPI_UNSUPPORTED(Open_port, MPI_Info, char*)
WEFT_MPI_UNSUPPORTED(Publish_name, const char*, MPI_Info, const char*)
WEFT_MPI_UNSUPPORTED(Unpublish_name, const char*, MPI_Info, const char*)

}  // namespace weft::mpi::unsupported
