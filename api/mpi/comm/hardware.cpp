// Splitting communicators by the hardware that their ranks share.
#include <hwloc.h>

#include <algorithm>
#include <array>

#include "api/mpi/comm/create.hpp"
#include "api/mpi/entry.hpp"
#include "datatype/reduction.hpp"
#include "runtime/places.hpp"

namespace weft::mpi {
namespace {

constexpr const char* resource_key = "mpi_hw_resource_type";
constexpr const char* process_set_key = "mpi_pset_name";
constexpr std::string_view provider = "hwloc://";

// From the largest to the smallest.
constexpr std::array resource_types = {HWLOC_OBJ_MACHINE,  HWLOC_OBJ_PACKAGE, HWLOC_OBJ_DIE,
                                       HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE,
                                       HWLOC_OBJ_L1CACHE,  HWLOC_OBJ_CORE,    HWLOC_OBJ_PU};

// For each type, a colour that names the one resource of that type which holds all of a process's CPUs.
using Places = std::array<std::int64_t, resource_types.size()>;

// The index of the first member that is like this one, which ranks of different jobs work out alike.
template <class IsAlike>
std::int64_t first_alike(const Comm& comm, const IsAlike& is_alike) {
  Rank member = 0;
  while (!is_alike(comm.membership().peer(member))) ++member;
  return member;
}

std::int64_t host_colour(const Comm& comm) {
  const Job& job = *process().job;
  return first_alike(comm, [&](Peer peer) { return job.node_of(peer) == job.node_of(job.self()); }) << 32;
}

Places own_places(std::int64_t host) {
  Places places;
  std::ranges::transform(own_places_among(resource_types), places.begin(),
                         [&](int index) { return index < 0 ? no_colour : host + index; });
  return places;
}

std::string resource_name(std::size_t level) {
  return std::string(provider) + hwloc_obj_type_string(resource_types[level]);
}

std::int64_t guided_colour(const Comm& comm, const Info& hints) {
  if (const std::string* set_name = hints.find(process_set_key)) {
    const Ref<const Group> set = find_process_set(set_name->c_str());
    return set ? first_alike(comm, [&](Peer peer) { return set->rank_of(peer) != Group::absent; })
               : no_colour;
  }
  const std::string* name = hints.find(resource_key);
  if (!name) return no_colour;
  if (*name == "mpi_shared_memory") return host_colour(comm);
  hwloc_obj_type_t type;
  if (hwloc_type_sscanf(name->c_str() + (name->starts_with(provider) ? provider.size() : 0), &type, nullptr,
                        0))
    return no_colour;
  const auto found = std::find(resource_types.begin(), resource_types.end(), type);
  return found == resource_types.end() ? no_colour
                                       : own_places(host_colour(comm))[found - resource_types.begin()];
}

// The largest type of resource that tells any two ranks apart.
Ref<Comm> split_unguided(Comm& comm, bool takes_part, int key, MPI_Info info) {
  Places mine;
  mine.fill(no_colour);
  if (takes_part) mine = own_places(host_colour(comm));
  std::vector<Places> all(comm.size());
  comm.team().allgather(Buffer::of(&mine, sizeof(mine)), all.data());
  std::erase_if(all, [](const Places& places) { return places[0] < 0; });
  std::size_t level = 0;
  const auto differs = [&](const Places& places) { return places[level] != all[0][level]; };
  while (level < mine.size() && std::none_of(all.begin(), all.end(), differs)) ++level;
  if (level == mine.size()) return nullptr;
  Ref<Comm> part = split_comm(comm, mine[level], key);
  if (part) part->hints.set(resource_key, resource_name(level));
  if (part && info != MPI_INFO_NULL) info_of(info).set(resource_key, resource_name(level));
  return part;
}

// A rank that gives MPI_UNDEFINED does not know which kind of split the others make.
bool anyone_is_unguided(Comm& comm, bool unguided) {
  bool anyone = false;
  comm.team().allreduce(Buffer::of(&unguided, 1), Buffer::of(&anyone, 1),
                        Reduction(Op::logical_or, element_of<bool>()));
  return anyone;
}

}  // namespace

WEFT_MPI(Comm_split_type, MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) {
    expect_comm("newcomm", newcomm);
    const Info hints = hints_of(info);
    const bool unguided = split_type == MPI_COMM_TYPE_HW_UNGUIDED;
    const bool guided = split_type == MPI_COMM_TYPE_HW_GUIDED || split_type == MPI_COMM_TYPE_RESOURCE_GUIDED;
    if (!unguided && !guided && split_type != MPI_COMM_TYPE_SHARED && split_type != MPI_UNDEFINED)
      fail(MPI_ERR_ARG, "split_type is %d, but must be an MPI_COMM_TYPE_ constant or MPI_UNDEFINED",
           split_type);
    if (unguided) found.require_intra();

    Ref<Comm> part;
    if (!found.is_inter && anyone_is_unguided(found, unguided)) {
      part = split_unguided(found, unguided, key, info);
    } else {
      const bool shared = split_type == MPI_COMM_TYPE_SHARED;
      part = split_comm(found,
                        shared   ? host_colour(found)
                        : guided ? guided_colour(found, hints)
                                 : no_colour,
                        key);
      for (const char* used : {resource_key, process_set_key}) {
        if (part && guided && hints.find(used)) part->hints.set(used, *hints.find(used));
      }
    }
    if (part) part->take_hints(hints);
    *newcomm = add_comm(part);
  });
}

WEFT_MPI(Get_hw_resource_info, MPI_Info* hw_info) {
  return guarded([&] {
    const Places places = own_places(0);
    Info info;
    for (std::size_t level = 0; level < places.size(); ++level)
      info.set(resource_name(level), places[level] < 0 ? "false" : "true");
    at("hw_info", hw_info) = add_info(info);
  });
}

}  // namespace weft::mpi
