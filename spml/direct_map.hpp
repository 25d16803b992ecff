// The fast path: where other PEs' symmetric memory lies in this address space. Any thread may read this
// without the engine. While it is all zero it finds nothing, and every call takes the slow path.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/bytes.hpp"
#include "runtime/cpu.hpp"

namespace weft::spml {

// Symmetric memory has two areas. An object lies at the same offset of the same area on every PE.
enum Area : std::uint8_t { heap_area, static_area };
inline constexpr std::array<Area, 2> areas{heap_area, static_area};

// The words that a PE has been waiting on for long enough that it may sleep, shown to the PEs of its host.
struct alignas(cache_line_bytes) Watch {
  std::atomic<std::uint64_t> begin;
  std::atomic<std::uint64_t> end;  // 0 if there are none
};

struct DirectMap {
  struct Range {
    std::uint64_t offset_of(const void* address) const {
      return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(base);
    }
    bool holds(const void* address, std::size_t bytes) const {
      return fits(offset_of(address), bytes, size.load(std::memory_order_relaxed));
    }

    std::byte* base = nullptr;
    std::atomic<std::size_t> size = 0;
    std::atomic<std::byte*>* base_by_pe = nullptr;  // null for a PE that is not mapped, or not yet
  };

  // The object on that PE, or null if it is not mapped or an argument is wrong.
  [[gnu::always_inline]] std::byte* find(const void* address, std::size_t bytes, int pe) const {
    if (static_cast<unsigned>(pe) >= pe_count) [[unlikely]]
      return nullptr;
    if (ranges[heap_area].holds(address, bytes)) return on_pe(ranges[heap_area], address, pe);
    if (ranges[static_area].holds(address, bytes)) return on_pe(ranges[static_area], address, pe);
    return nullptr;
  }

  // The same for an aligned word.
  template <class Word>
  [[gnu::always_inline]] Word* find_word(const void* address, int pe) const {
    if (reinterpret_cast<std::uintptr_t>(address) % sizeof(Word) != 0) [[unlikely]]
      return nullptr;
    return reinterpret_cast<Word*>(find(address, sizeof(Word), pe));
  }

  // Whether a store to a PE that find() has answered for may have to wake it.
  bool watching(int pe) const { return watches[pe].end.load(std::memory_order_relaxed) != 0; }

  std::array<Range, areas.size()> ranges;
  Watch* watches = nullptr;  // by PE
  unsigned pe_count = 0;
  // How often a wait looks at its word alone before it starts to drive the transports.
  std::atomic<unsigned> spins = 0;

 private:
  [[gnu::always_inline]] static std::byte* on_pe(const Range& range, const void* address, int pe) {
    std::byte* base = range.base_by_pe[pe].load(std::memory_order_acquire);
    return base ? base + range.offset_of(address) : nullptr;
  }
};

// Follows a blocking get through a mapping, so that the program's later loads and stores cannot pass it.
inline void order_loads() { std::atomic_thread_fence(std::memory_order_acquire); }

// Too large for any area if it overflows.
constexpr std::size_t saturating_product(std::size_t count, std::size_t size) {
  std::size_t product = 0;
  return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

}  // namespace weft::spml
