// RoCE and InfiniBand, as the rest of Weft sees them. This header also serves a build without libibverbs.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transport/tcp/addresses.hpp"

namespace weft {
class Network;
class RemoteMemory;
class Transport;
namespace tcp {
class Connector;
}
}  // namespace weft

namespace weft::rdma {

struct Verbs;

// Only ends of one fabric can talk. The better ones come later.
enum class Fabric : std::uint8_t { roce_v1, roce_link_local, roce_ipv6, roce_ipv4, infiniband };

inline constexpr std::size_t max_partitions = 4;
inline constexpr std::uint16_t full_member = 0x8000;

// One address of one port, as a rank publishes it.
struct PortAddress {
  tcp::IpAddress gid;
  std::uint32_t speed_mbit;
  std::uint16_t lid;
  std::uint16_t gid_index;
  Fabric fabric;
  std::uint8_t prefix_bits;  // how much of the GID names its subnet
  std::uint8_t mtu;          // an ibv_mtu
  std::uint8_t needs_global_header;
  std::uint8_t port;                                         // tells the rank's ports apart
  std::array<std::uint16_t, max_partitions> partition_keys;  // 0 past the last
  std::array<std::uint32_t, max_partitions> datagram_pairs;  // their numbers, by partition
};

struct Port {
  struct Partition {
    std::uint16_t index;
    std::uint16_t key;
  };

  std::string name() const { return number == 0 ? device : device + ":" + std::to_string(number); }
  bool usable() const { return problem.empty(); }

  std::string device;
  std::uint8_t number = 0;  // 0 if the device would not even list its ports
  std::string description;
  std::string problem;                // why it is passed over
  bool left_out = false;              // by the user's choice of devices
  bool is_other_kind = false;         // such as iWARP or EFA, which is no fault
  std::vector<Partition> partitions;  // full memberships first
  std::uint32_t max_transfer_bytes = 0;
  std::vector<PortAddress> addresses;  // the best first
};

// Null in a build without RDMA.
const Verbs* system_verbs();

// All ports of this host: the usable ones first, by speed and then by nearness.
std::vector<Port> find_ports(const Verbs& verbs, const Settings& settings, const DeviceChoice& choice,
                             std::span<const tcp::Interface> interfaces);

// Starts a usable port and stops it again, to note a problem that only this shows.
void try_port(const Verbs& verbs, Port& port);

// Starts the ports that will start, and notes the problems of the others. With none, it returns null.
// Otherwise it publishes their addresses. A pair that finds no path turns to `fallback`, unless that is null.
std::unique_ptr<Network> open_network(const Verbs& verbs, std::vector<Port>& ports, Transport& transport,
                                      RemoteMemory& memory, const std::shared_ptr<tcp::Connector>& connector,
                                      Network* fallback);

// How a port of one rank may reach a port of another.
struct Pairing {
  struct End {
    std::size_t address;
    std::size_t partition;
  };

  End lower;
  End higher;
  bool is_equal_and_apart = false;  // as good as the best, and on ports that no better one of those uses
};
// The best first. Both ranks work this out, from the same lists.
std::vector<Pairing> pair_addresses(std::span<const PortAddress> lower, std::span<const PortAddress> higher);

}  // namespace weft::rdma
