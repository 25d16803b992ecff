// OpenSHMEM's layer on the simulated network.
#include "spml/spml.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "coll/collectives.hpp"
#include "tests/support/sim.hpp"

namespace weft::spml {
namespace {

using test::Sim;
using test::SimRank;

constexpr int most_pes = 6;
constexpr std::size_t slot_words = 3000;

struct Variables {
  std::array<long, 3> locks{};
  std::array<std::uint64_t, 3> guarded{};  // each by its lock, on PE 0
  std::uint64_t counter = 0;
  std::array<std::uint64_t, most_pes> signals{};  // by sender
};

// All that operations in flight may point to, so it lasts as long as the simulation.
struct Pe {
  explicit Pe(SimRank& rank) : collectives(rank.pml, nullptr) {}

  void start(SimRank& rank) {
    const Spml::Options options{.statics = {std::as_writable_bytes(std::span(&variables, 1))},
                                .heap_bytes = MiB};
    spml.emplace(rank.transport, rank.memory, nullptr, collectives, direct, options);
    second.emplace(spml->memory(), rank.world);
  }

  Variables variables;
  std::vector<std::uint64_t> buffer = std::vector<std::uint64_t>(slot_words);
  coll::Collectives collectives;
  DirectMap direct;
  std::optional<Spml> spml;
  std::optional<Context> second;
};

Pe& start_pe(SimRank& rank) {
  Pe& pe = rank.make<Pe>(rank);
  pe.start(rank);
  return pe;
}

// What the PEs of one simulation have done between them.
struct Tally {
  std::array<std::uint64_t, 3> sections{};
  std::array<bool, 3> held{};
  std::array<std::uint64_t, most_pes> added{};
  std::array<std::array<std::vector<std::uint64_t>, most_pes>, most_pes> slots;  // by target, then by writer
};

// Each PE writes only its own slot of every heap, so it knows what that must hold.
class Workload {
 public:
  Workload(SimRank& rank, Pe& pe, Tally& tally)
      : rank_(rank),
        pe_(pe),
        tally_(tally),
        slots_(static_cast<std::uint64_t*>(pe.spml->allocate(most_pes * slot_words * 8, 1, true))) {
    for (auto& by_writer : tally.slots) by_writer[rank.rank].resize(slot_words);
  }

  void run() {
    for (int phase = 0; phase < 2; ++phase) {
      for (int step = 0; step < 10; ++step) act();
      pe_.second->quiet();
      pe_.spml->barrier();
      verify();
      pe_.spml->world().sync();
    }
    signal_round();
    pe_.spml->free(slots_);
    pe_.spml->finalize();
  }

 private:
  std::size_t random(std::size_t bound) { return rank_.sim.random(bound); }
  std::uint64_t* slot_of(int writer) { return slots_ + writer * slot_words; }

  void act() {
    const int target = static_cast<int>(random(rank_.sim.size()));
    Context& context = target % 2 == 0 ? pe_.spml->context() : *pe_.second;
    switch (random(6)) {
      case 0: return write(context, target);
      case 1: return write_strided(context, target);
      case 2: return read(context, target);
      case 3:
        context.atomic(&pe_.variables.counter, {AtomicOp::add, 8, 3}, nullptr, target, Completion::at_return);
        tally_.added[target] += 3;
        return;
      case 4: return critical_section(random(3));
      default: return rank_.compute(static_cast<int>(random(20)));
    }
  }

  void write(Context& context, int target) {
    const std::size_t count = 1 + random(random(2) == 0 ? 4 : slot_words);
    const std::size_t first = random(slot_words - count + 1);
    const auto completion = static_cast<Completion>(random(2));
    std::iota(pe_.buffer.begin(), pe_.buffer.end(), random(1 << 30));
    std::copy_n(pe_.buffer.data(), count, &tally_.slots[target][rank_.rank][first]);
    context.put(slot_of(rank_.rank) + first, pe_.buffer.data(), count * 8, target, completion);
    if (completion == Completion::at_quiet) context.quiet({&target, 1});
    context.fence();
  }

  void write_strided(Context& context, int target) {
    const std::size_t count = 1 + random(slot_words / 2);
    std::iota(pe_.buffer.begin(), pe_.buffer.end(), random(1 << 30));
    for (std::size_t index = 0; index < count; ++index)
      tally_.slots[target][rank_.rank][2 * index] = pe_.buffer[index];
    context.put_strided(slot_of(rank_.rank), pe_.buffer.data(), {count, 8, 8, 16}, target);
    context.fence();
  }

  void read(Context& context, int target) {
    const auto completion = static_cast<Completion>(random(2));
    context.get(pe_.buffer.data(), slot_of(rank_.rank), slot_words * 8, target, completion);
    if (completion == Completion::at_quiet) context.quiet();
    EXPECT_TRUE(pe_.buffer == tally_.slots[target][rank_.rank]);
  }

  void critical_section(std::size_t index) {
    Locks& locks = pe_.spml->locks();
    long* lock = &pe_.variables.locks[index];
    if (random(2) == 0 || !locks.try_acquire(lock)) locks.acquire(lock);
    EXPECT_FALSE(std::exchange(tally_.held[index], true));
    std::uint64_t& value = pe_.buffer[0];
    pe_.spml->context().get(&value, &pe_.variables.guarded[index], 8, 0, Completion::at_return);
    EXPECT_EQ(value++, tally_.sections[index]++);
    pe_.spml->context().put(&pe_.variables.guarded[index], &value, 8, 0, Completion::at_return);
    tally_.held[index] = false;
    locks.release(lock);
  }

  void verify() {
    EXPECT_EQ(pe_.variables.counter, tally_.added[rank_.rank]);
    for (int writer = 0; writer < rank_.sim.size(); ++writer)
      EXPECT_TRUE(
          std::ranges::equal(std::span(slot_of(writer), slot_words), tally_.slots[rank_.rank][writer]));
  }

  void signal_round() {
    const int size = rank_.sim.size();
    const int left = (rank_.rank + size - 1) % size;
    std::ranges::fill(pe_.buffer, 77);
    pe_.spml->context().put_and_signal(slot_of(rank_.rank), pe_.buffer.data(), slot_words * 8,
                                       &pe_.variables.signals[rank_.rank], {AtomicOp::add, 8, 1},
                                       (rank_.rank + 1) % size, Completion::at_quiet);
    wait_until(rank_.transport, [&] { return pe_.variables.signals[left] != 0; });
    EXPECT_EQ(std::count(slot_of(left), slot_of(left + 1), 77), slot_words);
  }

  SimRank& rank_;
  Pe& pe_;
  Tally& tally_;
  std::uint64_t* slots_;
};

TEST(SimulatedShmem, RandomTrafficGivesTheRightResults) {
  for (const std::uint64_t seed : test::seeds(150)) {
    Sim sim({.ranks = 1 + static_cast<int>(seed % most_pes), .seed = seed});
    Tally tally;
    sim.run([&](SimRank& rank) { Workload(rank, start_pe(rank), tally).run(); });
  }
}

TEST(SimulatedShmem, AKilledPeEndsEveryWaitWithItsCause) {
  for (const std::uint64_t seed : test::seeds(150)) {
    Sim sim({.ranks = 2 + static_cast<int>(seed % (most_pes - 1)), .seed = seed});
    const auto victim = static_cast<Rank>(sim.random(sim.size()));
    Tally tally;
    int started = 0;
    int told = 0;
    sim.run([&](SimRank& rank) {
      Pe& pe = start_pe(rank);
      if (++started == sim.size()) sim.kill(victim, static_cast<int>(sim.random(400)));
      try {
        Workload(rank, pe, tally).run();
        wait_until(rank.transport, [] { return false; });
      } catch (const Error& error) {
        EXPECT_EQ(error.peer(), Peer{victim}) << error.what();
        ++told;
      }
    });
    EXPECT_EQ(told, sim.size() - 1) << "seed " << seed;
  }
}

// PE 2 makes no call, and in the simulation nothing serves it meanwhile.
TEST(SimulatedShmem, AQuietWaitsOnlyForItsOwnContextAndPes) {
  Sim sim({.ranks = 3});
  bool finished = false;
  sim.run([&](SimRank& rank) {
    Pe& pe = start_pe(rank);
    pe.spml->barrier();
    if (rank.rank == 0) {
      rank.compute(500);
      const Atomic add{AtomicOp::add, 8, 1};
      const int prompt = 1;
      for (const int target : {1, 2})
        pe.spml->context().atomic(&pe.variables.counter, add, nullptr, target, Completion::at_return);
      pe.second->atomic(&pe.variables.counter, add, nullptr, prompt, Completion::at_return);
      pe.second->quiet();
      pe.spml->context().quiet({&prompt, 1});
      EXPECT_TRUE(pe.spml->context().needs_quiet());
      finished = true;
    }
    for (int turn = 0; rank.rank == 2 && !finished && turn < 5000; ++turn) rank.compute(1);
    EXPECT_TRUE(rank.rank != 2 || finished);
    pe.spml->finalize();
  });
}

TEST(SimulatedShmem, StartingSendsNothingForEachPe) {
  const auto most_bytes_sent = [](int pes) {
    Sim sim({.ranks = pes, .rough = false});
    sim.run([](SimRank& rank) { start_pe(rank); });
    std::uint64_t most = 0;
    for (Rank rank = 0; rank < pes; ++rank) most = std::max(most, sim.rank(rank).traffic.bytes);
    return most;
  };
  EXPECT_LE(most_bytes_sent(256), 3 * most_bytes_sent(16));
}

TEST(SimulatedShmem, AStreamOfGetsCompletesWithoutAQuiet) {
  Sim sim({.ranks = 2});
  std::vector<std::uint64_t> fetched(30'000);
  sim.run([&](SimRank& rank) {
    Pe& pe = start_pe(rank);
    pe.variables.counter = 7;
    pe.spml->barrier();
    if (rank.rank == 0) {
      for (std::uint64_t& word : fetched)
        pe.spml->context().get(&word, &pe.variables.counter, sizeof word, 1, Completion::at_quiet);
      EXPECT_GT(std::ranges::count(fetched, 7), std::ssize(fetched) / 2);
    }
    pe.spml->finalize();
  });
}

TEST(SimulatedShmem, ALockGoesToPesInTheOrderTheyAsked) {
  Sim sim({.ranks = 5, .rough = false});
  std::vector<Rank> order;
  sim.run([&](SimRank& rank) {
    Pe& pe = start_pe(rank);
    long* lock = pe.variables.locks.data();
    if (rank.rank == 0) pe.spml->locks().acquire(lock);
    pe.spml->barrier();
    for (int turn = 0; turn < 50 * (5 - rank.rank); ++turn) {
      rank.engine.poll();
      rank.compute(1);
    }
    if (rank.rank != 0) pe.spml->locks().acquire(lock);
    order.push_back(rank.rank);
    pe.spml->locks().release(lock);
    pe.spml->finalize();
  });
  EXPECT_EQ(order, (std::vector<Rank>{0, 4, 3, 2, 1}));
}

TEST(SimulatedShmem, AReleasedLockIsNeverFoundTaken) {
  for (const std::uint64_t seed : test::seeds(30)) {
    Sim sim({.ranks = 4, .seed = seed});
    int turn = 0;
    sim.run([&](SimRank& rank) {
      Pe& pe = start_pe(rank);
      for (int mine = rank.rank; mine < 12; mine += sim.size()) {
        wait_until(rank.transport, [&] { return turn == mine; });
        ASSERT_TRUE(pe.spml->locks().try_acquire(pe.variables.locks.data()));
        pe.spml->locks().release(pe.variables.locks.data());
        ++turn;
      }
      pe.spml->finalize();
    });
  }
}

}  // namespace
}  // namespace weft::spml
