// What OpenSHMEM keeps for the process, and the objects behind its handles.
#pragma once

#include <pshmem.h>

#include <unordered_set>

#include "api/process.hpp"
#include "api/shmem/handles.hpp"
#include "spml/spml.hpp"

namespace weft::shmem {

using spml::Completion;
using spml::Spml;

struct MadeTeam {
  std::unique_ptr<spml::Team> team;
  shmem_team_config_t config;
  std::unordered_set<shmem_ctx_t> contexts;
};

struct MadeContext {
  MadeContext(Spml& spml, shmem_team_t handle, const spml::Team& members)
      : context(spml.memory(), &members.group()), team(handle) {}

  spml::Context context;
  shmem_team_t team;
};

// Null unless the library is initialized.
inline constinit std::atomic<Spml*> running = nullptr;
inline constinit spml::DirectMap direct_map;
inline constinit int this_pe = -1;
inline constinit int provided_threading = SHMEM_THREAD_SINGLE;
inline constinit Handles<MadeTeam, shmem_team_t> made_teams;
inline constinit Handles<MadeContext, shmem_ctx_t> made_contexts;

// Ends the job, since `call` needs the library initialized.
[[noreturn, gnu::cold]] void reject_uninitialized(const char* call);

// These need no engine, and throw for a handle that is not valid.
spml::Team& team_of(Spml& spml, shmem_team_t team);
spml::Context& context_of(Spml& spml, shmem_ctx_t ctx);

// Completes and destroys all the contexts and teams that the program has made.
void destroy_handles();

}  // namespace weft::shmem
