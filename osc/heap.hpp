// Memory for windows that the other ranks of the host can map, and this rank's mappings of theirs. Blocks are
// cut from a few large segments, since each segment costs a descriptor here and a mapping in every peer.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>

#include "runtime/arena.hpp"
#include "transport/remote_memory.hpp"
#include "transport/segments.hpp"

namespace weft::osc {

// How a peer maps a range: it lies at `offset` in `pages`.
struct Share {
  bool is_mappable() const { return pages.segment != 0; }

  RegionKey pages;
  std::uint64_t offset = 0;
};

class Heap {
 public:
  struct Release {
    void operator()(std::byte* block) const { heap->release(block); }
    Heap* heap = nullptr;
  };
  using Block = std::unique_ptr<std::byte, Release>;

  Heap(RemoteMemory& memory, Segments* segments, Sharing sharing)
      : memory_(memory), segments_(segments), sharing_(sharing) {}
  Heap(const Heap&) = delete;
  ~Heap();

  // Zeroed, and private where shareable memory has run out. The alignment is a power of two.
  Block allocate(std::size_t size, std::size_t alignment = 1);

  // For any of this process's memory.
  Share share(ConstBytes range) const;
  bool shares_with(Peer peer) const { return segments_ && segments_->shares_with(peer, sharing_); }
  // Null if it cannot be mapped.
  std::shared_ptr<std::byte> map(Peer owner, const Share& share);

  // Hears of each segment after it is made, which it may refuse by throwing, and before it is destroyed.
  std::function<void(const Segment&, bool made)> on_segment;

 private:
  struct Chunk {
    std::byte* end() const { return bytes.data() + bytes.size(); }

    Bytes bytes;
    std::unique_ptr<Segment> segment;
    RegionId region = 0;  // a network card registers shared pages only as part of one
    Arena arena;          // its holes hold zeros
  };

  void release(std::byte* block);
  std::byte* cut(std::size_t size, std::size_t alignment);
  bool grow(std::size_t size, std::size_t alignment);
  const Chunk* chunk_of(const std::byte* address) const;

  RemoteMemory& memory_;
  Segments* segments_;
  Sharing sharing_;
  std::size_t total_bytes_ = 0;
  std::map<const std::byte*, Chunk, std::greater<>> chunks_;
  std::unordered_map<std::byte*, Mapping> private_blocks_;
  std::map<std::tuple<Peer, std::uint64_t, std::uint64_t, std::uint64_t>, std::weak_ptr<PeerMapping>>
      mappings_;
};

// The blocks that the program has asked for. They need not be zeroed, so the latest large ones that it has
// freed keep their pages for the next request.
class Allocations {
 public:
  explicit Allocations(Heap& heap) : heap_(heap) {}

  void* allocate(std::size_t size, std::size_t alignment);
  // Returns false if there is no such block.
  bool free(void* base);

 private:
  struct Allocation {
    Heap::Block block;
    std::size_t size;
  };

  Heap& heap_;
  std::unordered_map<void*, Allocation> live_;
  std::list<Allocation> kept_;  // the latest first
  std::size_t kept_bytes_ = 0;
};

}  // namespace weft::osc
