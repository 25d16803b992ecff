// Packets to and from one peer, made reliable and ordered over datagrams that may be lost, doubled or
// reordered. It knows no card and no clock.
//
// A packet is cut into numbered parts. Every datagram acknowledges what has come the other way, selectively.
// A part counts as lost when three later ones have arrived, or at a timeout. The congestion window grows and
// halves as TCP Reno's does.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "runtime/bytes.hpp"

namespace weft {

enum class DatagramKind : std::uint8_t { probe, probe_answer, acknowledgement, part, last_part };

struct StreamHead {
  std::uint64_t received_beyond = 0;  // a bit for each part after the expected one
  std::uint32_t number = 0;
  std::uint32_t expected = 0;
  DatagramKind kind = DatagramKind::acknowledgement;
};

class DatagramStream {
 public:
  // Returns false if the datagram cannot be sent just now.
  using Emit = std::function<bool(const StreamHead& head, ConstBytes data)>;

  // add() takes a packet in any case.
  bool has_room() const { return !flight_ || flight_->parts.size() < 2 * max_window; }
  void add(ConstBytes packet, std::size_t part_bytes);
  // Sends what is due, and when `hurried`, acknowledges even what could wait for company. Returns false if
  // `emit` refused something.
  bool transmit(std::int64_t now_ns, bool hurried, const Emit& emit);
  // Passes on each packet that is now whole and next. Throws Error on nonsense.
  void receive(std::int64_t now_ns, const StreamHead& head, ConstBytes data, std::size_t max_packet_bytes,
               const std::function<void(ConstBytes packet)>& deliver);

  // Since when nothing has been acknowledged that should have been; or 0.
  std::int64_t unanswered_since_ns() const { return flight_ ? flight_->unanswered_since_ns : 0; }
  // Frees the buffers and returns true, unless something is under way.
  bool rest();

 private:
  static constexpr std::uint32_t max_window = 64;

  struct Part {
    std::vector<std::byte> data;
    bool is_last;
    enum class State : std::uint8_t { due, in_flight, received } state = State::due;
    std::uint8_t tries = 0;
    std::uint64_t turn = 0;  // of its latest transmission, among all
    std::int64_t sent_ns = 0;
  };
  struct Flight {
    std::deque<Part> parts;  // from the oldest that is not acknowledged
    std::uint64_t turns = 0;
    std::uint64_t recovering_until_turn = 0;
    std::int64_t unanswered_since_ns = 0;
    std::int64_t timeout_at_ns = 0;
    unsigned backoff = 0;
    float threshold = max_window;

    std::map<std::uint32_t, Part> early;
    std::vector<std::byte> packet;  // its parts so far
    unsigned unacknowledged = 0;
    std::int64_t acknowledge_at_ns = 0;
  };

  Flight& flight();
  StreamHead head_for(DatagramKind kind, std::uint32_t number) const;
  void take_acknowledgement(std::int64_t now_ns, const StreamHead& head);
  void restart_timer(std::int64_t now_ns);
  void slow_down();

  std::unique_ptr<Flight> flight_;
  std::uint32_t oldest_ = 0;
  std::uint32_t expected_ = 0;
  float window_ = 8;
  float round_trip_ns_ = 0;
};

}  // namespace weft
