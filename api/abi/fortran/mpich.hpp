// What MPICH's Fortran bindings do that the generator does not write.
#pragma once

#include "api/abi/fortran/symbols.hpp"
#include "api/fortran/arguments.hpp"

#pragma GCC visibility push(default)
extern "C" {
extern char mpipriv1_[], mpipriv2_[], MPIR_F08_MPI_STATUS_IGNORE_OBJ[], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[];
int MPIX_Comm_test_threadcomm(MPI_Comm, int*), PMPIX_Comm_test_threadcomm(MPI_Comm, int*);
int MPIX_Request_is_complete(MPI_Request), PMPIX_Request_is_complete(MPI_Request);
}
#pragma GCC visibility pop

// Profilers with Fortran entry points of their own find MPICH's special addresses by these.
VARIABLE(void*, MPIR_F_MPI_BOTTOM, mpipriv1_)
VARIABLE(void*, MPIR_F_MPI_IN_PLACE, mpipriv1_ + 4)
VARIABLE(int, MPIR_F_NeedInit, 0)
extern "C" [[gnu::visibility("default"), gnu::used]] inline void mpirinitf_() {}

namespace weft::fortran {

// A predefined key is one more than C's.
inline int c_keyval(MPI_Fint keyval) { return keyval > MPI_TAG_UB ? keyval - 1 : keyval; }

inline void start_foreign() {
  MPI_F_STATUS_IGNORE = reinterpret_cast<MPI_Fint*>(mpipriv1_) + 2;
  MPI_F_STATUSES_IGNORE = reinterpret_cast<MPI_Fint*>(mpipriv2_);
  MPI_F08_STATUS_IGNORE = reinterpret_cast<MPI_F08_status*>(MPIR_F08_MPI_STATUS_IGNORE_OBJ);
  MPI_F08_STATUSES_IGNORE = reinterpret_cast<MPI_F08_status*>(MPIR_F08_MPI_STATUSES_IGNORE_OBJ);
}

}  // namespace weft::fortran
