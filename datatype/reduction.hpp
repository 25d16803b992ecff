// Reductions work on packed data at any alignment, so whoever moves the data needs no type map.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "datatype/datatype.hpp"

namespace weft {

// clang-format off
enum class Op : std::uint8_t {
  sum, product, min, max, bit_and, bit_or, bit_xor, logical_and, logical_or, logical_xor, min_loc, max_loc,
  replace,  // gives the left operand
  no_op,    // gives the right operand
};
// clang-format on
inline constexpr std::size_t op_kinds = static_cast<std::size_t>(Op::no_op) + 1;

// out[i] = left[i] op right[i] over a whole number of packed elements. `out` may be either operand, and
// overlaps them in no other way.
using Kernel = void (*)(const void* left, const void* right, void* out, std::size_t bytes);

// Null if the operation is not defined for the element. Values from the wire may be passed unchecked.
Kernel find_kernel(Op op, Element element);

// The program's own operation. `call` makes inout[i] = in[i] op inout[i], for at most INT_MAX items laid out
// as in memory.
struct UserFunction {
  void (*call)(const UserFunction& self, void* in, void* inout, std::size_t count) = nullptr;
  void (*function)() = nullptr;  // the rest are for `call`
  std::uintptr_t type_handle = 0;
  std::shared_ptr<void> type_lease;  // keeps that handle valid
  std::shared_ptr<void> state;
};

// An operation bound to a type. Copy and destroy one that has a user function only inside an Engine::Call.
class Reduction {
 public:
  Reduction() = default;
  // Throws Errc::invalid if the operation is not defined for the element.
  Reduction(Op op, Element element);
  Reduction(Kernel kernel, Element element) : kernel_(kernel), unit_bytes_(element_bytes(element)) {}
  Reduction(const UserFunction& user, bool commutative, const Datatype& type)
      : unit_bytes_(type.size() ? type.size() : 1), commutative_(commutative), user_(user), type_(&type) {}

  // Data may be split at multiples of this, which is never zero.
  std::size_t unit_bytes() const { return unit_bytes_; }
  Kernel kernel() const { return kernel_; }
  bool commutative() const { return commutative_; }
  // The helper thread must not apply such a one. Give it operands aligned as the program's type would be.
  bool runs_user_code() const { return kernel_ == nullptr; }

  // out = left op right, as for a Kernel. The left operand is the lower ranks'.
  void apply(const void* left, const void* right, void* out, std::size_t bytes) const {
    if (kernel_) [[likely]]
      return kernel_(left, right, out, bytes);
    apply_user(left, right, out, bytes);
  }
  // inout = in op inout
  void apply(const void* in, void* inout, std::size_t bytes) const { apply(in, inout, inout, bytes); }

 private:
  void apply_user(const void* left, const void* right, void* out, std::size_t bytes) const;

  Kernel kernel_ = nullptr;
  std::size_t unit_bytes_ = 1;
  bool commutative_ = true;
  UserFunction user_;
  Ref<const Datatype> type_;
};

}  // namespace weft
