// The memory of a window: what its ranks agree on when they make it, and this rank's part.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "coll/team.hpp"
#include "osc/exposure.hpp"

namespace weft::osc {

enum class Flavour : std::uint8_t { created, allocated, shared, dynamic };

// What one rank brings to a window.
struct Layout {
  Flavour flavour;
  std::byte* base = nullptr;  // for a created one
  std::uint64_t size = 0;
  std::uint64_t unit_bytes = 1;
  std::uint64_t alignment = 1;  // for an allocated or shared one
  bool may_leave_gaps = false;  // between the ranks' parts of a shared one
};

struct Shape {
  std::uint64_t size;
  std::uint64_t unit_bytes;
};

class Storage {
 public:
  // Both are collective. Other ranks may use the window before place() has returned here. If one rank is out
  // of memory, all throw Errc::no_memory.
  Storage(Service& service, coll::Team& parent, Ref<const Group> group, const Layout& layout);
  void place(coll::Team& parent, const Layout& layout);

  Service& service() const { return service_; }
  ContextId id() const { return id_; }
  Flavour flavour() const { return flavour_; }
  const Ref<const Group>& group() const { return group_; }
  Rank rank() const { return rank_; }
  int size() const { return group_->size(); }
  const Shape& shape_of(Rank rank) const { return shapes_[shapes_.size() == 1 ? 0 : rank]; }
  // Whether all its ranks can share memory. They then know each other's locations from the start.
  bool is_on_one_host() const { return is_on_one_host_; }
  const Location& location_of(Rank rank) const { return locations_[rank]; }

  // For this rank, or for any of a shared window.
  bool has_part_of(Rank rank) const { return rank == rank_ || flavour_ == Flavour::shared; }
  std::byte* base_of(Rank rank) const {
    return rank == rank_ ? base_ : base_ - shared_offset_of(rank_) + shared_offset_of(rank);
  }
  Control& control_of(Rank rank) const { return control_[rank - rank_]; }

  bool is_placed() const { return exposure_.has_value(); }
  void withdraw() { exposure_.reset(); }
  Exposure& exposure() { return *exposure_; }

 private:
  void place_own_memory(const Layout& layout);
  void place_shared_memory(coll::Team& parent, const Layout& layout);
  std::uint64_t shared_offset_of(Rank rank) const;

  Service& service_;
  const Flavour flavour_;
  const Rank rank_;
  const Ref<const Group> group_;
  ContextId id_ = 0;
  std::vector<Shape> shapes_;  // a single one where all ranks agree
  bool is_on_one_host_ = true;
  std::vector<Location> locations_;

  Heap::Block memory_;
  Heap::Block control_memory_;
  std::shared_ptr<std::byte> shared_mapping_;
  std::byte* base_ = nullptr;
  Control* control_ = nullptr;
  std::uint64_t shared_step_bytes_ = 1;  // each part of a shared window starts at a multiple of this
  std::optional<Exposure> exposure_;
};

}  // namespace weft::osc
