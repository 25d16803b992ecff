// What every transport must do. It runs under mpirun, on the process's real runtime.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

#include "api/process.hpp"
#include "coll/team.hpp"
#include "tests/support/pattern.hpp"
#include "tests/support/rank_printer.hpp"

namespace weft::test {
namespace {

constexpr Kind numbered = first_kind::test;

Process& process() { return *Process::current(); }

// Checks that each peer's messages and headers come in order, and the bodies whole. Each has its number as
// its header.
class Checker {
 public:
  explicit Checker(Transport& transport) : tallies_(transport.job().size()) {
    transport.on_message<&Checker::on_message>(numbered, *this);
    transport.on_bulk(numbered, [this](Peer from, ConstBytes header, std::size_t size) {
      return new Landing(tallies_[index_of(from)], header, size);
    });
    transport.on_offer(numbered, [&](Peer from, ConstBytes header, std::size_t size, BulkNumber number) {
      transport.accept(from, number, *new Landing(tallies_[index_of(from)], header, size));
    });
  }
  std::uint64_t count(Peer from) const { return tallies_[index_of(from)].ended; }
  // The numbers of the bodies from a peer, in the order they ended.
  std::vector<std::uint64_t>& endings(Peer from) { return tallies_[index_of(from)].endings; }

 private:
  struct Tally {
    std::uint64_t begun = 0;
    std::uint64_t ended = 0;
    std::vector<std::uint64_t> endings;
  };
  struct Landing final : Sink {
    Landing(Tally& of_sender, ConstBytes header, std::size_t size) : tally(of_sender), body(size) {
      EXPECT_EQ(take<std::uint64_t>(header), number);
    }
    std::byte* contiguous_sink() override { return number % 5 == 4 ? nullptr : body.data(); }
    void scatter(std::size_t offset, ConstBytes in) override {
      ASSERT_LE(offset + in.size(), body.size());
      std::copy(in.begin(), in.end(), body.begin() + offset);
    }
    void received(Errc result) override {
      EXPECT_EQ(result, Errc::ok);
      EXPECT_TRUE(same_bytes(body, pattern(body.size(), number)))
          << "body " << number << " of " << body.size();
      ++tally.ended;
      tally.endings.push_back(number);
      delete this;
    }

    Tally& tally;
    std::uint64_t number = tally.begun++;
    std::vector<std::byte> body;
  };

  void on_message(Peer from, ConstBytes message) {
    Tally& tally = tallies_[index_of(from)];
    EXPECT_EQ(take<std::uint64_t>(message), tally.begun);
    EXPECT_TRUE(same_bytes(message, pattern(message.size(), tally.begun++)));
    ++tally.ended;
  }

  std::vector<Tally> tallies_;
};

struct Body final : Source {
  Body(std::size_t size, std::uint64_t number) : bytes(pattern(size, number)), scattered(number % 7 == 6) {}
  const std::byte* contiguous_source() const override { return scattered ? nullptr : bytes.data(); }
  void gather(std::size_t offset, Bytes out) override {
    std::copy_n(bytes.begin() + offset, out.size(), out.begin());
  }
  void sent(Errc result) override {
    EXPECT_EQ(result, Errc::ok);
    ++times_sent;
    // A link that still reads the source now gives itself away.
    std::fill(bytes.begin(), bytes.end(), std::byte{0xee});
  }

  std::vector<std::byte> bytes;
  bool scattered;
  int times_sent = 0;
};

class TransportSuite : public testing::Test {
 protected:
  static inline Checker* checker;
  static inline coll::Team* team;
  static inline std::vector<std::uint64_t> posted;

  static void SetUpTestSuite() {
    const Engine::Call call(process().engine, "set-up");
    checker = new Checker(process().transport);
    team = new coll::Team(process().collectives, process().world, index_of(process().job->self()),
                          mpi_world_context);
    posted.resize(process().job->size());
    team->barrier();
  }

  void send(Peer to, std::size_t size, Urgency urgency = Urgency::now) {
    const std::uint64_t number = posted[index_of(to)]++;
    transport.send(to, numbered, bytes_of(number), pattern(size, number), urgency);
  }
  void send_body(Peer to, std::size_t size, bool may_offer = true) {
    const std::uint64_t number = posted[index_of(to)]++;
    Body& body = bodies.emplace_back(size, number);
    if (may_offer && number % 3 == 0) {
      transport.offer(to, numbered, bytes_of(number), body, size);
    } else {
      transport.send_bulk(to, numbered, bytes_of(number), body, size);
    }
  }
  // Waits until all that any rank has posted has been checked.
  void settle() {
    std::vector<std::uint64_t> all(size * size);
    team->allgather(Buffer::of(posted.data(), size * 8), all.data());
    for (int from = 0; from < size; ++from)
      engine.wait([&] { return checker->count(Peer{from}) == all[from * size + rank]; });
    for (const Body& body : bodies) engine.wait([&] { return body.times_sent != 0; });
    team->barrier();
    for (const Body& body : bodies) EXPECT_EQ(body.times_sent, 1);
    bodies.clear();
  }
  std::vector<RegionKey> expose(Bytes range) {
    const RegionKey mine = memory.expose(range);
    std::vector<RegionKey> keys(size);
    team->allgather(Buffer::of(&mine, sizeof mine), keys.data());
    return keys;
  }
  void flush() {
    ledger.complete(rma::Where::target);
    EXPECT_TRUE(ledger.is_settled());
  }

  Engine& engine = process().engine;
  Transport& transport = process().transport;
  RemoteMemory& memory = process().memory;
  const int size = process().job->size();
  const Rank rank = index_of(process().job->self());
  const Peer next{(rank + 1) % size};
  const Rank previous = (rank + size - 1) % size;
  std::optional<Engine::Call> call{std::in_place, engine, "a test"};
  std::deque<Body> bodies;
  rma::Ledger ledger{memory, {}};
};

TEST_F(TransportSuite, EveryPairConnectsAtOnce) {
  for (int to = 0; to < size; ++to) send(Peer{to}, 8);
  settle();
}

TEST_F(TransportSuite, MessagesOfEverySizeKeepTheirOrder) {
  for (std::size_t bytes = 0; bytes <= max_message_bytes - 8; bytes += 1 + bytes / 24)
    send(next, bytes, bytes % 3 == 0 ? Urgency::soon : Urgency::now);
  send(next, max_message_bytes - 8);
  settle();
}

TEST_F(TransportSuite, AFloodFromEveryRankWaitsItsTurn) {
  for (int i = 0; i < 12'000 / size; ++i) send(Peer{0}, i % 200);
  settle();
}

TEST_F(TransportSuite, HeadersAndMessagesKeepTheirOrder) {
  for (std::size_t bytes = 0; bytes < 8 * MiB / size; bytes = bytes * 2 + 1) {
    send_body(next, bytes);
    send(next, 16);
  }
  settle();
}

// In any one round the long body may be gone before a rank that has lost its CPU gets to the short one.
TEST_F(TransportSuite, AShortBodyDoesNotWaitForALongOne) {
  constexpr std::size_t rounds = 4;
  checker->endings(Peer{previous}).clear();
  team->barrier();
  for (std::size_t round = 0; round < rounds; ++round) {
    send_body(next, 48 * MiB / size);
    send_body(next, 20 * KiB);
    settle();
  }
  // Bodies of the next test may have come too.
  const std::vector<std::uint64_t>& endings = checker->endings(Peer{previous});
  ASSERT_GE(endings.size(), 2 * rounds);
  EXPECT_FALSE(std::is_sorted(endings.begin(), endings.begin() + 2 * rounds));
}

// Shared memory tries each of its ways to copy in turn.
TEST_F(TransportSuite, ManyBodiesOfOneSize) {
  for (int round = 0; round < 24; ++round) {
    send_body(next, 100 * KiB + 3);
    engine.wait([&] { return bodies.back().times_sent != 0; });
  }
  settle();
}

// Buffers of shared memory change hands, so one side runs out while the other gathers them.
TEST_F(TransportSuite, BodiesInBothDirectionsWithNeitherInStep) {
  for (int round = 0; round < 12; ++round) {
    for (int i = 0; i <= (round + rank) % 4; ++i) send_body(next, 9 * KiB + round * 1001);
    if (round % 3 != 0) send_body(Peer{previous}, 40 * KiB + round);
    settle();
  }
}

TEST_F(TransportSuite, PutAndGet) {
  std::vector<std::byte> region(1 * MiB + 16);
  const std::vector<RegionKey> keys = expose(region);
  const RegionKey key = keys[index_of(next)];
  for (const std::size_t bytes : {0UL, 1UL, 8UL, 1000UL, 8 * KiB, 100 * KiB, 1 * MiB}) {
    const auto data = pattern(bytes, rank);
    ledger.to(next).put({key.id, 3}, data);
    flush();
    team->barrier();
    EXPECT_TRUE(same_bytes({&region[3], bytes}, pattern(bytes, previous)));
    EXPECT_EQ(region[3 + bytes], std::byte{0});
    std::vector<std::byte> back(bytes);
    ledger.to(next).get({key.id, 3}, back);
    ledger.complete(rma::Where::origin);
    EXPECT_TRUE(same_bytes(back, data));
    team->barrier();
  }
  memory.withdraw(keys[rank].id);
}

TEST_F(TransportSuite, AtomicsFromEveryRankAndTheCpu) {
  constexpr int rounds = 100;
  std::uint64_t words[2] = {};
  const std::vector<RegionKey> keys = expose(std::as_writable_bytes(std::span(words)));
  std::uint64_t last = 0;
  for (int i = 0; i < rounds; ++i) {
    std::uint64_t old = 0;
    ledger.to(Peer{0}).atomic({keys[0].id, 0}, {AtomicOp::add, 8, 1}, nullptr);
    ledger.to(Peer{0}).atomic({keys[0].id, 0}, {AtomicOp::add, 8, 1}, &old);
    if (rank == 0) apply_atomic<std::uint64_t>(words, AtomicOp::add, 1);
    ledger.complete(rma::Where::origin);
    EXPECT_GT(old, std::exchange(last, old));
  }
  std::uint32_t old[2] = {7, 7};
  ledger.to(next).atomic({keys[index_of(next)].id, 8}, {AtomicOp::compare_swap, 4, 5, 0}, &old[0]);
  ledger.to(next).atomic({keys[index_of(next)].id, 8}, {AtomicOp::compare_swap, 4, 6, 0}, &old[1]);
  flush();
  team->barrier();
  EXPECT_EQ(words[0], rank == 0 ? (2 * size + 1) * rounds : 0);
  EXPECT_EQ(old[0], 0);
  EXPECT_EQ(old[1], 5);
  EXPECT_EQ(words[1], 5);
  memory.withdraw(keys[rank].id);
}

TEST_F(TransportSuite, APutLandsWithNoFurtherCallOnEitherSide) {
  std::atomic<std::uint64_t> flag = 0;
  const std::vector<RegionKey> keys = expose({reinterpret_cast<std::byte*>(&flag), 8});
  team->barrier();
  ledger.to(next).atomic({keys[index_of(next)].id, 0}, {AtomicOp::swap, 8, rank + 1UL}, nullptr);
  call.reset();
  while (flag == 0) std::this_thread::yield();
  call.emplace(engine, "a test");
  EXPECT_EQ(flag, previous + 1);
  flush();
  team->barrier();
  memory.withdraw(keys[rank].id);
}

TEST_F(TransportSuite, MappedMemoryIsSharedOnlyWhereAllowed) {
  Segments& segments = process().segments;
  const auto segment = segments.allocate(3 * page_bytes());
  const std::vector<RegionKey> keys = expose({segment->data() + page_bytes() + 5, 100});
  const PeerMapping mapping = segments.map(next, keys[index_of(next)]);
  EXPECT_EQ(mapping.data != nullptr, size > 1 && segments.shares_with(next));
  EXPECT_TRUE(process().settings.transports.shm || !mapping.data);
  if (mapping.data) mapping.data[99] = std::byte{42};
  team->barrier();
  EXPECT_EQ(segment->data()[page_bytes() + 104],
            std::byte(size > 1 && segments.shares_with(Peer{previous}) ? 42 : 0));
  memory.withdraw(keys[rank].id);
}

TEST_F(TransportSuite, CloseDeliversWhatIsStillQueued) {
  std::vector<std::uint64_t> before(size);
  team->allgather(Buffer::of(&posted[index_of(next)], 8), before.data());
  for (int i = 0; i < 500; ++i) send(next, 4000, Urgency::soon);
  send_body(next, 1 * MiB, false);
  transport.close();
  EXPECT_EQ(checker->count(Peer{previous}), before[previous] + 501);
  transport.reopen();
  settle();
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const weft::Process& process = weft::Process::acquire("main");
  const int status =
      weft::test::run_on_rank(index_of(process.job->self()), [] { weft::Process::abort(1, ""); });
  weft::Process::release("main");
  return status;
}
