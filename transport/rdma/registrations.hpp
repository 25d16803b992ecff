// The program's memory that cards may touch. A registration is kept in a region until that is withdrawn, and
// elsewhere while an UnmapWatch sees that its pages stay. Any other serves one transfer. Whoever gets none
// copies.
#pragma once

#include <memory>

#include "transport/rdma/range_index.hpp"
#include "transport/rdma/verbs.hpp"
#include "transport/remote_memory.hpp"

namespace weft::rdma {

// Keeps memory registered while a transfer uses it.
using Pin = std::shared_ptr<const ibv_mr>;

// Regions are registered in whole pieces of this size, counted from their start.
inline constexpr std::size_t piece_bytes = MiB;
inline AddressRange whole_pieces(std::uint64_t offset, std::uint64_t size) {
  return {offset / piece_bytes * piece_bytes, round_up(offset + size, piece_bytes)};
}

class Registrations {
 public:
  Registrations(const Verbs& verbs, Transport& transport, RemoteMemory& memory);
  // From here on this must outlive every withdrawal of a region.
  void follow_regions();

  // For one transfer.
  Pin borrow(ibv_pd* domain, ConstBytes bytes);
  // For a peer to keep using, which it may until the region that holds the bytes is withdrawn.
  Pin grant(ibv_pd* domain, RegionId region, ConstBytes bytes, bool atomics);
  // Whether the program has unmapped or replaced pages since the last look.
  bool may_be_stale() const { return watch_.has_losses() || !stale_grants_.empty(); }
  // The grants of such pages, to be kept until no peer can use them; or null.
  std::shared_ptr<void> take_stale_grants();

 private:
  struct Kept {
    Pin pin;
    RegionId region = 0;
  };
  using Entry = RangeIndex<Kept>::Entry;

  // Lets go of memory that the program has unmapped. Returns whether the rest can be trusted.
  bool drop_unmapped();
  bool watch(const AddressRange& range);
  Pin pin(ibv_pd* domain, const AddressRange& range, int access);
  Pin add(RangeIndex<Kept>& index, ibv_pd* domain, const AddressRange& range, int access, RegionId region);
  bool drop_idle();

  const Verbs& verbs_;
  const Log& log_;
  RemoteMemory& memory_;
  std::size_t budget_bytes_;
  bool keeps_private_buffers_;
  std::size_t used_bytes_ = 0;
  UnmapWatch watch_;
  RangeIndex<Kept> borrowed_;
  RangeIndex<Kept> granted_;
  std::vector<Pin> stale_grants_;
};

}  // namespace weft::rdma
