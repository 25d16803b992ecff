// Whether MPI is running. Each chapter keeps the rest of its state beside its own code.
#pragma once

#include "api/process.hpp"

namespace weft::mpi {

// Set from MPI_Init, a first session or the first MPI call of a running OpenSHMEM program, until MPI leaves
// the runtime.
inline constinit Process* running_process = nullptr;

// For the body of an entry point.
inline Process& process() { return *running_process; }

// Every function of the program is called through this, so other threads may change anything meanwhile.
template <class Function, class... Arguments>
auto call_back(Function* function, Arguments... arguments) {
  const Engine::Away away(Process::current()->engine);
  return function(arguments...);
}

// If set, MPI_Finalize runs this with the engine held, before the runtime closes.
inline void (*finish_windows)() = nullptr;

// Set while a lock that a window has deferred must reach its target before this rank communicates.
inline void (*announce_locks)() = nullptr;

inline void before_communicating() {
  if (announce_locks) [[unlikely]]
    announce_locks();
}

// Set by a performance variable that is started before the runtime.
inline constinit bool tool_wants_profile = false;

// Around each session, outside any Engine::Call. Neither waits for another rank.
void enter_session(const char* call);
void leave_session();

// Starts MPI, with no communication, if OpenSHMEM is running. Otherwise it ends the job.
[[gnu::cold, gnu::noinline]] Process& start_lazily(const char* call);

}  // namespace weft::mpi
