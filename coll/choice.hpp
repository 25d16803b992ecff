// The one table that picks an algorithm. It looks only at what every rank knows alike: the number of ranks
// or nodes, and packed sizes.
#pragma once

#include <array>
#include <climits>
#include <cstdint>
#include <span>

#include "runtime/bytes.hpp"

namespace weft::coll {

// Those that begin with `shared` arise among ranks that have a Board. Those with `wire` arise between nodes,
// count those as the ranks except in an all-to-all, and ask whether to pipeline.
enum class Question : std::uint8_t {
  broadcast,       // by the whole size
  gather,          // by the size of a block; also scatter
  allgather,       // by the mean size of a block
  alltoall,        // by the size of a block
  reduce,          // by the whole size; also allreduce
  reduce_scatter,  // by the whole size
  shared_broadcast,
  shared_allgather,
  shared_alltoall,
  shared_reduce,
  wire_broadcast,  // by the whole size
  wire_alltoall,   // by the size of a block
  wire_allgather,  // this and the next by a node's share of the whole size
  wire_reduce,     // also allreduce, reduce-scatter and scans
};

enum class Algorithm : std::uint8_t {
  logarithmic,  // fewest rounds
  lean,         // fewest bytes
  board,        // each rank reads all it needs from the board in one step
  round_trips,  // ranks answer each other on the board, in two steps
};

struct Rule {
  Question question;
  int up_to_ranks;
  std::size_t up_to_bytes;
  Algorithm algorithm;
};

inline constexpr int any_ranks = INT_MAX;
inline constexpr std::size_t any_bytes = SIZE_MAX;

// The first rule that fits decides. With none the answer is `lean`, which for a shared question means
// messages.
inline constexpr Rule default_rules[] = {
    {Question::shared_reduce, 8, 2 * KiB, Algorithm::board},
    {Question::shared_reduce, any_ranks, 512, Algorithm::board},
    {Question::shared_reduce, any_ranks, any_bytes, Algorithm::round_trips},
    // A long message takes one copy where the board takes two, so the board needs readers to share its first.
    {Question::shared_broadcast, 2, 8 * KiB, Algorithm::board},
    {Question::shared_broadcast, 2, any_bytes, Algorithm::lean},
    {Question::shared_broadcast, any_ranks, 32 * KiB, Algorithm::board},
    {Question::shared_broadcast, 3, any_bytes, Algorithm::lean},
    {Question::shared_broadcast, any_ranks, any_bytes, Algorithm::board},
    {Question::shared_allgather, 2, 8 * KiB, Algorithm::board},
    {Question::shared_allgather, 2, any_bytes, Algorithm::lean},
    {Question::shared_allgather, any_ranks, 32 * KiB, Algorithm::board},
    {Question::shared_allgather, 3, any_bytes, Algorithm::lean},
    {Question::shared_allgather, any_ranks, any_bytes, Algorithm::board},
    {Question::shared_alltoall, 256, 2 * KiB, Algorithm::board},
    {Question::shared_alltoall, 16, 16 * KiB, Algorithm::round_trips},

    {Question::broadcast, 4, any_bytes, Algorithm::logarithmic},
    {Question::broadcast, any_ranks, 128 * KiB, Algorithm::logarithmic},
    {Question::gather, 8, any_bytes, Algorithm::lean},
    {Question::gather, any_ranks, 8 * KiB, Algorithm::logarithmic},
    {Question::allgather, 3, any_bytes, Algorithm::lean},
    {Question::allgather, any_ranks, 16 * KiB, Algorithm::logarithmic},
    {Question::alltoall, 8, any_bytes, Algorithm::lean},
    {Question::alltoall, any_ranks, 256, Algorithm::logarithmic},
    {Question::reduce, 3, 128 * KiB, Algorithm::logarithmic},
    {Question::reduce, any_ranks, 32 * KiB, Algorithm::logarithmic},
    // These two also pick the order of the operands, so a change to them changes results.
    {Question::reduce_scatter, 3, any_bytes, Algorithm::lean},
    {Question::reduce_scatter, any_ranks, 1 * MiB, Algorithm::logarithmic},

    {Question::wire_broadcast, 2, 512 * KiB, Algorithm::logarithmic},
    {Question::wire_broadcast, any_ranks, 64 * KiB, Algorithm::logarithmic},
    {Question::wire_alltoall, 2, any_bytes, Algorithm::logarithmic},
    {Question::wire_alltoall, any_ranks, 128 * KiB, Algorithm::logarithmic},
    {Question::wire_allgather, any_ranks, 64 * KiB, Algorithm::logarithmic},
    {Question::wire_reduce, 2, 64 * KiB, Algorithm::logarithmic},
    {Question::wire_reduce, 16, 8 * KiB, Algorithm::logarithmic},
    {Question::wire_reduce, any_ranks, 2 * KiB, Algorithm::logarithmic},
};

class Rules {
 public:
  // It keeps the span.
  explicit Rules(std::span<const Rule> rules) {
    for (std::size_t index = rules.size(); index-- > 0;) {
      std::span<const Rule>& run = by_question_[static_cast<int>(rules[index].question)];
      run = {&rules[index], run.empty() ? &rules[index] + 1 : run.data() + run.size()};
    }
  }

  Algorithm choose(Question question, int ranks, std::size_t bytes) const {
    const Rule* rule = find(question, ranks, bytes);
    return rule ? rule->algorithm : Algorithm::lean;
  }
  // The size beyond which the answer is `lean`.
  std::size_t lean_beyond(Question question, int ranks) const {
    const Rule* rule = find(question, ranks, 0);
    return rule && rule->algorithm != Algorithm::lean ? rule->up_to_bytes : 0;
  }

 private:
  const Rule* find(Question question, int ranks, std::size_t bytes) const {
    for (const Rule& rule : by_question_[static_cast<int>(question)]) {
      if (rule.question == question && ranks <= rule.up_to_ranks && bytes <= rule.up_to_bytes) return &rule;
    }
    return nullptr;
  }

  std::array<std::span<const Rule>, static_cast<int>(Question::wire_reduce) + 1> by_question_;
};

}  // namespace weft::coll
