// The bodies of the calls that every kind of object with an error handler has.
#pragma once

#include "api/mpi/check.hpp"
#include "api/mpi/handle.hpp"

namespace weft::mpi {

MPI_Errhandler add_errhandler(ScopeKind kind, std::function<void(std::uintptr_t handle, int& code)> function);

template <class Handle>
MPI_Errhandler create_errhandler(ScopeKind kind, void (*function)(Handle*, int*, ...)) {
  check_pointer("errhandler_fn", function);
  return add_errhandler(kind, [function](std::uintptr_t bits, int& code) {
    auto handle = handle_from<Handle>(bits);
    function(&handle, &code);
  });
}

void set_errhandler(ErrorScope& scope, ScopeKind kind, MPI_Errhandler errhandler);
MPI_Errhandler get_errhandler(const ErrorScope& scope);
void call_errhandler(ErrorScope& scope, int errorcode);

// The name of the handler that communicators have at first, and that errors have before MPI starts.
std::string initial_errhandler_name();

// Whether an error on `scope`, or with null one with no object, ends the job.
bool errors_are_fatal(ErrorScope* scope);

}  // namespace weft::mpi
