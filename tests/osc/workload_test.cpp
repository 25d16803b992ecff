// Random epochs of every kind on a rough network, against a serial model.
#include "tests/osc/sim_window.hpp"

namespace weft::test {
namespace {

// Each rank's window holds counters that all add to, two cells that only writers change, and a slice for each
// origin. Every rank knows what its slices must hold, and the test knows the sums.
class Workload {
 public:
  explicit Workload(std::uint64_t seed)
      : ranks_(2 + static_cast<int>(seed % 4)),
        sim_({.ranks = ranks_, .seed = seed}, flavours[seed % 3], slice_start(ranks_)),
        expected_(ranks_, Values(slice_start(ranks_))),
        readers_(ranks_),
        writers_(ranks_) {}

  void kill_one() {
    victim_ = static_cast<Rank>(sim_.random(ranks_));
    sim_.kill(victim_, static_cast<int>(sim_.random(600)));
  }

  void run() {
    std::vector<std::vector<bool>> accesses(ranks_, std::vector<bool>(ranks_));
    for (auto& row : accesses) std::generate(row.begin(), row.end(), [&] { return sim_.random(2) == 0; });
    sim_.each([&](SimRank& me, SimWindow& mine) {
      for (int epoch = 0; epoch < 6; ++epoch) passive_epoch(me, mine);
      attempt(me, [&] { mine.team.barrier(); });
      fence_epochs(me, mine);
      for (int epoch = 0; epoch < 2; ++epoch) group_epoch(me, mine, accesses);
      if (victim_ >= 0) touch_victim(me, mine);
      attempt(me, [&] { mine.window.close(); });
    });
    for (Rank rank = 0; rank < ranks_ && victim_ < 0; ++rank)
      EXPECT_TRUE(std::equal(expected_[rank].begin(), expected_[rank].end(), sim_.windows[rank]->cells))
          << rank;
  }

 private:
  static constexpr std::size_t counters = 2400;
  static constexpr std::size_t guarded = counters;
  static constexpr std::size_t slice_cells = 9000;
  static std::size_t slice_start(Rank origin) { return guarded + 2 + origin * slice_cells; }

  // Returns whether the step succeeded. The only way to fail is with the victim's one cause.
  bool attempt(SimRank& me, const std::function<void()>& step) const {
    try {
      step();
      return true;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::peer_failed) << error.what();
      EXPECT_EQ(index_of(error.peer()), victim_) << error.what();
      EXPECT_STREQ(error.what(), me.transport.failure(error.peer()).what());
      return false;
    }
  }

  Values random_values(std::size_t most) {
    Values values(1 + sim_.random(sim_.random(6) == 0 ? most : 4));
    std::iota(values.begin(), values.end(), static_cast<std::int64_t>(sim_.random(1000)));
    return values;
  }
  Cells random_cells(Rank rank, std::size_t start, std::size_t room, std::size_t count) {
    const std::size_t stride = 2 * count <= room ? 1 + sim_.random(2) : 1;
    return {rank, start + sim_.random(room - count * stride + 1), stride};
  }
  std::int64_t& model(const Cells& cells, std::size_t i) {
    return expected_[cells.rank][cells.first + i * cells.stride];
  }

  void add_to_counters(SimWindow& mine, Rank target) {
    const Values values = random_values(counters);
    const Cells cells = random_cells(target, 0, counters, values.size());
    mine.add(cells, values);
    for (std::size_t i = 0; i < values.size(); ++i) model(cells, i) += values[i];
  }

  // What a rank has in flight, which stays until the simulation ends.
  struct Exchange {
    Values sent;
    Values fetched;
    Values expected;
    Cells cells;
  };
  Exchange& write_slice(SimRank& me, SimWindow& mine, Rank target, Action action) {
    auto& exchange = me.make<Exchange>();
    exchange.sent = random_values(slice_cells);
    exchange.fetched.resize(exchange.sent.size());
    exchange.cells = random_cells(target, slice_start(me.rank), slice_cells, exchange.sent.size());
    for (std::size_t i = 0; i < exchange.sent.size(); ++i)
      exchange.expected.push_back(std::exchange(model(exchange.cells, i), exchange.sent[i]));
    mine.issue(action, Op::replace, exchange.cells, exchange.sent,
               action == Action::put ? std::span<std::int64_t>() : exchange.fetched);
    return exchange;
  }
  void expect_equal(const Values& fetched, const Values& expected) const {
    if (victim_ >= 0) return;
    EXPECT_TRUE(fetched == expected);
  }

  void put_and_get_back(SimRank& me, SimWindow& mine, Rank target) {
    Exchange& exchange = write_slice(me, mine, target, Action::put);
    sim_.random(2) == 0 ? mine.window.passive().flush(target, Where::target)
                        : mine.window.passive().flush_all(Where::target);
    const osc::Receipt request =
        mine.issue(Action::get, Op::replace, exchange.cells, {}, exchange.fetched, true);
    if (sim_.random(2) == 0) mine.window.passive().flush(target, Where::origin);
    if (request.channel) request.channel->wait(request.ticket);
    expect_equal(exchange.fetched, exchange.sent);
  }

  // Accumulates are ordered, so each of these sees what the one before left.
  void swap_twice(SimRank& me, SimWindow& mine, Rank target) {
    const Exchange& first = write_slice(me, mine, target, Action::get_accumulate);
    const Exchange& second = write_slice(me, mine, target, Action::get_accumulate);
    mine.window.passive().flush_all(Where::origin);
    expect_equal(first.fetched, first.expected);
    expect_equal(second.fetched, second.expected);
  }

  void use_guarded_cells(SimRank& me, SimWindow& mine, Rank target, bool writes) {
    auto& seen = me.make<Values>(2);
    mine.get({target, guarded}, seen);
    mine.window.passive().flush(target, Where::origin);
    std::vector<int>& holders = writes ? writers_ : readers_;
    ++holders[target];
    EXPECT_TRUE(victim_ >= 0 || writers_[target] == 0 || writers_[target] + readers_[target] == 1);
    serve_for(me, static_cast<int>(sim_.random(8)));
    --holders[target];
    expect_equal(seen, Values(2, expected_[target][guarded]));
    if (!writes) return;
    for (const std::size_t cell : {guarded, guarded + 1})
      mine.put({target, cell}, me.make<Values>(1, expected_[target][cell] = seen[0] + 1));
  }

  void passive_epoch(SimRank& me, SimWindow& mine) {
    const bool all = sim_.random(4) == 0;
    const bool writes = !all && sim_.random(2) == 0;
    const auto target = static_cast<Rank>(sim_.random(ranks_));
    const LockMode mode = writes ? LockMode::exclusive : LockMode::shared;
    if (!attempt(me, [&] {
          all ? mine.window.passive().lock_all(false) : mine.window.passive().lock(target, mode, false);
        }))
      return;
    for (std::uint64_t left = sim_.random(4); left != 0; --left) {
      const Rank rank = all ? static_cast<Rank>(sim_.random(ranks_)) : target;
      const std::uint64_t choice = sim_.random(3);
      attempt(me, [&] {
        if (choice == 0) add_to_counters(mine, rank);
        if (choice == 1) put_and_get_back(me, mine, rank);
        if (choice == 2) swap_twice(me, mine, rank);
      });
    }
    if (sim_.random(2) == 0) attempt(me, [&] { use_guarded_cells(me, mine, target, writes); });
    attempt(me, [&] { all ? mine.window.passive().unlock_all() : mine.window.passive().unlock(target); });
  }

  void expect_own_slice(const SimWindow& mine, Rank self, Rank origin) const {
    const auto expected = expected_[self].begin() + static_cast<std::ptrdiff_t>(slice_start(origin));
    EXPECT_TRUE(victim_ >= 0 ||
                std::equal(expected, expected + slice_cells, mine.cells + slice_start(origin)));
  }

  void fence_epochs(SimRank& me, SimWindow& mine) {
    attempt(me, [&] { mine.window.active().fence(false, true); });
    for (Rank target = 0; target < ranks_; ++target) {
      attempt(me, [&] {
        write_slice(me, mine, target, Action::put);
        add_to_counters(mine, target);
      });
    }
    attempt(me, [&] { mine.window.active().fence(true, false); });
    for (Rank origin = 0; origin < ranks_; ++origin) expect_own_slice(mine, me.rank, origin);
  }

  void group_epoch(SimRank& me, SimWindow& mine, const std::vector<std::vector<bool>>& accesses) {
    std::vector<Rank> origins;
    std::vector<Rank> targets;
    for (Rank other = 0; other < ranks_; ++other) {
      if (accesses[other][me.rank]) origins.push_back(other);
      if (accesses[me.rank][other]) targets.push_back(other);
    }
    attempt(me, [&] { mine.team.barrier(); });
    const Values before(mine.cells, mine.cells + slice_start(ranks_));
    serve_for(me, static_cast<int>(sim_.random(30)));
    EXPECT_TRUE(victim_ >= 0 || std::equal(before.begin(), before.end(), mine.cells))
        << "written before the post";
    mine.window.active().post(origins, false);
    mine.window.active().start(targets, false);
    for (const Rank target : targets) {
      if (sim_.random(4) != 0) attempt(me, [&] { write_slice(me, mine, target, Action::put); });
    }
    attempt(me, [&] { mine.window.active().complete(); });
    attempt(me, [&] { mine.window.active().wait_for_origins(); });
    for (const Rank origin : origins) expect_own_slice(mine, me.rank, origin);
  }

  void touch_victim(SimRank& me, SimWindow& mine) {
    me.engine.wait([&] { return me.transport.failed(Peer{victim_}); });
    EXPECT_FALSE(attempt(me, [&] { mine.window.passive().lock(victim_, LockMode::shared, false); }));
    mine.window.passive().lock_all(true);
    EXPECT_FALSE(attempt(me, [&] { add_to_counters(mine, victim_); }));
    EXPECT_FALSE(attempt(me, [&] { mine.window.passive().flush(victim_, Where::target); }));
    attempt(me, [&] { mine.window.passive().unlock_all(); });
  }

  int ranks_;
  WindowSim sim_;
  Rank victim_ = -1;
  std::vector<Values> expected_;
  std::vector<int> readers_;
  std::vector<int> writers_;
};

TEST(WindowWorkload, MatchesASerialModel) {
  for (const std::uint64_t seed : seeds(200)) {
    SCOPED_TRACE("TEST_SEED=" + std::to_string(seed));
    Workload(seed).run();
    if (HasFailure()) return;
  }
}

TEST(WindowWorkload, EndsWithOneCauseWhenARankIsKilled) {
  for (const std::uint64_t seed : seeds(200)) {
    Workload workload(seed);
    workload.kill_one();
    workload.run();
    if (HasFailure()) return;
  }
}

}  // namespace
}  // namespace weft::test
