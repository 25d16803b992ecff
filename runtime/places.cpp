#include "runtime/places.hpp"

#include <memory>

#include "runtime/error.hpp"

namespace weft {

std::vector<int> own_places_among(std::span<const hwloc_obj_type_t> types) {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) fail_system("start hwloc");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine, hwloc_topology_destroy);
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> cpus(hwloc_bitmap_alloc(),
                                                                       hwloc_bitmap_free);
  // Ranks in different cgroups must still number the resources alike.
  hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // That one visits every CPU, which the other ranks are keeping busy.
  hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (hwloc_topology_load(machine) != 0) fail_system("read this host's topology");
  if (!cpus || hwloc_get_cpubind(machine, cpus.get(), HWLOC_CPUBIND_THREAD) != 0)
    fail_system("read this process's binding");

  std::vector<int> places;
  for (const hwloc_obj_type_t type : types) {
    hwloc_obj_t object = hwloc_get_next_obj_by_type(machine, type, nullptr);
    while (object && !hwloc_bitmap_isincluded(cpus.get(), object->cpuset)) object = object->next_cousin;
    places.push_back(object ? static_cast<int>(object->logical_index) : -1);
  }
  return places;
}

}  // namespace weft
