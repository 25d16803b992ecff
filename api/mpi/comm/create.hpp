// What the constructors of communicators share.
#pragma once

#include "api/mpi/comm/comm.hpp"

namespace weft::mpi {

// Checks the pointer that takes a new communicator, and leaves MPI_COMM_NULL there until there is one.
inline void expect_comm(const char* name, MPI_Comm* newcomm) { at(name, newcomm) = MPI_COMM_NULL; }

// A communicator with the error handler and the session of `parent`. It has no handle yet.
Ref<Comm> derive_comm(const ErrorScope& parent, ContextId context, Ref<const Group> group,
                      Ref<const Group> remote = {});

// A duplicate that is not open yet. All that it takes from its original is taken now, also where the context
// comes later.
Ref<Comm> copy_comm(Comm& original, const Info& hints);

inline MPI_Comm add_comm(Ref<Comm> comm) { return comm ? comms.add(std::move(comm)) : MPI_COMM_NULL; }

// Collective. A rank with a negative colour gets null.
inline constexpr std::int64_t no_colour = -1;
Ref<Comm> split_comm(Comm& comm, std::int64_t colour, int key);

}  // namespace weft::mpi
