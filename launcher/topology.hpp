// A host's CPUs, as its daemon describes them to the launcher.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/job/wire.hpp"

struct hwloc_topology;

namespace weft::launcher {

enum class Level : std::uint8_t { host, package, numa, l3cache, l2cache, l1cache, core, hwthread };

// One hardware thread. All but the first number are hwloc's logical indexes of it and of what it lies in.
struct Cpu {
  int os_index = 0;
  int package = 0;
  int numa = 0;
  int l3cache = 0;
  int l2cache = 0;
  int l1cache = 0;
  int core = 0;
  int hwthread = 0;
  WEFT_FIELDS(os_index, package, numa, l3cache, l2cache, l1cache, core, hwthread)

  int index_at(Level level) const;
};

// In hwloc's order, so that neighbours share the most.
using Cpus = std::vector<Cpu>;

// The CPUs of each object at this level.
std::vector<Cpus> group_by(const Cpus& cpus, Level level);

// Where the pages of ranks come from, for -membind.
struct MemoryPolicy {
  std::vector<int> nodes;  // NUMA nodes as Linux numbers them; none leaves it to the first touch
  bool interleave = false;
  WEFT_FIELDS(nodes, interleave)
};

// This host without its devices, or the one that HWLOC_SYNTHETIC or HWLOC_XMLFILE describes.
class Topology {
 public:
  Topology();
  Topology(const Topology&) = delete;
  ~Topology();

  hwloc_topology* get() const { return topology_; }
  bool is_this_host() const;
  // Those that this process may run on.
  Cpus allowed_cpus() const;
  // For this thread and the processes that it starts.
  void bind_memory(const MemoryPolicy& policy) const;

 private:
  hwloc_topology* topology_ = nullptr;
};

}  // namespace weft::launcher
