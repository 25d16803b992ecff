// What Open MPI's Fortran bindings do that the generator does not write.
#pragma once

#include "api/abi/fortran/symbols.hpp"
#include "api/fortran/arguments.hpp"

#pragma GCC visibility push(default)
extern "C" char mpi_fortran_status_ignore_[], mpi_fortran_statuses_ignore_[];
#pragma GCC visibility pop

namespace weft::fortran {

inline int c_keyval(MPI_Fint keyval) { return keyval; }

inline void start_foreign() {
  MPI_F_STATUS_IGNORE = reinterpret_cast<MPI_Fint*>(mpi_fortran_status_ignore_);
  MPI_F_STATUSES_IGNORE = reinterpret_cast<MPI_Fint*>(mpi_fortran_statuses_ignore_);
  MPI_F08_STATUS_IGNORE = reinterpret_cast<MPI_F08_status*>(mpi_fortran_status_ignore_);
  MPI_F08_STATUSES_IGNORE = reinterpret_cast<MPI_F08_status*>(mpi_fortran_statuses_ignore_);
}

// A handle here is an address, so an operation or an error handler cannot be called as if it were in C.
inline int create_in_fortran(MPI_User_function* function, int commute, MPI_Op* op) {
  const auto call = [](void* in, void* inout, MPI_Count count, MPI_Datatype datatype, void* state) {
    auto length = static_cast<MPI_Fint>(count);
    MPI_Fint number = Type::fortran(datatype);
    reinterpret_cast<void (*)(void*, void*, MPI_Fint*, MPI_Fint*)>(state)(in, inout, &length, &number);
  };
  return MPIX_Op_create_x(call, nullptr, commute, reinterpret_cast<void*>(function), op);
}

#define WEFT_CREATE_ERRHANDLER(Kind)                                                                        \
  inline int create_in_fortran(MPI_##Kind##_errhandler_function* function, MPI_Errhandler* errhandler) {    \
    const auto call = [](MPI_##Kind handle, int code, void* state) {                                        \
      MPI_Fint number = Kind::fortran(handle);                                                              \
      reinterpret_cast<void (*)(MPI_Fint*, MPI_Fint*)>(state)(&number, &code);                              \
    };                                                                                                      \
    return MPIX_##Kind##_create_errhandler_x(call, nullptr, reinterpret_cast<void*>(function), errhandler); \
  }
WEFT_CREATE_ERRHANDLER(Comm)
WEFT_CREATE_ERRHANDLER(File)
WEFT_CREATE_ERRHANDLER(Session)
WEFT_CREATE_ERRHANDLER(Win)

}  // namespace weft::fortran
