// Which ports and addresses to use.
#include <endian.h>

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "runtime/text.hpp"
#include "transport/rdma/rdma.hpp"
#include "transport/rdma/verbs.hpp"

namespace weft::rdma {
namespace {

constexpr int max_gids_read = 256;
constexpr std::size_t max_addresses_per_port = 8;
constexpr std::size_t max_pairings = 32;

// Both fields have one bit set, whose position says what they mean.
std::uint32_t speed_mbit(const ibv_port_attr& port) {
  constexpr std::array<std::uint32_t, 9> lanes{1, 4, 8, 12, 2, 1, 1, 1, 1};
  constexpr std::array<std::uint32_t, 9> lane_mbit{2500,  5000,  10000,  10000, 14000,
                                                   25000, 50000, 100000, 2500};
  return lanes[std::countr_zero(port.active_width)] * lane_mbit[std::countr_zero(port.active_speed)];
}

Fabric fabric_of(const ibv_port_attr& port, const ibv_gid_entry& entry, const tcp::IpAddress& gid) {
  if (port.link_layer != IBV_LINK_LAYER_ETHERNET) return Fabric::infiniband;
  if (entry.gid_type != IBV_GID_TYPE_ROCE_V2) return Fabric::roce_v1;
  if (gid.is_v4()) return Fabric::roce_ipv4;
  return gid.is_link_local() ? Fabric::roce_link_local : Fabric::roce_ipv6;
}

std::string describe(const PortAddress& address) {
  const std::string common = format("%g Gbit/s, MTU %d", address.speed_mbit / 1000.0, 128 << address.mtu);
  if (address.fabric == Fabric::infiniband)
    return format("InfiniBand, LID %u, %s", address.lid, common.c_str());
  return format("RoCE v%d, GID %u is %s, %s", address.fabric == Fabric::roce_v1 ? 1 : 2, address.gid_index,
                address.gid.text().c_str(), common.c_str());
}

struct Surveyor {
  void add_device(ibv_device* device);
  void pass_over(Port& port, const char* problem) const;
  void examine(Port& port, ibv_context* context) const;
  void find_addresses(Port& port, ibv_context* context, const ibv_port_attr& attributes) const;
  void find_partitions(Port& port, ibv_context* context, int table_size) const;
  bool allows(const Port& port, const tcp::IpAddress* address, const std::string& interface = {}) const {
    return tcp::allows(choice, std::array{port.device, port.name(), interface}, address);
  }

  const Verbs& verbs;
  const Settings& settings;
  const DeviceChoice& choice;
  std::span<const tcp::Interface> interfaces;
  std::vector<Port> ports;
};

void Surveyor::pass_over(Port& port, const char* problem) const {
  if (port.addresses.empty() && !allows(port, nullptr)) port.left_out = true;
  port.problem = port.left_out ? "left out by " + choice.origin.name : problem;
  port.addresses.clear();
  port.partitions.clear();
}

void Surveyor::add_device(ibv_device* device) {
  try {
    if (device->transport_type != IBV_TRANSPORT_IB) {
      ports.emplace_back(Port{device->name}).is_other_kind = true;
      return pass_over(ports.back(), "it is neither InfiniBand nor RoCE");
    }
    const Owned<ibv_context> context = own(verbs.open_device(device), verbs.close_device, "open it");
    ibv_device_attr attributes{};
    check_verb(verbs.query_device(context.get(), &attributes), "query it");
    for (int number = 1; number <= attributes.phys_port_cnt; ++number) {
      Port& port = ports.emplace_back(Port{device->name, static_cast<std::uint8_t>(number)});
      try {
        examine(port, context.get());
      } catch (const Error& error) {
        pass_over(port, error.what());
      }
    }
  } catch (const Error& error) {
    pass_over(ports.emplace_back(Port{device->name}), error.what());
  }
}

void Surveyor::examine(Port& port, ibv_context* context) const {
  ibv_port_attr attributes{};
  check_verb(verbs.query_port(context, port.number, &attributes), "query it");
  const bool ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  port.description = ethernet ? "RoCE" : "InfiniBand";
  port.max_transfer_bytes = attributes.max_msg_sz;
  if (attributes.state == IBV_PORT_INIT)
    fail(Errc::invalid, "it is not active; is a subnet manager running?");
  if (attributes.state != IBV_PORT_ACTIVE) fail(Errc::invalid, "it is down");
  if (!ethernet && attributes.lid == 0) fail(Errc::invalid, "it has no LID");
  find_addresses(port, context, attributes);
  port.description = describe(port.addresses.front());
  if (!verbs.survives_fork())
    port.description +=
        "; on this kernel a forked child lacks the pages of windows and of transfers under way";
  find_partitions(port, context, attributes.pkey_tbl_len);
}

void Surveyor::find_addresses(Port& port, ibv_context* context, const ibv_port_attr& attributes) const {
  const bool only_one = settings.gid_index || attributes.link_layer != IBV_LINK_LAYER_ETHERNET;
  const int first = settings.gid_index.value_or(0);
  const int end = std::min({only_one ? first + 1 : max_gids_read, attributes.gid_tbl_len, max_gids_read});
  bool allowed = false;
  bool forbidden = false;
  for (int index = first; index < end; ++index) {
    ibv_gid_entry entry{};
    if (verbs.query_gid(context, port.number, index, &entry) != 0) continue;
    const auto gid = std::bit_cast<tcp::IpAddress>(entry.gid);
    const auto on =
        std::find_if(interfaces.begin(), interfaces.end(), [&](auto& one) { return one.address == gid; });
    const bool has_interface = on != interfaces.end();
    if (!allows(port, &gid, has_interface ? on->name : "")) {
      forbidden = true;
      continue;
    }
    allowed |= has_interface;
    port.addresses.push_back({gid, speed_mbit(attributes), attributes.lid, static_cast<std::uint16_t>(index),
                              fabric_of(attributes, entry, gid),
                              static_cast<std::uint8_t>(has_interface ? on->prefix_bits
                                                        : gid.is_v4() ? 128
                                                                      : 64),
                              static_cast<std::uint8_t>(attributes.active_mtu),
                              static_cast<std::uint8_t>(attributes.flags & IBV_QPF_GRH_REQUIRED)});
  }
  // Leaving out a port's interface leaves out its link-local GID too.
  port.left_out = forbidden && (port.addresses.empty() || (choice.exclude && !allowed));
  if (port.left_out || port.addresses.empty())
    fail(Errc::invalid, settings.gid_index ? "it has no GID at index %d" : "it has no GID", first);
  std::stable_sort(port.addresses.begin(), port.addresses.end(),
                   [](auto& a, auto& b) { return a.fabric > b.fabric; });
  if (port.addresses.size() > max_addresses_per_port) port.addresses.resize(max_addresses_per_port);
}

void Surveyor::find_partitions(Port& port, ibv_context* context, int table_size) const {
  const int wanted = settings.partition_key.value_or(0) & ~full_member;
  for (int index = 0; index < table_size; ++index) {
    __be16 entry = 0;
    if (verbs.query_pkey(context, port.number, index, &entry) != 0) continue;
    const int partition = be16toh(entry) & ~full_member;
    if (partition != 0 && (!settings.partition_key || partition == wanted))
      port.partitions.push_back({static_cast<std::uint16_t>(index), be16toh(entry)});
  }
  if (port.partitions.empty()) {
    if (settings.partition_key)
      fail(Errc::invalid, "it is not in partition 0x%x", settings.partition_key.value_or(0));
    port.partitions.push_back({0, 0xffff});
  }
  std::stable_partition(port.partitions.begin(), port.partitions.end(),
                        [](const Port::Partition& one) { return (one.key & full_member) != 0; });
  if (port.partitions.size() > max_partitions) port.partitions.resize(max_partitions);
}

// Two limited members cannot talk, and a partitioned fabric often gives just that at index 0.
bool find_common_partition(const PortAddress& lower, const PortAddress& higher, Pairing& pairing) {
  int most_full_members = 0;
  for (std::size_t i = 0; i < max_partitions; ++i) {
    for (std::size_t j = 0; j < max_partitions; ++j) {
      const int a = lower.partition_keys[i];
      const int b = higher.partition_keys[j];
      const int full_members = a / full_member + b / full_member;
      if (a % full_member != b % full_member || full_members <= most_full_members) continue;
      most_full_members = full_members;
      pairing.lower.partition = i;
      pairing.higher.partition = j;
    }
  }
  return most_full_members != 0;
}

}  // namespace

std::vector<Port> find_ports(const Verbs& verbs, const Settings& settings, const DeviceChoice& choice,
                             std::span<const tcp::Interface> interfaces) {
  const DeviceList list(verbs);
  Surveyor surveyor{verbs, settings, choice, interfaces};
  for (ibv_device* device : list.devices()) surveyor.add_device(device);
  // libibverbs says nothing of a device that it has no driver for.
  for (const std::string& name : verbs.kernel_devices()) {
    if (std::none_of(surveyor.ports.begin(), surveyor.ports.end(),
                     [&](auto& port) { return port.device == name; }))
      surveyor.pass_over(surveyor.ports.emplace_back(Port{name}),
                         "libibverbs has no driver for it; install ibverbs-providers");
  }
  std::vector<Port> ports = std::move(surveyor.ports);

  const auto speed = [](const Port& port) { return port.usable() ? port.addresses.front().speed_mbit : 0; };
  std::map<std::string, bool> near;
  for (ibv_device* device : list.devices()) near[device->name] = verbs.is_near(device);
  std::stable_sort(ports.begin(), ports.end(), [&](const Port& a, const Port& b) {
    return std::tuple(speed(a), near[a.device]) > std::tuple(speed(b), near[b.device]);
  });
  return ports;
}

std::vector<Pairing> pair_addresses(std::span<const PortAddress> lower, std::span<const PortAddress> higher) {
  using Merit = std::pair<int, std::uint32_t>;
  std::vector<std::tuple<Merit, std::size_t, Pairing>> candidates;
  for (std::size_t i = 0; i < lower.size(); ++i) {
    for (std::size_t j = 0; j < higher.size(); ++j) {
      const PortAddress& a = lower[i];
      const PortAddress& b = higher[j];
      const bool routable = a.fabric > Fabric::roce_link_local;
      const bool neighbours = a.gid.shares_prefix(b.gid, std::min(a.prefix_bits, b.prefix_bits));
      Pairing pairing{{i}, {j}};
      if (a.fabric != b.fabric || (!neighbours && !routable) || !find_common_partition(a, b, pairing))
        continue;
      // Link-local addresses all look like neighbours, which proves nothing.
      candidates.emplace_back(Merit(routable ? 1 + neighbours : 0, std::min(a.speed_mbit, b.speed_mbit)),
                              ~(i + j), pairing);
    }
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](auto& one) { return std::pair(std::get<0>(one), std::get<1>(one)); });

  std::vector<Pairing> pairings;
  for (auto& [merit, order, pairing] : candidates) {
    bool is_new = pairings.size() < max_pairings;
    pairing.is_equal_and_apart = merit == std::get<0>(candidates.front());
    for (const Pairing& better : pairings) {
      const bool same_lower = lower[better.lower.address].port == lower[pairing.lower.address].port;
      const bool same_higher = higher[better.higher.address].port == higher[pairing.higher.address].port;
      is_new &= !same_lower || !same_higher;
      pairing.is_equal_and_apart &= !better.is_equal_and_apart || (!same_lower && !same_higher);
    }
    if (is_new) pairings.push_back(pairing);
  }
  return pairings;
}

}  // namespace weft::rdma
