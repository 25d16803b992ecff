// Open MPI's OpenSHMEM. Most of its routines are Weft's as they stand; here are those whose constants differ,
// and the names that Open MPI adds. They are in libmpi.so.40, which alone is sure to be searched before
// Weft's library.
#include <dlfcn.h>
#include <pshmem.h>

#include "api/mpi/foreign.hpp"

namespace {

int comparison_in(int cmp) {
  constexpr int own[] = {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT, SHMEM_CMP_LE, SHMEM_CMP_LT, SHMEM_CMP_GE};
  return cmp >= 0 && cmp < 6 ? own[cmp] : cmp == 6 ? 0 : cmp;
}

int signal_operation_in(int sig_op) {
  return sig_op == 1 ? SHMEM_SIGNAL_SET : sig_op == 2 ? SHMEM_SIGNAL_ADD : sig_op ? sig_op : -1;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

shmem_ctx_t oshmem_ctx_default = SHMEM_CTX_DEFAULT;
shmem_team_t oshmem_team_world = SHMEM_TEAM_WORLD;
shmem_team_t oshmem_team_shared = SHMEM_TEAM_SHARED;

// clang-format off
#define WEFT_DEFINE(R, name, parameters, ...) \
  R name parameters __attribute__((weak, alias("p" #name))); \
  R p##name parameters { __VA_ARGS__; }
#define WEFT_CONVERTING(conversion, R, name, parameters, arguments) \
  WEFT_DEFINE(R, name, parameters, \
    static const auto own = reinterpret_cast<decltype(&p##name)>(dlsym(RTLD_NEXT, "p" #name)); \
    conversion; \
    return own arguments)

#define WEFT_COMPARING(R, N, routine, parameters, arguments) \
  WEFT_CONVERTING(cmp = comparison_in(cmp), R, shmem##N##routine, parameters, arguments)
#define WEFT_WAITS(F, T, N) \
  F(void, N, _wait_until, (T* ivar, int cmp, T value), (ivar, cmp, value)) \
  F(int, N, _test, (T* ivar, int cmp, T value), (ivar, cmp, value)) \
  WEFT_SHMEM_SET_WAITS(F, T, N)
WEFT_SHMEM_WAIT_NAMES(WEFT_WAITS, WEFT_COMPARING)
WEFT_COMPARING(void, , _wait_until, (long* ivar, int cmp, long value), (ivar, cmp, value))
WEFT_COMPARING(uint64_t, _signal, _wait_until, (uint64_t* ivar, int cmp, uint64_t value), (ivar, cmp, value))

#define WEFT_SIGNALLING(R, N, routine, parameters, arguments) \
  WEFT_CONVERTING(sig_op = signal_operation_in(sig_op), R, shmem##N##routine, parameters, arguments) \
  WEFT_CONVERTING(sig_op = signal_operation_in(sig_op), R, shmem_ctx##N##routine, \
                  (shmem_ctx_t ctx, WEFT_SHMEM_LIST parameters), (ctx, WEFT_SHMEM_LIST arguments))
#define WEFT_SIGNALS(element, T, N) \
  WEFT_SHMEM_SIGNALLING(WEFT_SIGNALLING, T, N, _put##element##_signal) \
  WEFT_SHMEM_SIGNALLING(WEFT_SIGNALLING, T, N, _put##element##_signal_nbi)
WEFT_SHMEM_RMA_NAMES(WEFT_SIGNALS, )
WEFT_SIGNALS(mem, void, ) WEFT_SIGNALS(8, void, ) WEFT_SIGNALS(16, void, ) WEFT_SIGNALS(32, void, )
WEFT_SIGNALS(64, void, ) WEFT_SIGNALS(128, void, )

// Bitwise routines on signed types, and shmemx_ names by size. WEFT_AS gives each type's other name.
#define WEFT_AS_uint _int
#define WEFT_AS_ulong _long
#define WEFT_AS_ulonglong _longlong
#define WEFT_AS_short x_int16
#define WEFT_AS_int x_int32
#define WEFT_AS_long x_int64
#define WEFT_AS_uint32 x_uint32
#define WEFT_AS_uint64 x_uint64
#define WEFT_AS_int32 x_int32
#define WEFT_AS_int64 x_int64
#define WEFT_NAMED(R, prefix, N, routine, ...) WEFT_DEFINE(R, prefix##N##routine, __VA_ARGS__)
#define WEFT_EXPANDED(...) WEFT_NAMED(__VA_ARGS__)
#define WEFT_RENAMED(R, N, routine, parameters, arguments) \
  WEFT_EXPANDED(R, shmem, WEFT_AS##N, routine, parameters, return pshmem##N##routine arguments)
#define WEFT_RENAMED_WITH_CTX(R, N, routine, parameters, arguments) \
  WEFT_RENAMED(R, N, routine, parameters, arguments) \
  WEFT_EXPANDED(R, shmem_ctx, WEFT_AS##N, routine, (shmem_ctx_t ctx, WEFT_SHMEM_LIST parameters), \
                return pshmem_ctx##N##routine(ctx, WEFT_SHMEM_LIST arguments))
#define WEFT_SIGNED(T, N) \
  WEFT_SHMEM_BITWISE_ATOMICS(WEFT_RENAMED_WITH_CTX, T, N) WEFT_SHMEM_LOGIC_REDUCTIONS(WEFT_RENAMED, T, N)
WEFT_SIGNED(unsigned, _uint) WEFT_SIGNED(unsigned long, _ulong) WEFT_SIGNED(unsigned long long, _ulonglong)
#define WEFT_SIZED(F, T, N) \
  WEFT_SHMEM_UPDATE(F, T, N, void, _p) F(T, N, _g, (const T* source, int pe), (source, pe)) \
  WEFT_SHMEM_LOGIC_TO_ALL(F, T, N) WEFT_SHMEM_ORDER_TO_ALL(F, T, N) WEFT_SHMEM_SUM_TO_ALL(F, T, N) \
  F(void, N, _wait, (T* ivar, T value), (ivar, value)) \
  F(void, N, _wait_until, (T* ivar, int cmp, T value), (ivar, cmp, value))
#define WEFT_WORDS(F, T, N) WEFT_SIZED(F, T, N) WEFT_SHMEM_OLD_EXTENDED_ATOMICS(F, T, N) WEFT_SHMEM_OLD_ATOMICS(F, T, N)
WEFT_SIZED(WEFT_RENAMED, short, _short) WEFT_WORDS(WEFT_RENAMED, int, _int) WEFT_WORDS(WEFT_RENAMED, long, _long)
WEFT_SHMEM_BITWISE_ATOMICS(WEFT_RENAMED, int32_t, _int32) WEFT_SHMEM_BITWISE_ATOMICS(WEFT_RENAMED, int64_t, _int64)
WEFT_SHMEM_BITWISE_ATOMICS(WEFT_RENAMED, uint32_t, _uint32) WEFT_SHMEM_BITWISE_ATOMICS(WEFT_RENAMED, uint64_t, _uint64)

WEFT_DEFINE(int, my_pe, (), return pshmem_my_pe())
WEFT_DEFINE(int, num_pes, (), return pshmem_n_pes())
WEFT_DEFINE(void, shmem_sync_deprecated, (int start, int log_stride, int size, long* sync),
            (pshmem_sync)(start, log_stride, size, sync))
WEFT_DEFINE(void, shmemx_alltoall_global_nb, (), weft::mpi::weft_refuse(MPI_COMM_NULL, "shmemx_alltoall_global_nb"))
// clang-format on
}
#pragma GCC visibility pop
