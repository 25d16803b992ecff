// Two ranks joined by imitated RDMA cards.
#pragma once

#include <sys/mman.h>

#include "tests/network/fake_verbs.hpp"
#include "tests/network/rig.hpp"

namespace weft::test {

// Pages with a hole on each side, so that they stay a mapping of their own.
struct Island {
  explicit Island(std::size_t size)
      : pages(size + 2 * page_bytes()), bytes(pages.data() + page_bytes(), size) {
    mprotect(pages.data(), page_bytes(), PROT_NONE);
    mprotect(bytes.data() + size, page_bytes(), PROT_NONE);
  }

  Mapping pages;
  Bytes bytes;
};

// Two hosts, each with one RoCE card unless the test says otherwise.
struct Cluster {
  Cluster() {
    a.add("mlx5_0", {FakePort::roce("10.9.0.1")});
    b.add("mlx5_0", {FakePort::roce("10.9.0.2")});
  }
  void remove_cards() {
    a.devices.clear();
    b.devices.clear();
  }
  void demand_rdma() { settings.transports = {false, true, false, {"WEFT_TRANSPORTS", true}}; }
  void start() {
    rig.start(0, &a.verbs, settings);
    rig.start(1, &b.verbs, settings);
  }
  // Starts both ranks, keeps them busy enough for a connection, and returns the route that they agree on.
  std::string connect() {
    start();
    for (int round = 0; round < 16; ++round) EXPECT_TRUE(rig.greet());
    EXPECT_EQ(rig[0].route_to(1), rig[1].route_to(0));
    return rig[0].route_to(1);
  }
  std::string warnings(int rank) {
    return std::accumulate(rig[rank].job.warnings.begin(), rig[rank].job.warnings.end(), std::string());
  }
  rma::Channel& channel() { return rig[0].channel(1); }
  void finish() { rig[0].ledger.complete(rma::Where::target); }
  std::uint64_t fetch(const rma::Place& word, const Atomic& atomic) {
    std::uint64_t old = 0;
    channel().wait(channel().atomic(word, atomic, &old));
    return old;
  }

  // Every kind of operation, twice, since the first fetches the keys for the second.
  void exercise() {
    for (std::size_t size = 0; size < 8000; size += 37)
      rig[size % 2].send(1 - size % 2, size, size % 3 ? Urgency::now : Urgency::soon);
    EXPECT_TRUE(rig.all_arrive());
    const RegionId region = rig[1].memory.expose(far.bytes).id;
    for (const std::size_t size : {8U, 8U, 5000U, 20'000U, 20'000U, 1'500'000U, 1'500'000U}) {
      const Bytes local = near.bytes.first(size);
      for (int shape = 0; shape < 3; ++shape)
        move_body(rig, local, far.bytes.first(size), shape == 1, shape == 2);
      const std::vector<std::byte> expected = pattern(size, random_token());
      std::copy(expected.begin(), expected.end(), local.begin());
      channel().put({region, 64}, local);
      finish();
      EXPECT_TRUE(same_bytes(far.bytes.subspan(64, size), expected)) << size;
      std::fill(local.begin(), local.end(), std::byte{});
      channel().get({region, 64}, local);
      finish();
      EXPECT_TRUE(same_bytes(local, expected)) << size;

      fetch({region, 8}, {AtomicOp::swap, 8, 5});
      EXPECT_EQ(fetch({region, 8}, {AtomicOp::add, 8, 2}), 5U);
      EXPECT_EQ(fetch({region, 8}, {AtomicOp::compare_swap, 8, 9, 7}), 7U);
      EXPECT_EQ(fetch({region, 8}, {AtomicOp::read, 8}), 9U);
    }
    rig[1].memory.withdraw(region);
  }

  FakeFabric fabric;
  FakeHost a{fabric};
  FakeHost b{fabric};
  Island near{4 * MiB};
  Island far{4 * MiB};
  Settings settings = network_settings();
  Rig rig;
};

class Rdma : public testing::Test, public Cluster {};

}  // namespace weft::test
