// All that is particular to one instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#include <emmintrin.h>
#endif

// Compiles a function once for each vector width; the loader picks one. ThreadSanitizer cannot run that
// early.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define WEFT_VECTORISED [[gnu::target_clones("avx2", "default"), gnu::optimize("O3")]]
#else
#define WEFT_VECTORISED
#endif

namespace weft {

inline constexpr std::size_t cache_line_bytes = 64;

// One turn of a spin loop.
inline void cpu_relax() {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Starts to take a cache line from whichever CPU has it.
inline void prefetch_to_write(const std::byte* line) {
#if defined(__x86_64__)
  asm volatile("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// The kernel copies with the string instruction. memcpy does so between sizes that depend on its version.
enum class StringCopy : std::uint8_t {
  ordinary,
  weak,    // AMD before Zen 5: a loop of vectors is as fast or faster
  strong,  // from Zen 5: it does not fetch the lines that it fills, which another CPU may hold
};

inline StringCopy string_copy() {
#if defined(__x86_64__)
  static const StringCopy kind = [] {
    if (!__builtin_cpu_is("amd")) return StringCopy::ordinary;
    std::array<unsigned, 4> words{};
    __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]);
    constexpr unsigned zen_5_extended_family = 0xb;
    return (words[0] >> 20 & 0xff) < zen_5_extended_family ? StringCopy::weak : StringCopy::strong;
  }();
  return kind;
#else
  return StringCopy::ordinary;
#endif
}

inline void copy_string(std::byte* to, const std::byte* from, std::size_t size) {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
  std::memcpy(to, from, size);
#endif
}

// Copies past this CPU's caches, for a reader that does not share them. `to` is aligned to 16 bytes.
inline void copy_uncached(std::byte* to, const std::byte* from, std::size_t size) {
  std::size_t done = 0;
#if defined(__x86_64__)
  for (; done + 16 <= size; done += 16) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, size - done);
}

}  // namespace weft
