// Blocks of memory at a fixed stride.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

// base + offset, also where the base is null and the offset is an absolute address.
inline std::byte* displaced(const void* base, std::int64_t offset) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) + offset);
}

// `count` blocks of `bytes` each, the first at `offset` from the buffer's base and the rest `stride` apart.
struct Run {
  std::int64_t offset;
  std::int64_t stride;
  std::size_t count;
  std::size_t bytes;
};

// Copies `count` blocks of `bytes` each. Either side is packed if its stride equals `bytes`.
void copy_strided(void* to, std::int64_t to_stride, const void* from, std::int64_t from_stride,
                  std::size_t count, std::size_t bytes);

}  // namespace weft
