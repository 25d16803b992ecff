// What windows add to the messages of remote memory. A window's region is named by its context. The details
// of a lock or unlock are its LockMode.
#pragma once

#include "osc/heap.hpp"
#include "osc/operation.hpp"
#include "pml/envelope.hpp"
#include "transport/message.hpp"

namespace weft::osc {

struct AccumulateDetails {
  Operation operation;
  LockMode held;
};

// One area of a window. `start` counts from the window's base, which in a dynamic one is address 0.
struct Location {
  Share control;
  Share memory;
  RegionId region;
  std::int64_t start;
  std::uint64_t size;  // 0 if nothing is there
};

// A signal belongs to no channel, so that nothing holds it back.
inline constexpr Kind signal_kind = first_kind::osc;

struct Signal {
  enum class Event : std::int32_t { posted, lock_released };

  ContextId window;
  Rank from;
  Event event;
};

}  // namespace weft::osc
