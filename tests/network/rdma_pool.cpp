// Datagrams, the pool of connections, and several ports.
#include <malloc.h>
#include <sys/resource.h>

#include "tests/network/rdma_cluster.hpp"

namespace weft::test {
namespace {

// Any number of hosts with one card each.
struct Crowd {
  explicit Crowd(int size) : rig(size) {
    for (int rank = 0; rank < size; ++rank) {
      hosts.emplace_back(fabric).number = rank;
      hosts.back().add("mlx5_0", {FakePort::roce("10.9.0.1")});
    }
  }
  RigRank& start(int rank) { return rig.start(rank, &hosts[rank].verbs, settings); }
  void start() {
    for (const FakeHost& host : hosts) start(host.number);
  }

  FakeFabric fabric;
  std::deque<FakeHost> hosts;
  Settings settings = network_settings();
  Rig rig;
};

TEST_F(Rdma, DatagramsAloneCarryEveryOperationOverALossyFabric) {
  settings.rdma_connections = 0;
  fabric.lost_datagrams_in_100 = 5;
  a.devices.front().ports[0].attributes.active_mtu = IBV_MTU_2048;
  ASSERT_EQ(connect(), "rdma");
  exercise();
  EXPECT_EQ(a.most_connections + b.most_connections, 0);
  EXPECT_EQ(warnings(0) + warnings(1), "");
}

TEST(RdmaPool, OneConnectionChangesHandsAndNoMessageIsLostOrPassed) {
  constexpr int size = 4;
  Crowd crowd(size);
  crowd.settings.rdma_connections = 1;
  crowd.fabric.lost_datagrams_in_100 = 5;
  crowd.start();
  std::minstd_rand random;
  for (int turn = 0; turn < 9; ++turn) {
    const int partner = 1 + turn % (size - 1);
    const int made_before = crowd.hosts[partner].calls["modify_qp"];
    crowd.hosts[partner].requests.clear();
    ASSERT_TRUE(crowd.rig.until([&] {
      crowd.rig[0].send(partner, random() % 6000, random() % 2 ? Urgency::now : Urgency::soon);
      crowd.rig[partner].send(0, random() % 100);
      EXPECT_TRUE(random() % 16 != 0 || crowd.rig.all_arrive());
      return crowd.hosts[partner].count(IBV_WR_SEND) > 20 &&
             crowd.hosts[partner].calls["modify_qp"] > made_before;
    }));
  }
  EXPECT_TRUE(crowd.rig.all_arrive());
  for (const FakeHost& host : crowd.hosts) EXPECT_EQ(host.most_connections, 1);
}

TEST(RdmaPool, TheWindowsOfAllBusySendersFitTheReceiversBuffers) {
  Crowd crowd(20);
  crowd.start();
  for (int round = 0; round < 16; ++round) {
    for (int rank = 1; rank < 20; ++rank) crowd.rig[rank].send(0);
    ASSERT_TRUE(crowd.rig.all_arrive());
  }
  ASSERT_TRUE(crowd.rig.until([&] { return crowd.hosts[0].connections == 19; }));
  for (int rank = 1; rank < 20; ++rank) {
    for (int i = 0; i < 100; ++i) crowd.rig[rank].send(0);
    crowd.rig[rank].engine.poll();
  }
  EXPECT_TRUE(crowd.rig.all_arrive());
  for (const FakeHost& host : crowd.hosts) EXPECT_EQ(host.receiver_not_ready_count, 0);
}

// TEST_PEERS=10000 is the full size. One process cannot hold that many ranks, so those that are done
// and have given back their connection end.
TEST(RdmaPool, OneRankExchangesWithManyPeersOnFewQueuePairs) {
  const char* wanted = std::getenv("TEST_PEERS");
  constexpr int kept_peers = 150;
  const int peers = wanted ? std::stoi(wanted) : kept_peers;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_max < 7U * std::min(peers, 2 * kept_peers))
    GTEST_SKIP() << "too few descriptors for the ranks";
  Crowd crowd(peers + 1);
  crowd.hosts[0].devices.front().limits.max_qp = 128;
  RigRank& hub = crowd.start(0);
  std::vector<int> running;
  for (int rank = 1; rank <= peers; ++rank) {
    std::erase_if(running, [&](int earlier) {
      EXPECT_FALSE(hub.transport.failed(Peer{earlier})) << hub.cause(earlier);
      crowd.rig[earlier].engine.poll();
      if (earlier > rank - kept_peers || crowd.hosts[earlier].connections > 0) return false;
      crowd.rig.kill(earlier);
      crowd.fabric.hosts_with_completions.erase(earlier);
      return true;
    });
    running.push_back(rank);
    crowd.hosts[rank].lockable_bytes = 384 * KiB;
    crowd.start(rank);
    for (int round = 1; round <= 12; ++round) {
      hub.send(rank);
      crowd.rig[rank].send(0);
      ASSERT_TRUE(crowd.rig.until(
          [&] {
            crowd.fabric.hosts_with_completions.insert(rank);
            for (const int host : std::exchange(crowd.fabric.hosts_with_completions, {}))
              crowd.rig[host].engine.poll();
            return hub.heard[rank] == round && crowd.rig[rank].heard[0] == round;
          },
          0));
    }
  }
  for (const int rank : running) EXPECT_FALSE(hub.transport.failed(Peer{rank})) << hub.cause(rank);
  EXPECT_EQ(crowd.hosts[0].most_connections, 63);
  EXPECT_GT(crowd.hosts[0].calls["create_qp"], 64);
}

TEST(RdmaPool, APeerThatIsNotBusyCostsLittle) {
  constexpr int peers = 128;
  Crowd crowd(peers + 1);
  for (int rank = 0; rank <= peers; ++rank) crowd.hosts[rank].lockable_bytes = 384 * KiB;
  crowd.start();
  for (int rank = 1; rank <= peers; ++rank) crowd.rig[0].send(rank);
  ASSERT_TRUE(crowd.rig.all_arrive());
  const std::int64_t rested_ns = monotonic_ns() + 50'000'000;
  ASSERT_TRUE(crowd.rig.until([&] { return monotonic_ns() > rested_ns; }));
  int polls = 0;
  ASSERT_TRUE(crowd.rig.until([&] { return ++polls > 2000; }, 0));
  EXPECT_EQ(crowd.hosts[0].most_connections, 0);
  crowd.rig[0].sent.clear();
  const auto freed_with = [&](int rank) {
    const std::size_t before = mallinfo2().uordblks;
    crowd.rig.kill(rank);
    return static_cast<long>(before - mallinfo2().uordblks);
  };
  const long with_one_peer = freed_with(1);
  if (with_one_peer == 0) GTEST_SKIP() << "this allocator does not count";
  EXPECT_LE((freed_with(0) - with_one_peer) / peers, 256);
}

class TwoPorts : public Rdma {
 protected:
  TwoPorts() {
    a.add("mlx5_1", {FakePort::roce("10.9.0.1")});
    b.add("mlx5_1", {FakePort::roce("10.9.0.2")});
    EXPECT_EQ(connect(), "rdma");
    move_body(rig, near.bytes, far.bytes);
    b.read_bytes.clear();
  }
};

TEST_F(TwoPorts, ShareALongBody) {
  EXPECT_EQ(move_body(rig, near.bytes, far.bytes), 0U);
  EXPECT_EQ(b.read_bytes["mlx5_0"] + b.read_bytes["mlx5_1"], near.bytes.size());
  EXPECT_GE(std::min(b.read_bytes["mlx5_0"], b.read_bytes["mlx5_1"]), near.bytes.size() / 4);
}

TEST_F(TwoPorts, LosingTheSecondCostsOneWarningAndNoData) {
  a.devices.back().cut = true;
  for (int i = 0; i < 3; ++i) EXPECT_EQ(move_body(rig, near.bytes, far.bytes), 0U);
  EXPECT_EQ(b.read_bytes["mlx5_0"], 3 * near.bytes.size());
  EXPECT_EQ(rig[1].job.warnings, std::vector<std::string>{lost_side_link_warning});
  EXPECT_TRUE(rig.until([&] { return a.connections + b.connections == 2; }));
}

}  // namespace
}  // namespace weft::test
