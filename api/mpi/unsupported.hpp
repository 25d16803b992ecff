// How a function that Weft exports but does not provide is written.
#pragma once

#include "api/mpi/comm/comm.hpp"
#include "api/mpi/entry.hpp"

namespace weft::mpi::unsupported {

inline int refuse(MPI_Comm handle, CallName call = {}) {
  const AnytimeCall held(call.text);
  const MpiError error(MPI_ERR_UNSUPPORTED_OPERATION,
                       "Weft does not provide this function; see compatibility.md in its manual");
  return report(error, running_process ? comms.find(handle) : nullptr, call.text);
}

// A function's own parameter of this name, where it has one, takes its place.
const MPI_Comm comm = MPI_COMM_NULL;

#undef WEFT_MPI_UNSUPPORTED
#define WEFT_MPI_UNSUPPORTED(name, ...) \
  WEFT_MPI(name, __VA_ARGS__) { return refuse(comm); }

}  // namespace weft::mpi::unsupported
