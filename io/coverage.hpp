#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "datatype/datatype.hpp"

namespace weft::io {

// Which bytes some runs cover, whatever their order and overlaps. It has a bit for each grain, the largest
// power of two that divides all their offsets and sizes.
class Coverage {
 public:
  // There is at least one run, and none has a negative offset or stride.
  explicit Coverage(std::span<const Run> runs) {
    std::uint64_t all_bits = 0;
    for (const Run& run : runs) {
      all_bits |= run.offset | run.stride | run.bytes;
      bounds_.low = std::min(bounds_.low, run.offset);
      bounds_.high =
          std::max<std::int64_t>(bounds_.high, run.offset + (run.count - 1) * run.stride + run.bytes);
    }
    shift_ = std::countr_zero(all_bits);
    grains_ = bounds_.width() >> shift_;
    words_.resize(grains_ / 64 + 1);
    for (const Run& run : runs)
      mark((run.offset - bounds_.low) >> shift_, run.stride >> shift_, run.count, run.bytes >> shift_);
  }

  const Bounds& bounds() const { return bounds_; }

  // Calls visit(offset, bytes) for each stretch that is covered, but for holes of at most `hole_bytes`.
  template <class Visit>
  void for_each_stretch(std::size_t hole_bytes, Visit visit) const {
    for (std::size_t first = 0, next = 0; first < grains_; first = next) {
      std::size_t end = 0;
      do {
        end = find(next, false);
        next = find(end, true);
      } while (next < grains_ && (next - end) << shift_ <= hole_bytes);
      visit(bounds_.low + static_cast<std::int64_t>(first << shift_), (end - first) << shift_);
    }
  }

 private:
  // Bits gather in a register until the blocks reach the next word.
  void mark(std::size_t first, std::size_t stride, std::size_t count, std::size_t length) {
    std::size_t word = first / 64;
    std::uint64_t bits = 0;
    for (; count != 0; --count, first += stride) {
      for (std::size_t at = first, end = first + length; at < end; at = (at | 63) + 1) {
        if (at / 64 != word) words_[std::exchange(word, at / 64)] |= std::exchange(bits, 0);
        bits |= (end - at < 64 ? (std::uint64_t{1} << (end - at)) - 1 : UINT64_MAX) << at % 64;
      }
    }
    words_[word] |= bits;
  }

  // The first grain from `at` on that is covered, or is not.
  std::size_t find(std::size_t at, bool covered) const {
    for (; at < grains_; at = (at | 63) + 1) {
      const std::uint64_t bits = (covered ? words_[at / 64] : ~words_[at / 64]) >> at % 64;
      if (bits != 0) return at + std::countr_zero(bits);
    }
    return grains_;
  }

  Bounds bounds_{INT64_MAX, 0};
  int shift_;
  std::size_t grains_;
  std::vector<std::uint64_t> words_;
};

}  // namespace weft::io
