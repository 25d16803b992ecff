// How a connection ends: closed, or lost with its peer, port or card.
#include "tests/network/rdma_cluster.hpp"

namespace weft::test {
namespace {

TEST_F(Rdma, EverythingOnADeadPeerEndsOnceWithOneCause) {
  connect();
  check_one_verdict(rig);
}

TEST_F(Rdma, SoItDoesWithDatagramsOnly) {
  settings.rdma_connections = 0;
  start();
  check_one_verdict(rig);
}

TEST_F(Rdma, CloseDeliversWhatIsQueued) {
  start();
  check_close_delivers(rig);
}

TEST_F(Rdma, TheDeathOfAnIdlePeerIsSeen) {
  settings.peer_timeout_s = 1;
  settings.rdma_connections = 0;
  ASSERT_EQ(connect(), "rdma");
  rig.kill(1);
  ASSERT_TRUE(rig.until([&] { return rig[0].transport.failed(Peer{1}); }));
  EXPECT_SAYS(rig[0].cause(1), "it is silent on RDMA, and this rank cannot connect to its port");
}

TEST_F(Rdma, AnOutageNamesThePortAndNotTheFlushesThatFollow) {
  ASSERT_EQ(connect(), "rdma");
  fabric.cut = true;
  a.devices.front().ports[0].attributes.state = IBV_PORT_DOWN;
  for (int i = 0; i < 10; ++i) rig[0].send(1);
  ASSERT_TRUE(rig.until([&] { return rig[0].transport.failed(Peer{1}); }));
  EXPECT_SAYS(rig[0].cause(1),
              "not answered on RDMA port mlx5_0:1 for about 30 s (WEFT_RDMA_RETRY_TIME); the port is down");
}

TEST_F(Rdma, APeerThatIsStoppedIsWaitedForButAFabricThatIsCutIsNot) {
  settings.rdma_connections = 0;
  settings.rdma_retry_s = 0.25;
  ASSERT_EQ(connect(), "rdma");
  rig[0].send(1);
  const std::int64_t resume_ns = monotonic_ns() + 900'000'000;
  ASSERT_TRUE(rig.until([&] { return monotonic_ns() > resume_ns; }, 0));
  EXPECT_TRUE(rig.greet());
  EXPECT_FALSE(rig[0].transport.any_failed());
  fabric.cut = true;
  rig[0].send(1);
  ASSERT_TRUE(rig.until([&] { return rig[0].transport.failed(Peer{1}); }));
  EXPECT_SAYS(rig[0].cause(1), "not answered on RDMA port mlx5_0:1 for about 0.25 s");
}

TEST(RdmaEvents, OnlyFatalOnesFailAPeer) {
  for (const ibv_event_type fatal : {IBV_EVENT_QP_FATAL, IBV_EVENT_DEVICE_FATAL}) {
    Cluster cluster;
    ASSERT_EQ(cluster.connect(), "rdma");
    for (const ibv_event_type harmless : {IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE, IBV_EVENT_GID_CHANGE})
      cluster.a.raise_event(harmless);
    ASSERT_TRUE(cluster.rig.until([&] { return cluster.a.calls["ack_async_event"] == 3; }));
    EXPECT_TRUE(cluster.rig.greet());
    cluster.a.raise_event(fatal);
    ASSERT_TRUE(cluster.rig.until([&] { return cluster.rig[0].transport.failed(Peer{1}); }));
    EXPECT_SAYS(cluster.rig[0].cause(1), std::string("mlx5_0: ") + ibv_event_type_str(fatal));
  }
}

}  // namespace
}  // namespace weft::test
