// One PE's OpenSHMEM, from an initialization to its finalization. Everything here needs the engine held.
#pragma once

#include <string>
#include <unordered_map>

#include "spml/locks.hpp"
#include "spml/team.hpp"
#include "spml/wait.hpp"

namespace weft::spml {

class Spml {
 public:
  struct Options {
    StaticData statics;
    std::optional<std::size_t> heap_bytes;
    std::uint64_t generation = 0;  // how often OpenSHMEM has been finalized before
  };

  // Collective. With no `segments`, other PEs are reached by messages alone.
  Spml(Transport& transport, RemoteMemory& remote, Segments* segments, coll::Collectives& collectives,
       DirectMap& direct, const Options& options);
  // Collective. Afterwards no PE has anything on its way to this one. Other contexts must be quiet already.
  void finalize();

  SymmetricMemory& memory() { return memory_; }
  Context& context() { return context_; }
  Locks& locks() { return locks_; }
  Team& world() { return world_; }
  Team& shared() { return *shared_; }
  // Null for a PE outside the set. Collectives with different work arrays may run on one set at once.
  Team* active_set(int start, int log_stride, int size, std::uint64_t work_array);

  void barrier() {
    context_.quiet();
    world_.sync();
  }

  // Collective. The first two answer null on every PE, with one hint for the job, if they cannot.
  void* allocate(std::size_t bytes, std::size_t alignment, bool zeroed);
  void* reallocate(void* address, std::size_t bytes);
  void free(void* address);

  // Waits for a condition on those bytes.
  template <class Done>
  void wait(Location location, std::size_t bytes, Done&& done) {
    const SymmetricMemory::Watching watching(memory_, location, bytes);
    wait_until(memory_.transport(), done);
    choose_spins();
  }
  // Whether other PEs write all of this one's memory themselves, so that looking at a word needs no polling.
  bool needs_no_polling() const { return memory_.job_shares(heap_area) && memory_.job_shares(static_area); }

 private:
  void choose_spins();
  void hint_no_room(std::size_t bytes, std::size_t alignment);

  DirectMap& direct_;
  std::uint64_t generation_;
  SymmetricMemory memory_;
  Team world_;
  Context context_;
  Locks locks_;
  std::optional<Team> shared_;
  std::unordered_map<ContextId, std::unique_ptr<Team>> active_sets_;
  bool has_hinted_at_size_ = false;
};

}  // namespace weft::spml
