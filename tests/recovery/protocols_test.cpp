// Revoke, agree and shrink on the simulation. TEST_SEEDS=10000 is the thorough run.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <map>

#include "coll/recovery/recovery.hpp"
#include "tests/support/sim.hpp"

namespace weft::test {
namespace {

using coll::Ballot;
using coll::Membership;

struct Cluster {
  explicit Cluster(const Sim::Options& options) : sim(options), doomed(options.ranks) {
    for (Rank rank = 0; rank < sim.size(); ++rank)
      recoveries.push_back(&sim.rank(rank).make<coll::Recovery>(sim.rank(rank).transport));
  }

  // The first death sweeps over the turns with the seed, and others follow closely. Low ranks are the roots
  // and inner nodes, so they die most.
  void doom_some(std::uint64_t seed, int turns) {
    int turn = static_cast<int>(seed % turns);
    for (int count = 1 + static_cast<int>(sim.random(sim.size() - 1)); count != 0; --count) {
      const auto victim = static_cast<Rank>(sim.random(1 + sim.random(sim.size())));
      if (!doomed[victim]) sim.kill(victim, turn);
      doomed[victim] = true;
      turn += static_cast<int>(sim.random(16));
    }
  }
  Membership& join_world(SimRank& me) { return recoveries[me.rank]->join(mpi_world_context, me.world); }

  Sim sim;
  std::vector<bool> doomed;
  std::vector<coll::Recovery*> recoveries;
};

Ballot await_decision(SimRank& me, const std::shared_ptr<const coll::Agreement>& agreement) {
  me.engine.wait([&] { return agreement->done; });
  return agreement->ballot;
}

int ranks_for(std::uint64_t seed) { return 2 + static_cast<int>(seed % 13); }

TEST(Recovery, SurvivorsAgreeAndShrinkAlikeWhoeverDies) {
  int runs_with_a_late_death = 0;
  for (const std::uint64_t seed : seeds(300)) {
    Cluster cluster({.ranks = ranks_for(seed), .seed = seed});
    cluster.doom_some(seed, 307);
    std::map<Rank, std::vector<Ballot>> decisions;
    cluster.sim.run([&](SimRank& me) {
      me.compute(static_cast<int>(me.sim.random(12)));
      coll::Recovery& recovery = *cluster.recoveries[me.rank];
      Membership& world = cluster.join_world(me);
      const std::uint32_t flag = ~(1U << me.rank);
      if (me.sim.random(8) == 0) world.revoke();
      const auto first = world.agree(flag);
      const auto second = world.agree(flag);
      std::vector<Ballot> mine = {await_decision(me, first), await_decision(me, second)};
      world.adopt(mine.back());
      world.acknowledge(INT_MAX);
      const Ballot shrink = await_decision(me, world.agree(flag, me.pml.make_context()));
      EXPECT_TRUE(std::ranges::includes(shrink.acknowledged, mine.back().failed));
      Membership& shrunk = recovery.join(shrink.context, world.survivors(shrink, *me.world));
      recovery.leave(world);
      mine.push_back(shrink);
      mine.push_back(await_decision(me, shrunk.agree(flag)));
      recovery.leave(shrunk);
      if (!cluster.doomed[me.rank]) decisions[me.rank] = mine;
    });

    SCOPED_TRACE(seed);
    ASSERT_EQ(std::ssize(decisions), std::ranges::count(cluster.doomed, false));
    const std::vector<Ballot>& first = decisions.begin()->second;
    for (const auto& [rank, ballots] : decisions) {
      for (std::size_t step = 0; step < ballots.size(); ++step) {
        ASSERT_EQ(ballots[step].encode(), first[step].encode()) << "rank " << rank << ", step " << step;
        ASSERT_EQ(ballots[step].flags[0] >> rank & 1, 0U);
      }
    }
    for (Rank rank = 0; rank < cluster.sim.size(); ++rank) {
      const bool is_listed = std::ranges::binary_search(first[2].failed, rank);
      ASSERT_TRUE(is_listed ? cluster.doomed[rank] : (first[2].flags[0] >> rank & 1) == 0);
    }
    runs_with_a_late_death += first[0].failed.empty() && !first[3].failed.empty() ? 1 : 0;
  }
  EXPECT_TRUE(runs_with_a_late_death > 0 || seeds(300).size() < 300);
}

TEST(Recovery, ARevocationReachesAllSurvivorsOrNone) {
  for (const std::uint64_t seed : seeds(300)) {
    Cluster cluster({.ranks = ranks_for(seed), .seed = seed});
    cluster.doom_some(seed, 41);
    const auto revoker = static_cast<Rank>(cluster.sim.random(cluster.sim.size()));
    std::map<bool, int> outcomes;
    cluster.sim.run([&](SimRank& me) {
      // Some have not made the communicator when the news comes, and some have freed it.
      for (auto turns = me.sim.random(20); turns != 0; --turns) me.compute(me.engine.poll() ? 0 : 1);
      Membership& world = cluster.join_world(me);
      if (me.rank == revoker) world.revoke();
      if (me.sim.random(3) == 0) return cluster.recoveries[me.rank]->leave(world);
      for (int turn = 0; turn < 600 && !world.revoked(); ++turn) me.compute(me.engine.poll() ? 0 : 1);
      if (!cluster.doomed[me.rank]) ++outcomes[world.revoked()];
    });
    ASSERT_LE(outcomes.size(), 1U) << seed;
    ASSERT_TRUE(cluster.doomed[revoker] || !outcomes.contains(false)) << seed;
  }
}

TEST(Recovery, AgreementTakesLogarithmicRoundsAndLeavesNothing) {
  constexpr int ranks = 500;
  Cluster cluster({.ranks = ranks, .rough = false});
  cluster.sim.run([&](SimRank& me) {
    coll::Recovery& recovery = *cluster.recoveries[me.rank];
    Membership& world = cluster.join_world(me);
    EXPECT_EQ(await_decision(me, world.agree(me.rank == 400 ? 6 : 7)).flags[0], 6U);
    EXPECT_LE(me.traffic.rounds, 2U * std::bit_width(unsigned{ranks}));
    EXPECT_LE(me.traffic.messages, 3U);
    recovery.leave(world);
    me.engine.wait([&] { return recovery.membership_count() == 0; });
  });
}

TEST(Recovery, AListOfTheDeadMayBeLongerThanAMessage) {
  constexpr int dead = 3000;
  Cluster cluster({.ranks = 2});
  cluster.sim.run([&](SimRank& me) {
    std::vector<Peer> members = {Peer{0}, Peer{1}};
    for (Rank rank = 0; rank < dead; ++rank) {
      members.push_back(me.job->peers().meet({JobId{77}, rank}));
      me.transport.fail(members.back(), "its host is gone");
    }
    Membership& all = cluster.recoveries[me.rank]->join(mpi_world_context, make_ref<Group>(members));
    EXPECT_EQ(std::ssize(await_decision(me, all.agree(1)).failed), dead);
  });
}

TEST(Recovery, AMalformedBallotIsRefused) {
  EXPECT_THROW(Ballot::decode(Ballot{.failed = {4}}.encode(), 4), Error);
  EXPECT_THROW(Ballot::decode(Ballot{.failed = {2, 1}}.encode(), 4), Error);
  EXPECT_THROW(Ballot::decode(std::span<const std::byte>(Ballot().encode()).first(20), 4), Error);
}

}  // namespace
}  // namespace weft::test
