// Compiling a type map into loops. A type takes time and memory in proportion to its own pieces, however
// large they are.
#include "datatype/checked.hpp"
#include "datatype/datatype.hpp"

namespace weft {
namespace {

// A body this short is written out at each use, so that its blocks can join their neighbours.
constexpr std::size_t short_body_steps = 2;
// One up to this long is written out unless it is being repeated, which keeps programs shallow.
constexpr std::size_t medium_body_steps = 32;
// Signatures and programs are walked by recursion, and this much fits on a thread's stack.
constexpr std::size_t deepest_nesting = 16384;

bool is_single_block(const Loop& step) { return step.count == 1 && !step.body; }

void join_adjacent_turns(Loop& step) {
  if (step.body || step.stride != static_cast<std::int64_t>(step.bytes)) return;
  step.bytes *= step.count;
  step.count = 1;
}

// Makes `last` also do the work of `next`, if one loop can.
bool absorb(Loop& last, const Loop& next) {
  std::int64_t distance;
  if (__builtin_sub_overflow(next.offset, last.offset, &distance)) return false;
  if (is_single_block(last) && is_single_block(next) && distance == static_cast<std::int64_t>(last.bytes)) {
    last.bytes += next.bytes;
    return true;
  }
  if (last.bytes != next.bytes || last.body.get() != next.body.get()) return false;
  const std::int64_t stride = last.count == 1 ? distance : last.stride;
  std::int64_t reach;
  if (__builtin_mul_overflow(last.count, stride, &reach) || reach != distance) return false;
  if (next.count > 1 && next.stride != stride) return false;
  last.stride = stride;
  last.count += next.count;
  return true;
}

}  // namespace

[[gnu::flatten]] void DatatypeBuilder::add(const Datatype& item, std::int64_t offset, std::size_t count,
                                           std::int64_t stride) {
  if (count == 0) return;
  repeated_basic_ = nullptr;
  add_bounds(item, offset, count, stride);
  if (item.size_ == 0) return;
  const std::size_t size = checked.add(type_->size_, checked.multiply(count, item.size_));
  add_signature(item, count);
  add_steps(item, offset, count, stride);
  type_->size_ = size;
}

// Most pieces of a long list are more of the same basic type, for which nearly all is settled.
void DatatypeBuilder::add(const Datatype& item, std::int64_t offset, std::size_t count) {
  Datatype& type = *type_;
  if (&item != repeated_basic_ || count == 0) {
    add(item, offset, count, item.extent());
    const bool is_plain = item.parts_.empty() && item.size_ != 0 && !item.has_set_low_ &&
                          !item.has_set_high_ && item.true_bounds_.low == 0 && item.is_contiguous(2) &&
                          !type.has_set_low_ && !type.has_set_high_ && rule_ != BoundsRule::aligned_pieces;
    if (count != 0 && is_plain) repeated_basic_ = &item;
    return;
  }
  const std::uint64_t bytes = checked.multiply(count, item.size_);
  const Bounds piece{offset, checked.add(offset, bytes)};
  type.true_bounds_ = checked.join(type.true_bounds_, piece);
  if (rule_ != BoundsRule::values) type.bounds_ = checked.join(type.bounds_, piece);
  type.size_ = checked.add(type.size_, bytes);
  type.value_count_ += count;
  type.external_bytes_ += count * item.external_bytes_;
  type.parts_.back().count += count;
  append({.offset = offset, .bytes = bytes});
}

void DatatypeBuilder::repeat(std::size_t count, std::int64_t stride) {
  if (!repeated_basic_ || count == 0 || type_->parts_.size() != 1 || body_->steps.size() != 1 ||
      !is_single_block(body_->steps[0])) {
    const Ref<const Datatype> item = std::exchange(*this, DatatypeBuilder(rule_)).finish();
    add(*item, 0, count, stride);
    last_item_ = nullptr;
    return;
  }
  // One block of a basic type needs no type of its own.
  Datatype& type = *type_;
  type.true_bounds_ = checked.repeat(type.true_bounds_, 0, count, stride);
  if (rule_ != BoundsRule::values) type.bounds_ = checked.repeat(type.bounds_, 0, count, stride);
  type.size_ = checked.multiply(count, type.size_);
  type.value_count_ *= count;
  type.external_bytes_ *= count;
  type.parts_[0].count *= count;
  Loop& step = body_->steps[0];
  step.count = count;
  step.stride = stride;
  join_adjacent_turns(step);
}

void DatatypeBuilder::add_bounds(const Datatype& item, std::int64_t offset, std::size_t count,
                                 std::int64_t stride) {
  Datatype& type = *type_;
  if (item.size_ != 0) {
    const Bounds bounds = checked.repeat(item.true_bounds_, offset, count, stride);
    type.true_bounds_ = type.size_ != 0 ? checked.join(type.true_bounds_, bounds) : bounds;
    type.alignment_ = std::max(type.alignment_, item.alignment_);
  }
  const bool keeps_set_bounds = rule_ == BoundsRule::values || rule_ == BoundsRule::aligned_pieces;
  const bool sets_low = keeps_set_bounds && item.has_set_low_;
  const bool sets_high = keeps_set_bounds && item.has_set_high_;
  if (rule_ == BoundsRule::values && !sets_low && !sets_high) return;

  const Bounds piece = checked.repeat(item.bounds_, offset, count, stride);
  const bool is_marker = item.size_ == 0 && sets_low != sets_high;
  const Bounds both = has_low_ || has_high_ ? checked.join(type.bounds_, piece) : piece;
  if (sets_low || !(type.has_set_low_ || is_marker))
    type.bounds_.low = std::exchange(has_low_, true) && sets_low == type.has_set_low_ ? both.low : piece.low;
  if (sets_high || !(type.has_set_high_ || is_marker))
    type.bounds_.high =
        std::exchange(has_high_, true) && sets_high == type.has_set_high_ ? both.high : piece.high;
  type.has_set_low_ |= sets_low;
  type.has_set_high_ |= sets_high;
  if (rule_ == BoundsRule::aligned_pieces && !type.has_set_high_ && !is_marker) pad();
}

void DatatypeBuilder::pad() {
  Bounds& bounds = type_->bounds_;
  const std::int64_t excess = bounds.width() % type_->alignment_;
  if (excess != 0)
    bounds = checked.join(bounds, {bounds.low, checked.add(bounds.high, type_->alignment_ - excess)});
}

void DatatypeBuilder::add_signature(const Datatype& item, std::size_t count) {
  Datatype& type = *type_;
  type.element_ = type.size_ == 0 || type.element_ == item.element_ ? item.element_ : Element::mixed;
  type.value_count_ += count * item.value_count_;
  type.external_bytes_ += count * item.external_bytes_;

  const Datatype* part = &item;
  if (item.parts_.size() == 1) {
    part = item.parts_[0].type.get();
    count *= item.parts_[0].count;
  }
  type.signature_depth_ = std::max(type.signature_depth_, part->signature_depth_ + 1);
  if (type.signature_depth_ > deepest_nesting)
    fail(Errc::invalid, "structs of mixed values may be nested only %zu deep", deepest_nesting);
  if (!type.parts_.empty() && type.parts_.back().type.get() == part) {
    type.parts_.back().count += count;
  } else {
    if (type.parts_.size() == 1) type.parts_.reserve(std::min<std::size_t>(body_->steps.capacity(), 16));
    type.parts_.push_back({part, count});
  }
}

void DatatypeBuilder::add_steps(const Datatype& item, std::int64_t offset, std::size_t count,
                                std::int64_t stride) {
  if (item.is_contiguous(count) && (count == 1 || stride == item.extent()))
    return append({.offset = checked.add(offset, item.true_bounds_.low), .bytes = count * item.size_});
  const std::span<const Loop> steps = item.steps();
  const bool repeated = std::exchange(last_item_, &item) == &item;
  const auto moved = [&](Loop step) {
    step.offset = checked.add(step.offset, offset);
    return step;
  };

  if (count == 1 && steps.size() <= (repeated ? short_body_steps : medium_body_steps)) {
    for (const Loop& step : steps) append(moved(step));
    return;
  }
  if (steps.size() == 1) {
    Loop step = moved(steps[0]);
    if (step.count == 1) step.stride = stride;
    if (step.count == 1 || Datatype::advanced(0, step.count, step.stride) == stride) {
      step.count *= count;
      return append(std::move(step));
    }
  }
  append({.offset = offset, .stride = stride, .count = count, .bytes = item.size_, .body = item.body_});
}

[[gnu::always_inline]] inline void DatatypeBuilder::append(Loop step) {
  join_adjacent_turns(step);
  std::vector<Loop>& steps = body_->steps;
  if (steps.empty() || !absorb(steps.back(), step)) steps.push_back(std::move(step));
}

Ref<const Datatype> DatatypeBuilder::finish_within(Bounds bounds) {
  type_->bounds_ = bounds;
  type_->has_set_low_ = type_->has_set_high_ = has_low_ = true;
  return finish();
}

Ref<const Datatype> DatatypeBuilder::finish(Element pair) {
  Datatype& type = *type_;
  if (body_->steps.capacity() > 2 * body_->steps.size() + 8) body_->steps.shrink_to_fit();
  std::uint64_t before = 0;
  for (Loop& step : body_->steps) {
    step.before = before;
    before += step.count * step.bytes;
    if (step.body) body_->depth = std::max(body_->depth, step.body->depth + 1);
  }
  if (body_->depth > deepest_nesting)
    fail(Errc::invalid, "structs of many blocks may be nested only %zu deep", deepest_nesting);
  type.body_ = body_;
  if (rule_ == BoundsRule::values && !has_low_) type.bounds_ = type.true_bounds_;
  if (rule_ == BoundsRule::padded_pieces || (rule_ == BoundsRule::values && !has_low_)) pad();
  if (pair != Element::mixed) type.element_ = pair;
  type.seal();
  return type_;
}

}  // namespace weft
