// A type map: which bytes of a program's memory make up an item, and in what order they are packed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "datatype/bounds_rule.hpp"
#include "datatype/buffer.hpp"
#include "datatype/element.hpp"
#include "runtime/ref.hpp"
#include "runtime/runs.hpp"

namespace weft {

// The offsets [low, high).
struct Bounds {
  std::int64_t width() const { return high - low; }

  std::int64_t low = 0;
  std::int64_t high = 0;
};

struct Body;

// One step of a type's program. Each of its turns is a plain block, or else runs a body of steps.
struct Loop {
  std::int64_t offset = 0;  // of the first turn, from the start of the enclosing one
  std::int64_t stride = 0;
  std::uint64_t count = 1;
  std::uint64_t bytes = 0;   // packed by one turn
  std::uint64_t before = 0;  // packed by the earlier steps of the enclosing body
  Ref<const Body> body;      // null for a plain block
};

// The steps of one item, which every type that is built on it shares.
struct Body : Counted {
  std::vector<Loop> steps;
  std::size_t depth = 1;
};

// It never changes once built, and lives on the heap. Building one whose size or bounds pass 63 bits throws
// Errc::invalid.
class Datatype : public Counted {
 public:
  // A stretch of the type signature.
  struct Part {
    Ref<const Datatype> type;
    std::size_t count;
  };

  // One value, not a pair. `external_bytes` is its size in external32, where that differs.
  static Ref<const Datatype> basic(Element element, std::size_t external_bytes = 0);
  // `count` items, `stride` bytes apart.
  static Ref<const Datatype> strided(const Datatype& item, std::size_t count, std::int64_t stride,
                                     BoundsRule rule = BoundsRule::values);
  static Ref<const Datatype> contiguous(const Datatype& item, std::size_t count,
                                        BoundsRule rule = BoundsRule::values) {
    return strided(item, count, item.extent(), rule);
  }
  // The values of one type, whose packed bytes lie where those of another of the same size do.
  static Ref<const Datatype> placed(const Datatype& values, const Datatype& places);
  // A type with no values that sets one bound of any type that it is a piece of.
  static Ref<const Datatype> marker(bool upper);
  static Ref<const Datatype> resized(const Datatype& item, std::int64_t lower_bound, std::int64_t extent);

  std::size_t size() const { return size_; }  // packed bytes of one item
  std::int64_t lower_bound() const { return bounds_.low; }
  std::int64_t extent() const { return bounds_.width(); }
  const Bounds& true_bounds() const { return true_bounds_; }
  // The bytes that `count` items touch lie within these. Throws Errc::out_of_range if they, or the packed
  // size, pass 63 bits.
  Bounds true_bounds(std::size_t count) const;
  std::span<const Loop> steps() const { return body_->steps; }
  // The kind of all its values, or Element::mixed.
  Element element() const { return element_; }

  // Whether `count` items lie packed in memory, from true_bounds().low on.
  bool is_contiguous(std::size_t count) const { return count <= contiguous_items_; }
  Buffer buffer(const void* base, std::size_t count) const {
    if (is_contiguous(count)) return {displaced(base, true_bounds_.low), size_ * count, nullptr};
    return {displaced(base, 0), size_ * count, this};
  }

  // Calls visit(Run) in packed order for packed bytes [offset, offset + size) of consecutive items. A block
  // that the range cuts comes as a run of its own. Adjacent values share a block, whatever their kinds.
  template <class Visit>
  void for_each_run(std::size_t offset, std::size_t size, Visit&& visit) const {
    if (size != 0) walk(items_, 0, offset, size, visit);
  }
  // The same, calling visit(offset from the base, bytes) for each block.
  template <class Visit>
  void for_each_block(std::size_t offset, std::size_t size, Visit&& visit) const {
    for_each_run(offset, size, [&](const Run& run) {
      for (std::size_t i = 0; i < run.count; ++i) visit(advanced(run.offset, i, run.stride), run.bytes);
    });
  }

  // The signature, which is empty for a basic type. A pair counts as two values.
  const std::vector<Part>& parts() const { return parts_; }
  std::size_t external_bytes() const { return external_bytes_; }
  // How many values the first `bytes` packed bytes of consecutive items hold, or -1 if they end inside one.
  std::int64_t values_in(std::size_t bytes) const;
  // The packed size of the first `values` values.
  std::size_t bytes_of_values(std::size_t values) const;

 private:
  friend class DatatypeBuilder;

  Datatype() = default;

  static std::int64_t advanced(std::int64_t offset, std::uint64_t turns, std::int64_t stride) {
    return static_cast<std::int64_t>(offset + turns * stride);
  }
  template <class Visit>
  static void walk(const Loop& loop, std::int64_t origin, std::size_t skip, std::size_t size, Visit& visit);
  static const Loop* step_at(const Loop& loop, std::size_t skip);
  // Derives what moving data needs from the program and the bounds.
  void seal();

  std::size_t size_ = 0;
  std::size_t contiguous_items_ = 0;
  Bounds true_bounds_;
  Bounds bounds_;
  Element element_ = Element::mixed;
  bool has_set_low_ = false;  // by resizing it or any part of it, or by a marker
  bool has_set_high_ = false;
  std::uint32_t alignment_ = 1;
  Ref<const Body> body_;
  Loop items_;  // an endless loop over consecutive items
  std::vector<Part> parts_;
  std::size_t signature_depth_ = 0;
  std::size_t value_count_ = 0;
  std::size_t external_bytes_ = 0;
};

// Makes a type from pieces in packed order. The items given to it must outlive it.
class DatatypeBuilder {
 public:
  explicit DatatypeBuilder(BoundsRule rule = BoundsRule::values)
      : rule_(rule), type_(new Datatype), body_(new Body) {}

  void add(const Datatype& item, std::int64_t offset, std::size_t count, std::int64_t stride);
  void add(const Datatype& item, std::int64_t offset, std::size_t count = 1);
  // Replaces the pieces so far by `count` copies of the type that they make, `stride` bytes apart.
  void repeat(std::size_t count, std::int64_t stride);
  // Makes room for so many pieces.
  void expect(std::size_t pieces) { body_->steps.reserve(pieces); }
  // Sets the bounds, as resizing would.
  Ref<const Datatype> finish_within(Bounds bounds);
  // `pair` marks a value and an index as one element.
  Ref<const Datatype> finish(Element pair = Element::mixed);

 private:
  void add_bounds(const Datatype& item, std::int64_t offset, std::size_t count, std::int64_t stride);
  void add_signature(const Datatype& item, std::size_t count);
  void add_steps(const Datatype& item, std::int64_t offset, std::size_t count, std::int64_t stride);
  void append(Loop step);
  void pad();

  BoundsRule rule_;
  bool has_low_ = false;
  bool has_high_ = false;
  Ref<Datatype> type_;
  Ref<Body> body_;
  const Datatype* last_item_ = nullptr;
  const Datatype* repeated_basic_ =
      nullptr;  // the latest piece's type, if more of it changes only sizes and bounds
};

template <class Visit>
void Datatype::walk(const Loop& loop, std::int64_t origin, std::size_t skip, std::size_t size, Visit& visit) {
  std::int64_t at = advanced(origin, 1, loop.offset);
  if (skip >= loop.bytes) {
    at = advanced(at, skip / loop.bytes, loop.stride);
    skip %= loop.bytes;
  }
  while (size != 0) {
    const std::size_t piece = size < loop.bytes - skip ? size : loop.bytes - skip;
    std::size_t turns = 1;
    if (loop.body) {
      const Loop* step = skip == 0 ? loop.body->steps.data() : step_at(loop, skip);
      skip -= step->before;
      for (std::size_t left = piece; left != 0; ++step, skip = 0) {
        const std::size_t whole = step->count * step->bytes;
        const std::size_t share = left < whole - skip ? left : whole - skip;
        if (share == whole && !step->body) {
          visit(Run{advanced(at, 1, step->offset), step->stride, step->count, step->bytes});
        } else {
          walk(*step, at, skip, share, visit);
        }
        left -= share;
      }
    } else {
      if (piece == loop.bytes) turns = size / piece;
      visit(Run{advanced(at, skip, 1), loop.stride, turns, piece});
    }
    at = advanced(at, turns, loop.stride);
    size -= turns * piece;
    skip = 0;
  }
}

}  // namespace weft
