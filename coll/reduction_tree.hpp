// The order in which a reduction combines its operands. Every reduce and allreduce algorithm follows it, so a
// result has the same bits on every rank, at every size, and whether or not the call blocks.
//
// The ranks stand in order at the leaves of a full binary tree with 2 * bit_floor(ranks) places. The first
// leaves hold a pair of ranks each, and the rest one rank and a gap.
#pragma once

#include <algorithm>
#include <bit>

#include "datatype/buffer.hpp"
#include "datatype/reduction.hpp"
#include "runtime/peer.hpp"

namespace weft::coll {

// Packed operands. `out` may be `in`.
struct Operands {
  const std::byte* in;
  std::byte* out;
  std::size_t bytes;
};

// The root of a reduction whose result every rank gets.
inline constexpr Rank everyone = -1;

// Some of the bytes of packed data.
struct Range {
  std::size_t size() const { return end - start; }
  Buffer in(const std::byte* data) const { return Buffer::of(data + start, size()); }
  // The `index`th of `count` near-equal slices.
  Range slice(std::size_t index, std::size_t count, std::size_t unit_bytes = 1) const {
    const std::size_t each = size() / unit_bytes / count;
    const std::size_t longer = size() / unit_bytes % count;
    const std::size_t first = start + (each * index + std::min(index, longer)) * unit_bytes;
    return {first, first + (each + (index < longer ? 1 : 0)) * unit_bytes};
  }

  std::size_t start = 0;
  std::size_t end = 0;
};

class ReductionTree {
 public:
  explicit ReductionTree(int ranks)
      : places_(2 * static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)))),
        paired_(2 * ranks - places_) {}

  int places() const { return places_; }
  bool is_paired(Rank rank) const { return rank < paired_; }
  int place_of(Rank rank) const { return is_paired(rank) ? rank : 2 * rank - paired_; }
  int width_of(Rank rank) const { return is_paired(rank) ? 1 : 2; }
  // The first rank at or after a place.
  Rank rank_from(int place) const { return place < paired_ ? place : (place + paired_ + 1) / 2; }

  // How many temporaries of the operands' size evaluate() needs.
  int spare_count() const { return std::bit_width(static_cast<unsigned>(places_)) - 1; }

  // Reduces operand(0), operand(1), ... of at least two ranks to `out`, which may be one of them.
  template <class Operand>
  void evaluate(const Reduction& reduction, const Operand& operand, std::byte* out, std::size_t bytes,
                std::byte* spare) const {
    join(reduction, operand, 0, places_, out, bytes, spare);
  }

 private:
  template <class Operand>
  [[gnu::always_inline]] void join(const Reduction& reduction, const Operand& operand, int first, int width,
                                   std::byte* out, std::size_t bytes, std::byte* spare) const {
    const int half = width / 2;
    const auto side = [&](int start, std::byte* room) -> const std::byte* {
      if (half == 2 && start >= paired_) return operand(rank_from(start));
      subtree(reduction, operand, start, half, room, bytes);
      return room;
    };
    const std::byte* left = side(first, spare);
    reduction.apply(left, side(first + half, spare + bytes), out, bytes);
  }
  // The result goes to the start of `room`, and what follows is spare.
  template <class Operand>
  [[gnu::noinline]] void subtree(const Reduction& reduction, const Operand& operand, int first, int width,
                                 std::byte* room, std::size_t bytes) const {
    if (width == 2) return reduction.apply(operand(first), operand(first + 1), room, bytes);
    join(reduction, operand, first, width, room, bytes, room);
  }

  int places_;
  int paired_;  // how many ranks share a leaf
};

// A scan has another order: the last operands that make a power of two, after all before them. This returns
// where the result is: at `out`, which may be the last operand, or at the only operand. It needs as much that
// is spare as a tree over the same ranks.
template <class Operand>
const std::byte* evaluate_prefix(const Reduction& reduction, const Operand& operand, Rank first, int count,
                                 std::byte* out, std::size_t bytes, std::byte* spare) {
  if (count == 1) return operand(first);
  const auto last = static_cast<int>(std::bit_floor(static_cast<unsigned>(count - 1)));
  const std::byte* left =
      evaluate_prefix(reduction, operand, first, count - last, spare, bytes, spare + bytes);
  const std::byte* right =
      evaluate_prefix(reduction, operand, first + count - last, last, out, bytes, spare + bytes);
  reduction.apply(left, right, out, bytes);
  return out;
}

}  // namespace weft::coll
