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

TEST_F(Rdma, CarriesEveryOperationWithNoWarningAndNoWaitingForBuffers) {
  ASSERT_EQ(connect(), "rdma");
  exercise();
  for (int i = 0; i < 3000; ++i) rig[0].send(1);
  EXPECT_TRUE(rig.all_arrive());
  EXPECT_EQ(warnings(0), "");
  EXPECT_EQ(a.receiver_not_ready_count + b.receiver_not_ready_count, 0);
  EXPECT_EQ(a.calls["create_qp"] + b.calls["create_qp"], 2);
}

TEST(RdmaCards, ThatLackSomethingGiveTheSameResults) {
  const std::vector<std::function<void(FakeHost&)>> lacks{
      [](FakeHost& host) { host.devices.front().inline_bytes = 0; },
      [](FakeHost& host) { host.devices.front().limits.atomic_cap = IBV_ATOMIC_NONE; },
      [](FakeHost& host) { host.devices.front().limits.max_srq = 0; },
      [](FakeHost& host) { host.refusals["create_srq"] = 0; },
      [](FakeHost& host) { host.devices.front().limits.max_qp_rd_atom = 0; },
      [](FakeHost& host) { host.refusals["reg_mr"] = 1; },
      [](FakeHost& host) { host.verbs.survives_fork = [] { return false; }; },
      [](FakeHost& host) { host.lockable_bytes = 8 * MiB; },
      [](FakeHost& host) { host.lockable_bytes = 256 * KiB; }};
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
  EXPECT_LT(a.calls["post_send"] * 3U, a.requests.size());
  EXPECT_LT(b.calls["post_recv"] * 8U, a.requests.size());
}

TEST_F(Rdma, ALargePutBetweenRegionsCopiesNothingAndNeedsNoTarget) {
  ASSERT_EQ(connect(), "rdma");
  const std::size_t buffer_bytes = b.locked_bytes;
  rig[0].memory.expose(near.bytes);
  const RegionId region = rig[1].memory.expose(far.bytes).id;
  Pending pending;
  a.requests.clear();
  rig[0].memory.put({Peer{1}, region, MiB}, near.bytes.first(MiB), pending);
  finish(pending);
  EXPECT_LT(a.requests.size(), 5U);
  EXPECT_EQ(b.count(IBV_WR_RDMA_READ), 1U);
  EXPECT_EQ(b.locked_bytes, buffer_bytes + MiB);

  near.bytes[5] = std::byte{77};
  a.requests.clear();
  rig[0].memory.put({Peer{1}, region, MiB}, near.bytes.first(MiB), pending);
  rig[0].memory.flush(Peer{1}, pending);
  EXPECT_TRUE(rig.until([&] { return pending.done(); }, 0));
  EXPECT_EQ(far.bytes[MiB + 5], std::byte{77});
  EXPECT_EQ(std::pair(a.requests.size(), a.count(IBV_WR_RDMA_WRITE)), std::pair(1UL, 1UL));
  rig[1].memory.withdraw(region);
  EXPECT_EQ(b.locked_bytes, buffer_bytes);
}

TEST_F(Rdma, DirectAccessKeepsItsPlaceAmongMessages) {
  ASSERT_EQ(connect(), "rdma");
  const RemoteAddress word{Peer{1}, rig[1].memory.expose(far.bytes).id, 0};
  std::array<std::uint64_t, 3> seen{};
  Pending pending;
  const auto get = [&](int i) {
    rig[0].memory.get(word, std::as_writable_bytes(std::span(&seen[i], 1)), pending);
  };
  get(0);
  finish(pending);
  a.requests.clear();
  get(1);
  rig[0].memory.put(word, bytes_of(std::uint64_t{42}), pending);
  get(2);
  finish(pending);
  EXPECT_EQ(seen, (std::array<std::uint64_t, 3>{0, 0, 42}));
  ASSERT_EQ(a.requests.size(), 2U);
  EXPECT_EQ(a.requests[0].opcode, IBV_WR_RDMA_READ);
  EXPECT_TRUE(a.requests[1].send_flags & IBV_SEND_FENCE);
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
  const auto start = reinterpret_cast<std::uintptr_t>(near.bytes.data());
  if (!rdma::UnmapWatch().watch({start, start + 1}))
    GTEST_SKIP() << "no userfaultfd, so user buffers are copied";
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
  EXPECT_EQ(move_body(rig, near.bytes.first(MiB), far.bytes.first(MiB)), 2 * MiB);
  map_anew(MAP_PRIVATE);
  EXPECT_TRUE(rig.until([&] { return move_body(rig, near.bytes.first(MiB), far.bytes.first(MiB)) == 0; }));
}

}  // namespace
}  // namespace weft::test
