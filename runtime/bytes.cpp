#include "runtime/bytes.hpp"

#include <algorithm>

#include "runtime/cpu.hpp"

namespace weft {
namespace {

// Past this, memcpy has left a weak string instruction again.
constexpr std::size_t max_weak_string_bytes = 2 * MiB;

using Vector [[gnu::vector_size(32)]] = char;
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  Vector bytes;
};
constexpr std::size_t block_bytes = 4 * sizeof(Unaligned);

WEFT_VECTORISED void copy_vectors(std::byte* to, const std::byte* from, std::size_t size) {
  const auto copy_block = [&](std::size_t at) {
    const auto* in = reinterpret_cast<const Unaligned*>(from + at);
    auto* out = reinterpret_cast<Unaligned*>(to + at);
    const Vector first = in[0].bytes;
    const Vector second = in[1].bytes;
    const Vector third = in[2].bytes;
    const Vector fourth = in[3].bytes;
    out[0].bytes = first;
    out[1].bytes = second;
    out[2].bytes = third;
    out[3].bytes = fourth;
  };
  // The blocks between the first and the last fill whole cache lines.
  copy_block(0);
  const std::size_t last = size - block_bytes;
  for (std::size_t at = block_bytes - reinterpret_cast<std::uintptr_t>(to) % cache_line_bytes; at < last;
       at += block_bytes)
    copy_block(at);
  copy_block(last);
}

}  // namespace

void prepare_to_fill(std::byte* to, std::size_t size) {
  if (size > max_short_outgoing_bytes && string_copy() == StringCopy::strong) return;
  for (std::size_t at = 0; at < std::min(size, 4 * KiB); at += cache_line_bytes) prefetch_to_write(to + at);
}

void copy_long(std::byte* to, const std::byte* from, std::size_t size) {
  const StringCopy kind = string_copy();
  if (kind == StringCopy::strong) return copy_string(to, from, size);
  if (kind == StringCopy::weak && size > max_short_copy_bytes && size <= max_weak_string_bytes)
    return copy_vectors(to, from, size);
  std::memcpy(to, from, size);
}

}  // namespace weft
