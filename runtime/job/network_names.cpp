#include "runtime/job/network_names.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "runtime/job/words.hpp"

namespace weft {
namespace {

constexpr const char* list_separators = ", \t";

bool is_subnet(const std::string& text) {
  const std::size_t slash = text.find('/');
  const bool is_ipv6 = text.find(':') != std::string::npos;
  const std::int64_t bits = to_integer(text.substr(slash + 1)).value_or(-1);
  in6_addr address{};
  return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text.substr(0, slash).c_str(), &address) == 1 && bits >= 0 &&
         bits <= (is_ipv6 ? 128 : 32);
}

}  // namespace

void choose_transports(Settings& settings, const std::string& name, const std::string& value) {
  if (!settings.transports.origin.name.empty()) return;
  const bool own = name.starts_with("WEFT_");
  const bool exclude = value.starts_with('^');
  TransportChoice named{false, false, false, {name}};
  for (const std::string& entry : split(lower_case(value.substr(exclude ? 1 : 0)), list_separators)) {
    // "verbs;ofi_rxm" and "ud:aux" qualify their first word.
    const std::string word = own ? entry : entry.substr(0, entry.find_first_of(";:"));
    if (is_among(word, "shm sm vader mm")) {
      named.shm = true;
    } else if (is_among(word, "rdma rc ud dc rc_* ud_* dc_* ib verbs openib")) {
      named.rdma = true;
    } else if (is_among(word, "tcp sockets")) {
      named.tcp = true;
    } else if (is_among(word, "posix sysv cma knem xpmem smcuda")) {
      named.shm |= !exclude;  // leaving out one way of sharing memory leaves the others
    } else if (word == "all" || (!own && is_among(word, "mlx ucx uct ofi efa psm* cxi opx gni ugni usnic"))) {
      if (!exclude) named = {.origin = {name}};
    } else if (own ? word != "self" : !exclude && !is_among(word, "self cuda* rocm* gdr_copy ze*")) {
      fail(Errc::invalid, "%s=%s: '%s' is not a transport; Weft has shm, tcp and rdma", name.c_str(),
           value.c_str(), word.c_str());
    }
  }
  const bool names_any = named.shm || named.rdma || named.tcp;
  if (!names_any && !own) return;
  if (exclude) named = {!named.shm, !named.rdma, !named.tcp, {name}};
  named.shm |= name == "FI_PROVIDER";
  if (!named.shm && !named.rdma && !named.tcp)
    fail(Errc::invalid, "%s=%s leaves no transport; Weft has shm, tcp and rdma", name.c_str(), value.c_str());
  settings.transports = named;
}

bool names_only_datagrams(const std::string& value) {
  const Words names = split(lower_case(value), ", \t:");
  const auto has = [&](const char* wanted) {
    return std::ranges::any_of(names, [&](const std::string& name) { return is_among(name, wanted); });
  };
  return has("ud ud_*") && !has("^* rc rc_* dc dc_* ib all");
}

void choose_devices(Settings& settings, const std::string& name, const std::string& value) {
  const bool negated = value.starts_with('^');
  const bool exclude = negated || name.ends_with("_exclude");
  Words names = split(value.substr(negated ? 1 : 0), list_separators);
  if (names.empty()) fail(Errc::invalid, "%s=%s names no device", name.c_str(), value.c_str());
  for (const std::string& device : names) {
    if (device.find('/') != std::string::npos ? !is_subnet(device) : device.starts_with('^')) {
      fail(Errc::invalid, "%s=%s: '%s' is not a device such as eth0, 10.1.0.0/16 or mlx5_2:1", name.c_str(),
           value.c_str(), device.c_str());
    }
  }
  if (value == "all") names.clear();

  DeviceChoice& choice = settings.devices;
  if (choice.origin.name.empty()) {
    choice = {names, exclude, {name}};
  } else if (choice.origin.name.starts_with("OMPI_") && name.starts_with("OMPI_") &&
             choice.exclude == exclude) {
    // Open MPI keeps one list for TCP and another for RDMA.
    choice.names.insert(choice.names.end(), names.begin(), names.end());
  }
}

}  // namespace weft
