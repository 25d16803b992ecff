// What each algorithm costs a rank, up to 4,096 ranks. It prints the table that docs/collectives.md quotes.
#include <bit>
#include <cstdio>

#include "coll/algorithms.hpp"
#include "tests/coll/simulated.hpp"

namespace weft::test {
namespace {

using coll::Algorithm;
using coll::Operation;

// Bounds on the busiest rank, from the number of ranks n, its logarithm, and the size S of a buffer or block.
struct Bound {
  std::uint64_t rounds;
  std::uint64_t payload_bytes;
  std::uint64_t connections;
};

struct Row {
  const char* name;
  Operation operation;
  Algorithm algorithm;
  std::size_t bytes;
  int most_ranks;  // fewer where the simulation would need a link between every two ranks
  Bound (*bound)(std::uint64_t n, std::uint64_t log, std::uint64_t size);
};

// clang-format off
#define WEFT_BOUND(...) \
  []([[maybe_unused]] std::uint64_t n, [[maybe_unused]] std::uint64_t log, [[maybe_unused]] std::uint64_t S) { \
    return Bound{__VA_ARGS__}; }
const Row rows[] = {
  {"barrier",                Operation::barrier,   Algorithm::logarithmic, 0, 4096, WEFT_BOUND(log, 0, log)},
  {"broadcast, short",       Operation::broadcast, Algorithm::logarithmic, 8, 4096, WEFT_BOUND(log, log * S, log)},
  {"broadcast, long",        Operation::broadcast, Algorithm::lean, 8 * KiB, 4096, WEFT_BOUND(2 * log, 2 * S, 2 * log)},
  {"reduce, short",          Operation::reduce,    Algorithm::logarithmic, 8, 4096, WEFT_BOUND(log, S, 1)},
  {"reduce, long",           Operation::reduce,    Algorithm::lean, 8 * KiB, 4096, WEFT_BOUND(2 * log, 2 * S, log)},
  {"allreduce, short",       Operation::allreduce, Algorithm::logarithmic, 8, 4096, WEFT_BOUND(log, log * S, log)},
  {"allreduce, long",        Operation::allreduce, Algorithm::lean, 8 * KiB, 4096, WEFT_BOUND(2 * log, 2 * S, log)},
  {"scan",                   Operation::scan,      Algorithm::logarithmic, 8, 4096, WEFT_BOUND(log, log * S, log)},
  {"gather, short",          Operation::gather,    Algorithm::logarithmic, 1, 4096, WEFT_BOUND(log, n / 2 * S, 1)},
  {"gather, long",           Operation::gather,    Algorithm::lean, 2, 4096, WEFT_BOUND(1, S, 1)},
  {"scatter, short",         Operation::scatter,   Algorithm::logarithmic, 1, 4096, WEFT_BOUND(log, n * S, log)},
  {"scatter, long",          Operation::scatter,   Algorithm::lean, 2, 4096, WEFT_BOUND(1, n * S, n)},
  {"allgather, short",       Operation::allgather, Algorithm::logarithmic, 1, 4096, WEFT_BOUND(log, n * S, log)},
  // A long ring also returns credit to the rank before.
  {"allgather, long",        Operation::allgather, Algorithm::lean, 2, 4096, WEFT_BOUND(n, n * S, n > 256 ? 2U : 1U)},
  {"all-to-all, short",      Operation::alltoall,  Algorithm::logarithmic, 1, 4096, WEFT_BOUND(log, log * n / 2 * S, log)},
  {"all-to-all, long",       Operation::alltoall,  Algorithm::lean, 64, 256, WEFT_BOUND(n / 32 + 1, n * S, n)},
  {"reduce-scatter, short",  Operation::reduce_scatter, Algorithm::logarithmic, 1, 4096, WEFT_BOUND(log, log * n * S, log)},
  {"reduce-scatter, long",   Operation::reduce_scatter, Algorithm::lean, 64, 256, WEFT_BOUND(n / 32 + 1, n * S, n)},
};
#undef WEFT_BOUND
// clang-format on

SimTraffic busiest(int ranks, const Row& row) {
  std::vector<coll::Rule> rules = rules_answering(row.algorithm);
  // Reductions at owners have a test of their own below.
  rules.insert(rules.begin(), {coll::Question::wire_reduce, ranks, coll::any_bytes, Algorithm::logarithmic});
  const Reduction sum(Op::sum, Element::uint8);
  const bool has_blocks = row.operation >= Operation::gather && row.operation <= Operation::alltoall;
  Sim sim({.ranks = ranks, .rough = false});
  sim.run([&](SimRank& me) {
    coll::Collectives& collectives = make_collectives(me);
    collectives.rules = coll::Rules(rules);
    coll::Team team(collectives, me.world, me.rank, mpi_world_context);
    const std::size_t room =
        row.bytes * (has_blocks || row.operation == Operation::reduce_scatter ? ranks : 1);
    std::vector<std::byte> in(room);
    std::vector<std::byte> out(room);
    team.run({row.operation, Buffer::of(in.data(), row.bytes), Buffer::of(out.data(), row.bytes), 0, &sum});
  });
  SimTraffic most;
  for (Rank rank = 0; rank < ranks; ++rank) {
    const SimTraffic& traffic = sim.rank(rank).traffic;
    most.messages = std::max(most.messages, traffic.messages);
    most.bytes = std::max(most.bytes, traffic.bytes);
    most.rounds = std::max(most.rounds, traffic.rounds);
    most.connections = std::max(most.connections, traffic.connections);
  }
  return most;
}

// Slow, so the larger sizes run only with TEST_SCALE set.
TEST(Scale, CostsGrowAsEachAlgorithmSays) {
  constexpr std::uint64_t header_bytes = 64;
  std::printf("%-22s %6s %6s %7s %9s %12s\n", "algorithm", "S", "ranks", "rounds", "bytes", "connections");
  for (const Row& row : rows) {
    for (const int ranks : {16, 64, 256, 4096}) {
      if (ranks > row.most_ranks || (ranks > 64 && !std::getenv("TEST_SCALE"))) continue;
      const SimTraffic traffic = busiest(ranks, row);
      const Bound bound = row.bound(ranks, std::bit_width(static_cast<unsigned>(ranks)) - 1, row.bytes);
      SCOPED_TRACE(std::string(row.name) + " at " + std::to_string(ranks));
      EXPECT_GT(traffic.rounds, 0);
      EXPECT_LE(traffic.rounds, bound.rounds);
      EXPECT_LE(traffic.bytes, bound.payload_bytes + traffic.messages * header_bytes);
      EXPECT_LE(traffic.connections, bound.connections);
      std::printf("%-22s %6zu %6d %7lu %9lu %12lu\n", row.name, row.bytes, ranks, traffic.rounds,
                  traffic.bytes, traffic.connections);
    }
  }
}

struct WireCost {
  double busiest_link = 0;  // in multiples of the whole data
  std::uint64_t rounds = 0;
};

// All ranks use the same buffers, since only the traffic is looked at.
WireCost cost_on_the_wire(int hosts, int ranks_per_host, Operation operation, std::size_t bytes) {
  const int ranks = hosts * ranks_per_host;
  std::vector<int> node_of(ranks);
  for (Rank rank = 0; rank < ranks; ++rank) node_of[rank] = rank / ranks_per_host;
  const bool has_blocks = operation == Operation::allgather || operation == Operation::alltoall ||
                          operation == Operation::reduce_scatter;
  const std::size_t block_bytes = has_blocks ? bytes / ranks : bytes;
  std::vector<std::byte> in(bytes);
  std::vector<std::byte> out(bytes);
  const Reduction sum(Op::sum, Element::uint64);
  const std::vector<coll::Rule> rules = rules_answering(Algorithm::lean);
  Sim sim({.ranks = ranks, .rough = false, .node_of = node_of});
  sim.run([&](SimRank& me) {
    coll::Collectives& collectives = make_collectives(me);
    collectives.rules = coll::Rules(rules);
    coll::Team team(collectives, me.world, me.rank, mpi_world_context);
    team.run({operation, Buffer::of(in.data(), block_bytes), Buffer::of(out.data(), block_bytes), 1, &sum});
  });
  WireCost cost;
  for (Rank first = 0; first < ranks; first += ranks_per_host) {
    SimTraffic host;
    for (Rank rank = first; rank < first + ranks_per_host; ++rank) {
      host.bytes_leaving_node += sim.rank(rank).traffic.bytes_leaving_node;
      host.bytes_entering_node += sim.rank(rank).traffic.bytes_entering_node;
      cost.rounds = std::max(cost.rounds, sim.rank(rank).traffic.rounds);
    }
    const auto busier = static_cast<double>(std::max(host.bytes_leaving_node, host.bytes_entering_node));
    cost.busiest_link = std::max(cost.busiest_link, busier / static_cast<double>(bytes));
  }
  return cost;
}

void expect_links_within_their_limit(int hosts, int ranks_per_host, std::size_t bytes) {
  const double others = 1 - 1.0 / hosts;
  const std::tuple<const char*, Operation, double> limits[] = {
      {"broadcast", Operation::broadcast, 1},
      {"allgather", Operation::allgather, others},
      {"reduce", Operation::reduce, 1},
      {"reduce-scatter", Operation::reduce_scatter, others},
      {"allreduce", Operation::allreduce, 2 * others},
      {"scan", Operation::scan, 2 * others},
      {"all-to-all", Operation::alltoall, ranks_per_host * others}};
  for (const auto& [name, operation, limit] : limits) {
    const WireCost cost = cost_on_the_wire(hosts, ranks_per_host, operation, bytes);
    std::printf("%-14s %4d hosts of %d: %.3f of the limit, %lu rounds\n", name, hosts, ranks_per_host,
                cost.busiest_link / limit, cost.rounds);
    std::fflush(stdout);
    EXPECT_GE(cost.busiest_link, limit) << name;
    EXPECT_LE(cost.busiest_link, 1.2 * limit) << name;
    if (operation != Operation::broadcast || ranks_per_host != 1) continue;
    EXPECT_LE(cost.rounds, 2 * std::bit_width(static_cast<unsigned>(hosts)) + coll::segment_count(bytes));
  }
}

TEST(Wire, NoLinkCarriesMuchMoreThanItMust) {
  expect_links_within_their_limit(64, 1, 128 * KiB);
  expect_links_within_their_limit(7, 3, 168 * KiB);
}

TEST(Wire, NorAmongAThousandHosts) {
  if (!std::getenv("TEST_SCALE")) GTEST_SKIP() << "it takes minutes and some GiB: set TEST_SCALE=1";
  expect_links_within_their_limit(1024, 1, 512 * KiB);
}

TEST(Scale, OnlyLeadersSendBetweenNodesThatHaveBoards) {
  constexpr int nodes = 16;
  std::vector<int> node_of(nodes * 8);
  for (int rank = 0; rank < std::ssize(node_of); ++rank) node_of[rank] = rank % nodes;
  HeapBoardMemory::Shelf shelf;
  Sim sim({.ranks = nodes * 8, .rough = false, .node_of = node_of});
  sim.run([&](SimRank& me) {
    coll::Team team(make_collectives(me, &shelf), me.world, me.rank, mpi_world_context);
    team.barrier();
    const std::uint64_t before = me.traffic.messages;
    int sum = 1;
    team.allreduce(Buffer::of(&sum, sizeof sum), Buffer::of(&sum, sizeof sum), {Op::sum, Element::int32});
    EXPECT_EQ(sum, sim.size());
    EXPECT_EQ(me.traffic.messages - before, me.rank < nodes ? 4 : 0);
  });
}

}  // namespace
}  // namespace weft::test
