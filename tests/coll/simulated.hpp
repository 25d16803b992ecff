// Collectives on the simulation, with boards in ordinary memory.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "datatype/reduction.hpp"
#include "tests/support/sim.hpp"

namespace weft::test {

// Like a real segment, the pages read as zero once their creator has let go of them.
class HeapBoardMemory final : public coll::BoardMemory {
 public:
  struct Shelf : std::map<std::uint64_t, std::weak_ptr<std::byte>> {
    std::size_t bytes = 0;  // of all that were ever made
  };

  explicit HeapBoardMemory(Shelf& shelf) : shelf_(shelf) {}

  std::shared_ptr<std::byte> create(std::size_t bytes, RegionKey& key) override {
    const auto mapping = std::make_shared<Mapping>(bytes);
    const std::shared_ptr<std::byte> pages(mapping, mapping->data());
    key = {.size = bytes, .segment = shelf_.size() + 1};
    shelf_[key.segment] = pages;
    shelf_.bytes += bytes;
    return {pages.get(), [pages, bytes](std::byte* data) { madvise(data, bytes, MADV_DONTNEED); }};
  }
  std::shared_ptr<std::byte> attach(Peer /*creator*/, const RegionKey& key) override {
    return shelf_.at(key.segment).lock();
  }

 private:
  Shelf& shelf_;
};

// With a shelf, teams get a board at their first call.
inline coll::Collectives& make_collectives(SimRank& me, HeapBoardMemory::Shelf* shelf = nullptr) {
  auto& collectives = me.make<coll::Collectives>(me.pml, nullptr);
  if (shelf) {
    collectives.board_stock.memory = std::make_unique<HeapBoardMemory>(*shelf);
    collectives.board_stock.locality.emplace();
    collectives.calls_before_boards = 1;
  }
  return collectives;
}

// Nodes of uneven sizes, whose ranks are consecutive or else scattered.
inline std::vector<int> uneven_nodes(int ranks, std::mt19937_64& random) {
  const int nodes = random() % 3 == 0 ? 1 : 1 + static_cast<int>(random() % std::min(ranks, 7));
  std::vector<int> node_of(ranks);
  for (int rank = 0; rank < ranks; ++rank) node_of[rank] = rank < nodes ? rank : random() % nodes;
  std::shuffle(node_of.begin(), node_of.end(), random);
  if (random() % 2 == 0) std::sort(node_of.begin(), node_of.end());
  return node_of;
}

// Gives every question between nodes one answer at all sizes.
inline std::vector<coll::Rule> rules_answering(coll::Algorithm algorithm) {
  using enum coll::Question;
  std::vector<coll::Rule> rules;
  for (const coll::Question question : {broadcast, gather, allgather, alltoall, reduce, reduce_scatter,
                                        wire_broadcast, wire_alltoall, wire_allgather, wire_reduce})
    rules.push_back({question, coll::any_ranks, coll::any_bytes, algorithm});
  return rules;
}

inline std::vector<coll::Rule> random_rules(std::mt19937_64& random) {
  using coll::Algorithm;
  using coll::Question;
  if (random() % 4 == 0) return {std::begin(coll::default_rules), std::end(coll::default_rules)};
  std::vector<coll::Rule> rules = rules_answering(Algorithm::logarithmic);
  for (coll::Rule& rule : rules) rule.up_to_bytes = random() % 2 == 0 ? 0 : coll::any_bytes;
  for (const Question question : {Question::shared_broadcast, Question::shared_allgather})
    rules.push_back({question, coll::any_ranks, coll::any_bytes, Algorithm::board});
  for (const Question question : {Question::shared_alltoall, Question::shared_reduce})
    rules.push_back({question, coll::any_ranks, coll::any_bytes,
                     random() % 2 == 0 ? Algorithm::board : Algorithm::round_trips});
  return rules;
}

template <class Body>
std::optional<Error> error_from(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

template <class Body>
Errc code_from(const Body& body) {
  const std::optional<Error> error = error_from(body);
  return error ? error->code() : Errc::ok;
}

// A call of any kind, with `bytes` in each block, on buffers that are freed with it.
struct AnyCall {
  AnyCall(coll::Operation operation, std::size_t bytes, int ranks, Rank root = 0)
      : in(bytes * ranks, 1),
        out(bytes * ranks),
        call{operation, Buffer::of(in.data(), bytes), Buffer::of(out.data(), bytes), root, &sum} {}

  Reduction sum{Op::sum, Element::uint8};
  std::vector<std::uint8_t> in;
  std::vector<std::uint8_t> out;
  coll::Call call;
};

inline void finish(SimRank& me, const coll::Run& run) {
  me.engine.wait([&] { return run.done(); });
  if (run.error()) throw Error(*run.error());
}

inline void run_without_blocking(SimRank& me, coll::Team& team, const coll::Call& call) {
  coll::Run run(team, call, coll::Start::in_order);
  run.start();
  finish(me, run);
}

}  // namespace weft::test
