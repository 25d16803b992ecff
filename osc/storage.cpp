#include "osc/storage.hpp"

#include "coll/collectives.hpp"
#include "datatype/checked.hpp"

namespace weft::osc {
namespace {

// Replaces each value by the largest among the team's.
template <std::size_t count>
void take_maxima(coll::Team& team, std::array<std::uint64_t, count>& values) {
  const Buffer buffer = Buffer::of(values.data(), sizeof(values));
  team.allreduce(buffer, buffer, Reduction(Op::max, Element::uint64));
}

// Runs `step` on every rank, and throws on all of them if it throws on any. No rank returns before all are
// done.
template <class Step>
void succeed_together(coll::Team& team, Step&& step) {
  std::optional<Error> error;
  try {
    step();
  } catch (const Error& thrown) {
    error = thrown;
  }
  std::array<std::uint64_t, 1> failed_rank{error ? team.rank() + 1U : 0};
  take_maxima(team, failed_rank);
  if (error) throw Error(*error);
  if (failed_rank[0] != 0)
    fail(Errc::no_memory, "rank %d could not get its memory for the window",
         static_cast<int>(failed_rank[0] - 1));
}

}  // namespace

// Rank 0 makes up the window's context.
Storage::Storage(Service& service, coll::Team& parent, Ref<const Group> group, const Layout& layout)
    : service_(service), flavour_(layout.flavour), rank_(parent.rank()), group_(std::move(group)) {
  const ContextId offered = rank_ == 0 ? parent.collectives().pml().make_context() : 0;
  const bool is_apart = rank_ != 0 && !service.heap().shares_with(group_->peer(0));
  std::array<std::uint64_t, 8> values{offered,
                                      layout.size,
                                      ~layout.size,
                                      layout.unit_bytes,
                                      ~layout.unit_bytes,
                                      !layout.may_leave_gaps,
                                      layout.alignment,
                                      is_apart};
  take_maxima(parent, values);
  const auto [context, largest, not_smallest, widest, not_narrowest, contiguous, alignment, apart] = values;
  id_ = context;
  is_on_one_host_ = !apart || flavour_ == Flavour::shared;
  if (!contiguous) shared_step_bytes_ = std::max<std::uint64_t>(page_bytes(), alignment);

  const Shape own{layout.size, layout.unit_bytes};
  const bool alike = largest == ~not_smallest && widest == ~not_narrowest;
  shapes_.assign(alike ? 1 : size(), own);
  if (!alike) parent.allgather(Buffer::of(&own, sizeof(own)), shapes_.data());
}

void Storage::place(coll::Team& parent, const Layout& layout) {
  if (flavour_ == Flavour::shared) place_shared_memory(parent, layout);
  succeed_together(parent, [&] { place_own_memory(layout); });
  if (!is_on_one_host_ || flavour_ == Flavour::shared) return;
  const Location own = exposure_->locate(0);
  locations_.resize(size());
  parent.allgather(Buffer::of(&own, sizeof(own)), locations_.data());
}

// Rank 0 allocates all the ranks' memory, followed by their control blocks, and the others map it.
void Storage::place_shared_memory(coll::Team& parent, const Layout& layout) {
  Heap& heap = service_.heap(Sharing::always);
  const std::uint64_t controls_offset = round_up(shared_offset_of(size()), alignof(Control));
  const std::uint64_t total_bytes = controls_offset + size() * sizeof(Control);
  Share share;
  succeed_together(parent, [&] {
    if (rank_ != 0) return;
    memory_ = heap.allocate(total_bytes, std::max(layout.alignment, shared_step_bytes_));
    share = heap.share({memory_.get(), total_bytes});
    if (size() > 1 && !share.is_mappable()) {
      fail(Errc::no_memory, "cannot make %llu bytes of shared memory: raise ulimit -n, -f or -v",
           static_cast<unsigned long long>(total_bytes));
    }
  });
  parent.broadcast(Buffer::of(&share, sizeof(share)), 0);
  if (rank_ != 0) shared_mapping_ = heap.map(group_->peer(0), share);
  std::byte* whole = rank_ == 0 ? memory_.get() : shared_mapping_.get();
  if (!whole) return;
  base_ = whole + shared_offset_of(rank_);
  control_ = new (whole + controls_offset + rank_ * sizeof(Control)) Control;
}

void Storage::place_own_memory(const Layout& layout) {
  if (flavour_ != Flavour::shared) {
    if (flavour_ == Flavour::allocated) memory_ = service_.heap().allocate(layout.size, layout.alignment);
    base_ = memory_ ? memory_.get() : layout.base;
    control_memory_ = service_.heap().allocate(sizeof(Control));
    control_ = new (control_memory_.get()) Control;
  } else if (!control_) {
    fail(Errc::no_memory, "cannot map the shared memory of rank 0: raise ulimit -v or -n");
  }
  exposure_.emplace(service_, id_, *group_, *control_, Bytes(base_, layout.size));
}

std::uint64_t Storage::shared_offset_of(Rank rank) const {
  constexpr Checked exact(Errc::no_memory);
  if (shapes_.size() == 1) return exact.multiply(rank, round_up(shapes_[0].size, shared_step_bytes_));
  std::int64_t offset = 0;
  for (Rank before = 0; before < rank; ++before)
    offset = exact.add(offset, round_up(shapes_[before].size, shared_step_bytes_));
  return offset;
}

}  // namespace weft::osc
