// A window on one rank of the simulation, with short forms of its operations.
#pragma once

#include <gtest/gtest.h>

#include <numeric>

#include "coll/collectives.hpp"
#include "osc/window.hpp"
#include "tests/support/sim.hpp"

namespace weft::test {

using osc::Action;
using osc::Flavour;
using osc::LockMode;
using rma::Where;
using Values = std::vector<std::int64_t>;

inline constexpr Flavour flavours[] = {Flavour::created, Flavour::allocated, Flavour::dynamic};

// Lets the other ranks run, and answers them.
inline void serve_for(SimRank& me, int turns) {
  for (int turn = 0; turn < turns; ++turn) {
    while (me.engine.poll()) continue;
    me.compute(1);
  }
}

// Every `stride`th cell from `first` on.
struct Cells {
  Rank rank;
  std::size_t first;
  std::size_t stride = 1;
};

// Its memory is an array of 64-bit cells.
struct SimWindow {
  SimWindow(SimRank& me, Flavour flavour, std::size_t cell_count, const Ref<const Group>& group)
      : collectives(me.pml, nullptr),
        team(collectives, group, me.rank, mpi_world_context),
        service(me.transport, me.memory, nullptr),
        own_cells(cell_count),
        window(
            service, team, group,
            {.flavour = flavour,
             .base = flavour == Flavour::created ? reinterpret_cast<std::byte*>(own_cells.data()) : nullptr,
             .size = flavour == Flavour::dynamic ? 0 : 8 * cell_count}),
        cells(flavour == Flavour::allocated ? reinterpret_cast<std::int64_t*>(window.base())
                                            : own_cells.data()) {
    window.rename("cells");
    if (flavour != Flavour::dynamic) return;
    window.exposure().attach(std::as_writable_bytes(std::span(own_cells)));
    addresses.resize(team.size());
    team.allgather(Buffer::of(&cells, sizeof(cells)), addresses.data());
  }

  osc::Receipt issue(Action action, Op op, const Cells& where, std::span<const std::int64_t> operand,
                     std::span<std::int64_t> result, bool has_request = false) {
    const std::size_t count = std::max(operand.size(), result.size());
    const auto type = Datatype::strided(*Datatype::basic(Element::int64), count, 8 * where.stride);
    const std::int64_t displacement = (addresses.empty() ? 0 : addresses[where.rank]) + 8 * where.first;
    return window.perform({{action, op, Element::int64},
                           where.rank,
                           displacement,
                           type.get(),
                           1,
                           8 * count,
                           Buffer::of(operand.data(), operand.size_bytes()),
                           Buffer::of(result.data(), result.size_bytes()),
                           has_request});
  }
  void put(const Cells& to, const Values& values) { issue(Action::put, Op::replace, to, values, {}); }
  void get(const Cells& from, Values& values) { issue(Action::get, Op::replace, from, {}, values); }
  void add(const Cells& to, const Values& values) { issue(Action::accumulate, Op::sum, to, values, {}); }

  coll::Collectives collectives;
  coll::Team team;
  osc::Service service;
  Values own_cells;
  osc::Window window;
  std::int64_t* cells;
  Values addresses;
};

// A simulation whose ranks have made a window.
class WindowSim : public Sim {
 public:
  WindowSim(const Options& options, Flavour flavour, std::size_t cell_count)
      : Sim(options), windows(options.ranks) {
    run([&](SimRank& me) { windows[me.rank] = &me.make<SimWindow>(me, flavour, cell_count, me.world); });
  }

  void each(const std::function<void(SimRank&, SimWindow&)>& body) {
    run([&](SimRank& me) { body(me, *windows[me.rank]); });
  }
  // What rank 0 sends while it alone runs `body`, with the rounds counted from now.
  SimTraffic cost_of(const std::function<void(SimWindow&)>& body) {
    for (Rank other = 0; other < size(); ++other) rank(other).traffic = {};
    SimTraffic cost;
    each([&](SimRank& me, SimWindow& mine) {
      if (me.rank == 0) body(mine);
      if (me.rank == 0) cost = me.traffic;
      me.compute(me.rank == 0 ? 8 : 0);
    });
    return cost;
  }

  std::vector<SimWindow*> windows;
};

}  // namespace weft::test
