#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "pml/envelope.hpp"
#include "runtime/bytes.hpp"

namespace weft::coll {

// What one member brings to an agreement, what several have brought, and at last the decision. Merging is
// idempotent, so a ballot that arrives twice after a death does no harm. Members go by their indices, sorted.
struct Ballot {
  void merge(const Ballot& other);

  std::vector<std::byte> encode() const;
  // Throws Errc::protocol.
  static Ballot decode(ConstBytes bytes, int member_count);

  std::array<std::uint32_t, 2> flags{~0U, ~0U};  // the AND over each group
  ContextId context = ~ContextId{0};             // the least on offer
  std::vector<Rank> failed;                      // as known to any
  std::vector<Rank> acknowledged;                // by all
};

}  // namespace weft::coll
