// A session, as its groups and communicators see it.
#pragma once

#include <memory>
#include <string>

#include "api/mpi/handle.hpp"
#include "pml/group.hpp"

namespace weft::mpi {

struct SendBuffer;

struct Session : ErrorScope {
  std::string thread_level;
  std::shared_ptr<SendBuffer> send_buffer;
};

inline constinit HandleTable<Session, MPI_Session> sessions{
    {MPI_ERR_SESSION, "session", "session", "MPI_SESSION_NULL"}};

// Null for a name that is not that of a process set. Each set holds this process.
Ref<const Group> find_process_set(const char* name);

}  // namespace weft::mpi
