// What an operation does to window memory, whether its origin has that mapped or its target acts for it.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "datatype/reduction.hpp"
#include "osc/control.hpp"
#include "transport/atomic.hpp"
#include "transport/memory_wire.hpp"

namespace weft::osc {

constexpr bool is_word_size(std::size_t bytes) {
  return bytes == 8 || bytes == 4 || bytes == 2 || bytes == 1;
}

enum class Action : std::uint8_t {
  put,
  get,
  accumulate,
  get_accumulate,
  compare_swap,  // the operand is the new value and then the one to compare with
};

struct Operation {
  bool is_atomic() const { return action >= Action::accumulate; }
  bool fetches() const { return action == Action::get || action == Action::get_accumulate || is_compare(); }
  bool is_compare() const { return action == Action::compare_swap; }
  bool is_one_word(std::size_t bytes) const { return is_word_size(bytes) && bytes == element_bytes(element); }
  // How much the origin supplies for `bytes` of the target's.
  std::size_t operand_bytes(std::size_t bytes) const {
    if (action == Action::get || (is_atomic() && op == Op::no_op)) return 0;
    return is_compare() ? 2 * bytes : bytes;
  }

  Action action;
  Op op = Op::replace;
  Element element = Element::byte;
};

using rma::max_piece_bytes;

// Applies a piece of an accumulate, of whole elements, to the `runs` from `base`. Operand and result are
// packed. `contended` is null where nobody else can be updating that memory.
void apply(const Operation& operation, std::byte* base, std::span<const Run> runs, const std::byte* operand,
           std::byte* result, Control* contended);

// Cuts the first `bytes` of a buffer into pieces. The offsets of their runs are addresses in that buffer's
// space.
class Pieces {
 public:
  Pieces(const Buffer& whole, std::size_t bytes, Element element)
      : whole_(whole), total_bytes_(bytes), unit_bytes_(element_bytes(element)) {}

  // Moves on to the first or next piece, if there is one.
  bool next();

  std::size_t offset() const { return offset_; }
  std::size_t bytes() const { return bytes_; }
  std::span<const Run> runs() const { return {runs_.data(), run_count_}; }

 private:
  void walk();

  Buffer whole_;
  std::size_t total_bytes_;
  std::size_t unit_bytes_;
  std::size_t offset_ = 0;
  std::size_t bytes_ = 0;
  std::size_t guess_bytes_ = max_piece_bytes - 3 * sizeof(Run);
  std::size_t run_count_ = 0;
  std::array<Run, rma::max_piece_runs> runs_;
};

template <class Word>
[[gnu::always_inline]] inline bool try_one_instruction(const Operation& operation, std::byte* element,
                                                       const void* operand, const void* compare,
                                                       void* result) {
  if (reinterpret_cast<std::uintptr_t>(element) % sizeof(Word) != 0) return false;
  const auto word_at = [](const void* bytes) {
    Word value;
    std::memcpy(&value, bytes, sizeof(Word));
    return value;
  };
  auto* word = reinterpret_cast<Word*>(element);
  Word old;
  if (operation.is_compare()) {
    old = apply_atomic(word, AtomicOp::compare_swap, word_at(operand), word_at(compare));
  } else if (operation.op == Op::sum && is_integer(operation.element)) {
    old = apply_atomic(word, AtomicOp::add, word_at(operand));
  } else if (operation.op == Op::no_op) {
    old = apply_atomic(word, AtomicOp::read, Word{});
  } else if (operation.op == Op::replace) {
    old = apply_atomic(word, AtomicOp::swap, word_at(operand));
  } else {
    return false;
  }
  if (operation.fetches()) std::memcpy(result, &old, sizeof(Word));
  return true;
}

[[gnu::noinline]] bool try_unusual_word(Operation operation, std::size_t bytes, std::byte* element,
                                        const void* operand, const void* compare, void* result);

// Applies an atomic operation to one element of `bytes` with no lock, if that is an aligned word and the
// operation is defined for it.
[[gnu::always_inline]] inline bool try_word(const Operation& operation, std::size_t bytes, std::byte* element,
                                            const void* operand, const void* compare, void* result) {
  if (bytes == 8 && try_one_instruction<std::uint64_t>(operation, element, operand, compare, result))
    return true;
  if (bytes == 4 && try_one_instruction<std::uint32_t>(operation, element, operand, compare, result))
    return true;
  return try_unusual_word(operation, bytes, element, operand, compare, result);
}

}  // namespace weft::osc
