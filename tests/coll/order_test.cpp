// The bits of a reduction never change between releases. The orders are spelt out here once more, serially.
#include <bit>
#include <numeric>

#include "tests/coll/simulated.hpp"

namespace weft::test {
namespace {

using coll::Operation;
using Floats = std::vector<float>;

// The first operands form pairs, just enough to leave a power of two, and then neighbours are added.
float tree_sum(const Floats& operands) {
  const std::size_t pairs = operands.size() - std::bit_floor(operands.size());
  Floats level;
  for (std::size_t i = 0; i < pairs; ++i) level.push_back(operands[2 * i] + operands[2 * i + 1]);
  level.insert(level.end(), operands.begin() + static_cast<std::ptrdiff_t>(2 * pairs), operands.end());
  for (std::size_t count = level.size() / 2; count != 0; count /= 2) {
    for (std::size_t i = 0; i < count; ++i) level[i] = level[2 * i] + level[2 * i + 1];
  }
  return level[0];
}

// Within each node, and then over the nodes in the order of their first ranks.
float sum_by_node(const Floats& operands, const std::vector<int>& node_of) {
  std::vector<int> nodes;
  Floats sums;
  for (const int node : node_of) {
    if (std::ranges::count(nodes, node) != 0) continue;
    nodes.push_back(node);
    Floats own;
    for (std::size_t rank = 0; rank < operands.size(); ++rank) {
      if (node_of[rank] == node) own.push_back(operands[rank]);
    }
    sums.push_back(tree_sum(own));
  }
  return tree_sum(sums);
}

// The last operands that make a power of two, after all before them.
float prefix_sum(std::span<const float> operands) {
  if (operands.size() == 1) return operands[0];
  const std::size_t last = std::bit_ceil(operands.size()) / 2;
  return prefix_sum(operands.first(operands.size() - last)) + prefix_sum(operands.last(last));
}

// They differ so much in size that almost any change of order changes the sum.
float operand_of(std::size_t rank, std::size_t index) {
  const std::uint64_t mixed = (rank * 1'000'003 + index + 1) * 0x9e3779b97f4a7c15;
  const std::uint64_t bits = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
  return static_cast<float>(bits >> 40) / static_cast<float>(1 + (bits >> 20) % 999);
}

Reduction ordered_float_sum() {
  const auto call = [](const UserFunction&, void* in, void* inout, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) static_cast<float*>(inout)[i] += static_cast<float*>(in)[i];
  };
  return {{.call = call}, false, *Datatype::basic(Element::float32)};
}

struct OrderCase {
  Operation operation;
  std::size_t count;  // of the result
  Rank root;
  bool commutative;
  bool is_long;  // for a reduce-scatter
};

float released_result(const OrderCase& what, const std::vector<int>& node_of, Rank rank, std::size_t index) {
  const bool scatters = what.operation == Operation::reduce_scatter;
  Floats operands(node_of.size());
  for (std::size_t other = 0; other < operands.size(); ++other)
    operands[other] = operand_of(other, scatters ? rank * what.count + index : index);
  if (what.operation == Operation::scan) return prefix_sum(std::span(operands).first(rank + 1));
  if (what.operation == Operation::exscan) return prefix_sum(std::span(operands).first(rank));
  std::vector<int> runs = node_of;
  const auto run_count = std::unique(runs.begin(), runs.end()) - runs.begin();
  const bool in_order = run_count == *std::ranges::max_element(node_of) + 1;
  const bool by_node = (what.commutative || in_order) && !(scatters && what.is_long);
  return by_node ? sum_by_node(operands, node_of) : tree_sum(operands);
}

void expect_released_bits(SimRank& me, coll::Team& team, const std::vector<int>& node_of,
                          const OrderCase& what, bool blocking) {
  const Reduction sum = what.commutative ? Reduction(Op::sum, Element::float32) : ordered_float_sum();
  Floats in(what.count * (what.operation == Operation::reduce_scatter ? team.size() : 1));
  for (std::size_t i = 0; i < in.size(); ++i) in[i] = operand_of(me.rank, i);
  Floats out(what.count);
  const std::size_t bytes = what.count * sizeof(float);
  const coll::Call call{what.operation, Buffer::of(in.data(), bytes), Buffer::of(out.data(), bytes),
                        what.root, &sum};
  blocking ? team.run(call) : run_without_blocking(me, team, call);
  if (what.operation == Operation::reduce ? me.rank != what.root
                                          : what.operation == Operation::exscan && me.rank == 0)
    return;
  for (std::size_t i = 0; i < out.size(); i += 1 + out.size() / 24) {
    ASSERT_EQ(out[i], released_result(what, node_of, me.rank, i))
        << "operation " << static_cast<int>(what.operation) << ", rank " << me.rank << ", item " << i;
  }
}

constexpr std::array reductions = {Operation::reduce, Operation::allreduce, Operation::reduce_scatter,
                                   Operation::scan, Operation::exscan};

TEST(Order, IsTheReleasedOneWhateverTheAlgorithmRootOrForm) {
  for (const std::uint64_t seed : seeds(30)) {
    std::mt19937_64 random(seed);
    const int ranks = seed % 10 == 0 ? 33 + static_cast<int>(random() % 8) : 1 + static_cast<int>(seed % 14);
    const std::vector<int> node_of = seed % 20 == 0 ? std::vector(ranks, 0) : uneven_nodes(ranks, random);
    HeapBoardMemory::Shelf shelf;
    Sim sim({.ranks = ranks, .seed = seed, .node_of = node_of});
    sim.run([&](SimRank& me) {
      coll::Collectives& collectives = make_collectives(me, seed % 4 != 1 ? &shelf : nullptr);
      collectives.board_stock.locality = coll::Locality{me.rank / 4, 0, 0};
      coll::Team team(collectives, me.world, me.rank, mpi_world_context);
      std::mt19937_64 shared = random;
      for (std::size_t round = 0; round < 2 * reductions.size(); ++round) {
        const std::vector<coll::Rule> rules = random_rules(shared);
        collectives.rules = coll::Rules(rules);
        const std::size_t count = shared() % 2 == 0 ? 20 : 200;
        const bool is_long = collectives.choose(coll::Question::reduce_scatter, ranks,
                                                count * ranks * sizeof(float)) == coll::Algorithm::lean;
        const OrderCase what{reductions[round % reductions.size()], count,
                             static_cast<Rank>(shared() % ranks), shared() % 3 != 0, is_long};
        expect_released_bits(me, team, node_of, what, shared() % 2 == 0);
      }
    });
  }
}

TEST(Order, IsTheReleasedOneForDataOfManySegments) {
  for (const std::vector<int>& node_of : {std::vector{0, 1, 1, 2, 2, 2}, std::vector{0, 1, 0, 2, 1}}) {
    HeapBoardMemory::Shelf shelf;
    Sim sim({.ranks = static_cast<int>(node_of.size()), .node_of = node_of});
    sim.run([&](SimRank& me) {
      coll::Team team(make_collectives(me, &shelf), me.world, me.rank, mpi_world_context);
      for (const Operation operation : reductions) {
        const std::size_t count = operation == Operation::reduce_scatter ? 55'001 : 130'001;
        expect_released_bits(me, team, node_of, {operation, count, 2, node_of.size() == 6, true}, true);
      }
    });
  }
}

TEST(Order, OfAReduceScatterChangesAtTheReleasedSizes) {
  const auto is_long = [](int ranks, std::size_t bytes) {
    return coll::Rules(coll::default_rules).choose(coll::Question::reduce_scatter, ranks, bytes) ==
           coll::Algorithm::lean;
  };
  EXPECT_TRUE(is_long(3, 1));
  EXPECT_FALSE(is_long(4, MiB));
  EXPECT_TRUE(is_long(4, MiB + 1));
  EXPECT_FALSE(is_long(1000, MiB));
}

}  // namespace
}  // namespace weft::test
