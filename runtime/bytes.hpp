#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "runtime/error.hpp"

namespace weft {

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;
inline constexpr std::size_t GiB = 1024 * MiB;

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step * step;
}

// Whether [offset, offset + bytes) lies in [0, size), with no overflow.
constexpr bool fits(std::uint64_t offset, std::uint64_t bytes, std::uint64_t size) {
  return offset <= size && bytes <= size - offset;
}

template <class T>
ConstBytes bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return std::as_bytes(std::span(&value, 1));
}

// Removes a T from the front of bytes that came from a peer.
template <class T>
T take(ConstBytes& bytes) {
  if (bytes.size() < sizeof(T)) [[unlikely]]
    fail(Errc::protocol, "a message of %zu bytes is too short for its header", bytes.size());
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  bytes = bytes.subspan(sizeof(T));
  return value;
}

// memcpy uses the string instruction only past this size.
inline constexpr std::size_t max_short_copy_bytes = 2 * KiB;
// A strong one pays sooner where another CPU may hold the target.
inline constexpr std::size_t max_short_outgoing_bytes = 768;
void copy_long(std::byte* to, const std::byte* from, std::size_t size);
// Starts to take the lines that an outgoing copy of `size` bytes is about to fill, where that helps it.
void prepare_to_fill(std::byte* to, std::size_t size);

// memcpy that takes null with a size of zero, and moves a single word with one store and no call. The
// library's may store a word twice, and so undo the write of a reader that has already seen the first.
inline void copy_bytes(void* to, const void* from, std::size_t size,
                       std::size_t max_short_bytes = max_short_copy_bytes) {
  if (size == 8) {
    std::memcpy(to, from, 8);
  } else if (size == 4) {
    std::memcpy(to, from, 4);
  } else if (size == 2) {
    std::memcpy(to, from, 2);
  } else if (size > max_short_bytes) {
    copy_long(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), size);
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

}  // namespace weft
