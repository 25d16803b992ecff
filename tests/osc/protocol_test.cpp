// What windows send, and in what order their locks are granted.
#include "tests/osc/sim_window.hpp"

namespace weft::test {
namespace {

Sim::Options calm(int ranks) { return {.ranks = ranks, .rough = false}; }

TEST(WindowCost, LockPutAndUnlockTakeOneRoundTrip) {
  for (const Flavour flavour : flavours) {
    WindowSim sim(calm(2), flavour, 8);
    for (const LockMode mode : {LockMode::exclusive, LockMode::shared}) {
      const auto value = static_cast<std::int64_t>(mode);
      const SimTraffic cost = sim.cost_of([&](SimWindow& mine) {
        mine.window.passive().lock(1, mode, false);
        mine.put({1, 3}, {value});
        mine.window.passive().unlock(1);
        EXPECT_EQ(sim.windows[1]->cells[3], value);
      });
      EXPECT_EQ(cost.rounds, 2U);
      EXPECT_EQ(sim.rank(1).traffic.messages, 1U);
    }
  }
}

TEST(WindowCost, FetchAndFlushTakeOneMessageEachWay) {
  for (const Flavour flavour : flavours) {
    WindowSim sim(calm(2), flavour, 8);
    sim.cost_of([](SimWindow& mine) { mine.window.passive().lock_all(false); });
    for (std::int64_t turn = 0; turn < 3; ++turn) {
      const SimTraffic cost = sim.cost_of([&](SimWindow& mine) {
        Values old(1);
        mine.issue(Action::get_accumulate, Op::sum, {1, 0}, Values{1}, old);
        mine.window.passive().flush(1, Where::target);
        EXPECT_EQ(old[0], turn);
      });
      EXPECT_EQ(cost.rounds, 2U);
      EXPECT_EQ(cost.messages, turn == 0 ? 2U : 1U) << "only the first also asks for the lock";
      EXPECT_EQ(sim.rank(1).traffic.messages, 1U);
    }
    EXPECT_EQ(sim.cost_of([](SimWindow& mine) { mine.window.passive().unlock_all(); }).rounds, 0U);
  }
}

TEST(WindowCost, UntouchedRanksHearNothing) {
  WindowSim sim(calm(6), Flavour::created, 8);
  sim.cost_of([](SimWindow& mine) {
    mine.window.passive().lock_all(false);
    mine.put({4, 0}, {7});
    for (Rank rank = 0; rank < 6; ++rank) mine.window.passive().flush(rank, Where::target);
    mine.window.passive().flush_all(Where::target);
    mine.window.passive().unlock_all();
  });
  for (const Rank rank : {1, 2, 3, 5}) EXPECT_EQ(sim.rank(rank).traffic.rounds, 0U) << rank;
  EXPECT_EQ(sim.rank(4).traffic.messages, 1U) << "a second flush of an idle target asks nothing";
}

TEST(WindowCost, AssertionsSaveTheirMessages) {
  WindowSim sim(calm(2), Flavour::created, 8);
  const Rank other[] = {1};
  const SimTraffic cost = sim.cost_of([&](SimWindow& mine) {
    mine.window.passive().lock(1, LockMode::exclusive, true);
    mine.window.passive().unlock(1);
    mine.window.active().fence(false, false);
    mine.window.active().post({1}, true);
    mine.window.active().start(other, true);
    mine.window.active().complete();
  });
  EXPECT_EQ(cost.messages, 1U) << "the end of the access epoch is all that must be told";
}

TEST(WindowCost, StridedTransfersTakeFewMessages) {
  WindowSim sim(calm(2), Flavour::created, 8 * 4096);
  Values sent(4096);
  std::iota(sent.begin(), sent.end(), 1);
  const SimTraffic cost = sim.cost_of([&](SimWindow& mine) {
    Values back(sent.size());
    mine.window.passive().lock(1, LockMode::shared, false);
    mine.put({1, 0, 8}, sent);
    mine.get({1, 0, 8}, back);
    mine.window.passive().unlock(1);
    EXPECT_EQ(back, sent);
  });
  EXPECT_LE(cost.messages, 12U);
  EXPECT_LE(cost.bytes, 8 * sent.size() + KiB);
}

// Returns once the lock on `rank` has been granted.
void hold(SimWindow& mine, Rank rank) {
  Values ignored(1);
  mine.get({rank, 0}, ignored);
  mine.window.passive().flush(rank, Where::target);
}

TEST(WindowLocks, AreGrantedInTheOrderAskedWhateverTheirKind) {
  // Rank 0, the target, takes its turn through the word and the others by message.
  const std::vector<Rank> arrivals{1, 2, 3, 0, 4, 5};
  for (const bool readers_first : {true, false}) {
    WindowSim sim(calm(6), Flavour::created, 1);
    std::vector<Rank> grants;
    sim.each([&](SimRank& me, SimWindow& mine) {
      const auto place = std::find(arrivals.begin(), arrivals.end(), me.rank) - arrivals.begin();
      serve_for(me, 10 * place);
      mine.window.passive().lock(
          0, (place % 2 == 0) == readers_first ? LockMode::shared : LockMode::exclusive, false);
      hold(mine, 0);
      grants.push_back(me.rank);
      serve_for(me, 100);
      mine.window.passive().unlock(0);
    });
    EXPECT_EQ(grants, arrivals);
  }
}

TEST(WindowLocks, LockAllPassesAQueuedWriterButNotAHoldingOne) {
  WindowSim sim(calm(4), Flavour::created, 1);
  std::vector<std::string> events;
  sim.each([&](SimRank& me, SimWindow& mine) {
    if (me.rank == 0) return;
    serve_for(me, 20 * me.rank);
    if (me.rank == 3) {
      for (const char* event : {"passed", "waited"}) {
        mine.window.passive().lock_all(false);
        hold(mine, 0);
        events.emplace_back(event);
        mine.window.passive().unlock_all();
        me.engine.wait([&] { return events.size() >= 3; });
      }
      return;
    }
    mine.window.passive().lock(0, me.rank == 1 ? LockMode::shared : LockMode::exclusive, false);
    hold(mine, 0);
    events.emplace_back(me.rank == 1 ? "reads" : "writes");
    me.engine.wait([&] { return events.size() >= 2; });
    serve_for(me, 50);
    if (me.rank == 2) events.emplace_back("wrote");
    mine.window.passive().unlock(0);
  });
  EXPECT_EQ(events, (std::vector<std::string>{"reads", "passed", "writes", "wrote", "waited"}));
}

TEST(WindowLocks, ParkedDataNeitherLandsEarlyNorBlocksTheConnection) {
  WindowSim sim(calm(2), Flavour::created, 1);
  sim.each([&](SimRank& me, SimWindow& mine) {
    if (me.rank == 1) mine.window.passive().lock(1, LockMode::exclusive, false);
    mine.team.barrier();
    if (me.rank == 0) {
      mine.window.passive().lock(1, LockMode::exclusive, false);
      mine.put({1, 0}, {5});
    }
    mine.team.barrier();
    EXPECT_EQ(mine.cells[0], 0);
    mine.window.passive().unlock(1);
  });
  EXPECT_EQ(sim.windows[1]->cells[0], 5);
}

TEST(WindowLocks, TakenInOneOrderNeverDeadlock) {
  for (const std::uint64_t seed : seeds(40)) {
    WindowSim sim({.ranks = 4, .seed = seed}, Flavour::created, 1);
    sim.each([&](SimRank& me, SimWindow& mine) {
      for (int turn = 0; turn < 5; ++turn) {
        for (const Rank rank : {0, 1}) mine.window.passive().lock(rank, LockMode::exclusive, false);
        for (const Rank rank : {me.rank % 2, 1 - me.rank % 2}) {
          hold(mine, rank);
          mine.add({rank, 0}, {1});
        }
        for (const Rank rank : {0, 1}) mine.window.passive().unlock(rank);
      }
    });
    EXPECT_EQ(sim.windows[0]->cells[0] + sim.windows[1]->cells[0], 40);
  }
}

// Rank 0 locks all of one window and then its own part of another. Rank 1 locks in the same order.
TEST(WindowLocks, ADeferredLockAllIsTakenBeforeTheNextLock) {
  for (const std::uint64_t seed : seeds(20)) {
    WindowSim sim({.ranks = 3, .seed = seed}, Flavour::created, 1);
    int ended = 0;
    sim.each([&](SimRank& me, SimWindow& mine) {
      auto& inner = me.make<osc::Window>(mine.service, mine.team, me.world, osc::Layout{Flavour::allocated});
      osc::PassiveSync& outer = mine.window.passive();
      for (int turn = 0; turn < 4 && me.rank != 2; ++turn, ++ended) {
        me.rank == 0 ? outer.lock_all(false) : outer.lock(1, LockMode::exclusive, false);
        serve_for(me, static_cast<int>(sim.random(20)));
        inner.passive().lock(0, LockMode::exclusive, false);
        hold(mine, 1);
        inner.passive().unlock(0);
        me.rank == 0 ? outer.unlock_all() : outer.unlock(1);
      }
    });
    EXPECT_EQ(ended, 8);
  }
}

TEST(WindowFailure, ADeathFailsOnlyTheWindowsThatContainTheRank) {
  for (const std::uint64_t seed : seeds(10)) {
    WindowSim sim({.ranks = 3, .seed = seed}, Flavour::created, 1);
    sim.each([&](SimRank& me, SimWindow& all) {
      if (me.rank == 2) {
        all.window.passive().lock(0, LockMode::exclusive, false);
        hold(all, 0);
        sim.kill(2, 200);
        return me.engine.wait([] { return false; });
      }
      const Ref<const Group> two = make_ref<Group>(Peer{0}, 1, 2);
      auto& team = me.make<coll::Team>(all.collectives, two, me.rank, mpi_self_context);
      auto& pair =
          me.make<osc::Window>(all.service, team, two, osc::Layout{.flavour = Flavour::allocated, .size = 8});
      const auto word = Datatype::basic(Element::int64);
      const std::int64_t one = 1;
      for (int after = 0; after < 3; after += me.transport.failed(Peer{2})) {
        pair.passive().lock(0, LockMode::exclusive, false);
        pair.perform({{Action::put}, 0, 0, word.get(), 1, 8, Buffer::of(&one, 8)});
        pair.passive().unlock(0);
        serve_for(me, 1);
      }
      pair.close();
      const auto use_the_orphaned_lock = [&] {
        all.window.passive().lock(0, LockMode::shared, false);
        hold(all, 0);
      };
      EXPECT_THROW(use_the_orphaned_lock(), Error);
    });
  }
}

// A card whose writes reach the target's memory only when a read or a message pushes them there.
class LazyCard final : public Link, public Driver {
 public:
  LazyCard(SimRank& me, SimRank& target) : me_(me), target_(target), wire_(me.transport.link(Peer{1})) {
    reaches_memory = true;
    copied_put_bytes = 64;
    me.transport.reroute(Peer{1}, *this);
    me.engine.add_driver(*this);
  }

  const char* name() const override { return "card"; }
  std::byte* reserve(std::size_t bytes) override { return wire_.reserve(bytes); }
  void commit(Kind kind, std::size_t bytes, Urgency urgency) override {
    apply_writes();
    wire_.commit(kind, bytes, urgency);
  }
  bool post_direct(const DirectAccess& access) override {
    std::byte* there = &target_.memory.regions().range_of(access.region)[access.offset];
    const bool writes = access.type == DirectAccess::Type::put;
    if (writes) writes_.emplace_back(there, std::vector(access.local, access.local + access.size));
    if (!writes) {
      apply_writes();
      std::copy_n(there, access.size, access.local);
      ++reads;
    }
    unreported_ += !writes || access.size > copied_put_bytes;
    return true;
  }
  bool poll() override {
    for (; unreported_ != 0; --unreported_) me_.memory.finish_direct(Peer{1});
    return false;
  }

  int reads = 0;

 private:
  void apply_writes() {
    for (const auto& [there, bytes] : std::exchange(writes_, {})) std::ranges::copy(bytes, there);
  }

  SimRank& me_;
  SimRank& target_;
  Link& wire_;
  std::vector<std::pair<std::byte*, std::vector<std::byte>>> writes_;
  int unreported_ = 0;
};

TEST(WindowCard, PutsGetsAndFlushesNeedNoMessageOnceTheLockIsHeld) {
  WindowSim sim(calm(2), Flavour::created, 4096);
  auto& card = sim.rank(0).make<LazyCard>(sim.rank(0), sim.rank(1));
  sim.cost_of([&](SimWindow& mine) {
    mine.window.passive().lock(1, LockMode::exclusive, false);
    hold(mine, 1);
    EXPECT_EQ(card.reads, 0) << "a card knows nothing of locks";
  });
  for (const std::int64_t count : {1, 4096}) {
    card.reads = 0;
    const SimTraffic cost = sim.cost_of([&](SimWindow& mine) {
      const Values sent(count, count);
      mine.put({1, 0}, sent);
      for (int flushes = 0; flushes < 2; ++flushes) mine.window.passive().flush(1, Where::target);
      EXPECT_EQ(sim.windows[1]->cells[count - 1], count);
      EXPECT_EQ(card.reads, 1) << "one read proves a write";
      Values back(count);
      mine.put({1, 0}, sent);
      mine.get({1, 0}, back);
      mine.window.passive().flush(1, Where::target);
      EXPECT_EQ(back, sent);
      EXPECT_EQ(card.reads, 2) << "a get is proof enough";
    });
    EXPECT_EQ(cost.messages, 0U);
  }
}

TEST(WindowWire, NonsenseFailsItsSenderAndTouchesNothing) {
  using Wire = rma::Action;
  const osc::Operation sum{Action::accumulate, Op::sum, Element::int64};
  const struct {
    Wire action;
    std::uint16_t bytes;
    std::uint8_t run_count;
    std::vector<weft::Run> runs;
    std::optional<osc::Operation> operation;
    std::size_t operand_bytes;
  } cases[] = {
      {Wire::get, 60000, 0, {}, {}, 0},
      {Wire::long_get, 0, 0, {}, {}, 4},
      {Wire::put, 8, 1, {{0, 8, 2, 8}}, {}, 8},
      {Wire::put, 16, 1, {{0, 8, 2, 8}}, {}, 8},
      {Wire::put, 24, 1, {{0, INT64_MAX, 3, 8}}, {}, 24},
      {Wire::put, 8, 255, {}, {}, 8},
      {Wire::update, 2, 0, {}, {}, sizeof(rma::Update)},
      {Wire::fetch, 8, 0, {}, {}, sizeof(rma::Update)},
      {Wire::accumulate, 12, 0, {}, sum, 12},
      {Wire::accumulate, 8, 0, {}, sum, 4},
      {Wire::fetch_accumulate, 8, 0, {}, sum, 8},
      {Wire::accumulate, 8, 0, {}, {{Action::put}}, 8},
      {Wire::accumulate, 8, 0, {}, {{Action::accumulate, Op::max_loc, Element::int64}}, 8},
      {Wire::accumulate, 8, 0, {}, {{Action::accumulate, Op::sum, Element{200}}}, 8},
      {Wire::unlock, 0, 0, {}, {}, 1},
      {Wire::lock, 0, 0, {}, {{Action{9}}}, 0},
      {Wire{77}, 0, 0, {}, {}, 0},
  };
  for (const auto& bad : cases) {
    WindowSim sim(calm(2), Flavour::created, 8);
    sim.each([&](SimRank& me, SimWindow& mine) {
      if (me.rank == 1) return me.engine.wait([&] { return me.transport.failed(Peer{0}); });
      const rma::Request request{
          mine.window.note(Peer::none).context, 0, 0, bad.bytes, bad.run_count, bad.action};
      std::vector<std::byte> body;
      const auto append = [&](ConstBytes bytes) { body.insert(body.end(), bytes.begin(), bytes.end()); };
      append(std::as_bytes(std::span(bad.runs)));
      if (bad.operation) append(bytes_of(osc::AccumulateDetails{*bad.operation}));
      body.resize(body.size() + bad.operand_bytes, std::byte{1});
      me.transport.send(Peer{1}, rma::request_kind, bytes_of(request), body);
    });
    EXPECT_EQ(sim.windows[1]->own_cells, Values(8)) << "case " << &bad - cases;
  }
}

}  // namespace
}  // namespace weft::test
