#include <gtest/gtest.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <thread>

#include "runtime/arena.hpp"
#include "runtime/bytes.hpp"
#include "runtime/engine.hpp"

namespace weft {
namespace {

TEST(Arena, BlocksNeverOverlapAndAllRoomComesBack) {
  constexpr std::size_t size = 64 * KiB;
  std::mt19937 random(1);
  Arena arena(size);
  std::vector<Arena::Extent> blocks;
  for (int step = 0; step < 5000; ++step) {
    const std::size_t bytes = 1 + random() % 6000;
    const std::size_t alignment = std::size_t{1} << random() % 13;
    std::optional<Arena::Extent> made;
    if (blocks.empty() || random() % 2 == 0) {
      made = arena.allocate(bytes, alignment);
      ASSERT_TRUE(!made || made->begin % alignment == 0);
    } else {
      const auto chosen = blocks.begin() + static_cast<std::ptrdiff_t>(random() % blocks.size());
      ASSERT_EQ(arena.find(chosen->begin).value_or(Arena::Extent{}).end, chosen->end);
      if (random() % 2 == 0) {
        arena.release(*chosen);
      } else if (made = arena.resize(*chosen, bytes); !made) {
        continue;
      }
      blocks.erase(chosen);
    }
    if (!made) continue;
    ASSERT_TRUE(made->size() >= bytes && made->end <= size);
    for (const Arena::Extent& other : blocks)
      ASSERT_TRUE(other.end <= made->begin || made->end <= other.begin);
    blocks.push_back(*made);
  }
  for (const Arena::Extent& block : blocks) arena.release(block);
  const auto first = arena.allocate(1, 1);
  EXPECT_TRUE(first && arena.resize(*first, size));
  EXPECT_FALSE(arena.allocate(1, 1));
}

TEST(Arena, SmallHolesAreFilledBeforeLargeOnesAreCut) {
  Arena arena(64 * KiB);
  const auto take = [&](std::size_t bytes, std::size_t alignment) {
    return arena.allocate(bytes, alignment).value_or(Arena::Extent{});
  };
  const std::array blocks{take(32 * KiB, 1), take(KiB, 1), take(KiB, 1), take(30 * KiB, 1)};
  arena.release(blocks[0]);
  arena.release(blocks[2]);
  EXPECT_EQ(take(KiB, 1).end, blocks[2].end);
  // This hole has no room for padding, and needs none.
  EXPECT_EQ(take(32 * KiB, 32 * KiB).end, blocks[0].end);
}

// A network whose messages are just a count. `handled` is plain, so ThreadSanitizer sees any lapse in
// ownership.
class Counter final : public Driver {
 public:
  void post() {
    ++posted_;
    bell_.ring();
  }
  bool poll() override {
    ++polls;
    const bool busy = handled != posted_;
    seen = handled = posted_;
    return busy;
  }
  int wake_fd() const override { return bell_.fd(); }
  void woke() override { bell_.silence(); }

  long handled = 0;
  std::atomic<long> seen = 0;
  std::atomic<long> polls = 0;

 private:
  std::atomic<long> posted_ = 0;
  Bell bell_;
};

class EngineTest : public testing::Test {
 protected:
  EngineTest() { engine.add_driver(counter); }
  void start_helper() {
    engine.start_helper([](const char* message) { FAIL() << message; });
  }
  template <class Done>
  static void stay_away_until(Done done) {
    while (!done()) usleep(200);
  }

  Counter counter;
  Engine engine{{}};
};

TEST_F(EngineTest, OneThreadAtATimeHoldsIt) {
  start_helper();
  long total = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 100'000; ++i) {
        if (i % 20'000 == 0) usleep(3000);
        const Engine::Call outer(engine, "outer");
        const long before = total;
        { const Engine::Call inner(engine, "inner"); }
        total = before + 1;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(total, 400'000);
}

TEST_F(EngineTest, TheHelperServesWhileTheCallerIsAway) {
  start_helper();
  for (long round = 1; round <= 20; ++round) {
    counter.post();
    stay_away_until([&] { return counter.seen == round; });
    const Engine::Call call(engine, "back");
    EXPECT_EQ(counter.handled, round);
  }
}

TEST_F(EngineTest, TheHelperServesACallerThatNeverPolls) {
  start_helper();
  counter.post();
  for (long handled = 0; handled == 0;) {
    const Engine::Call call(engine, "busy");
    handled = counter.handled;
  }
  EXPECT_EQ(counter.seen, 1);
}

TEST_F(EngineTest, TheHelperNeverPollsTasks) {
  Counter task;
  engine.add_task(task);
  start_helper();
  counter.post();
  stay_away_until([&] { return counter.seen == 1; });
  EXPECT_EQ(task.polls, 0);
  const Engine::Call call(engine, "back");
  engine.poll();
  EXPECT_EQ(task.polls, 1);
}

TEST_F(EngineTest, SleepersWakeEachOther) {
  start_helper();
  constexpr int thread_count = 5;
  int turn = 0;
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (int me = 0; me < thread_count; ++me) {
    threads.emplace_back([&, me] {
      for (int round = 0; round < 40; ++round) {
        if (round % 16 == 0) usleep(8000);
        const Engine::Call call(engine, "turn");
        engine.wait([&] { return turn % thread_count == me; });
        ++turn;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(turn, 200);
}

// A sleeper also looks by itself twice a second, but not once for each of so many events.
TEST_F(EngineTest, OnlyTheThreadWhoseWaitIsOverIsWoken) {
  constexpr int thread_count = 4;
  constexpr long events = 20'000;
  int released = -1;
  long own_looks = 0;
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (int me = 0; me < thread_count; ++me) {
    threads.emplace_back([&, me] {
      const std::thread::id id = std::this_thread::get_id();
      const Engine::Call call(engine, "sleeper");
      engine.wait([&] {
        own_looks += id == std::this_thread::get_id() && counter.handled != 0;
        return released >= me;
      });
    });
  }
  usleep(200'000);
  long looks_during_events = 0;
  {
    const Engine::Call call(engine, "busy");
    for (long event = 1; event <= events; ++event) {
      counter.post();
      engine.wait([&] { return counter.handled == event; });
    }
    looks_during_events = own_looks;
  }
  EXPECT_LT(looks_during_events, events);
  for (int next = 0; next < thread_count; ++next) {
    {
      const Engine::Call call(engine, "release");
      released = next;
    }
    threads[next].join();
  }
}

TEST_F(EngineTest, TheAlarmIsSetOnceForPostsThatFollowClosely) {
  EXPECT_FALSE(engine.poll_soon(monotonic_ns())) << "there is no helper yet";
  start_helper();
  const Engine::Call call(engine, "send");
  const std::int64_t now_ns = monotonic_ns();
  EXPECT_TRUE(engine.poll_soon(now_ns));
  EXPECT_FALSE(engine.poll_soon(now_ns + 10'000));
  EXPECT_TRUE(engine.poll_soon(now_ns + 45'000));
}

TEST_F(EngineTest, ABlockedCallCanBeDescribed) {
  const Bell question;
  std::vector<std::pair<const char*, WaitNote>> blocked;
  engine.serve(question.fd(), [&] {
    for (const Caller* caller = engine.first_caller(); caller; caller = caller->next) {
      if (caller->note) blocked.emplace_back(caller->call, *caller->note);
    }
    if (blocked.empty()) usleep(1000);
    return blocked.empty();
  });
  start_helper();
  question.ring();
  const Engine::Call call(engine, "MPI_Recv");
  engine.wait([&] { return !blocked.empty(); }, {WaitNote::Kind::receive, Peer{3}, 7});
  EXPECT_STREQ(blocked[0].first, "MPI_Recv");
  EXPECT_EQ(blocked[0].second.peer, Peer{3});
  EXPECT_EQ(blocked[0].second.tag, 7);
}

TEST(Mapping, IsAlignedAsAsked) {
  const Mapping mapping(100, -1, 0, 64 * MiB);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(mapping.data()) % (64 * MiB), 0);
  EXPECT_EQ(mapping.data()[99], std::byte{0});
}

TEST(Errors, NameTheLimitToRaise) {
  errno = EMFILE;
  try {
    Fd::checked(-1, "open a thing");
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(),
                 "cannot open a thing: Too many open files; raise the limit on open files (ulimit -n)");
  }
}

TEST(Bytes, LongCopiesAreExactAtEveryLead) {
  const Mapping to(32 * KiB);
  const Mapping from(32 * KiB);
  std::mt19937 random(1);
  std::generate_n(from.data(), 32 * KiB, [&] { return static_cast<std::byte>(random() | 1); });
  for (const std::size_t size : {KiB, 2 * KiB, 2 * KiB + 1, 4 * KiB, 20 * KiB + 7}) {
    for (std::size_t lead = 0; lead < 40; ++lead) {
      std::memset(to.data(), 0, 32 * KiB);
      copy_bytes(to.data() + lead, from.data(), size, max_short_outgoing_bytes);
      EXPECT_EQ(std::memcmp(to.data() + lead, from.data(), size), 0) << size << " at " << lead;
      EXPECT_EQ(std::count(to.data(), to.data() + 32 * KiB, std::byte{0}), 32 * KiB - size);
    }
  }
}

TEST(Bytes, RangesDoNotOverflow) {
  EXPECT_TRUE(fits(8, 0, 8));
  EXPECT_FALSE(fits(8, 1, 8));
  EXPECT_FALSE(fits(1, UINT64_MAX, 8));
  ConstBytes nothing;
  EXPECT_THROW(take<int>(nothing), Error);
}

}  // namespace
}  // namespace weft
