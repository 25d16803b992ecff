// The kinds of value that reductions and external32 tell apart.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace weft {

// Each entry is X(name, packed bytes). A pair is a value and then an index, with no padding between or after.
// clang-format off
#define WEFT_ELEMENTS(X)                                                                              \
  X(mixed, 0) /* not one kind */                                                                      \
  X(opaque, 1) X(byte, 1) X(wide_char, sizeof(wchar_t))                                               \
  X(int8, 1) X(int16, 2) X(int32, 4) X(int64, 8) X(int128, 16)                                        \
  X(uint8, 1) X(uint16, 2) X(uint32, 4) X(uint64, 8)                                                  \
  X(logical8, 1) X(logical16, 2) X(logical32, 4) X(logical64, 8) X(logical128, 16)                    \
  X(bfloat16, 2)                                                                                      \
  X(float16, 2) X(float32, 4) X(float64, 8) X(float128, 16) X(long_double, sizeof(long double))       \
  X(complex_float16, 4) X(complex_float32, 8) X(complex_float64, 16) X(complex_float128, 32)          \
  X(complex_long_double, 2 * sizeof(long double))                                                     \
  X(short_int, 6) X(int_int, 8) X(long_int, sizeof(long) + 4) X(float_int, 8) X(double_int, 12)       \
  X(long_double_int, sizeof(long double) + 4) X(float_float, 8) X(double_double, 16)
// clang-format on

#define WEFT_ELEMENT_NAME(name, bytes) name,
enum class Element : std::uint8_t { WEFT_ELEMENTS(WEFT_ELEMENT_NAME) };
#undef WEFT_ELEMENT_NAME

#define WEFT_ELEMENT_BYTES(name, bytes) bytes,
inline constexpr std::uint8_t element_sizes[] = {WEFT_ELEMENTS(WEFT_ELEMENT_BYTES)};
#undef WEFT_ELEMENT_BYTES

inline constexpr std::size_t element_kinds = sizeof(element_sizes);

constexpr std::size_t element_bytes(Element element) { return element_sizes[static_cast<int>(element)]; }

constexpr bool is_signed_integer(Element e) { return e >= Element::int8 && e <= Element::int128; }
constexpr bool is_integer(Element e) { return e >= Element::int8 && e <= Element::uint64; }
constexpr bool is_logical(Element e) { return e >= Element::logical8 && e <= Element::logical128; }
constexpr bool is_complex(Element e) {
  return e >= Element::complex_float16 && e <= Element::complex_long_double;
}

using Quad [[gnu::mode(TF)]] = float;  // IEEE binary128

// The kind of an arithmetic type, a std::complex or a _Complex.
template <class T>
constexpr Element element_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return Element::logical8;
  } else if constexpr (std::is_integral_v<T>) {
    const Element narrowest = std::is_signed_v<T> ? Element::int8 : Element::uint8;
    return static_cast<Element>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? Element::float32 : sizeof(T) == 8 ? Element::float64 : Element::long_double;
  } else {
    return sizeof(T) == 8    ? Element::complex_float32
           : sizeof(T) == 16 ? Element::complex_float64
                             : Element::complex_long_double;
  }
}

}  // namespace weft
