// The symmetric heap, and what can be asked about an address.
#include "api/shmem/entry.hpp"

namespace weft::shmem {
namespace {

void* allocate(Site site, std::size_t bytes, std::size_t alignment = 1, bool zeroed = false) {
  return guarded(site, [&](Spml& spml) { return spml.allocate(bytes, alignment, zeroed); });
}

void deallocate(Site site, void* address) {
  if (address) guarded(site, [&](Spml& spml) { spml.free(address); });
}

void* reallocate(Site site, void* address, std::size_t bytes) {
  if (!address) return allocate(site, bytes);
  if (bytes != 0) return guarded(site, [&](Spml& spml) { return spml.reallocate(address, bytes); });
  deallocate(site, address);
  return nullptr;
}

void* pointer_to(Site site, shmem_team_t team, const void* address, int pe) {
  if (std::byte* known = team == SHMEM_TEAM_WORLD ? direct_map.find(address, 1, pe) : nullptr) return known;
  return guarded(site, [&](Spml& spml) -> void* {
    if (team == SHMEM_TEAM_INVALID) return nullptr;
    const Group& group = team_of(spml, team).group();
    if (pe < 0 || pe >= group.size() || !spml.memory().is_symmetric(address, group.peer(pe))) return nullptr;
    return spml.memory().reach("dest", address, 1, group.peer(pe), spml::Access::read).mapped;
  });
}

}  // namespace

WEFT_SHMEM(void*, shmem_malloc, size_t size) { return allocate(Site{}, size); }
WEFT_SHMEM(void*, shmalloc, size_t size) { return allocate(Site{}, size); }

// All of the heap serves atomics and signals equally well.
WEFT_SHMEM(void*, shmem_malloc_with_hints, size_t size, long /*hints*/) { return allocate(Site{}, size); }

WEFT_SHMEM(void*, shmem_calloc, size_t count, size_t size) {
  return allocate(Site{}, spml::saturating_product(count, size), 1, true);
}

WEFT_SHMEM(void*, shmem_align, size_t alignment, size_t size) { return allocate(Site{}, size, alignment); }
WEFT_SHMEM(void*, shmemalign, size_t alignment, size_t size) { return allocate(Site{}, size, alignment); }

WEFT_SHMEM(void*, shmem_realloc, void* ptr, size_t size) { return reallocate(Site{}, ptr, size); }
WEFT_SHMEM(void*, shrealloc, void* ptr, size_t size) { return reallocate(Site{}, ptr, size); }

WEFT_SHMEM(void, shmem_free, void* ptr) { deallocate(Site{}, ptr); }
WEFT_SHMEM(void, shfree, void* ptr) { deallocate(Site{}, ptr); }

WEFT_SHMEM(void*, shmem_ptr, const void* dest, int pe) {
  return pointer_to(Site{}, SHMEM_TEAM_WORLD, dest, pe);
}

WEFT_SHMEM(void*, shmem_team_ptr, shmem_team_t team, const void* dest, int pe) {
  return pointer_to(Site{}, team, dest, pe);
}

WEFT_SHMEM(int, shmem_pe_accessible, int pe) {
  return guarded(Site{}, [&](Spml& spml) {
    return pe >= 0 && pe < spml.world().size() && spml.memory().runs_this_executable(Peer{pe});
  });
}

WEFT_SHMEM(int, shmem_addr_accessible, const void* addr, int pe) {
  return guarded(Site{}, [&](Spml& spml) {
    return pe >= 0 && pe < spml.world().size() && spml.memory().is_symmetric(addr, Peer{pe});
  });
}

}  // namespace weft::shmem
