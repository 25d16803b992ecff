#include <gtest/gtest.h>

#include "runtime/job/node_map.hpp"
#include "runtime/job/rank_line.hpp"
#include "runtime/job/settings.hpp"
#include "runtime/job/words.hpp"

namespace weft {
namespace {

Settings settings_from(const Words& variables, Words* warnings = nullptr) {
  std::vector<const char*> environment;
  for (const std::string& variable : variables) environment.push_back(variable.c_str());
  environment.push_back(nullptr);
  return read_settings(environment.data(), [&](const std::string& text) {
    ASSERT_TRUE(warnings) << text;
    warnings->push_back(text);
  });
}

std::string shown(const std::string& name, const Words& variables) {
  for (const Setting& setting : settings_table()) {
    if (setting.name == name) return setting.show(settings_from(variables));
  }
  return "no such setting";
}

TEST(Settings, TheTableStatesTheRealDefaults) {
  for (const Setting& setting : settings_table())
    EXPECT_EQ(setting.show({}), setting.default_value) << setting.name;
}

TEST(Settings, TakeGoodValues) {
  const std::pair<std::string, const char*> cases[] = {{"WEFT_PEER_TIMEOUT=2.5", "2.5"},
                                                       {"WEFT_PORT_RANGE=5000:5100", "5000:5100"},
                                                       {"WEFT_LOG=DEBUG", "debug"},
                                                       {"WEFT_CHECK=yes", "1"},
                                                       {"WEFT_PARTITION_KEY=0x8001", "32769"},
                                                       {"WEFT_UNEXPECTED_BUDGET=1.5g", "1536M"},
                                                       {"WEFT_DEVICES=^eth0,fd00::/8", "^eth0,fd00::/8"},
                                                       {"WEFT_SSH=", "ssh"}};
  for (const auto& [variable, value] : cases) EXPECT_EQ(shown(split(variable, "=")[0], {variable}), value);
}

TEST(Settings, ABadValueNamesItsSetting) {
  for (const char* variable : {"WEFT_TRANSPORTS=shm,pigeon",
                               "WEFT_TRANSPORTS=^shm,tcp,rdma",
                               "WEFT_TRANSPORTS=,",
                               "WEFT_DEVICES=10.0.0.0/33",
                               "WEFT_DEVICES=^",
                               "WEFT_PEER_TIMEOUT=0",
                               "WEFT_PEER_TIMEOUT=nan",
                               "WEFT_PEER_TIMEOUT=5s",
                               "WEFT_PORT_RANGE=9:8",
                               "WEFT_PORT_RANGE=1:65536",
                               "WEFT_PORT_RANGE=80",
                               "WEFT_LOG=7",
                               "WEFT_INITIAL_ERRHANDLER=return",
                               "WEFT_CHECK=maybe",
                               "WEFT_GID_INDEX=-1",
                               "WEFT_SERVICE_LEVEL=16",
                               "WEFT_RDMA_CONNECTIONS=1048577",
                               "WEFT_NAMES_DIRECTORY=here",
                               "WEFT_UNEXPECTED_BUDGET=lots",
                               "WEFT_UNEXPECTED_BUDGET=99999999T"}) {
    try {
      settings_from({variable});
      ADD_FAILURE() << variable;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with(variable)) << error.what();
    }
  }
}

TEST(Settings, AnUnknownNameGetsTheNearest) {
  Words warnings;
  settings_from({"WEFT_PEER_TIMOUT=3", "WEFT_CC=cc", "UCX_ANYTHING=1"}, &warnings);
  EXPECT_EQ(warnings, Words{"WEFT_PEER_TIMOUT is not a setting; did you mean WEFT_PEER_TIMEOUT?"});
  settings_from({"WEFT_COLOUR=blue"}, &warnings);
  EXPECT_EQ(warnings.back(), "WEFT_COLOUR is not a setting; weft-info lists them");
}

TEST(Settings, OtherLibrariesChooseTransports) {
  const std::pair<Words, const char*> cases[] = {
      {{"UCX_TLS=tcp"}, "tcp"},
      {{"UCX_TLS=ud,sm,self"}, "shm,rdma"},
      {{"UCX_TLS=rc_x,cuda_copy"}, "rdma"},
      {{"UCX_TLS=^tcp"}, "shm,rdma"},
      {{"UCX_TLS=^cma"}, "shm,rdma,tcp"},
      {{"UCX_TLS=all"}, "shm,rdma,tcp"},
      {{"OMPI_MCA_btl=self,vader"}, "shm"},
      {{"OMPI_MCA_btl=^openib,uct"}, "shm,tcp"},
      {{"OMPI_MCA_btl=self"}, "shm,rdma,tcp"},
      {{"OMPI_MCA_btl=tcp,self", "OMPI_MCA_pml=ucx"}, "shm,rdma,tcp"},
      {{"OMPI_MCA_btl=self,vader", "OMPI_MCA_mtl=ofi"}, "shm,rdma,tcp"},
      {{"OMPI_MCA_btl=self,vader", "OMPI_MCA_mtl=^ofi"}, "shm"},
      {{"FI_PROVIDER=efa", "WEFT_COMMAND_LINE_NAMES=FI_PROVIDER"}, "shm,rdma,tcp"},
      {{"FI_PROVIDER=verbs;ofi_rxm"}, "shm,rdma"},
      {{"FI_PROVIDER=^shm"}, "shm,rdma,tcp"},
      {{"FI_PROVIDER=tcp", "OMPI_MCA_btl=openib"}, "rdma"},
      {{"OMPI_MCA_btl=openib", "UCX_TLS=tcp"}, "tcp"},
      {{"UCX_TLS=tcp", "WEFT_TRANSPORTS=shm"}, "shm"},
      {{"UCX_TLS=pigeon", "FI_PROVIDER=tcp"}, "shm,tcp"}};
  for (const auto& [variables, transports] : cases)
    EXPECT_EQ(shown("WEFT_TRANSPORTS", variables), transports) << variables[0];
}

TEST(Settings, OtherLibrariesChooseDevices) {
  const std::pair<Words, const char*> cases[] = {
      {{"UCX_NET_DEVICES=mlx5_2:1", "OMPI_MCA_btl_tcp_if_include=eth0"}, "mlx5_2:1"},
      {{"UCX_NET_DEVICES=all", "HYDRA_IFACE=eth0"}, "all"},
      {{"OMPI_MCA_btl_tcp_if_include=eth0", "OMPI_MCA_btl_openib_if_include=mlx5_0"}, "eth0,mlx5_0"},
      {{"OMPI_MCA_btl_tcp_if_exclude=lo,docker0"}, "^lo,docker0"},
      {{"OMPI_MCA_btl_openib_if_include=mlx5_0", "OMPI_MCA_pml=ucx"}, "all"},
      {{"HYDRA_IFACE=ib0"}, "ib0"}};
  for (const auto& [variables, devices] : cases)
    EXPECT_EQ(shown("WEFT_DEVICES", variables), devices) << variables[0];
  EXPECT_EQ(shown("WEFT_GID_INDEX", {"UCX_IB_GID_INDEX=3"}), "3");
  EXPECT_EQ(shown("WEFT_GID_INDEX", {"UCX_IB_GID_INDEX=3", "WEFT_GID_INDEX=1"}), "1");
}

TEST(Settings, UcxChoosesDatagramsOnly) {
  for (const char* variable : {"UCX_TLS=ud,sm", "UCX_TLS=self,ud_x"})
    EXPECT_EQ(settings_from({variable}).rdma_connections, 0) << variable;
  for (const char* variable : {"UCX_TLS=rc,ud:aux", "UCX_TLS=ud,dc_x", "UCX_TLS=^tcp,ud", "UCX_TLS=tcp"})
    EXPECT_FALSE(settings_from({variable}).rdma_connections) << variable;
  EXPECT_EQ(settings_from({"UCX_TLS=ud", "WEFT_RDMA_CONNECTIONS=8"}).rdma_connections, 8);
}

TEST(Settings, OnlyWhatWasTypedIsBinding) {
  EXPECT_TRUE(settings_from({"WEFT_TRANSPORTS=rdma"}).transports.origin.binding);
  EXPECT_FALSE(settings_from({"UCX_TLS=rc"}).transports.origin.binding);
  EXPECT_TRUE(settings_from({"UCX_TLS=rc", "WEFT_COMMAND_LINE_NAMES=A UCX_TLS"}).transports.origin.binding);
  EXPECT_THROW(settings_from({"UCX_TLS=pigeon", "WEFT_COMMAND_LINE_NAMES=UCX_TLS"}), Error);
}

TEST(Settings, OpenShmemSizes) {
  EXPECT_EQ(settings_from({"SMA_SYMMETRIC_SIZE=1", "SHMEM_SYMMETRIC_SIZE=bad"}).symmetric_size, "bad");
  EXPECT_EQ(settings_from({"SHMEM_SYMMETRIC_HEAP_SIZE=128M"}).symmetric_size_name,
            "SHMEM_SYMMETRIC_HEAP_SIZE");
  EXPECT_EQ(parse_size("", "3.1M"), 3250586U);
  EXPECT_EQ(parse_size("", ".5m"), MiB / 2);
  EXPECT_EQ(parse_size("", "20kk"), 20 * KiB);
  EXPECT_EQ(parse_size("", "1.5e3k"), 1500 * KiB);
  for (const char* text : {"-1", "-0", "inf", "nan", "1e999", "k", ""})
    EXPECT_THROW(parse_size("", text), Error) << text;
}

TEST(NodeMap, IsRightForAnyLayoutAndSmallForTheUsualOnes) {
  constexpr int size = 64 * 32;
  const std::pair<int (*)(int), std::size_t> layouts[] = {{[](int peer) { return peer / 32; }, 64},
                                                          {[](int peer) { return peer % 64; }, 32},
                                                          {[](int peer) { return peer * peer % 61; }, size}};
  for (const auto& [node_of, most_runs] : layouts) {
    std::vector<int> nodes(size);
    for (int peer = 0; peer < size; ++peer) nodes[peer] = node_of(peer);
    const NodeMap map(nodes);
    EXPECT_LE(map.run_count(), most_runs);
    for (int peer = 0; peer < size; ++peer) ASSERT_EQ(map.node_of(peer), nodes[peer]);
  }
}

TEST(Wire, RefusesEveryTruncation) {
  const line::RankState state{
      line::RankState::Stage::running, {{.call = "MPI_Recv", .members = {1, 2}}}, {{}}};
  const std::string whole = wire::encode(state);
  ConstBytes bytes = wire::bytes_in(whole);
  EXPECT_EQ(wire::read<line::RankState>(bytes).waits.at(0).members, state.waits[0].members);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    bytes = wire::bytes_in(whole).first(size);
    EXPECT_THROW(wire::read<line::RankState>(bytes), Error) << size;
  }
}

}  // namespace
}  // namespace weft
