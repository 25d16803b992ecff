// The predefined operations, for each kind of element.
#include <array>
#include <cmath>
#include <cstring>

#include "datatype/reduction.hpp"
#include "runtime/cpu.hpp"

namespace weft {
namespace {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

template <class T>
struct Complex {
  T real;
  T imaginary;
};

template <class Value, class Index>
struct [[gnu::packed]] Located {
  Value value;
  Index index;
};

// A 16-bit float, which is worked on as a double: that is wide enough for rounding twice to do no harm.
template <int fraction_bits>
struct ShortFloat {
  static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  static constexpr int infinity = 0x7fff >> fraction_bits << fraction_bits;

  ShortFloat() = default;
  ShortFloat(double value) : bits(std::signbit(value) << 15) {
    const double size = std::fabs(value);
    if (!std::isfinite(size)) {
      bits |= std::isnan(size) ? 0x7fff : infinity;
    } else if (size != 0) {
      const int exponent = std::max(std::ilogb(size), 1 - bias);
      const int fraction = std::nearbyint(std::ldexp(size, fraction_bits - exponent));
      bits |= std::min(((exponent + bias - 1) << fraction_bits) + fraction, infinity);
    }
  }
  operator double() const {
    const int size = bits & 0x7fff;
    const int exponent = std::max(size >> fraction_bits, 1);
    const int fraction = size - ((exponent - 1) << fraction_bits);
    const double value = size < infinity    ? std::ldexp(fraction, exponent - bias - fraction_bits)
                         : size == infinity ? INFINITY
                                            : NAN;
    return bits >> 15 ? -value : value;
  }

  std::uint16_t bits;
};

template <Op op, class T>
[[gnu::always_inline]] inline T combine(T a, T b) {
  if constexpr (op == Op::sum) return a + b;
  // The 1U keeps a narrow unsigned product from overflowing as an int.
  if constexpr (op == Op::product) return 1U * a * b;
  if constexpr (op == Op::min) return a < b ? a : b;
  if constexpr (op == Op::max) return a > b ? a : b;
  if constexpr (op == Op::bit_and) return a & b;
  if constexpr (op == Op::bit_or) return a | b;
  if constexpr (op == Op::bit_xor) return a ^ b;
  if constexpr (op == Op::logical_and) return (a != 0) & (b != 0);
  if constexpr (op == Op::logical_or) return (a | b) != 0;
  if constexpr (op == Op::logical_xor) return (a != 0) != (b != 0);
}

template <Op op, class T>
[[gnu::always_inline]] inline Complex<T> combine(Complex<T> a, Complex<T> b) {
  static_assert(op == Op::product);
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

template <Op op, class Value, class Index>
[[gnu::always_inline]] inline Located<Value, Index> combine(Located<Value, Index> a,
                                                            Located<Value, Index> b) {
  if (a.value == b.value) return a.index < b.index ? a : b;
  return (op == Op::min_loc ? a.value < b.value : a.value > b.value) ? a : b;
}

template <Op op, class T>
[[gnu::always_inline]] inline void combine_at(const void* left, const void* right, void* out, std::size_t i) {
  T a;
  T b;
  __builtin_memcpy(&a, static_cast<const char*>(left) + i * sizeof(T), sizeof(T));
  __builtin_memcpy(&b, static_cast<const char*>(right) + i * sizeof(T), sizeof(T));
  b = combine<op>(a, b);
#ifndef __clang__
  // So that a long double has the same bits wherever it is worked out.
  if constexpr (sizeof(T) > 8) __builtin_clear_padding(&b);
#endif
  __builtin_memcpy(static_cast<char*>(out) + i * sizeof(T), &b, sizeof(T));
}

template <Op op, class T>
WEFT_VECTORISED void vector_kernel(const void* left, const void* right, void* out, std::size_t bytes) {
  if (bytes == sizeof(T)) return combine_at<op, T>(left, right, out, 0);
  const std::size_t count = bytes / sizeof(T);
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (std::size_t i = 0; i < count; ++i) combine_at<op, T>(left, right, out, i);
}

template <Op op, class T>
void scalar_kernel(const void* left, const void* right, void* out, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes / sizeof(T); ++i) combine_at<op, T>(left, right, out, i);
}

void keep_left(const void* left, const void* /*right*/, void* out, std::size_t bytes) {
  if (out != left) copy_bytes(out, left, bytes);
}

void keep_right(const void* left, const void* right, void* out, std::size_t bytes) {
  keep_left(right, left, out, bytes);
}

class KernelTable {
  constexpr Kernel& slot(Op op, Element element) {
    return kernels[static_cast<int>(element)][static_cast<int>(op)];
  }

  template <class T, Op... ops>
  constexpr void define(Element element) {
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 8) {
      ((slot(ops, element) = vector_kernel<ops, T>), ...);
    } else {
      ((slot(ops, element) = scalar_kernel<ops, T>), ...);
    }
  }

  // Only comparisons care about the sign, and unsigned arithmetic wraps instead of being undefined.
  template <class T, class Unsigned>
  constexpr void integers(Element element, Element logical) {
    define<T, Op::min, Op::max>(element);
    define<Unsigned, Op::sum, Op::product, Op::bit_and, Op::bit_or, Op::bit_xor>(element);
    for (Element truth : {element, logical})
      define<Unsigned, Op::logical_and, Op::logical_or, Op::logical_xor>(truth);
  }

  template <class T>
  constexpr void floats(Element element, Element complex) {
    define<T, Op::sum, Op::product, Op::min, Op::max>(element);
    define<T, Op::sum>(complex);
    define<Complex<T>, Op::product>(complex);
  }

  template <class Value, class Index>
  constexpr void pairs(Element element) {
    define<Located<Value, Index>, Op::min_loc, Op::max_loc>(element);
  }

 public:
  constexpr KernelTable();

  std::array<std::array<Kernel, op_kinds>, element_kinds> kernels{};
};

constexpr KernelTable::KernelTable() {
  using enum Element;
  integers<std::int8_t, std::uint8_t>(int8, logical8);
  integers<std::int16_t, std::uint16_t>(int16, logical16);
  integers<std::int32_t, std::uint32_t>(int32, logical32);
  integers<std::int64_t, std::uint64_t>(int64, logical64);
  integers<Int128, Uint128>(int128, logical128);
  integers<std::uint8_t, std::uint8_t>(uint8, logical8);
  integers<std::uint16_t, std::uint16_t>(uint16, logical16);
  integers<std::uint32_t, std::uint32_t>(uint32, logical32);
  integers<std::uint64_t, std::uint64_t>(uint64, logical64);
  define<std::uint8_t, Op::bit_and, Op::bit_or, Op::bit_xor>(byte);
  define<ShortFloat<7>, Op::sum, Op::product, Op::min, Op::max>(bfloat16);
  floats<ShortFloat<10>>(float16, complex_float16);
  floats<float>(float32, complex_float32);
  floats<double>(float64, complex_float64);
  floats<Quad>(float128, complex_float128);
  floats<long double>(long_double, complex_long_double);
  pairs<short, int>(short_int);
  pairs<int, int>(int_int);
  pairs<long, int>(long_int);
  pairs<float, int>(float_int);
  pairs<double, int>(double_int);
  pairs<long double, int>(long_double_int);
  pairs<float, float>(float_float);
  pairs<double, double>(double_double);
  for (std::size_t kind = 1; kind < element_kinds; ++kind) {
    slot(Op::replace, static_cast<Element>(kind)) = keep_left;
    slot(Op::no_op, static_cast<Element>(kind)) = keep_right;
  }
}

constexpr KernelTable kernel_table;

}  // namespace

Kernel find_kernel(Op op, Element element) {
  const auto row = static_cast<std::size_t>(element);
  const auto column = static_cast<std::size_t>(op);
  return row < element_kinds && column < op_kinds ? kernel_table.kernels[row][column] : nullptr;
}

}  // namespace weft
