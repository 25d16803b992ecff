// Stands in for the C++ bindings where a program's own are not installed. A program that never uses MPI::
// still binds these few symbols, if it was built with Open MPI 4.1's header.
#include "api/mpi/foreign.hpp"

#define WEFT_CXX_REFUSED(symbol, name) \
  extern "C" [[gnu::visibility("default")]] void symbol() { weft::mpi::weft_refuse(MPI_COMM_NULL, name); }

WEFT_CXX_REFUSED(_ZN3MPI4CommC2Ev, "MPI::Comm::Comm")
WEFT_CXX_REFUSED(_ZN3MPI3Win4FreeEv, "MPI::Win::Free")
WEFT_CXX_REFUSED(_ZN3MPI8Datatype4FreeEv, "MPI::Datatype::Free")
WEFT_CXX_REFUSED(ompi_mpi_cxx_op_intercept, "MPI::Op::Init")
