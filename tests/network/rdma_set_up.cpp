// Choosing a port, connecting, and falling back to TCP.
#include <sched.h>

#include <bit>
#include <filesystem>
#include <fstream>

#include "tests/network/rdma_cluster.hpp"

namespace weft::test {
namespace {

std::string gid_text(const ibv_ah_attr& route) {
  return std::bit_cast<tcp::IpAddress>(route.grh.dgid).text();
}

TEST_F(Rdma, InfiniBandIsAddressedByLid) {
  remove_cards();
  a.add("mlx4_0", {FakePort::infiniband(3, "fe80::a")}).ports[0].partitions = {0xffff, 0x0012, 0x8012};
  b.add("mlx4_0", {FakePort::infiniband(7, "fe80::b")}).ports[0].partitions = {0xffff, 0x0012};
  settings.service_level = 5;
  settings.partition_key = 0x8012;
  ASSERT_EQ(connect(), "rdma");
  const ibv_ah_attr& route = a.transitions[IBV_QPS_RTR].ah_attr;
  EXPECT_EQ(std::tuple(route.dlid, route.sl, route.is_global, route.port_num), std::tuple(7, 5, 0, 1));
  EXPECT_EQ(b.transitions[IBV_QPS_RTR].ah_attr.dlid, 3);
  EXPECT_EQ(a.transitions[IBV_QPS_INIT].pkey_index, 2);
  EXPECT_EQ(b.transitions[IBV_QPS_INIT].pkey_index, 1);
  const ibv_qp_attr& sending = a.transitions[IBV_QPS_RTS];
  EXPECT_EQ(std::tuple(sending.timeout, sending.retry_cnt, sending.rnr_retry), std::tuple(20, 6, 7));
}

TEST_F(Rdma, WithNoPartitionNamedTheFirstFullMembershipIsUsed) {
  remove_cards();
  a.add("mlx5_0", {FakePort::infiniband(3, "fe80::a")}).ports[0].partitions = {0x7fff, 0x8000, 0x8012,
                                                                               0x8013};
  b.add("mlx5_0", {FakePort::infiniband(7, "fe80::b")}).ports[0].partitions = {0, 0x0012, 0x0013};
  ASSERT_EQ(connect(), "rdma");
  EXPECT_EQ(a.transitions[IBV_QPS_INIT].pkey_index, 2);
  EXPECT_EQ(b.transitions[IBV_QPS_INIT].pkey_index, 1);
  settings.partition_key = 0x14;
  EXPECT_EQ(connect(), "tcp");
  EXPECT_SAYS(warnings(0), "it is not in partition 0x14");
}

TEST_F(Rdma, EndsWhosePartitionTablesDifferTakeACommonOne) {
  remove_cards();
  a.add("mlx5_0", {FakePort::infiniband(3, "fe80::a")}).ports[0].partitions = {0xffff, 0x8001};
  b.add("mlx5_0", {FakePort::infiniband(7, "fe80::b")}).ports[0].partitions = {0x7fff, 0x8001};
  ASSERT_EQ(connect(), "rdma");
  EXPECT_EQ(std::pair(a.transitions[IBV_QPS_INIT].pkey_index, b.transitions[IBV_QPS_INIT].pkey_index),
            (std::pair<std::uint16_t, std::uint16_t>(1, 1)));
}

TEST_F(Rdma, ALostAddressLookUpIsRepeated) {
  int losses = 2;
  a.verbs.create_ah = [&, create = a.verbs.create_ah](ibv_pd* domain, ibv_ah_attr* route) {
    errno = ETIMEDOUT;
    return losses-- > 0 ? nullptr : create(domain, route);
  };
  EXPECT_EQ(connect(), "rdma");
  losses = 1000;
  EXPECT_EQ(connect(), "tcp");
  EXPECT_SAYS(warnings(0), strerror(ETIMEDOUT));
}

TEST_F(Rdma, OfFabricsThatLookAlikeTheOneThatAnswersIsUsed) {
  remove_cards();
  a.add("mlx5_0", {FakePort::infiniband(3, "fe80::a")}).island = 1;
  a.add("mlx5_1", {FakePort::infiniband(4, "fe80::b")});
  b.add("mlx5_0", {FakePort::infiniband(7, "fe80::c")});
  ASSERT_EQ(connect(), "rdma");
  exercise();
  EXPECT_EQ(a.device_in_use, "mlx5_1");
  EXPECT_EQ(warnings(0) + warnings(1), "");
}

TEST_F(Rdma, CardsOfOtherKindsMeanTcpAndNoWarning) {
  a.devices.front().transport_type = IBV_TRANSPORT_IWARP;
  b.devices.front().transport_type = IBV_TRANSPORT_UNSPECIFIED;
  EXPECT_EQ(connect(), "tcp");
  EXPECT_EQ(warnings(0) + warnings(1), "");
}

TEST(RdmaSystem, NearnessIsReadFromTheDevicesFolder) {
  const std::string folder = testing::TempDir() + format("weft-near-%d", getpid());
  std::filesystem::create_directories(folder + "/device");
  ibv_device device{};
  folder.copy(device.ibdev_path, sizeof device.ibdev_path - 1);
  for (const bool near : {true, false}) {
    std::ofstream mask(folder + "/device/local_cpus");
    for (int word = 0; word < CPU_SETSIZE / 32; ++word)
      mask << (word == 0 ? "" : ",") << (near ? "ffffffff" : "00000000");
    mask.close();
    EXPECT_EQ(rdma::system_verbs()->is_near(&device), near);
  }
  std::filesystem::remove_all(folder);
}

TEST(RdmaSystemDeathTest, RootOfAUserNamespaceMayNotPassTheLimitOnLockedMemory) {
  // Entering one gives every capability.
  EXPECT_EXIT(_exit(unshare(CLONE_NEWUSER) == 0 && rdma::system_verbs()->may_lock_freely() ? 1 : 0),
              testing::ExitedWithCode(0), "");
}

TEST_F(Rdma, ACardWithNoDriverGetsOneLine) {
  a.verbs.kernel_devices = [] { return std::vector<std::string>{"mlx5_0"}; };
  a.devices.clear();
  EXPECT_EQ(connect(), "tcp");
  EXPECT_SAYS(warnings(0), "mlx5_0: libibverbs has no driver for it");
}

TEST_F(Rdma, InfiniBandAddsAGlobalHeaderBetweenSubnets) {
  remove_cards();
  a.add("mlx4_0", {FakePort::infiniband(3, "fec0:0:0:1::a")});
  b.add("mlx4_0", {FakePort::infiniband(7, "fec0:0:0:2::b")});
  ASSERT_EQ(connect(), "rdma");
  const ibv_ah_attr& route = a.transitions[IBV_QPS_RTR].ah_attr;
  EXPECT_EQ(std::tuple(route.dlid, route.is_global, gid_text(route)), std::tuple(7, 1, "fec0:0:0:2::b"));
}

TEST_F(Rdma, OfFourDevicesTheLiveOneIsUsedWithItsV2Ipv4Gid) {
  a.devices.clear();
  for (const char* name : {"bnxt_re0", "bnxt_re1", "bnxt_re2", "bnxt_re3"}) {
    FakeDevice& device = a.add(name, {FakePort::roce("10.9.0.1")});
    device.limits.max_sge_rd = 0;
    device.ports[0].attributes.active_mtu = IBV_MTU_1024;
    if (name[7] != '2') device.ports[0].attributes.state = IBV_PORT_DOWN;
  }
  settings.traffic_class = 106;
  ASSERT_EQ(connect(), "rdma");
  exercise();
  EXPECT_EQ(a.device_in_use, "bnxt_re2");
  const ibv_ah_attr& route = a.transitions[IBV_QPS_RTR].ah_attr;
  EXPECT_EQ(std::tuple(route.is_global, route.grh.sgid_index, route.grh.traffic_class, gid_text(route)),
            std::tuple(1, 3, 106, "10.9.0.2"));
  EXPECT_NE(a.count(IBV_WR_RDMA_READ), 0U);
  for (const ibv_send_wr& request : a.requests) EXPECT_LE(request.num_sge, 1);
  EXPECT_EQ(warnings(0), "");
}

TEST_F(Rdma, TheFastestPortWinsThenTheNearestUnlessOneIsNamed) {
  a.devices.front().ports[0].attributes.active_speed = 4;
  a.add("mlx5_1", {FakePort::roce("10.9.0.1")}).near = false;
  a.add("mlx5_2", {FakePort::roce("10.9.0.1")});
  ASSERT_EQ(connect(), "rdma");
  EXPECT_EQ(a.device_in_use, "mlx5_2");
  settings.devices = {{"mlx5_0:1"}, false, {"WEFT_DEVICES", true}};
  settings.gid_index = 1;
  ASSERT_EQ(connect(), "rdma");
  EXPECT_EQ(a.device_in_use, "mlx5_0");
  EXPECT_EQ(a.transitions[IBV_QPS_RTR].ah_attr.grh.sgid_index, 1);
}

TEST_F(Rdma, BothEndsChooseOneLinkLayerAndOneSubnet) {
  remove_cards();
  a.add("mlx5_0", {FakePort::infiniband(3, "fec0:0:0:1::a"), FakePort::roce("fd00:1::1")})
      .ports[1]
      .attributes.active_speed = 4;
  b.add("mlx5_0", {FakePort::roce("fd00:2::2")});
  b.add("mlx5_1", {FakePort::infiniband(7, "fec0:0:0:2::b"), FakePort::roce("fd00:1::2")});
  ASSERT_EQ(connect(), "rdma");
  EXPECT_EQ(gid_text(a.transitions[IBV_QPS_RTR].ah_attr), "fd00:1::2");
  EXPECT_EQ(gid_text(b.transitions[IBV_QPS_RTR].ah_attr), "fd00:1::1");
  EXPECT_EQ(std::tuple(b.device_in_use, b.transitions[IBV_QPS_INIT].port_num), std::tuple("mlx5_1", 2));
}

TEST_F(Rdma, EndsWithNoFabricInCommonUseTcpQuietly) {
  b.devices.clear();
  EXPECT_EQ(connect(), "tcp");
  b.add("mlx4_0", {FakePort::infiniband(7, "fe80::b")});
  EXPECT_EQ(connect(), "tcp");
  EXPECT_EQ(warnings(0) + warnings(1), "");
}

TEST_F(Rdma, TheSmallerMtuReadDepthAndTransferSizeHold) {
  a.devices.front().ports[0].attributes.active_mtu = IBV_MTU_1024;
  a.devices.front().ports[0].attributes.max_msg_sz = 100'000;
  b.devices.front().limits.max_qp_rd_atom = 4;
  ASSERT_EQ(connect(), "rdma");
  for (FakeHost* host : {&a, &b}) {
    EXPECT_EQ(host->transitions[IBV_QPS_RTR].path_mtu, IBV_MTU_1024);
    EXPECT_EQ(host->transitions[IBV_QPS_RTR].max_dest_rd_atomic, 4);
    EXPECT_EQ(host->transitions[IBV_QPS_RTS].max_rd_atomic, 4);
  }
  rig[0].memory.expose(near.bytes);
  rig[1].memory.expose(far.bytes);
  EXPECT_EQ(move_body(rig, near.bytes.first(950'000), far.bytes.first(950'000)), 0U);
  EXPECT_EQ(b.count(IBV_WR_RDMA_READ), 10U);
}

TEST(RdmaSetUp, EachCallThatFailsForAConnectionLeavesDatagramsAndOneLine) {
  for (const std::pair<std::string, int> refusal :
       {std::pair("create_qp", 1), {"modify_qp", 3}, {"modify_qp", 4}, {"modify_qp", 5}, {"reg_mr", 1}}) {
    for (int faulty = 0; faulty < 2; ++faulty) {
      SCOPED_TRACE(format("%s %d on rank %d", refusal.first.c_str(), refusal.second, faulty));
      Cluster cluster;
      (faulty ? cluster.b : cluster.a).refusals.insert(refusal);
      ASSERT_EQ(cluster.connect(), "rdma");
      EXPECT_EQ(move_body(cluster.rig, cluster.near.bytes.first(64 * KiB), cluster.far.bytes.first(64 * KiB)),
                128 * KiB);
      EXPECT_EQ(cluster.rig[faulty].job.warnings.size(), 1U);
      EXPECT_SAYS(cluster.warnings(faulty), "use only datagrams");
      EXPECT_TRUE(cluster.rig.until([&] { return cluster.a.connections + cluster.b.connections == 0; }));
    }
  }
}

TEST_F(Rdma, TooLittleLockedMemoryMeansTcpAndOneLine) {
  a.lockable_bytes = 64 * KiB;
  EXPECT_EQ(connect(), "tcp");
  EXPECT_EQ(rig[0].job.warnings.size(), 1U);
  EXPECT_SAYS(warnings(0), "ulimit -l");
}

TEST(RdmaSetUp, EachCallThatFailsEndsInTcpAtBothEndsOrInOneError) {
  const std::vector<std::pair<std::string, int>> calls{
      {"open_device", 0},         {"open_device", 1}, {"query_device", 0}, {"query_device", 1},
      {"query_port", 0},          {"query_gid", 0},   {"alloc_pd", 0},     {"create_cq", 0},
      {"create_comp_channel", 0}, {"reg_mr", 0},      {"post_recv", 0},    {"create_qp", 0},
      {"modify_qp", 0},           {"modify_qp", 1},   {"modify_qp", 2}};
  for (const auto& refusal : calls) {
    for (int faulty = 0; faulty < 2; ++faulty) {
      SCOPED_TRACE(format("%s %d on rank %d", refusal.first.c_str(), refusal.second, faulty));
      Cluster lenient;
      (faulty ? lenient.b : lenient.a).refusals.insert(refusal);
      EXPECT_EQ(lenient.connect(), "tcp");
      EXPECT_EQ(lenient.rig[faulty].job.warnings.size(), 1U);
      EXPECT_SAYS(lenient.warnings(faulty), "mlx5_0");

      Cluster strict;
      (faulty ? strict.b : strict.a).refusals.insert(refusal);
      strict.demand_rdma();
      const std::string error = error_of([&] {
        strict.start();
        strict.rig[0].send(1);
        if (strict.rig.until([&] { return strict.rig[0].transport.any_failed(); }))
          throw strict.rig[0].transport.failure(Peer{1});
      });
      EXPECT_SAYS(error, "mlx5_0");
    }
  }
}

TEST_F(Rdma, AFabricThatOnlyLooksSharedEndsInTcp) {
  fabric.cut = true;
  EXPECT_EQ(connect(), "tcp");
  EXPECT_SAYS(warnings(0), "a first packet did not get through");
}

TEST_F(Rdma, ADemandThatCannotBeMetListsThePorts) {
  a.devices.front().ports[0].attributes.state = IBV_PORT_DOWN;
  a.add("mlx5_1", {FakePort::infiniband(3, "fe80::a")});
  settings.devices = {{"mlx5_0:1", "lo"}, false, {"WEFT_DEVICES", true}};
  EXPECT_EQ(error_of([&] { start(); }),
            "WEFT_DEVICES asks for RDMA, but no port on node0 is usable: mlx5_0:1: it is down; "
            "mlx5_1:1: left out by WEFT_DEVICES");
  settings.devices = {{"mlx5_7:1"}, false, {"UCX_NET_DEVICES", false}};
  rig.start(0, &a.verbs, settings);
  EXPECT_EQ(a.calls["alloc_pd"], 1);
}

}  // namespace
}  // namespace weft::test
