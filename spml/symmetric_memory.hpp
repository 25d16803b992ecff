// The heap and the static data of every PE: what is symmetric, and by which way each PE's copy is reached.
// Everything here needs the engine held.
#pragma once

#include <initializer_list>
#include <unordered_map>
#include <vector>

#include "coll/team.hpp"
#include "spml/direct_map.hpp"
#include "spml/heap.hpp"
#include "transport/remote_memory.hpp"

namespace weft::spml {

// A context or a region's name that PEs work out alone, from numbers that together name one thing.
ContextId context_from(std::initializer_list<std::uint64_t> numbers);

// The global variables of the executable.
struct StaticData {
  Bytes variables;             // whole pages
  ConstBytes constants;        // the rest of the executable
  int memfd = -1;              // what backs the variables, if they can be shared
  std::uint64_t identity = 0;  // differs between executables
};

struct Location {
  // One number for both, the same on every PE.
  std::uint64_t position() const { return std::uint64_t{area} << 62 | offset; }

  Area area;
  std::uint64_t offset;
};

// One PE's copy of an object.
struct Target {
  std::byte* mapped;  // null if only a channel reaches it
  Peer peer;
  rma::Place place;
};

enum class Access : bool { read, write };

class SymmetricMemory {
 public:
  // This fills `direct`, and empties it at the end.
  SymmetricMemory(Transport& transport, RemoteMemory& remote, Segments* segments, const StaticData& statics,
                  DirectMap& direct);
  SymmetricMemory(const SymmetricMemory&) = delete;
  ~SymmetricMemory();

  // Collective. Makes the heap and exposes it. Its work does not grow with the PEs of other hosts.
  void connect(coll::Team& world, std::optional<std::size_t> heap_bytes);

  Transport& transport() const { return transport_; }
  RemoteMemory& remote() const { return remote_; }
  Heap& heap() { return *heap_; }
  // Makes the heap's newest blocks symmetric.
  void follow_heap() {
    direct_.ranges[heap_area].size.store(heap_->high_water_bytes(), std::memory_order_relaxed);
  }

  // Whether all the PEs of this host offer their heaps for mapping; and whether the job has no other PEs, and
  // they all offer the area. PEs that these concern answer alike.
  bool host_shares_heaps() const { return host_shares_[heap_area]; }
  bool job_shares(Area area) const { return host_shares_[area] && transport_.job().node_count() == 1; }
  // Whether some memory of another PE can be mapped.
  bool is_neighbour(Peer peer) const { return neighbours_.contains(peer); }

  // In a job of several executables, the first question about a PE waits for its answer.
  bool runs_this_executable(Peer peer) {
    return has_one_executable_ || executable_of(peer) == statics_.identity;
  }
  bool is_symmetric(const void* address, Peer peer);
  // These throw if the bytes are not symmetric. `argument` names the address for that message.
  Location locate(const char* argument, const void* address, std::size_t bytes) const;
  Location locate_word(const char* argument, const void* address, std::size_t width) const;
  void require_readable(const char* argument, const void* address, std::size_t bytes) const;
  Target reach(Location location, Peer peer);
  Target reach(const char* argument, const void* address, std::size_t bytes, Peer peer, Access access);

  // While this lives, PEs that store to those bytes of this one through a mapping wake it. That takes no
  // fence, so a store may miss a watch that has only just begun, and the waiter must still sleep lightly.
  class Watching {
   public:
    Watching(SymmetricMemory& memory, Location location, std::size_t bytes);
    Watching(const Watching&) = delete;
    ~Watching();

   private:
    Watch& watch_;
    int& watchers_;
  };
  // Follows a store through a mapping. This needs no engine.
  void wake_if_watched(const void* address, std::size_t bytes, Peer peer) const;

 private:
  struct Neighbour {
    std::array<RegionKey, areas.size()> keys;  // the segment becomes 0 once mapping has been tried
    std::array<PeerMapping, areas.size()> mappings;
    Link* link = nullptr;  // set before any mapping is used
  };

  void meet_neighbours(coll::Team& world, const std::array<RegionKey, areas.size()>& keys);
  std::uint64_t executable_of(Peer peer);
  std::optional<Location> find(const void* address, std::size_t bytes) const;
  bool is_constant(const void* address, std::size_t bytes) const;
  std::byte* map(Area area, Peer peer);
  PeerMapping try_map(Peer peer, const RegionKey& key) const;
  void place_watches(Peer owner, const RegionKey& key);

  Transport& transport_;
  RemoteMemory& remote_;
  Segments* segments_;
  StaticData statics_;
  DirectMap& direct_;
  std::optional<Heap> heap_;
  std::unique_ptr<Segment> static_segment_;
  std::array<RegionId, areas.size()> regions_{};  // the same on every PE, as is the next
  RegionId identity_region_ = 0;
  bool has_one_executable_ = true;
  std::unordered_map<Peer, std::uint64_t> executables_;
  std::array<Mapping, areas.size()> base_pages_;  // behind the DirectMap, and untouched but for neighbours
  std::unordered_map<Peer, Neighbour> neighbours_;
  std::array<bool, areas.size()> host_shares_{};
  std::unique_ptr<Segment> watch_segment_;  // the host's first PE has this, and the others map it
  Mapping watch_pages_;
  int watchers_ = 0;
};

}  // namespace weft::spml
