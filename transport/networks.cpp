#include "transport/networks.hpp"

#include <algorithm>

#include "runtime/job/words.hpp"
#include "transport/tcp/tcp_network.hpp"

namespace weft {
namespace {

bool is_chosen(const rdma::Port& port) { return !port.left_out && !port.is_other_kind; }

bool any_carries_data(const std::vector<tcp::Interface>& interfaces) {
  return std::any_of(interfaces.begin(), interfaces.end(), [](auto& one) { return one.carries_data; });
}

std::string list_problems(const NetworkSurvey& survey) {
  if (!rdma::system_verbs()) return "this Weft was built without RDMA";
  Words problems;
  for (const rdma::Port& port : survey.ports) problems.push_back(port.name() + ": " + port.problem);
  return problems.empty() ? "the host has no RDMA device" : join(problems, "; ");
}

// With no usable port, the user may have asked for what cannot be had, or should hear why a card lies idle.
void explain_lack_of_rdma(const NetworkSurvey& survey, const Settings& settings, Job& job) {
  const std::string host = job.host_of(job.self());
  const DeviceChoice& devices = settings.devices;
  const bool has_card = std::any_of(survey.ports.begin(), survey.ports.end(), is_chosen);
  const bool names_card =
      devices.origin.binding && !devices.exclude &&
      std::any_of(survey.ports.begin(), survey.ports.end(), [&](const rdma::Port& port) {
        return !devices.names.empty() && tcp::allows(devices, std::array{port.device, port.name()}, nullptr);
      });
  if (survey.rdma && (!survey.tcp || names_card)) {
    fail(Errc::invalid, "%s asks for RDMA, but no port on %s is usable: %s",
         (names_card ? devices.origin : settings.transports.origin).name.c_str(), host.c_str(),
         list_problems(survey).c_str());
  }
  if (survey.tcp && !any_carries_data(survey.interfaces)) {
    Words found;
    for (const tcp::Interface& one : survey.interfaces) found.push_back(one.name + " " + one.address.text());
    fail(Errc::invalid, "%s=%s%s leaves no usable device on %s. Its interfaces are %s; %s",
         devices.origin.name.c_str(), devices.exclude ? "^" : "", join(devices.names, ",").c_str(),
         host.c_str(), join(found, ", ").c_str(),
         survey.rdma ? list_problems(survey).c_str()
                     : (settings.transports.origin.name + " leaves out RDMA").c_str());
  }
  const std::string news = "using TCP where no RDMA port is usable: " + list_problems(survey);
  if (has_card) return job.warn_once(news);
  if (!survey.ports.empty() && settings.log_level >= LogLevel::info) job.inform_once(news);
}

}  // namespace

NetworkSurvey::NetworkSurvey(const Settings& settings, const rdma::Verbs* verbs)
    : interfaces(tcp::find_interfaces()),
      tcp(settings.transports.tcp || !settings.transports.origin.binding),
      rdma(settings.transports.rdma) {
  const DeviceChoice& choice = settings.devices;
  for (tcp::Interface& one : interfaces) one.carries_data = tcp::allows(choice, {&one.name, 1}, &one.address);
  if (rdma && verbs) ports = rdma::find_ports(*verbs, settings, choice, interfaces);
  if (choice.origin.binding || any_carries_data(interfaces)) return;

  // An inherited choice is passed over where it cannot be met.
  for (tcp::Interface& one : interfaces) one.carries_data = true;
  if (!ports.empty() && !ports.front().usable()) ports = rdma::find_ports(*verbs, settings, {}, interfaces);
}

void open_ip_networks(Transport& transport, RemoteMemory& memory, const rdma::Verbs* verbs) {
  NetworkSurvey survey(transport.settings(), verbs);
  if (!survey.tcp && !survey.rdma) return;
  const auto connector = std::make_shared<tcp::Connector>(transport, survey.interfaces);
  auto by_tcp = std::make_unique<tcp::TcpNetwork>(transport, connector, survey.tcp);
  std::unique_ptr<Network> by_rdma;
  if (!survey.ports.empty() && survey.ports.front().usable())
    by_rdma = rdma::open_network(*verbs, survey.ports, transport, memory, connector,
                                 survey.tcp ? by_tcp.get() : nullptr);
  if (by_rdma) {
    transport.add_network(std::move(by_rdma));
  } else {
    explain_lack_of_rdma(survey, transport.settings(), transport.job());
  }
  transport.add_network(std::move(by_tcp));
}

}  // namespace weft
