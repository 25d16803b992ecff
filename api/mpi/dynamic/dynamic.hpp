// What the other chapters need to deal with processes of other jobs.
#pragma once

#include <functional>
#include <string>

#include "api/mpi/comm/comm.hpp"

namespace weft::mpi {

// Runs at a group's root: takes what the group has to say, and returns what the other group has.
using Trade = std::function<std::string(const std::string& mine)>;

// An intercommunicator with a group that this one may know nothing of. The roots trade their members' names,
// hosts and address records, and pass them on. Collective; what `trade` throws, every member throws.
Ref<Comm> meet_group(Comm& comm, Rank root, const Trade& trade);

// The last step of MPI_Init. In a spawned job it is collective, and makes the parent communicator.
void meet_parents();
// MPI_COMM_NULL if there is none, or the program has freed it.
MPI_Comm parent_comm();

}  // namespace weft::mpi
