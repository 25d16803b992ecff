// Calls that do not block, on boards and beside each other; revoked teams; and teams that come and go.
#include <list>

#include "tests/coll/simulated.hpp"

namespace weft::test {
namespace {

using coll::Operation;
using coll::Start;

TEST(Runs, UseTheBoardAndSendNoMessage) {
  HeapBoardMemory::Shelf shelf;
  Sim sim({.ranks = 4, .node_of = {0, 0, 0, 0}});
  sim.run([&](SimRank& me) {
    coll::Team team(make_collectives(me, &shelf), me.world, me.rank, mpi_world_context);
    run_without_blocking(me, team, {});
    const std::uint64_t before = me.traffic.messages;
    std::list<AnyCall> calls;
    std::list<coll::Run> runs;
    for (const Operation operation : {Operation::barrier, Operation::broadcast, Operation::allgather,
                                      Operation::alltoall, Operation::reduce, Operation::allreduce})
      runs.emplace_back(team, calls.emplace_back(operation, 5000, 4, 1).call, Start::in_order).start();
    for (const coll::Run& run : runs) finish(me, run);
    EXPECT_EQ(calls.back().out[4999], 4);
    EXPECT_EQ(me.traffic.messages, before);
  });
}

TEST(Runs, EndBesideEndlessCallsOfAnotherTeam) {
  for (const std::uint64_t seed : seeds(12)) {
    HeapBoardMemory::Shelf shelf;
    Sim sim({.ranks = 3, .seed = seed, .node_of = {0, 0, static_cast<int>(seed % 2)}});
    sim.run([&](SimRank& me) {
      coll::Collectives& collectives = make_collectives(me, &shelf);
      coll::Team team(collectives, me.world, me.rank, mpi_world_context);
      coll::Team busy(collectives, me.world, me.rank, shmem_world_context);
      const AnyCall any(Operation::allreduce, 100'000, 1);
      coll::Run run(team, any.call, seed % 3 == 0 ? Start::any_order : Start::in_order);
      run.start();
      int calls = 0;
      for (std::uint8_t all_done = 0; all_done == 0 && calls < 2000; ++calls) {
        all_done = run.done();
        busy.allreduce(Buffer::of(&all_done, 1), Buffer::of(&all_done, 1), {Op::min, Element::uint8});
      }
      EXPECT_LT(calls, 2000);
      finish(me, run);
    });
  }
}

TEST(Runs, AShortOneDoesNotWaitForALongOneOfAnotherTeam) {
  HeapBoardMemory::Shelf shelf;
  Sim sim({.ranks = 2, .rough = false, .node_of = {0, 0}});
  sim.run([&](SimRank& me) {
    coll::Collectives& collectives = make_collectives(me, &shelf);
    coll::Team one(collectives, me.world, me.rank, mpi_world_context);
    coll::Team other(collectives, me.world, me.rank, shmem_world_context);
    one.barrier();
    other.barrier();
    const AnyCall any(Operation::allreduce, 2 * MiB, 1);
    coll::Run long_run(one, any.call, Start::in_order);
    long_run.start();
    run_without_blocking(me, other, {});
    EXPECT_FALSE(long_run.done());
    finish(me, long_run);
  });
}

// The last rank never calls, and the others are revoked while they wait for it.
TEST(Revoking, EndsCallsUnderWayAndLaterOnes) {
  struct Revoker final : Driver {
    bool poll() override {
      if (--polls_left == 0) team->revoke(Error(Errc::revoked, "revoked"));
      return false;
    }
    coll::Team* team = nullptr;
    std::int64_t polls_left = 0;
  };
  for (const std::uint64_t seed : seeds(40)) {
    std::mt19937_64 random(seed);
    const int ranks = 2 + static_cast<int>(random() % 10);
    HeapBoardMemory::Shelf shelf;
    int ready = 0;
    Sim sim({.ranks = ranks, .seed = seed, .node_of = uneven_nodes(ranks, random)});
    sim.run([&](SimRank& me) {
      coll::Team team(make_collectives(me, seed % 3 != 0 ? &shelf : nullptr), me.world, me.rank,
                      mpi_world_context);
      team.barrier();
      ++ready;
      me.engine.wait([&] { return ready == ranks; });
      if (me.rank == ranks - 1) return;
      auto& revoker = me.make<Revoker>();
      revoker.team = &team;
      revoker.polls_left = 1 + static_cast<std::int64_t>(sim.random(100));
      me.engine.add_driver(revoker);

      const std::size_t bytes = seed % 2 == 0 ? 8 : 100'000;
      std::list<AnyCall> calls;
      std::list<coll::Run> runs;
      for (std::uint64_t count = 0; count < seed % 4; ++count) {
        runs.emplace_back(team, calls.emplace_back(Operation::allreduce, bytes, 1).call,
                          count == 1 ? Start::any_order : Start::in_order)
            .start();
      }
      const AnyCall blocking(Operation::allreduce, bytes, 1);
      const AnyCall later(Operation::broadcast, 8, 1, me.rank);
      EXPECT_EQ(code_from([&] { team.run(blocking.call); }), Errc::revoked);
      for (const coll::Run& run : runs) EXPECT_EQ(code_from([&] { finish(me, run); }), Errc::revoked);
      EXPECT_EQ(code_from([&] { team.broadcast(later.call.receive.first, me.rank); }), Errc::revoked);
      EXPECT_EQ(code_from([&] { run_without_blocking(me, team, later.call); }), Errc::revoked);
    });
  }
}

TEST(Teams, ThatFailedStayFailedAndOthersGoOn) {
  HeapBoardMemory::Shelf shelf;
  Sim sim({.ranks = 4, .node_of = {0, 0, 0, 0}});
  sim.run([&](SimRank& me) {
    coll::Collectives& collectives = make_collectives(me, &shelf);
    const int budget = collectives.board_stock.teams_left;
    std::optional<coll::Team> all(std::in_place, collectives, me.world, me.rank, mpi_world_context);
    for (int round = 0; round < 2; ++round) code_from([&] { all->barrier(); });
    if (me.rank == 3) {
      sim.kill(3, 50);
      return me.compute(1000);
    }
    coll::Team survivors(collectives, make_ref<Group>(Peer{0}, 1, 3), me.rank, shmem_world_context);
    const AnyCall sum(Operation::allreduce, 8, 1);
    coll::Run across_the_loss(survivors, sum.call, Start::in_order);
    if (me.rank != 0) across_the_loss.start();
    EXPECT_EQ(code_from([&] { all->barrier(); }), Errc::peer_failed);
    int word = 0;
    EXPECT_EQ(code_from([&] { all->broadcast(Buffer::of(&word, sizeof word), me.rank); }), Errc::peer_failed);
    all.reset();
    if (me.rank == 0) across_the_loss.start();
    finish(me, across_the_loss);
    EXPECT_EQ(sum.out[7], 3);

    coll::Team next(collectives, make_ref<Group>(Peer{0}, 1, 3), me.rank, shmem_shared_context);
    next.barrier();
    EXPECT_EQ(collectives.board_stock.teams_left, budget - 2);
  });
}

TEST(Teams, ThatComeAndGoShareAFewPages) {
  HeapBoardMemory::Shelf shelf;
  Sim sim({.ranks = 3, .node_of = {0, 0, 0}});
  sim.run([&](SimRank& me) {
    coll::Collectives& collectives = make_collectives(me, &shelf);
    for (ContextId context = 1000; context < 1100; ++context) {
      coll::Team team(collectives, me.world, me.rank, context);
      const AnyCall sum(Operation::allreduce, 8, 1);
      team.run(sum.call);
      EXPECT_EQ(sum.out[7], 3);
      ContextId word = me.rank == 0 ? context : 0;
      team.broadcast(Buffer::of(&word, sizeof word), 0);
      EXPECT_EQ(word, context);
      EXPECT_TRUE(team.boards());
    }
  });
  EXPECT_LE(shelf.size(), 3);
}

}  // namespace
}  // namespace weft::test
