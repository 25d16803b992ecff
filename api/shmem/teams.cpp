// Teams and contexts.
#include "api/shmem/entry.hpp"
#include "runtime/text.hpp"

namespace weft::shmem {
namespace {

constexpr int refused = -1;

void require_known_bits(const char* argument, long bits, long known) {
  if ((bits & ~known) != 0) fail(Errc::invalid, "%s %#lx has bits that mean nothing", argument, bits);
}

// One of the teams that a split makes.
struct Offspring {
  Offspring(const spml::Triplet& members, const shmem_team_config_t* given, long mask, shmem_team_t& handle)
      : triplet(members), result(handle) {
    if ((mask & SHMEM_TEAM_NUM_CONTEXTS) != 0) config = required("config", given);
    valid = (mask & ~SHMEM_TEAM_NUM_CONTEXTS) == 0 && config.num_contexts >= 0;
  }

  spml::Triplet triplet;
  shmem_team_config_t config{};
  bool valid;
  shmem_team_t& result;
};

int split(spml::Team& parent, std::initializer_list<Offspring> offspring) {
  bool possible = made_teams.room() >= offspring.size();
  for (const Offspring& child : offspring) possible &= child.valid && child.triplet.fits(parent.size());
  // The handles are taken before the wait, in which another thread could take the last of them.
  for (const Offspring& child : offspring) {
    auto team = parent.split(possible ? child.triplet : spml::Triplet{Group::absent, 1, 1});
    if (team)
      child.result = made_teams.add(std::make_unique<MadeTeam>(MadeTeam{std::move(team), child.config}));
  }
  if (parent.all_agree(possible)) return 0;
  for (const Offspring& child : offspring) {
    if (child.result != SHMEM_TEAM_INVALID)
      made_teams.remove(std::exchange(child.result, SHMEM_TEAM_INVALID));
  }
  return refused;
}

int create_context(Site site, shmem_team_t team, long options, shmem_ctx_t* ctx) {
  return guarded(site, [&](Spml& spml) {
    required("ctx", ctx) = SHMEM_CTX_INVALID;
    // No context takes a lock of its own or fences stores apart, so the options change nothing.
    const bool known = (options & ~(SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE)) == 0;
    if (team == SHMEM_TEAM_INVALID || !known || made_contexts.room() == 0) return refused;
    *ctx = made_contexts.add(std::make_unique<MadeContext>(spml, team, team_of(spml, team)));
    if (MadeTeam* made = made_teams.find(team)) made->contexts.insert(*ctx);
    return 0;
  });
}

void destroy_context(shmem_ctx_t ctx, spml::Context& context) {
  context.quiet();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (MadeTeam* made = made_teams.find(made_contexts.find(ctx)->team)) made->contexts.erase(ctx);
  made_contexts.remove(ctx);
}

}  // namespace

spml::Team& team_of(Spml& spml, shmem_team_t team) {
  if (team == SHMEM_TEAM_WORLD) return spml.world();
  if (team == SHMEM_TEAM_SHARED) return spml.shared();
  if (const MadeTeam* made = made_teams.find(team)) return *made->team;
  if (team == SHMEM_TEAM_INVALID) fail(Errc::invalid, "the team is SHMEM_TEAM_INVALID");
  fail(Errc::invalid, "team %p was never made, or has been destroyed", static_cast<void*>(team));
}

spml::Context& context_of(Spml& spml, shmem_ctx_t ctx) {
  if (ctx == SHMEM_CTX_DEFAULT) return spml.context();
  if (MadeContext* made = made_contexts.find(ctx)) return made->context;
  if (ctx == SHMEM_CTX_INVALID) fail(Errc::invalid, "the context is SHMEM_CTX_INVALID");
  fail(Errc::invalid, "context %p was never made, or has been destroyed", static_cast<void*>(ctx));
}

void destroy_handles() {
  made_contexts.for_each([](shmem_ctx_t ctx, MadeContext& made) { destroy_context(ctx, made.context); });
  made_teams.for_each([](shmem_team_t team, const MadeTeam&) { made_teams.remove(team); });
}

WEFT_SHMEM(int, shmem_team_my_pe, shmem_team_t team) {
  return checked(Site{},
                 [&](Spml& spml) { return team == SHMEM_TEAM_INVALID ? -1 : team_of(spml, team).rank(); });
}

WEFT_SHMEM(int, shmem_team_n_pes, shmem_team_t team) {
  return checked(Site{},
                 [&](Spml& spml) { return team == SHMEM_TEAM_INVALID ? -1 : team_of(spml, team).size(); });
}

WEFT_SHMEM(int, shmem_team_get_config, shmem_team_t team, long config_mask, shmem_team_config_t* config) {
  return checked(Site{}, [&](Spml& spml) {
    if (team == SHMEM_TEAM_INVALID) return refused;
    team_of(spml, team);
    require_known_bits("config_mask", config_mask, SHMEM_TEAM_NUM_CONTEXTS);
    const MadeTeam* made = made_teams.find(team);
    if (config_mask != 0) required("config", config) = made ? made->config : shmem_team_config_t{};
    return 0;
  });
}

WEFT_SHMEM(int, shmem_team_translate_pe, shmem_team_t src_team, int src_pe, shmem_team_t dest_team) {
  return checked(Site{}, [&](Spml& spml) {
    if (src_team == SHMEM_TEAM_INVALID || dest_team == SHMEM_TEAM_INVALID) return Group::absent;
    const Group& from = team_of(spml, src_team).group();
    const Group& to = team_of(spml, dest_team).group();
    return src_pe >= 0 && src_pe < from.size() ? to.rank_of(from.peer(src_pe)) : Group::absent;
  });
}

WEFT_SHMEM(int, shmem_team_split_strided, shmem_team_t parent_team, int start, int stride, int size,
           const shmem_team_config_t* config, long config_mask, shmem_team_t* new_team) {
  return guarded(Site{}, [&](Spml& spml) {
    required("new_team", new_team) = SHMEM_TEAM_INVALID;
    if (parent_team == SHMEM_TEAM_INVALID) return refused;
    spml::Team& parent = team_of(spml, parent_team);
    parent.check_same(
        [&] { return format("splits with start %d, stride %d and size %d", start, stride, size); });
    return split(parent, {{{start, stride, size}, config, config_mask, *new_team}});
  });
}

WEFT_SHMEM(int, shmem_team_split_2d, shmem_team_t parent_team, int xrange,
           const shmem_team_config_t* xaxis_config, long xaxis_mask, shmem_team_t* xaxis_team,
           const shmem_team_config_t* yaxis_config, long yaxis_mask, shmem_team_t* yaxis_team) {
  return guarded(Site{}, [&](Spml& spml) {
    required("xaxis_team", xaxis_team) = SHMEM_TEAM_INVALID;
    required("yaxis_team", yaxis_team) = SHMEM_TEAM_INVALID;
    if (parent_team == SHMEM_TEAM_INVALID) return refused;
    spml::Team& parent = team_of(spml, parent_team);
    parent.check_same([&] { return format("splits with xrange %d", xrange); });
    if (xrange < 1) return refused;
    const int width = std::min(xrange, parent.size());
    const int x = parent.rank() % width;
    const int row_start = parent.rank() - x;
    const spml::Triplet row{row_start, 1, std::min(width, parent.size() - row_start)};
    const spml::Triplet column{x, width, (parent.size() - x + width - 1) / width};
    return split(parent, {{row, xaxis_config, xaxis_mask, *xaxis_team},
                          {column, yaxis_config, yaxis_mask, *yaxis_team}});
  });
}

WEFT_SHMEM(void, shmem_team_destroy, shmem_team_t team) {
  guarded(Site{}, [&](Spml& spml) {
    if (team == SHMEM_TEAM_INVALID) return;
    const char* name = team_of(spml, team).members().name;
    MadeTeam* made = made_teams.find(team);
    if (!made) fail(Errc::invalid, "%s cannot be destroyed", name);
    for (shmem_ctx_t ctx : std::exchange(made->contexts, {})) destroy_context(ctx, context_of(spml, ctx));
    made_teams.remove(team);
  });
}

WEFT_SHMEM(int, shmem_ctx_create, long options, shmem_ctx_t* ctx) {
  return create_context(Site{}, SHMEM_TEAM_WORLD, options, ctx);
}

WEFT_SHMEM(int, shmem_team_create_ctx, shmem_team_t team, long options, shmem_ctx_t* ctx) {
  return create_context(Site{}, team, options, ctx);
}

WEFT_SHMEM(void, shmem_ctx_destroy, shmem_ctx_t ctx) {
  if (ctx == SHMEM_CTX_INVALID) return;
  on_context(Site{ctx}, [&](spml::Context& context) {
    if (ctx == SHMEM_CTX_DEFAULT) fail(Errc::invalid, "SHMEM_CTX_DEFAULT cannot be destroyed");
    destroy_context(ctx, context);
  });
}

WEFT_SHMEM(int, shmem_ctx_get_team, shmem_ctx_t ctx, shmem_team_t* team) {
  return checked(Site{}, [&](Spml& spml) {
    required("team", team) = SHMEM_TEAM_INVALID;
    if (ctx == SHMEM_CTX_INVALID) return refused;
    context_of(spml, ctx);
    *team = ctx == SHMEM_CTX_DEFAULT ? SHMEM_TEAM_WORLD : made_contexts.find(ctx)->team;
    return 0;
  });
}

// Small operations are batched inside a session and outside one alike.
WEFT_SHMEM(void, shmem_ctx_session_start, shmem_ctx_t ctx, long options,
           const shmem_ctx_session_config_t* config, long config_mask) {
  if (ctx == SHMEM_CTX_INVALID) return;
  checked(Site{}, [&](Spml& spml) {
    context_of(spml, ctx);
    require_known_bits("options", options, SHMEM_CTX_SESSION_BATCH);
    require_known_bits("config_mask", config_mask, SHMEM_CTX_SESSION_TOTAL_OPS);
    if (config_mask != 0) required("config", config);
  });
}

// Sends off what is left of the batch.
WEFT_SHMEM(void, shmem_ctx_session_stop, shmem_ctx_t ctx) {
  if (ctx == SHMEM_CTX_INVALID) return;
  on_context(Site{ctx}, [](const spml::Context& context) {
    if (context.needs_quiet()) Process::current()->engine.poll();
  });
}

}  // namespace weft::shmem
