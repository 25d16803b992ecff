#include "transport/self_link.hpp"

#include "transport/transport.hpp"

namespace weft {

std::byte* SelfLink::reserve(std::size_t bytes) {
  return posted_.size() < 128 * KiB ? posted_.reserve(bytes) : nullptr;
}

void SelfLink::commit(Kind kind, std::size_t bytes, Urgency) {
  posted_.commit(kind, bytes);
  poller_.dormant = false;
}

void SelfLink::lend(OutgoingBulk& bulk, bool) {
  bulk.key.address = reinterpret_cast<std::uintptr_t>(bulk.source);
}

Fetch SelfLink::fetch(IncomingBulk& bulk, bool) {
  auto& source = *reinterpret_cast<Source*>(bulk.key.address);
  const std::size_t bytes = std::min(bulk.bytes_left(), max_fetch_bytes);
  const std::byte* from = source.contiguous_source();
  std::byte* to = bulk.sink->contiguous_sink();
  // A program may give one buffer for both ends.
  if (from && to) {
    std::memmove(to + bulk.moved_bytes, from + bulk.moved_bytes, bytes);
  } else if (from) {
    bulk.sink->scatter(bulk.moved_bytes, {from + bulk.moved_bytes, bytes});
  } else if (to) {
    source.gather(bulk.moved_bytes, {to + bulk.moved_bytes, bytes});
  } else {
    return Fetch::impossible;
  }
  bulk.moved_bytes += bytes;
  return bulk.bytes_left() == 0 ? Fetch::whole : Fetch::moved;
}

bool SelfLink::deliver_to(Transport& transport) {
  if (!has_messages()) return false;
  std::swap(posted_, delivering_);
  for (; delivering_.size() != 0; delivering_.pop()) {
    const auto [kind, bytes] = delivering_.front();
    transport.deliver(transport.self(), kind, bytes);
  }
  return true;
}

}  // namespace weft
