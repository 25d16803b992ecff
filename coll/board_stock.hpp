// The shared pages of boards. Fresh ones cost system calls and page faults on every member, so those of a
// team that has gone serve the next.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "pml/group.hpp"
#include "transport/region.hpp"

namespace weft {
class Segments;
class Transport;
}  // namespace weft

namespace weft::coll {

// Both calls give null, or throw Error, if they cannot.
class BoardMemory {
 public:
  virtual ~BoardMemory() = default;

  virtual std::shared_ptr<std::byte> create(std::size_t bytes, RegionKey& key) = 0;
  virtual std::shared_ptr<std::byte> attach(Peer creator, const RegionKey& key) = 0;
};

// The last-level cache, NUMA node and package that hold all of a rank's CPUs; -1 where no single one does.
using Locality = std::array<int, 3>;

// The first member of a team's node creates them. They begin with a flag for each member, which it sets when
// it has left them for good.
struct BoardPages {
  static std::size_t flag_bytes(int members);

  Peer creator = Peer::none;
  RegionKey key{};
  std::shared_ptr<std::byte> data;  // null if there are none to be had
};

class BoardStock {
 public:
  BoardStock(Transport& transport, Segments* segments);

  BoardPages create(std::size_t bytes);
  BoardPages attach(Peer creator, const RegionKey& key, Rank member);
  // For pages that came from either call. The creator keeps them until the others have left too.
  void leave(BoardPages pages, const Ref<const Group>& members, Rank member);
  // For pages that never came into use.
  void give_back(BoardPages pages);

  const Locality& own_locality();

  std::unique_ptr<BoardMemory> memory;  // null if this rank shares none
  int teams_left = 32;                  // how many more may have boards
  std::optional<Locality> locality;

 private:
  struct Retired {
    BoardPages pages;
    Ref<const Group> members;
  };

  template <class Make>
  BoardPages obtain(Peer creator, const RegionKey& key, const Make& make);
  void collect_retired();

  Transport& transport_;
  std::vector<Retired> retired_;
  std::vector<BoardPages> spare_;  // the oldest first
};

}  // namespace weft::coll
