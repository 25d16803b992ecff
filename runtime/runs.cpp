#include "runtime/runs.hpp"

#include <cstring>

#include "runtime/bytes.hpp"

namespace weft {
namespace {

struct Blocks {
  std::byte* to;
  std::int64_t to_stride;
  const std::byte* from;
  std::int64_t from_stride;
  std::size_t count;

  template <class Move>
  [[gnu::always_inline]] void each(Move move) {
#pragma GCC unroll 4
    for (; count != 0; --count, to = displaced(to, to_stride), from = displaced(from, from_stride))
      move(to, from);
  }

  template <std::size_t bytes>
  [[gnu::always_inline]] void copy_exactly() {
    each([](std::byte* out, const std::byte* in) { std::memcpy(out, in, bytes); });
  }

  // Two overlapping moves copy any size from `width` to twice that.
  template <std::size_t width>
  [[gnu::always_inline]] void copy_ends(std::size_t bytes) {
    each([tail = bytes - width](std::byte* out, const std::byte* in) {
      std::memcpy(out, in, width);
      std::memcpy(out + tail, in + tail, width);
    });
  }
};

}  // namespace

void copy_strided(void* to, std::int64_t to_stride, const void* from, std::int64_t from_stride,
                  std::size_t count, std::size_t bytes) {
  if (to_stride == from_stride && to_stride == static_cast<std::int64_t>(bytes))
    return copy_bytes(to, from, count * bytes);
  Blocks blocks{static_cast<std::byte*>(to), to_stride, static_cast<const std::byte*>(from), from_stride,
                count};
  switch (bytes) {
    case 0: return;
    case 1: return blocks.copy_exactly<1>();
    case 2: return blocks.copy_exactly<2>();
    case 4: return blocks.copy_exactly<4>();
    case 8: return blocks.copy_exactly<8>();
    case 16: return blocks.copy_exactly<16>();
    default: break;
  }
  if (bytes < 4) return blocks.copy_ends<2>(bytes);
  if (bytes < 8) return blocks.copy_ends<4>(bytes);
  if (bytes < 16) return blocks.copy_ends<8>(bytes);
  if (bytes <= 32) return blocks.copy_ends<16>(bytes);
  if (bytes <= 64) return blocks.copy_ends<32>(bytes);
  blocks.each([bytes](std::byte* out, const std::byte* in) { copy_bytes(out, in, bytes); });
}

}  // namespace weft
