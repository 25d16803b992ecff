// Hosts with many cores, in counts and not times. It prints the table that docs/collectives.md quotes.
#include <bit>
#include <cstdio>

#include "coll/boards.hpp"
#include "tests/coll/simulated.hpp"

namespace weft::test {
namespace {

using coll::Operation;

// Two packages of four NUMA nodes each, and at 256 ranks eight cores to a cache.
coll::Locality locality_on_two_sockets(Rank rank, int ranks) {
  return {rank / std::min(8, ranks / 8), rank / (ranks / 8), rank / (ranks / 2)};
}

struct HostCounts {
  std::uint64_t most_reads = 0;  // of posts, by one rank
  std::uint64_t reads = 0;
  std::uint64_t reads_across_sockets = 0;
  std::uint64_t bytes_across_sockets = 0;
  std::size_t reserved_bytes = 0;
};

// The profile has an entry for each post and each rank that reads it.
HostCounts count_on_one_host(int ranks, Operation operation, std::size_t bytes) {
  HeapBoardMemory::Shelf shelf;
  std::vector<Profile> profiles(ranks);
  Sim sim({.ranks = ranks, .rough = false, .node_of = std::vector(ranks, 0)});
  for (Rank rank = 0; rank < ranks; ++rank) sim.rank(rank).engine.start_profile(profiles[rank]);
  sim.run([&](SimRank& me) {
    coll::Collectives& collectives = make_collectives(me, &shelf);
    collectives.board_stock.locality = locality_on_two_sockets(me.rank, ranks);
    coll::Team team(collectives, me.world, me.rank, mpi_world_context);
    team.barrier();
    profiles[me.rank].peers.clear();
    const std::uint64_t messages = me.traffic.messages;
    const AnyCall any(operation, bytes, 1);
    team.run(any.call);
    EXPECT_EQ(me.traffic.messages, messages);
    EXPECT_EQ(std::ranges::count(any.out, static_cast<std::uint8_t>(ranks)), bytes);
  });
  HostCounts counts{.reserved_bytes = shelf.bytes};
  std::vector<std::uint64_t> reads(ranks);
  for (Rank writer = 0; writer < ranks; ++writer) {
    for (const auto& [reader, totals] : profiles[writer].peers) {
      counts.most_reads = std::max(counts.most_reads, reads[index_of(reader)] += totals.messages);
      counts.reads += totals.messages;
      if (writer / (ranks / 2) == index_of(reader) / (ranks / 2)) continue;
      counts.reads_across_sockets += totals.messages;
      counts.bytes_across_sockets += totals.bytes;
    }
  }
  return counts;
}

TEST(Tiers, WorkGrowsAsTheLogarithmAndMemoryAsTheRanks) {
  std::printf("%-10s %6s %6s %10s %6s %14s %12s\n", "call", "bytes", "ranks", "most reads", "reads",
              "across sockets", "KiB reserved");
  for (const auto& [ranks, bytes] : {std::pair{16, 0}, {64, 8}, {256, 0}, {256, 8}, {64, 32 * 1024}}) {
    const HostCounts counts =
        count_on_one_host(ranks, bytes == 0 ? Operation::barrier : Operation::allreduce, bytes);
    std::printf("%-10s %6d %6d %10lu %6lu %14lu %12zu\n", bytes == 0 ? "barrier" : "allreduce", bytes, ranks,
                counts.most_reads, counts.reads, counts.reads_across_sockets, counts.reserved_bytes / KiB);
    EXPECT_GE(counts.reads, 2 * (ranks - 1));
    EXPECT_LE(counts.most_reads, 2 * std::bit_width(static_cast<unsigned>(ranks)));
    EXPECT_EQ(counts.reads_across_sockets, 2);
    EXPECT_EQ(counts.bytes_across_sockets, 2 * bytes);
    EXPECT_LE(counts.reserved_bytes, 400 * KiB * ranks);
  }
}

TEST(Tiers, FollowTheCachesAsFarAsTheOrderAllows) {
  const auto widths = [](int ranks, coll::Locality (*locality)(Rank, int)) {
    std::vector<coll::Locality> members(ranks);
    for (Rank rank = 0; rank < ranks; ++rank) members[rank] = locality(rank, ranks);
    return coll::Boards::tier_widths(members);
  };
  const auto alternating = [](Rank rank, int) { return coll::Locality{rank % 2, rank % 2, rank % 2}; };
  // A rank takes two places here.
  EXPECT_EQ(widths(256, locality_on_two_sockets), (std::vector{16, 64, 256, 512}));
  EXPECT_EQ(widths(32, locality_on_two_sockets), (std::vector{8, 32, 64}));
  EXPECT_EQ(widths(256, alternating), (std::vector{16, 128, 512}));
  EXPECT_EQ(widths(8, alternating), std::vector<int>{});
}

}  // namespace
}  // namespace weft::test
