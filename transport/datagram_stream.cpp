#include "transport/datagram_stream.hpp"

#include <algorithm>
#include <utility>

namespace weft {
namespace {

// A peer that computes answers at its helper thread's next tick.
constexpr std::int64_t least_timeout_ns = 5'000'000;
constexpr std::int64_t most_timeout_ns = 200'000'000;
constexpr std::int64_t acknowledgement_delay_ns = 500'000;
constexpr unsigned parts_per_acknowledgement = 2;
constexpr unsigned later_arrivals_in_loss = 3;
constexpr float least_congestion_window = 2;

}  // namespace

DatagramStream::Flight& DatagramStream::flight() {
  if (!flight_) flight_ = std::make_unique<Flight>();
  return *flight_;
}

bool DatagramStream::rest() {
  if (flight_ && flight_->parts.empty() && flight_->early.empty() && flight_->packet.empty() &&
      flight_->unacknowledged == 0)
    flight_.reset();
  return !flight_;
}

void DatagramStream::add(ConstBytes packet, std::size_t part_bytes) {
  do {
    const ConstBytes data = packet.first(std::min(packet.size(), part_bytes));
    packet = packet.subspan(data.size());
    flight().parts.push_back({{data.begin(), data.end()}, packet.empty()});
  } while (!packet.empty());
}

StreamHead DatagramStream::head_for(DatagramKind kind, std::uint32_t number) const {
  StreamHead head{0, number, expected_, kind};
  for (const auto& [early, part] : flight_->early)
    head.received_beyond |= std::uint64_t{1} << (early - expected_ - 1);
  return head;
}

void DatagramStream::restart_timer(std::int64_t now_ns) {
  const std::int64_t usual_ns = std::max(least_timeout_ns, static_cast<std::int64_t>(3 * round_trip_ns_));
  flight_->timeout_at_ns = now_ns + std::min(usual_ns << std::min(flight_->backoff, 8U), most_timeout_ns);
}

void DatagramStream::slow_down() {
  window_ = flight_->threshold = std::max(window_ / 2, least_congestion_window);
  flight_->recovering_until_turn = flight_->turns;
}

bool DatagramStream::transmit(std::int64_t now_ns, bool hurried, const Emit& emit) {
  if (!flight_) return true;
  Flight& under_way = *flight_;
  const std::size_t count = std::min<std::size_t>(under_way.parts.size(), max_window);
  const bool timed_out = under_way.unanswered_since_ns != 0 && now_ns >= under_way.timeout_at_ns;
  if (timed_out) {
    if (under_way.backoff++ == 0) slow_down();
    window_ = least_congestion_window;
    restart_timer(now_ns);
  }
  float in_flight = 0;
  for (std::size_t i = 0; i < count; ++i) {
    Part::State& state = under_way.parts[i].state;
    if (timed_out && state == Part::State::in_flight) state = Part::State::due;
    in_flight += state == Part::State::in_flight ? 1 : 0;
  }
  for (std::uint32_t i = 0; i < count && in_flight < window_; ++i) {
    Part& part = under_way.parts[i];
    if (part.state != Part::State::due) continue;
    if (!emit(head_for(part.is_last ? DatagramKind::last_part : DatagramKind::part, oldest_ + i), part.data))
      return false;
    part.state = Part::State::in_flight;
    part.tries = std::min(part.tries + 1, 2);
    part.turn = ++under_way.turns;
    part.sent_ns = now_ns;
    ++in_flight;
    under_way.unacknowledged = 0;
    if (under_way.unanswered_since_ns != 0) continue;
    under_way.unanswered_since_ns = now_ns;
    restart_timer(now_ns);
  }
  if (under_way.unacknowledged == 0 || (!hurried && now_ns < under_way.acknowledge_at_ns)) return true;
  if (!emit(head_for(DatagramKind::acknowledgement, 0), {})) return false;
  under_way.unacknowledged = 0;
  return true;
}

void DatagramStream::take_acknowledgement(std::int64_t now_ns, const StreamHead& head) {
  Flight& under_way = flight();
  std::deque<Part>& parts = under_way.parts;
  const auto whole = static_cast<std::int32_t>(head.expected - oldest_);
  if (whole < 0) return;  // a later one has overtaken it
  if (whole > std::ssize(parts)) fail(Errc::protocol, "it acknowledged a datagram that was never sent");
  const std::int32_t count = std::min<std::size_t>(parts.size(), max_window);
  std::uint64_t latest_turn = 0;
  for (std::int32_t i = 0; i < count; ++i) {
    Part& part = parts[i];
    const bool has_come = i < whole || (i > whole && (head.received_beyond >> (i - whole - 1) & 1) != 0);
    if (!has_come || std::exchange(part.state, Part::State::received) == Part::State::received) continue;
    latest_turn = std::max(latest_turn, part.turn);
    // Karn's rule: after a second try, nobody knows which was answered.
    if (part.tries == 1) round_trip_ns_ += (static_cast<float>(now_ns - part.sent_ns) - round_trip_ns_) / 8;
    window_ = std::min<float>(window_ + (window_ < under_way.threshold ? 1 : 1 / window_), max_window);
  }
  if (latest_turn == 0) return;
  bool awaits_more = false;
  for (std::int32_t i = whole; i < count; ++i) {
    Part& part = parts[i];
    awaits_more |= part.tries != 0;
    if (part.state != Part::State::in_flight || part.turn + later_arrivals_in_loss > latest_turn) continue;
    part.state = Part::State::due;
    if (part.turn > under_way.recovering_until_turn) slow_down();
  }
  parts.erase(parts.begin(), parts.begin() + whole);
  oldest_ = head.expected;
  under_way.backoff = 0;
  under_way.unanswered_since_ns = awaits_more ? now_ns : 0;
  restart_timer(now_ns);
}

void DatagramStream::receive(std::int64_t now_ns, const StreamHead& head, ConstBytes data,
                             std::size_t max_packet_bytes, const std::function<void(ConstBytes)>& deliver) {
  take_acknowledgement(now_ns, head);
  if (head.kind == DatagramKind::acknowledgement) return;
  Flight& under_way = *flight_;
  const std::uint32_t ahead = head.number - expected_;
  const bool may_wait =
      ++under_way.unacknowledged < parts_per_acknowledgement && ahead == 0 && under_way.early.empty();
  under_way.acknowledge_at_ns = now_ns + (may_wait ? acknowledgement_delay_ns : 0);
  if (ahead >= max_window) return;
  const bool is_last = head.kind == DatagramKind::last_part;
  if (ahead != 0) {
    under_way.early.try_emplace(head.number, Part{{data.begin(), data.end()}, is_last});
    return;
  }
  // Delivering may send an acknowledgement, which must not find the expected part among the early ones.
  std::vector<Part> followers;
  while (auto next = under_way.early.extract(++expected_)) followers.push_back(std::move(next.mapped()));
  const auto take_part = [&](ConstBytes part, bool ends_packet) {
    if (ends_packet && under_way.packet.empty()) return deliver(part);
    if (under_way.packet.size() + part.size() > max_packet_bytes)
      fail(Errc::protocol, "it sent too long a packet");
    under_way.packet.insert(under_way.packet.end(), part.begin(), part.end());
    if (ends_packet) deliver(std::exchange(under_way.packet, {}));
  };
  take_part(data, is_last);
  for (const Part& part : followers) take_part(part.data, part.is_last);
}

}  // namespace weft
