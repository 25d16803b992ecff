// Puts and gets. Each untyped body tries the direct map, and leaves everything else to the context.
#include <bit>

#include "api/shmem/entry.hpp"
#include "runtime/runs.hpp"

namespace weft::shmem {
namespace {

using spml::saturating_product;

[[gnu::noinline]] void put_slowly(void* dest, const void* source, size_t bytes, int pe, Site site,
                                  Completion completion) {
  on_context(site, [&](spml::Context& context) { context.put(dest, source, bytes, pe, completion); });
}

[[gnu::noinline]] void get_slowly(void* dest, const void* source, size_t bytes, int pe, Site site,
                                  Completion completion) {
  on_context(site, [&](spml::Context& context) { context.get(dest, source, bytes, pe, completion); });
}

template <Completion completion>
[[gnu::noinline]] void put_bytes(void* dest, const void* source, size_t bytes, int pe, Site site) {
  const int world_pe = site.world_pe(pe);
  std::byte* mapped = direct_map.find(dest, bytes, world_pe);
  if (!mapped || !source) return put_slowly(dest, source, bytes, pe, site, completion);
  copy_bytes(mapped, source, bytes);
  after_store(dest, bytes, world_pe);
}

template <Completion completion>
[[gnu::noinline]] void get_bytes(void* dest, const void* source, size_t bytes, int pe, Site site) {
  const std::byte* mapped = direct_map.find(source, bytes, site.world_pe(pe));
  if (!mapped || !dest) return get_slowly(dest, source, bytes, pe, site, completion);
  copy_bytes(dest, mapped, bytes);
  spml::order_loads();
}

// Single values stay in registers on the fast path.
template <class Word>
[[gnu::noinline]] void put_word_slowly(void* dest, Word value, int pe, Site site) {
  put_slowly(dest, &value, sizeof value, pe, site, Completion::at_return);
}

template <class Word>
[[gnu::noinline]] Word get_word_slowly(const void* source, int pe, Site site) {
  Word value = 0;
  get_slowly(&value, source, sizeof value, pe, site, Completion::at_return);
  return value;
}

template <class Word>
[[gnu::noinline]] void put_word(void* dest, Word value, int pe, Site site) {
  const int world_pe = site.world_pe(pe);
  Word* mapped = direct_map.find_word<Word>(dest, world_pe);
  if (!mapped) return put_word_slowly(dest, value, pe, site);
  __atomic_store_n(mapped, value, __ATOMIC_RELAXED);
  after_store(dest, sizeof value, world_pe);
}

template <class Word>
[[gnu::noinline]] Word get_word(const void* source, int pe, Site site) {
  const Word* mapped = direct_map.find_word<Word>(source, site.world_pe(pe));
  return mapped ? spml::load_word(mapped) : get_word_slowly<Word>(source, pe, site);
}

template <class T>
void do_p(Site site, T* dest, T value, int pe) {
  if constexpr (sizeof value <= 8) {
    put_word(dest, std::bit_cast<WordOf<T>>(value), pe, site);
  } else {
    // A long double has padding, which must not travel uninitialized.
    T padded;
    std::memset(&padded, 0, sizeof padded);
    *static_cast<volatile T*>(&padded) = value;
    put_bytes<Completion::at_return>(dest, &padded, sizeof padded, pe, site);
  }
}

template <class T>
T do_g(Site site, const T* source, int pe) {
  if constexpr (sizeof(T) <= 8) {
    return std::bit_cast<T>(get_word<WordOf<T>>(source, pe, site));
  } else {
    T value{};
    get_bytes<Completion::at_return>(&value, source, sizeof value, pe, site);
    return value;
  }
}

// A product that overflows gives a stride that no area holds.
ptrdiff_t stride_in_bytes(ptrdiff_t stride, size_t width) {
  ptrdiff_t bytes = 0;
  return __builtin_mul_overflow(stride, width, &bytes) ? PTRDIFF_MAX : bytes;
}

[[gnu::noinline]] void put_blocks(Site site, size_t width, void* dest, const void* source, ptrdiff_t dst,
                                  ptrdiff_t sst, size_t bsize, size_t nblocks, int pe) {
  const spml::Strides strides{nblocks, saturating_product(bsize, width), stride_in_bytes(sst, width),
                              stride_in_bytes(dst, width)};
  const spml::Footprint footprint(nblocks, strides.block_bytes, strides.remote_stride_bytes);
  const int world_pe = site.world_pe(pe);
  std::byte* mapped = direct_map.find(footprint.start(dest), footprint.bytes, world_pe);
  if (!mapped || !source)
    return on_context(site, [&](spml::Context& context) { context.put_strided(dest, source, strides, pe); });
  copy_strided(mapped + footprint.lead_bytes, strides.remote_stride_bytes, source, strides.local_stride_bytes,
               nblocks, strides.block_bytes);
  after_store(footprint.start(dest), footprint.bytes, world_pe);
}

[[gnu::noinline]] void get_blocks(Site site, size_t width, void* dest, const void* source, ptrdiff_t dst,
                                  ptrdiff_t sst, size_t bsize, size_t nblocks, int pe) {
  const spml::Strides strides{nblocks, saturating_product(bsize, width), stride_in_bytes(dst, width),
                              stride_in_bytes(sst, width)};
  const spml::Footprint footprint(nblocks, strides.block_bytes, strides.remote_stride_bytes);
  const std::byte* mapped = direct_map.find(footprint.start(source), footprint.bytes, site.world_pe(pe));
  if (!mapped || !dest)
    return on_context(site, [&](spml::Context& context) { context.get_strided(dest, source, strides, pe); });
  copy_strided(dest, strides.local_stride_bytes, mapped + footprint.lead_bytes, strides.remote_stride_bytes,
               nblocks, strides.block_bytes);
  spml::order_loads();
}

[[gnu::noinline]] void put_and_signal(Site site, void* dest, const void* source, size_t bytes,
                                      uint64_t* sig_addr, uint64_t signal, int sig_op, int pe,
                                      Completion completion) {
  const int world_pe = site.world_pe(pe);
  std::byte* data = direct_map.find(dest, bytes, world_pe);
  auto* flag = direct_map.find_word<uint64_t>(sig_addr, world_pe);
  const bool adds = sig_op == SHMEM_SIGNAL_ADD;
  const bool known_op = adds || sig_op == SHMEM_SIGNAL_SET;
  if (data && flag && source && known_op) {
    copy_bytes(data, source, bytes);
    if (adds) {
      __atomic_fetch_add(flag, signal, __ATOMIC_RELEASE);
    } else {
      __atomic_store_n(flag, signal, __ATOMIC_RELEASE);
    }
    return after_store(sig_addr, sizeof signal, world_pe);
  }
  on_context(site, [&](spml::Context& context) {
    if (!known_op) fail(Errc::invalid, "sig_op %d is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD", sig_op);
    const Atomic update{adds ? AtomicOp::add : AtomicOp::swap, sizeof signal, signal};
    context.put_and_signal(dest, source, bytes, sig_addr, update, pe, completion);
  });
}

// The routines of the typed family, where `size` is empty and T gives the width, or those of one size.
#define WEFT_SHMEM_CONTIGUOUS_BODIES(size, width, suffix, completion)                                        \
  template <class T>                                                                                         \
  void do_put##size##suffix(Site site, T* dest, const T* source, size_t nelems, int pe) {                    \
    put_bytes<completion>(dest, source, saturating_product(nelems, width), pe, site);                        \
  }                                                                                                          \
  template <class T>                                                                                         \
  void do_get##size##suffix(Site site, T* dest, const T* source, size_t nelems, int pe) {                    \
    get_bytes<completion>(dest, source, saturating_product(nelems, width), pe, site);                        \
  }                                                                                                          \
  template <class T>                                                                                         \
  void do_put##size##_signal##suffix(Site site, T* dest, const T* source, size_t nelems, uint64_t* sig_addr, \
                                     uint64_t signal, int sig_op, int pe) {                                  \
    put_and_signal(site, dest, source, saturating_product(nelems, width), sig_addr, signal, sig_op, pe,      \
                   completion);                                                                              \
  }
#define WEFT_SHMEM_STRIDED_BODIES(way, size, width)                                                      \
  template <class T>                                                                                     \
  void do_i##way##size(Site site, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, \
                       int pe) {                                                                         \
    way##_blocks(site, width, dest, source, dst, sst, 1, nelems, pe);                                    \
  }                                                                                                      \
  template <class T>                                                                                     \
  void do_ib##way##size(Site site, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, \
                        size_t nblocks, int pe) {                                                        \
    way##_blocks(site, width, dest, source, dst, sst, bsize, nblocks, pe);                               \
  }
#define WEFT_SHMEM_RMA_BODIES(size, width)                              \
  WEFT_SHMEM_CONTIGUOUS_BODIES(size, width, , Completion::at_return)    \
  WEFT_SHMEM_CONTIGUOUS_BODIES(size, width, _nbi, Completion::at_quiet) \
  WEFT_SHMEM_STRIDED_BODIES(put, size, width)                           \
  WEFT_SHMEM_STRIDED_BODIES(get, size, width)

WEFT_SHMEM_RMA_BODIES(, sizeof(T))
WEFT_SHMEM_RMA_BODIES(mem, 1)
WEFT_SHMEM_RMA_BODIES(8, 1)
WEFT_SHMEM_RMA_BODIES(16, 2)
WEFT_SHMEM_RMA_BODIES(32, 4)
WEFT_SHMEM_RMA_BODIES(64, 8)
WEFT_SHMEM_RMA_BODIES(128, 16)

}  // namespace

WEFT_SHMEM_RMA_FAMILY(_NAMES, WEFT_SHMEM_DEFINE_WITH_CTX)
WEFT_SHMEM_UNTYPED_RMA(WEFT_SHMEM_DEFINE_WITH_CTX, mem)
WEFT_SHMEM_SIZED_RMA(WEFT_SHMEM_DEFINE_WITH_CTX, 8)
WEFT_SHMEM_SIZED_RMA(WEFT_SHMEM_DEFINE_WITH_CTX, 16)
WEFT_SHMEM_SIZED_RMA(WEFT_SHMEM_DEFINE_WITH_CTX, 32)
WEFT_SHMEM_SIZED_RMA(WEFT_SHMEM_DEFINE_WITH_CTX, 64)
WEFT_SHMEM_SIZED_RMA(WEFT_SHMEM_DEFINE_WITH_CTX, 128)

}  // namespace weft::shmem
