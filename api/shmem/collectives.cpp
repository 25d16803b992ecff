// Collectives, on teams and on active sets.
#include "api/shmem/entry.hpp"

namespace weft::shmem {
namespace {

using spml::Fold;
using spml::Operands;

struct ActiveSet {
  int start;
  int log_stride;
  int size;
  const long* sync;
};

// Whom a collective is among: a team, or else an active set.
struct Members {
  Members(shmem_team_t handle) : team(handle) {}
  Members(const ActiveSet& active) : set(&active) {}

  shmem_team_t team = SHMEM_TEAM_INVALID;
  const ActiveSet* set = nullptr;
};

spml::Team* active_team(Spml& spml, const ActiveSet& set) {
  const spml::Location sync = spml.memory().locate("pSync", set.sync, sizeof *set.sync);
  // Threads may run collectives on one set at once, and only their work arrays tell those apart.
  const std::uint64_t sync_position = provided_threading == SHMEM_THREAD_MULTIPLE ? sync.position() : 0;
  return spml.active_set(set.start, set.log_stride, set.size, sync_position);
}

// Runs `body(team)`. A PE outside an active set just returns.
template <class Body>
int among(Site site, Members members, Body&& body) {
  guarded(site, [&](Spml& spml) {
    spml::Team* team = members.set ? active_team(spml, *members.set) : &team_of(spml, members.team);
    if (team) body(*team);
  });
  return 0;
}

[[gnu::noinline]] int broadcast(Site site, Members members, const Operands& operands, int root) {
  return among(site, members, [&](spml::Team& team) { team.broadcast(operands, root, !members.set); });
}

[[gnu::noinline]] int collect(Site site, Members members, const Operands& operands) {
  return among(site, members, [&](spml::Team& team) { team.collect(operands); });
}

[[gnu::noinline]] int fcollect(Site site, Members members, const Operands& operands) {
  return among(site, members, [&](spml::Team& team) { team.fcollect(operands); });
}

[[gnu::noinline]] int alltoall(Site site, Members members, const Operands& operands, ptrdiff_t dst = 1,
                               ptrdiff_t sst = 1) {
  return among(site, members, [&](spml::Team& team) { team.alltoall(operands, dst, sst); });
}

[[gnu::noinline]] int reduce(Site site, Members members, const Operands& operands, Op op, Element element,
                             Fold fold) {
  return among(site, members, [&](spml::Team& team) { team.reduce(operands, Reduction(op, element), fold); });
}

[[gnu::noinline]] void reduce_to_all(Site site, const ActiveSet& set, void* dest, const void* source,
                                     int nreduce, Op op, Element element) {
  if (nreduce < 0) checked(site, [&](Spml&) { fail(Errc::invalid, "nreduce %d is negative", nreduce); });
  reduce(site, set, {dest, source, static_cast<size_t>(nreduce), element_bytes(element)}, op, element,
         Fold::all);
}

// The typed routines, where `size` is empty and T gives the width, or the "mem" ones.
#define WEFT_SHMEM_EXCHANGE_BODIES(size, width)                                                             \
  template <class T>                                                                                        \
  int do_broadcast##size(Site site, shmem_team_t team, T* dest, const T* source, size_t nelems, int root) { \
    return broadcast(site, team, {dest, source, nelems, width}, root);                                      \
  }                                                                                                         \
  template <class T>                                                                                        \
  int do_collect##size(Site site, shmem_team_t team, T* dest, const T* source, size_t nelems) {             \
    return collect(site, team, {dest, source, nelems, width});                                              \
  }                                                                                                         \
  template <class T>                                                                                        \
  int do_fcollect##size(Site site, shmem_team_t team, T* dest, const T* source, size_t nelems) {            \
    return fcollect(site, team, {dest, source, nelems, width});                                             \
  }                                                                                                         \
  template <class T>                                                                                        \
  int do_alltoall##size(Site site, shmem_team_t team, T* dest, const T* source, size_t nelems) {            \
    return alltoall(site, team, {dest, source, nelems, width});                                             \
  }                                                                                                         \
  template <class T>                                                                                        \
  int do_alltoalls##size(Site site, shmem_team_t team, T* dest, const T* source, ptrdiff_t dst,             \
                         ptrdiff_t sst, size_t nelems) {                                                    \
    return alltoall(site, team, {dest, source, nelems, width}, dst, sst);                                   \
  }
WEFT_SHMEM_EXCHANGE_BODIES(, sizeof(T))
WEFT_SHMEM_EXCHANGE_BODIES(mem, 1)

#define WEFT_SHMEM_FOLD_BODY(routine, op, fold)                                              \
  template <class T>                                                                         \
  int do##routine(Site site, shmem_team_t team, T* dest, const T* source, size_t nelems) {   \
    return reduce(site, team, {dest, source, nelems, sizeof(T)}, op, element_of<T>(), fold); \
  }
#define WEFT_SHMEM_REDUCTION_BODIES(name, op)                                                         \
  WEFT_SHMEM_FOLD_BODY(name##_reduce, op, Fold::all)                                                  \
  template <class T>                                                                                  \
  void do##name##_to_all(Site site, T* dest, const T* source, int nreduce, int start, int log_stride, \
                         int size, T* /*work*/, long* sync) {                                         \
    reduce_to_all(site, {start, log_stride, size, sync}, dest, source, nreduce, op, element_of<T>()); \
  }
WEFT_SHMEM_REDUCTION_BODIES(_and, Op::bit_and)
WEFT_SHMEM_REDUCTION_BODIES(_or, Op::bit_or)
WEFT_SHMEM_REDUCTION_BODIES(_xor, Op::bit_xor)
WEFT_SHMEM_REDUCTION_BODIES(_max, Op::max)
WEFT_SHMEM_REDUCTION_BODIES(_min, Op::min)
WEFT_SHMEM_REDUCTION_BODIES(_sum, Op::sum)
WEFT_SHMEM_REDUCTION_BODIES(_prod, Op::product)
WEFT_SHMEM_FOLD_BODY(_sum_inscan, Op::sum, Fold::inclusive_scan)
WEFT_SHMEM_FOLD_BODY(_sum_exscan, Op::sum, Fold::exclusive_scan)

int synchronize(Site site, Members members) {
  return among(site, members, [](spml::Team& team) { team.sync(); });
}

}  // namespace

WEFT_SHMEM(void, shmem_barrier_all, void) {
  guarded(Site{}, [](Spml& spml) { spml.barrier(); });
}

WEFT_SHMEM(void, shmem_barrier, int PE_start, int logPE_stride, int PE_size, long* pSync) {
  guarded(Site{}, [&](Spml& spml) {
    spml.context().quiet();
    if (spml::Team* team = active_team(spml, {PE_start, logPE_stride, PE_size, pSync})) team->sync();
  });
}

WEFT_SHMEM(void, shmem_sync_all, void) { synchronize(Site{}, SHMEM_TEAM_WORLD); }
WEFT_SHMEM(int, shmem_team_sync, shmem_team_t team) { return synchronize(Site{}, team); }

WEFT_SHMEM(void, shmem_sync, int PE_start, int logPE_stride, int PE_size, long* pSync) {
  synchronize(Site{}, ActiveSet{PE_start, logPE_stride, PE_size, pSync});
}

WEFT_SHMEM_RMA_NAMES(WEFT_SHMEM_EXCHANGES, WEFT_SHMEM_DEFINE)
WEFT_SHMEM_EXCHANGES_OF(WEFT_SHMEM_DEFINE, void, , mem)
WEFT_SHMEM_REDUCTION_FAMILY(_NAMES, WEFT_SHMEM_DEFINE)
WEFT_SHMEM_TO_ALL_FAMILY(WEFT_SHMEM_DEFINE)

// clang-format off
#define WEFT_SHMEM_ON_ACTIVE_SET(name, bits, body, parameters, ...)                                    \
  WEFT_SHMEM(void, shmem_##name##bits, void* dest, const void* source, WEFT_SHMEM_LIST parameters,     \
             int PE_start, int logPE_stride, int PE_size, long* pSync) {                               \
    body(Site{}, ActiveSet{PE_start, logPE_stride, PE_size, pSync}, {dest, source, nelems, (bits) / 8} \
         __VA_OPT__(,) __VA_ARGS__);                                                                   \
  }
#define WEFT_SHMEM_ACTIVE_SET_EXCHANGES(bits)                                                 \
  WEFT_SHMEM_ON_ACTIVE_SET(broadcast, bits, broadcast, (size_t nelems, int PE_root), PE_root) \
  WEFT_SHMEM_ON_ACTIVE_SET(collect, bits, collect, (size_t nelems))                           \
  WEFT_SHMEM_ON_ACTIVE_SET(fcollect, bits, fcollect, (size_t nelems))                         \
  WEFT_SHMEM_ON_ACTIVE_SET(alltoall, bits, alltoall, (size_t nelems))                         \
  WEFT_SHMEM_ON_ACTIVE_SET(alltoalls, bits, alltoall, (ptrdiff_t dst, ptrdiff_t sst, size_t nelems), dst, sst)
// clang-format on
WEFT_SHMEM_ACTIVE_SET_EXCHANGES(32)
WEFT_SHMEM_ACTIVE_SET_EXCHANGES(64)

}  // namespace weft::shmem
