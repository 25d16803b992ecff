// A set of PEs, and OpenSHMEM's collectives on it. Everything here needs the engine held.
#pragma once

#include <memory>
#include <string>

#include "coll/team.hpp"
#include "datatype/reduction.hpp"
#include "spml/symmetric_memory.hpp"

namespace weft::spml {

// Members `start`, `start + stride` and so on, of a team.
struct Triplet {
  bool fits(int parent_size) const;
  // The position of a member of the parent, or Group::absent.
  Rank position_of(Rank rank) const;

  int start;
  int stride;
  int size;
};

// The operands of a collective. `count` elements are one PE's share.
struct Operands {
  std::size_t bytes() const { return saturating_product(count, element_bytes); }

  void* dest;
  const void* source;
  std::size_t count;
  std::size_t element_bytes;
};

enum class Fold : std::uint8_t { all, inclusive_scan, exclusive_scan };

class Team {
 public:
  Team(SymmetricMemory& memory, coll::Collectives& collectives, const Ref<const Group>& group,
       ContextId context, std::string name);

  // These three need no engine.
  const Group& group() const { return members_.group(); }
  Rank rank() const { return members_.rank(); }
  int size() const { return members_.size(); }

  coll::Team& members() { return members_; }

  // Null for a PE that is not in the triplet, which must fit. This communicates nothing.
  std::unique_ptr<Team> subset(const Triplet& triplet, ContextId context, const char* kind);
  // The same, for the team's next split. Every member calls this, with the triplet that it may belong to.
  std::unique_ptr<Team> split(const Triplet& triplet);
  // Whether every member says yes.
  bool all_agree(bool yes);
  // In the checking mode, throws unless every member gives the same description of what it is doing.
  template <class Describe>
  void check_same(Describe&& describe) {
    if (memory_.transport().settings().check) [[unlikely]]
      require_same(describe());
  }

  void sync() { members_.barrier(); }
  void broadcast(const Operands& operands, int root, bool to_root_too);
  void collect(const Operands& operands);
  void fcollect(const Operands& operands);
  // Strides count elements.
  void alltoall(const Operands& operands, std::ptrdiff_t dest_stride, std::ptrdiff_t source_stride);
  void reduce(const Operands& operands, const Reduction& reduction, Fold fold);

 private:
  void require_same(const std::string& description);
  Buffer input(const void* source, std::size_t bytes) const;
  Buffer output(void* dest, std::size_t bytes) const;

  SymmetricMemory& memory_;
  std::string name_;
  coll::Team members_;
  std::uint64_t splits_ = 0;
};

}  // namespace weft::spml
