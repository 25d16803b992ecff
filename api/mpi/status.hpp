// A status keeps its length and its cancelled flag in two private ints.
#pragma once

#include <mpi.h>

#include <cstdint>

#include "api/mpi/check.hpp"

namespace weft::mpi {

inline std::uint64_t status_bytes(const MPI_Status& status) {
  const std::uint64_t high = static_cast<std::uint32_t>(status.MPI_internal[1]) >> 1;
  return high << 32 | static_cast<std::uint32_t>(status.MPI_internal[0]);
}

inline bool status_cancelled(const MPI_Status& status) { return status.MPI_internal[1] & 1; }

inline void set_status_outcome(MPI_Status& status, std::uint64_t bytes, bool cancelled) {
  status.MPI_internal[0] = static_cast<int>(bytes);
  status.MPI_internal[1] = static_cast<int>(bytes >> 32 << 1 | cancelled);
}

inline void set_status_bytes(MPI_Status& status, std::uint64_t bytes) {
  set_status_outcome(status, bytes, status_cancelled(status));
}

// MPI_ERROR is left alone, as the standard asks. `status` may be MPI_STATUS_IGNORE.
inline void set_status(MPI_Status* status, int source, int tag, std::uint64_t bytes, bool cancelled = false) {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = source;
  status->MPI_TAG = tag;
  set_status_outcome(*status, bytes, cancelled);
}

// A status argument that must be a real one.
template <class Status>
Status& status_at(Status* status) {
  if (status == MPI_STATUS_IGNORE) fail(MPI_ERR_ARG, "status is MPI_STATUS_IGNORE, but must be a status");
  return at("status", status);
}

// One that may be ignored. In MPICH's ABI that is not the same as null.
inline void check_status(const MPI_Status* status) {
  if (status != MPI_STATUS_IGNORE) check_pointer("status", status);
}

}  // namespace weft::mpi
