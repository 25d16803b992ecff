#include "launcher/topology.hpp"

#include <hwloc.h>

#include <map>
#include <memory>

namespace weft::launcher {

int Cpu::index_at(Level level) const {
  const int indexes[] = {0, package, numa, l3cache, l2cache, l1cache, core, hwthread};
  return indexes[static_cast<int>(level)];
}

std::vector<Cpus> group_by(const Cpus& cpus, Level level) {
  std::map<int, Cpus> by_index;
  for (const Cpu& cpu : cpus) by_index[cpu.index_at(level)].push_back(cpu);
  std::vector<Cpus> groups;
  groups.reserve(by_index.size());
  for (auto& [index, group] : by_index) groups.push_back(std::move(group));
  return groups;
}

Topology::Topology() {
  // Plug-ins find only devices, and loading them takes longer than all the rest of a small job's start.
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  if (hwloc_topology_init(&topology_) != 0) fail_system("start hwloc");
  // This one would visit every CPU to learn what Linux has already said.
  hwloc_topology_set_components(topology_, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (hwloc_topology_load(topology_) != 0) fail_system("find this host's CPUs");
}

Topology::~Topology() { hwloc_topology_destroy(topology_); }

bool Topology::is_this_host() const { return hwloc_topology_is_thissystem(topology_) != 0; }

void Topology::bind_memory(const MemoryPolicy& policy) const {
  if (policy.nodes.empty()) return;
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> nodes(hwloc_bitmap_alloc(),
                                                                        hwloc_bitmap_free);
  for (const int node : policy.nodes) {
    if (!hwloc_get_numanode_obj_by_os_index(topology_, node))
      fail(Errc::invalid, "-membind names NUMA node %d, which this host does not offer", node);
    hwloc_bitmap_set(nodes.get(), node);
  }
  if (hwloc_set_membind(topology_, nodes.get(),
                        policy.interleave ? HWLOC_MEMBIND_INTERLEAVE : HWLOC_MEMBIND_BIND,
                        HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_STRICT | HWLOC_MEMBIND_BYNODESET) != 0)
    fail_system("bind memory as -membind asks");
}

Cpus Topology::allowed_cpus() const {
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(hwloc_bitmap_alloc(),
                                                                          hwloc_bitmap_free);
  if (hwloc_get_cpubind(topology_, allowed.get(), HWLOC_CPUBIND_THREAD) != 0 ||
      !hwloc_bitmap_intersects(allowed.get(), hwloc_topology_get_topology_cpuset(topology_)))
    hwloc_bitmap_fill(allowed.get());
  Cpus cpus;
  for (hwloc_obj_t thread = nullptr;
       (thread = hwloc_get_next_obj_by_type(topology_, HWLOC_OBJ_PU, thread));) {
    if (!hwloc_bitmap_isset(allowed.get(), thread->os_index)) continue;
    const auto index = [&](hwloc_obj_type_t type, int otherwise) {
      const hwloc_obj* object =
          hwloc_get_next_obj_covering_cpuset_by_type(topology_, thread->cpuset, type, nullptr);
      return object ? static_cast<int>(object->logical_index) : otherwise;
    };
    const int hwthread = static_cast<int>(thread->logical_index);
    const int package = index(HWLOC_OBJ_PACKAGE, 0);
    const int core = index(HWLOC_OBJ_CORE, hwthread);
    cpus.push_back({static_cast<int>(thread->os_index), package, index(HWLOC_OBJ_NUMANODE, 0),
                    index(HWLOC_OBJ_L3CACHE, package), index(HWLOC_OBJ_L2CACHE, core),
                    index(HWLOC_OBJ_L1CACHE, core), core, hwthread});
  }
  return cpus;
}

}  // namespace weft::launcher
