// Functions that Weft exports but does not provide.
#include "api/mpi/unsupported.hpp"

namespace weft::mpi::unsupported {

/* Fortran */
WEFT_MPI_UNSUPPORTED(Abi_set_fortran_booleans, int, void*, void*)
WEFT_MPI_UNSUPPORTED(Abi_set_fortran_info, MPI_Info)

}  // namespace weft::mpi::unsupported
