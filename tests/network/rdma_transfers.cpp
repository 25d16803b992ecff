// What each operation asks of the card, and the memory that it registers.
#include "tests/network/rdma_cluster.hpp"
#include "transport/rdma/unmap_watch.hpp"

namespace {
thread_local std::size_t allocation_count = 0;
}

// ThreadSanitizer's operators cannot be replaced.
#ifndef __SANITIZE_THREAD__
// Not inlined, or the compiler takes the pairing of new with free() for a mistake.
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocation_count;
  return std::malloc(size);
}
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t) noexcept { std::free(block); }
#endif

namespace weft::test {
namespace {

bool can_watch(const Island& island) {
  const auto start = reinterpret_cast<std::uintptr_t>(island.bytes.data());
  return rdma::UnmapWatch().watch({start, start + 1});
}

TEST_F(Rdma, CarriesEveryOperationWithNoWarningAndNoWaitingForBuffers) {
  ASSERT_EQ(connect(), "rdma");
  exercise();
  for (int i = 0; i < 3000; ++i) rig[0].send(1);
  EXPECT_TRUE(rig.all_arrive());
  EXPECT_EQ(warnings(0), "");
  EXPECT_EQ(a.receiver_not_ready_count + b.receiver_not_ready_count, 0);
  EXPECT_EQ(std::pair(a.most_connections, b.most_connections), std::pair(1, 1));
}

TEST(RdmaCards, ThatLackSomethingGiveTheSameResults) {
  const std::vector<std::function<void(FakeHost&)>> lacks{
      [](FakeHost& host) { host.devices.front().inline_bytes = 0; },
      [](FakeHost& host) { host.devices.front().limits.atomic_cap = IBV_ATOMIC_NONE; },
      [](FakeHost& host) { host.devices.front().limits.max_srq = 0; },
      [](FakeHost& host) { host.refusals["create_srq"] = 0; },
      [](FakeHost& host) { host.devices.front().limits.max_qp_rd_atom = 0; },
      [](FakeHost& host) { host.refusals["reg_mr"] = 2; },
      [](FakeHost& host) { host.verbs.watches_unmapping = false; },
      [](FakeHost& host) { host.devices.front().limits.max_qp = 2; },
      [](FakeHost& host) { host.devices.front().limits.max_cqe = 1024; },
      [](FakeHost& host) { host.verbs.survives_fork = [] { return false; }; },
      [](FakeHost& host) { host.lockable_bytes = 4 * MiB; },
      [](FakeHost& host) { host.lockable_bytes = 384 * KiB; }};
  for (std::size_t i = 0; i < 2 * lacks.size(); ++i) {
    SCOPED_TRACE(i);
    Cluster cluster;
    lacks[i / 2](i % 2 ? cluster.a : cluster.b);
    ASSERT_EQ(cluster.connect(), "rdma");
    cluster.exercise();
    EXPECT_EQ(cluster.warnings(0) + cluster.warnings(1), "");
  }
}

TEST_F(Rdma, ASmallSendIsOneInlinePostWithNoAllocation) {
  ASSERT_EQ(connect(), "rdma");
  static std::vector<ibv_send_wr> posts;
  posts.clear();
  posts.reserve(100);
  a.driver().post_send = [](ibv_qp*, ibv_send_wr* request, ibv_send_wr**) {
    posts.push_back(*request);
    return 0;
  };
  const std::size_t allocations_before = allocation_count;
  for (std::size_t i = 1; i <= 16; ++i) {
    rig[0].transport.send(Peer{1}, RigRank::kind, bytes_of(i));
    ASSERT_EQ(posts.size(), i);
  }
#ifndef __SANITIZE_THREAD__
  EXPECT_EQ(allocation_count, allocations_before);
#endif
  int signalled = 0;
  for (const ibv_send_wr& request : posts) {
    EXPECT_TRUE(request.opcode == IBV_WR_SEND && (request.send_flags & IBV_SEND_INLINE) && !request.next);
    signalled += (request.send_flags & IBV_SEND_SIGNALED) != 0;
  }
  EXPECT_EQ(signalled, 1);
}

TEST_F(Rdma, PostsAndRefillsAreChained) {
  ASSERT_EQ(connect(), "rdma");
  a.requests.clear();
  a.calls.clear();
  b.calls.clear();
  move_body(rig, near.bytes, far.bytes, true);
  EXPECT_LT(a.calls["post_send"] * 2U, a.requests.size());
  EXPECT_LT(b.calls["post_recv"] * 8U, a.requests.size());
}

TEST_F(Rdma, ALargePutBetweenRegionsCopiesNothingAndNeedsNoTarget) {
  ASSERT_EQ(connect(), "rdma");
  const std::size_t buffer_bytes = b.locked_bytes;
  rig[0].memory.expose(near.bytes);
  const RegionId region = rig[1].memory.expose(far.bytes).id;
  a.requests.clear();
  channel().put({region, MiB}, near.bytes.first(MiB));
  finish();
  EXPECT_LT(a.requests.size(), 5U);
  EXPECT_EQ(b.count(IBV_WR_RDMA_READ), 1U);
  EXPECT_EQ(b.locked_bytes, buffer_bytes + MiB);

  near.bytes[5] = std::byte{77};
  a.requests.clear();
  channel().put({region, MiB}, near.bytes.first(MiB));
  const rma::Ticket flush = channel().flush(rma::Where::target);
  EXPECT_TRUE(rig.until([&] { return channel().is_done(flush); }, 0));
  EXPECT_EQ(far.bytes[MiB + 5], std::byte{77});
  // The read proves that the write has reached memory.
  EXPECT_EQ(std::tuple(a.count(IBV_WR_RDMA_WRITE), a.count(IBV_WR_RDMA_READ)), std::tuple(1U, 1U));
  rig[1].memory.withdraw(region);
  EXPECT_EQ(b.locked_bytes, buffer_bytes);
}

TEST_F(Rdma, ASmallPutIsOneInlineWriteThatKeepsItsPlaceAndNeedsNoTarget) {
  ASSERT_EQ(connect(), "rdma");
  const rma::Place word{rig[1].memory.expose(far.bytes).id, 0};
  std::array<std::uint64_t, 3> seen{};
  const auto get = [&](int i) { return channel().get(word, std::as_writable_bytes(std::span(&seen[i], 1))); };
  get(0);
  finish();
  a.requests.clear();
  get(1);
  channel().put(word, bytes_of(std::uint64_t{42}));
  const rma::Ticket last = get(2);
  EXPECT_TRUE(rig.until([&] { return channel().is_done(last); }, 0));
  EXPECT_EQ(seen, (std::array<std::uint64_t, 3>{0, 0, 42}));
  // Earlier packets are acknowledged after a delay.
  std::erase_if(a.requests, [](const ibv_send_wr& request) {
    return request.opcode != IBV_WR_RDMA_WRITE && request.opcode != IBV_WR_RDMA_READ;
  });
  ASSERT_EQ(a.requests.size(), 3U);
  EXPECT_EQ(a.requests[1].opcode, IBV_WR_RDMA_WRITE);
  EXPECT_TRUE((a.requests[1].send_flags & IBV_SEND_FENCE) && (a.requests[1].send_flags & IBV_SEND_INLINE));
}

TEST_F(Rdma, DirectAccessWaitsForAnEarlierUpdateByMessage) {
  ASSERT_EQ(connect(), "rdma");
  const rma::Place word{rig[1].memory.expose(far.bytes).id, 0};
  std::uint64_t seen = 0;
  for (std::uint64_t round = 1; round < 20; ++round) {
    channel().atomic(word, {AtomicOp::add, 8, 1}, nullptr);
    channel().wait(channel().get(word, std::as_writable_bytes(std::span(&seen, 1))));
    EXPECT_EQ(seen, round);
  }
}

TEST_F(Rdma, ABufferThatCannotBeWatchedIsRegisteredForOneTransfer) {
  a.verbs.watches_unmapping = false;
  b.verbs.survives_fork = [] { return false; };
  ASSERT_EQ(connect(), "rdma");
  const std::pair buffer_bytes(a.locked_bytes, b.locked_bytes);
  EXPECT_EQ(move_body(rig, near.bytes, far.bytes), 0U);
  EXPECT_EQ(std::pair(a.locked_bytes, b.locked_bytes), buffer_bytes);
}

TEST_F(Rdma, KeysToPagesThatAreReplacedAreRevokedBeforeTheNextMessage) {
  if (!can_watch(near)) GTEST_SKIP() << "no userfaultfd";
  ASSERT_EQ(connect(), "rdma");
  const rma::Place word{rig[1].memory.expose(far.bytes).id, 0};
  const auto key_in_use = [&] {
    EXPECT_TRUE(rig.until([&] {
      a.requests.clear();
      channel().put(word, bytes_of(std::uint64_t{1}));
      finish();
      return a.count(IBV_WR_RDMA_WRITE) == 1 && a.requests.front().num_sge == 1;
    }));
    return a.requests.front().wr.rdma.rkey;
  };
  const std::uint32_t first = key_in_use();
  madvise(far.bytes.data(), MiB, MADV_DONTNEED);
  rig[1].send(0);
  ASSERT_TRUE(rig.all_arrive());
  EXPECT_NE(key_in_use(), first);
  EXPECT_FALSE(b.registrations.contains(first));
}

TEST(RdmaCards, DoAtomicsOnlyWhereTheseAreAtomicWithTheTargetsCpus) {
  for (const ibv_atomic_cap cap : {IBV_ATOMIC_HCA, IBV_ATOMIC_GLOB}) {
    Cluster cluster;
    cluster.b.devices.front().limits.atomic_cap = cap;
    ASSERT_EQ(cluster.connect(), "rdma");
    cluster.exercise();
    EXPECT_EQ(cluster.a.count(IBV_WR_ATOMIC_FETCH_AND_ADD) != 0, cap == IBV_ATOMIC_GLOB);
    EXPECT_EQ(cluster.a.count(IBV_WR_ATOMIC_CMP_AND_SWP) != 0, cap == IBV_ATOMIC_GLOB);
  }
}

TEST_F(Rdma, RegistrationStaysWithinItsBudget) {
  settings.registration_budget_bytes = 2 * MiB;
  ASSERT_EQ(connect(), "rdma");
  const std::size_t buffer_bytes = b.locked_bytes;
  rig[0].memory.expose(near.bytes);
  rig[1].memory.expose(far.bytes);
  for (std::size_t at = 0; at < 4 * MiB; at += MiB) {
    EXPECT_EQ(move_body(rig, near.bytes.subspan(at, MiB), far.bytes.subspan(at, MiB)), 0U);
    EXPECT_LE(b.locked_bytes, buffer_bytes + 2 * MiB);
  }
  EXPECT_EQ(move_body(rig, near.bytes, far.bytes), 8 * MiB);
}

TEST_F(Rdma, AUserBufferStaysRegisteredUntilItLosesItsPages) {
  if (!can_watch(near)) GTEST_SKIP() << "no userfaultfd";
  ASSERT_EQ(connect(), "rdma");
  const auto registers = [&] {
    const int before = a.calls["reg_mr"];
    EXPECT_EQ(move_body(rig, near.bytes.first(MiB), far.bytes.first(MiB)), 0U);
    return a.calls["reg_mr"] != before;
  };
  const auto map_anew = [&](int sharing) {
    ASSERT_EQ(
        mmap(near.bytes.data(), MiB, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
        near.bytes.data());
  };
  EXPECT_TRUE(registers());
  EXPECT_FALSE(registers());
  munmap(near.bytes.data(), MiB);
  map_anew(MAP_PRIVATE);
  EXPECT_TRUE(registers());
  map_anew(MAP_PRIVATE);
  EXPECT_TRUE(registers());
  madvise(near.bytes.data() + 64 * KiB, 64 * KiB, MADV_DONTNEED);
  EXPECT_TRUE(registers());
  const Mapping elsewhere(MiB);
  ASSERT_EQ(mremap(near.bytes.data(), MiB, MiB, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere.data()),
            elsewhere.data());
  map_anew(MAP_PRIVATE);
  EXPECT_TRUE(registers());
  EXPECT_FALSE(registers());
  map_anew(MAP_SHARED);
  EXPECT_TRUE(registers());
  EXPECT_TRUE(registers());
  map_anew(MAP_PRIVATE);
  EXPECT_TRUE(rig.until([&] { return !registers(); }));
}

}  // namespace
}  // namespace weft::test
