// Wrong sizes, mismatched calls, lost ranks, and boards that cannot be had.
#include "tests/coll/simulated.hpp"

namespace weft::test {
namespace {

using coll::Operation;

void expect_working_allreduce(coll::Team& team) {
  AnyCall sum(Operation::allreduce, 8, 1);
  team.run(sum.call);
  EXPECT_EQ(sum.out[7], team.size());
}

TEST(Faults, ARankWithTheWrongBroadcastSizeGetsAnErrorAndNobodyHangs) {
  const std::size_t sizes[] = {0, 8, 100, 5000, 70'000, 200'000};
  for (const std::uint64_t seed : seeds(60)) {
    std::mt19937_64 random(seed);
    const int ranks = 2 + static_cast<int>(random() % 6);
    const Rank odd_one = 1 + static_cast<int>(random() % (ranks - 1));
    const std::size_t choice = random() % 6;
    const std::size_t right = sizes[choice];
    const std::size_t wrong = sizes[(choice + 1 + random() % 5) % 6];
    HeapBoardMemory::Shelf shelf;
    Sim sim({.ranks = ranks, .seed = seed, .node_of = uneven_nodes(ranks, random)});
    sim.run([&](SimRank& me) {
      coll::Team team(make_collectives(me, seed % 2 == 0 ? &shelf : nullptr), me.world, me.rank,
                      mpi_world_context);
      std::vector<char> data((me.rank == odd_one ? wrong : right) + 1, me.rank == 0 ? 'r' : '.');
      const auto error = error_from([&] { team.broadcast(Buffer::of(data.data(), data.size() - 1), 0); });
      if (me.rank == odd_one) {
        EXPECT_EQ(error ? error->code() : Errc::ok, Errc::truncated);
        EXPECT_EQ(data.back(), '.');
      } else if (!error) {
        EXPECT_EQ(std::count(data.begin(), data.end() - 1, 'r'), right);
      }
      expect_working_allreduce(team);
    });
  }
}

TEST(Faults, WrongSizesNeverPassUnnoticed) {
  for (const std::uint64_t seed : seeds(120)) {
    std::mt19937_64 random(seed);
    const int ranks = 2 + static_cast<int>(random() % 11);
    const auto operation = static_cast<Operation>(static_cast<int>(Operation::gather) + seed % 9);
    const Rank odd_one = 1 + static_cast<int>(random() % (ranks - 1));
    HeapBoardMemory::Shelf shelf;
    int errors = 0;
    Sim sim({.ranks = ranks, .seed = seed, .node_of = uneven_nodes(ranks, random)});
    sim.run([&](SimRank& me) {
      coll::Team team(make_collectives(me, seed % 2 == 0 ? &shelf : nullptr), me.world, me.rank,
                      mpi_world_context);
      const std::size_t odd_bytes = operation == Operation::scatter ? 8 : 24;
      AnyCall any(operation, me.rank == odd_one ? odd_bytes : 16, ranks);
      if (const auto error = error_from([&] { team.run(any.call); })) {
        EXPECT_EQ(error->code(), Errc::truncated);
        ++errors;
      } else if (operation == Operation::allreduce || (operation == Operation::reduce && me.rank == 0)) {
        ADD_FAILURE() << "rank " << me.rank << " got a result";
      }
      expect_working_allreduce(team);
    });
    EXPECT_GT(errors, 0) << "seed " << seed;
  }
}

TEST(Faults, ALostRankEndsEveryMembersCalls) {
  for (const std::uint64_t seed : seeds(80)) {
    std::mt19937_64 random(seed);
    const int ranks = 2 + static_cast<int>(random() % 8);
    const auto victim = static_cast<Rank>(random() % ranks);
    HeapBoardMemory::Shelf shelf;
    Sim sim({.ranks = ranks, .seed = seed, .node_of = uneven_nodes(ranks, random)});
    sim.run([&](SimRank& me) {
      coll::Team team(make_collectives(me, seed % 2 == 0 ? &shelf : nullptr), me.world, me.rank,
                      mpi_world_context);
      std::mt19937_64 shared = random;
      const auto error = error_from([&] {
        for (int turn = 0;; ++turn) {
          if (me.rank == victim && turn == static_cast<int>(seed % 7)) {
            sim.kill(victim);
            me.compute(1000);
          }
          const auto operation = static_cast<Operation>(shared() % static_cast<int>(Operation::neighbours));
          const AnyCall any(operation, shared() % 2 == 0 ? 8 : 40'000, ranks,
                            static_cast<Rank>(shared() % ranks));
          shared() % 3 == 0 ? run_without_blocking(me, team, any.call) : team.run(any.call);
        }
      });
      EXPECT_EQ(error->code(), Errc::peer_failed) << error->what();
      EXPECT_EQ(error->peer(), Peer{victim});
    });
  }
}

TEST(Faults, ALossOutsideTheTeamChangesNothing) {
  Sim sim({.ranks = 5});
  sim.kill(4);
  sim.run([&](SimRank& me) {
    if (me.rank == 4) return me.compute(1000);
    me.engine.wait([&] { return me.transport.any_failed(); });
    coll::Team team(make_collectives(me), make_ref<Group>(Peer{0}, 1, 4), me.rank, mpi_world_context);
    expect_working_allreduce(team);
  });
}

// Rank 2 of 4 changes its reduce, and every rank must then be told the same.
void expect_mismatch(const char* message, void (*change)(AnyCall&), const char* odd_call = "MPI_Reduce_c") {
  Sim sim({.ranks = 4, .settings = {.check = true}});
  sim.run([&](SimRank& me) {
    coll::Team team(make_collectives(me), me.world, me.rank, mpi_world_context);
    team.name = "solver";
    AnyCall any(Operation::reduce, 16, 1);
    if (me.rank == 2) change(any);
    const auto error = error_from([&] {
      const Engine::Call named(me.engine, me.rank == 2 ? odd_call : "MPI_Reduce");
      team.run(any.call);
    });
    ASSERT_TRUE(error);
    EXPECT_EQ(error->code(), Errc::mismatch);
    EXPECT_STREQ(error->what(), message);
  });
}

TEST(Checking, NamesWhatDiffersAndBetweenWhom) {
  expect_mismatch(
      "the ranks of solver differ in the call of a collective: rank 0 has MPI_Reduce, but rank 2 has "
      "MPI_Barrier",
      [](AnyCall& any) { any.call = {}; }, "MPI_Barrier");
  expect_mismatch(
      "the ranks of solver differ in the root of a collective: rank 0 has root 0, but rank 2 has root 3",
      [](AnyCall& any) { any.call.root = 3; });
  expect_mismatch(
      "the ranks of solver differ in the operation of a collective: rank 0 has sum of int8, but rank 2 has "
      "max of "
      "float32",
      [](AnyCall& any) { any.sum = Reduction(Op::max, Element::float32); });
  expect_mismatch(
      "the ranks of solver differ in the size of a collective: rank 0 has 16 bytes, but rank 2 has 12 bytes",
      [](AnyCall& any) { any.call.send.first.size = 12; });
}

TEST(Boards, StayWithinTheBudgetAndComeBackWhenTeamsGo) {
  HeapBoardMemory::Shelf shelf;
  Sim sim({.ranks = 3, .node_of = {0, 0, 0}});
  sim.run([&](SimRank& me) {
    coll::Collectives& collectives = make_collectives(me, &shelf);
    collectives.board_stock.teams_left = me.rank == 1 ? 1 : 2;
    std::optional<coll::Team> first(std::in_place, collectives, me.world, me.rank, mpi_world_context);
    coll::Team second(collectives, me.world, me.rank, shmem_world_context);
    expect_working_allreduce(*first);
    expect_working_allreduce(second);
    EXPECT_TRUE(first->boards());
    EXPECT_FALSE(second.boards());

    // The rank that made the pages lets go of them while the others have yet to read.
    int word = me.rank == 0 ? 42 : 0;
    me.compute(me.rank * 50);
    first->broadcast(Buffer::of(&word, sizeof word), 0);
    first.reset();
    EXPECT_EQ(word, 42);

    for (int turn = 0; turn < 20; ++turn) expect_working_allreduce(second);
    EXPECT_TRUE(second.boards());
  });
}

}  // namespace
}  // namespace weft::test
