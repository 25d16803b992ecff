#include "datatype/datatype.hpp"

#include "datatype/checked.hpp"

namespace weft {

Ref<const Datatype> Datatype::basic(Element element, std::size_t external_bytes) {
  const std::size_t bytes = element_bytes(element);
  const Ref<Datatype> type = new Datatype;
  type->size_ = bytes;
  type->bounds_ = type->true_bounds_ = {0, static_cast<std::int64_t>(bytes)};
  type->element_ = element;
  type->alignment_ = is_complex(element) ? bytes / 2 : bytes;
  const auto body = make_ref<Body>();
  body->steps.push_back({.bytes = bytes});
  type->body_ = body;
  type->value_count_ = 1;
  type->external_bytes_ = external_bytes != 0 ? external_bytes : bytes;
  type->seal();
  return type;
}

Ref<const Datatype> Datatype::strided(const Datatype& item, std::size_t count, std::int64_t stride,
                                      BoundsRule rule) {
  DatatypeBuilder builder(rule);
  builder.add(item, 0, count, stride);
  return builder.finish();
}

Ref<const Datatype> Datatype::resized(const Datatype& item, std::int64_t lower_bound, std::int64_t extent) {
  const Ref<Datatype> type = new Datatype(item);
  type->bounds_ = {lower_bound, checked.add(lower_bound, extent)};
  type->has_set_low_ = type->has_set_high_ = true;
  type->seal();
  return type;
}

Ref<const Datatype> Datatype::placed(const Datatype& values, const Datatype& places) {
  const Ref<Datatype> type = new Datatype(places);
  type->parts_ = {{&values, 1}};
  type->element_ = values.element_;
  type->signature_depth_ = values.signature_depth_ + 1;
  type->value_count_ = values.value_count_;
  type->external_bytes_ = values.external_bytes_;
  return type;
}

Ref<const Datatype> Datatype::marker(bool upper) {
  const Ref<Datatype> type = new Datatype(*DatatypeBuilder().finish());
  (upper ? type->has_set_high_ : type->has_set_low_) = true;
  return type;
}

void Datatype::seal() {
  items_ = {.stride = extent(), .bytes = size_, .body = body_};
  contiguous_items_ = size_ == 0 ? SIZE_MAX : 0;
  if (steps().size() != 1) return;

  // Where one item's only loop runs on into the next item's, the two levels are one.
  const Loop& only = steps()[0];
  if (only.count == 1 || advanced(0, only.count, only.stride) == extent()) {
    items_ = only;
    if (only.count == 1) items_.stride = extent();
  }
  if (only.count == 1 && !only.body)
    contiguous_items_ = extent() == static_cast<std::int64_t>(size_) ? SIZE_MAX : 1;
}

const Loop* Datatype::step_at(const Loop& loop, std::size_t skip) {
  const auto starts_by_then = [skip](const Loop& step) { return step.before <= skip; };
  return &std::ranges::partition_point(loop.body->steps, starts_by_then)[-1];
}

Bounds Datatype::true_bounds(std::size_t count) const {
  constexpr Checked in_range(Errc::out_of_range);
  if (in_range.multiply(count, size_) == 0) return {};
  return in_range.repeat(true_bounds_, 0, count, extent());
}

std::int64_t Datatype::values_in(std::size_t bytes) const {
  if (size_ == 0) return bytes == 0 ? 0 : -1;
  std::size_t values = bytes / size_ * value_count_;
  bytes %= size_;
  for (const Part& part : parts_) {
    const std::size_t part_bytes = part.count * part.type->size_;
    if (bytes < part_bytes) {
      const std::int64_t rest = part.type->values_in(bytes);
      return rest < 0 ? -1 : static_cast<std::int64_t>(values) + rest;
    }
    bytes -= part_bytes;
    values += part.count * part.type->value_count_;
  }
  return bytes == 0 ? static_cast<std::int64_t>(values) : -1;
}

std::size_t Datatype::bytes_of_values(std::size_t values) const {
  if (value_count_ == 0) return 0;
  std::size_t bytes = checked.multiply(values / value_count_, size_);
  values %= value_count_;
  for (const Part& part : parts_) {
    const std::size_t part_values = part.count * part.type->value_count_;
    if (values < part_values) return checked.add(bytes, part.type->bytes_of_values(values));
    values -= part_values;
    bytes += part.count * part.type->size_;
  }
  return bytes;
}

}  // namespace weft
