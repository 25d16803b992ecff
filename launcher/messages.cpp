#include "launcher/messages.hpp"

#include "runtime/text.hpp"
#include "runtime/version.hpp"

namespace weft::launcher {
namespace {

// The route comes last, so that a Hello begins alike in every version.
template <class Message>
std::string encode_any(const Message& message, Route route) {
  const auto kind = static_cast<std::uint8_t>(message.index());
  return std::visit([&](const auto& body) { return wire::encode(kind, body, route.machine, route.job); },
                    message);
}

template <class... Bodies>
void decode_any(std::string_view text, std::variant<Bodies...>& message) {
  ConstBytes bytes = wire::bytes_in(text);
  const int kind = take<std::uint8_t>(bytes);
  int index = 0;
  if (!((index++ == kind && (message = wire::read<Bodies>(bytes), true)) || ...))
    fail(Errc::protocol, "there is no message of kind %d", kind);
}

}  // namespace

std::string encode(const Order& order, Route route) { return encode_any(order, route); }

std::string encode(const Report& report, Route route) { return encode_any(report, route); }

Order decode_order(std::string_view message) {
  Order order;
  decode_any(message, order);
  return order;
}

Report decode_report(std::string_view message) {
  if (ConstBytes bytes = wire::bytes_in(message); take<std::uint8_t>(bytes) == 0) {
    const auto protocol = wire::read<std::uint32_t>(bytes);
    const auto other_version = wire::read<std::string>(bytes);
    if (protocol != protocol_version || other_version != version) {
      fail(Errc::mismatch, "it has Weft version %s (protocol %u), and this host has version %s (protocol %u)",
           other_version.c_str(), protocol, version, protocol_version);
    }
  }
  Report report;
  decode_any(message, report);
  return report;
}

Route decode_route(std::string_view message) {
  ConstBytes tail = wire::bytes_in(message).last(std::min(message.size(), sizeof(Route)));
  return take<Route>(tail);
}

std::string name_rank(int job, int rank) {
  return job == 0 ? format("rank %d", rank) : format("rank %d of spawned job %d", rank, job);
}

}  // namespace weft::launcher
