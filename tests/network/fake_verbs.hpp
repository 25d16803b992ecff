// Imitated cards behind the verbs seam. They move real data between the ranks of one thread, a turn later,
// and fail the test when they are used against the rules.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "runtime/bytes.hpp"
#include "transport/rdma/verbs.hpp"

namespace weft::test {

struct FakePort {
  static FakePort roce(const char* address);
  static FakePort infiniband(std::uint16_t lid, const char* gid);

  ibv_port_attr attributes;
  std::vector<std::pair<const char*, ibv_gid_type>> gids;
  std::vector<std::uint16_t> partitions{0xffff};
};

struct FakeDevice : ibv_device {
  FakeDevice(const char* device_name, std::vector<FakePort> its_ports);

  std::vector<FakePort> ports;
  ibv_device_attr limits{};
  std::uint32_t inline_bytes = 256;
  bool near = true;
  int island = 0;  // devices of different islands cannot reach each other
  bool cut = false;
};

struct FakeContext;
struct FakePair;
struct FakeRegistration;

// What joins the hosts' cards.
struct FakeFabric {
  std::map<std::uint32_t, FakePair*> pairs;
  std::set<std::uint32_t> pairs_with_work;
  std::set<int> hosts_with_completions;
  std::uint32_t last_number = 16;
  unsigned lost_datagrams_in_100 = 0;  // and as many are doubled, and as many passed by the next
  std::minstd_rand random;
  bool cut = false;  // nothing gets through, and retries run out at once
};

class FakeHost {
 public:
  explicit FakeHost(FakeFabric& joined);
  FakeHost(const FakeHost&) = delete;
  ~FakeHost();

  FakeDevice& add(const char* name, std::vector<FakePort> ports) {
    return devices.emplace_back(name, std::move(ports));
  }
  // Of the device that was opened last.
  ibv_context_ops& driver();
  void raise_event(ibv_event_type type);
  // Whether the named call goes ahead. Otherwise errno is set.
  bool permits(const std::string& call);
  std::size_t count(ibv_wr_opcode opcode) const;

  FakeFabric& fabric;
  int number = 0;
  rdma::Verbs verbs;
  std::list<FakeDevice> devices;
  std::map<std::string, int> refusals;  // a call fails after it has been made that many times
  std::size_t lockable_bytes = SIZE_MAX;

  // What has reached the driver.
  std::map<std::string, int> calls;
  std::map<int, ibv_qp_attr> transitions;         // the latest of a connection to each state
  std::vector<ibv_send_wr> requests;              // on connections
  std::map<std::string, std::size_t> read_bytes;  // by device
  std::string device_in_use;
  std::size_t locked_bytes = 0;
  int receiver_not_ready_count = 0;
  int live_objects = 0;
  int connections = 0;
  int most_connections = 0;
  std::map<std::uint32_t, FakeRegistration*> registrations;
  std::vector<FakeContext*> contexts;
};

}  // namespace weft::test
