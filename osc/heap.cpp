#include "osc/heap.hpp"

#include <algorithm>

#include "runtime/cpu.hpp"

namespace weft::osc {
namespace {

// Segments grow, and peers map them, in steps of this.
constexpr std::size_t step_bytes = 4 * MiB;
// A freed block of this size gives its pages back.
constexpr std::size_t discard_bytes = 128 * KiB;
// As much as glibc keeps at most.
constexpr std::size_t most_kept_bytes = 64 * MiB;
constexpr std::size_t most_kept_blocks = 64;

}  // namespace

Heap::~Heap() {
  for (const auto& [start, chunk] : chunks_) memory_.withdraw(chunk.region);
}

Heap::Block Heap::allocate(std::size_t size, std::size_t alignment) {
  size = round_up(std::max<std::size_t>(size, 1), cache_line_bytes);
  if (size >= page_bytes()) alignment = std::max(alignment, page_bytes());
  if (size >= discard_bytes) size = round_up(size, page_bytes());
  std::byte* block = cut(size, alignment);
  if (!block) {
    const std::size_t generous = round_up(std::max(size, total_bytes_ / 4), step_bytes);
    if (grow(generous, alignment) || grow(round_up(size, page_bytes()), alignment))
      block = cut(size, alignment);
  }
  if (!block) {
    Mapping pages(size, -1, 0, alignment);
    block = pages.data();
    private_blocks_[block] = std::move(pages);
  }
  return {block, {this}};
}

std::byte* Heap::cut(std::size_t size, std::size_t alignment) {
  for (auto& [start, chunk] : chunks_) {
    if (reinterpret_cast<std::uintptr_t>(start) % alignment != 0) continue;
    if (const auto block = chunk.arena.allocate(size, alignment)) return &chunk.bytes[block->begin];
  }
  return nullptr;
}

bool Heap::grow(std::size_t size, std::size_t alignment) {
  if (!segments_) return false;
  std::unique_ptr<Segment> segment;
  try {
    segment = segments_->allocate(size, alignment, sharing_);
    if (on_segment) on_segment(*segment, true);
  } catch (const Error&) {
    // Messages can still serve private memory, which needs no descriptor and is not a file.
    return false;
  }
  std::byte* start = segment->data();
  chunks_[start] = {{start, size}, std::move(segment), memory_.expose({start, size}).id, Arena(size)};
  total_bytes_ += size;
  return true;
}

void Heap::release(std::byte* block) {
  if (private_blocks_.erase(block) != 0) return;
  const auto place = chunks_.lower_bound(block);
  Chunk& chunk = place->second;
  const Arena::Extent freed = chunk.arena.find(block - chunk.bytes.data()).value_or(Arena::Extent{});
  if (freed.size() >= discard_bytes) {
    chunk.segment->discard(freed.begin, freed.size());
  } else {
    std::memset(block, 0, freed.size());
  }
  const bool unused = chunk.arena.release(freed).size() == chunk.bytes.size();
  // The last small chunk stays, so that making and freeing one window after another makes no system call.
  if (!unused || total_bytes_ <= step_bytes) return;
  total_bytes_ -= chunk.bytes.size();
  memory_.withdraw(chunk.region);
  if (on_segment) on_segment(*chunk.segment, false);
  chunks_.erase(place);
}

const Heap::Chunk* Heap::chunk_of(const std::byte* address) const {
  const auto found = chunks_.lower_bound(address);
  return found != chunks_.end() && address < found->second.end() ? &found->second : nullptr;
}

Share Heap::share(ConstBytes range) const {
  if (!segments_ || range.empty()) return {};
  const Chunk* chunk = chunk_of(range.data());
  const std::size_t offset = chunk ? range.data() - chunk->bytes.data() : 0;
  if (!chunk || !fits(offset, range.size(), chunk->bytes.size())) return {segments_->describe(range)};
  // Whole steps, so that one mapping serves the neighbouring blocks too.
  const std::size_t first = offset - offset % step_bytes;
  const std::size_t last = std::min(round_up(offset + range.size(), step_bytes), chunk->bytes.size());
  return {segments_->describe(chunk->bytes.subspan(first, last - first)), offset - first};
}

std::shared_ptr<std::byte> Heap::map(Peer owner, const Share& share) {
  if (!share.is_mappable() || !shares_with(owner)) return nullptr;
  const RegionKey& pages = share.pages;
  const std::tuple key{owner, pages.segment, pages.segment_offset, pages.size};
  std::shared_ptr<PeerMapping> mapping = mappings_[key].lock();
  if (!mapping) {
    std::erase_if(mappings_, [](const auto& entry) { return entry.second.expired(); });
    try {
      mapping = std::make_shared<PeerMapping>(segments_->map(owner, pages, sharing_));
    } catch (const Error&) {
      // Out of addresses or descriptors, neither of which messages need.
      return nullptr;
    }
    if (!mapping->data) return nullptr;
    mappings_[key] = mapping;
  }
  return {mapping, mapping->data + share.offset};
}

void* Allocations::allocate(std::size_t size, std::size_t alignment) {
  const auto kept = std::ranges::find_if(kept_, [&](const Allocation& one) {
    return size <= one.size && one.size / 2 < size &&
           reinterpret_cast<std::uintptr_t>(one.block.get()) % alignment == 0;
  });
  Allocation made =
      kept == kept_.end() ? Allocation{heap_.allocate(size, alignment), size} : std::move(*kept);
  if (kept != kept_.end()) {
    kept_bytes_ -= made.size;
    kept_.erase(kept);
  }
  void* base = made.block.get();
  live_.emplace(base, std::move(made));
  return base;
}

bool Allocations::free(void* base) {
  const auto entry = live_.extract(base);
  if (!entry || entry.mapped().size < discard_bytes || entry.mapped().size > most_kept_bytes)
    return !entry.empty();
  kept_bytes_ += kept_.emplace_front(std::move(entry.mapped())).size;
  for (; kept_bytes_ > most_kept_bytes || kept_.size() > most_kept_blocks; kept_.pop_back())
    kept_bytes_ -= kept_.back().size;
  return true;
}

}  // namespace weft::osc
