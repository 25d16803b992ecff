#include "transport/shm/ring_reader.hpp"

#include "transport/wire.hpp"

namespace weft::shm {
namespace {

// Other senders, and this rank's own bodies, get a turn after this many records.
constexpr int records_per_turn = 64;

}  // namespace

void deliver(Transport& transport, ShmLink& from, Kind kind, ConstBytes payload) {
  if (kind < first_kind::link) return transport.deliver(from.peer(), kind, payload);
  try {
    if (!transport.failed(from.peer())) from.on_notice(kind, payload);
  } catch (const Error& error) {
    transport.fail(from.peer(), error.what());
  }
}

bool RingReader::read(bool may_pause) {
  lately_busy = used_since_recalls = true;
  transport_.take_pause_suggestion();
  const Peer from = link.peer();
  for (int count = 0; count < records_per_turn; ++count) {
    const Header record = header();
    if (!record.is_at(position_)) break;
    const ConstBytes payload(ring_.at(position_) + sizeof(Header),
                             std::min(record.bytes(), max_payload_bytes));
    // Matching would otherwise stand between the miss on the first line and those on the rest.
    for (std::size_t at = first_line_bytes; at < std::min(payload.size(), 512UL); at += cache_line_bytes)
      __builtin_prefetch(&payload[at]);
    if (count > 1) __builtin_prefetch(ring_.at(position_ + 4 * cache_line_bytes));
    const bool opens = record.kind() == transport_wire::opening;
    // What came before may end the caller's wait, and it would then post the receive for this.
    if (opens && may_pause && (count != 0 || link.ended_body_in_this_poll())) break;
    if (record.kind() < first_kind::link) {
      transport_.deliver(from, record.kind(), payload);
      link.expect_reply();
    } else {
      deliver(transport_, link, record.kind(), payload);
    }
    position_ = position_after(position_, payload.size());
    if (position_ - credited_to_ >= credit_bytes) [[unlikely]] {
      ring_.read_to.store(credited_to_ = position_, std::memory_order_release);
      link.wake();
    }
    if (transport_.take_pause_suggestion() && !opens) break;
  }
  return true;
}

void RingReader::vacate(bool writer_died) {
  if (writer_died) ring_.records.fill({});
  for (std::atomic<Copy>& wanted : ring_.wanted_copy) wanted.store(Copy::cached, std::memory_order_relaxed);
  ring_.read_to.store(position_, std::memory_order_release);
}

}  // namespace weft::shm
