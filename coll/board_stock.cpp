#include "coll/board_stock.hpp"

#include <algorithm>
#include <atomic>

#include "runtime/places.hpp"
#include "transport/segments.hpp"
#include "transport/transport.hpp"

namespace weft::coll {
namespace {

constexpr std::size_t most_spare_pages = 4;

class SegmentMemory final : public BoardMemory {
 public:
  explicit SegmentMemory(Segments& segments) : segments_(segments) {}

  std::shared_ptr<std::byte> create(std::size_t bytes, RegionKey& key) override {
    const std::shared_ptr<Segment> segment = segments_.allocate(bytes);
    key = segments_.describe({segment->data(), bytes});
    return {segment, key.segment != 0 ? segment->data() : nullptr};
  }

  std::shared_ptr<std::byte> attach(Peer creator, const RegionKey& key) override {
    const auto mapping = std::make_shared<PeerMapping>(segments_.map(creator, key));
    return {mapping, mapping->data};
  }

 private:
  Segments& segments_;
};

std::atomic<bool>& has_left(const BoardPages& pages, Rank member) {
  return reinterpret_cast<std::atomic<bool>*>(pages.data.get())[member];
}

}  // namespace

std::size_t BoardPages::flag_bytes(int members) { return round_up(members, page_bytes()); }

BoardStock::BoardStock(Transport& transport, Segments* segments) : transport_(transport) {
  if (segments && transport.settings().transports.shm) memory = std::make_unique<SegmentMemory>(*segments);
}

template <class Make>
BoardPages BoardStock::obtain(Peer creator, const RegionKey& key, const Make& make) {
  collect_retired();
  BoardPages pages{creator, key};
  if (!memory || teams_left <= 0) return pages;
  const auto spare = std::ranges::find_if(spare_, [&](const BoardPages& other) {
    return other.creator == creator && other.key.size == key.size &&
           (creator == transport_.self() ||
            (other.key.segment == key.segment && other.key.segment_offset == key.segment_offset));
  });
  try {
    if (spare == spare_.end()) {
      pages.data = make(pages.key);
    } else {
      pages = std::move(*spare);
      spare_.erase(spare);
    }
  } catch (const Error& error) {
    transport_.log()(LogLevel::info, "collectives go on without shared buffers: %s", error.what());
  }
  if (pages.data) --teams_left;
  return pages;
}

BoardPages BoardStock::create(std::size_t bytes) {
  return obtain(transport_.self(), {.size = bytes},
                [&](RegionKey& key) { return memory->create(bytes, key); });
}

BoardPages BoardStock::attach(Peer creator, const RegionKey& key, Rank member) {
  BoardPages pages = obtain(creator, key, [&](RegionKey&) { return memory->attach(creator, key); });
  if (pages.data) has_left(pages, member) = false;
  return pages;
}

void BoardStock::leave(BoardPages pages, const Ref<const Group>& members, Rank member) {
  has_left(pages, member).store(true, std::memory_order_release);
  if (member != 0) return give_back(std::move(pages));
  retired_.push_back({std::move(pages), members});
  collect_retired();
}

void BoardStock::give_back(BoardPages pages) {
  if (!pages.data) return;
  ++teams_left;
  if (spare_.size() == most_spare_pages) spare_.erase(spare_.begin());
  spare_.push_back(std::move(pages));
}

// A member that counts as failed may yet be running, so the pages that it had are not used again.
void BoardStock::collect_retired() {
  std::erase_if(retired_, [&](Retired& retired) {
    bool lost = false;
    for (Rank member = 0; member < retired.members->size(); ++member) {
      if (has_left(retired.pages, member).load(std::memory_order_acquire)) continue;
      if (!transport_.failed(retired.members->peer(member))) return false;
      lost = true;
    }
    lost ? static_cast<void>(++teams_left) : give_back(std::move(retired.pages));
    return true;
  });
}

const Locality& BoardStock::own_locality() {
  if (locality) return *locality;
  Locality& found = locality.emplace(Locality{-1, -1, -1});
  try {
    constexpr std::array types = {HWLOC_OBJ_L3CACHE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_PACKAGE};
    std::ranges::copy(own_places_among(types), found.begin());
  } catch (const Error& error) {
    transport_.log()(LogLevel::info, "collectives group the ranks without regard to caches: %s",
                     error.what());
  }
  return found;
}

}  // namespace weft::coll
