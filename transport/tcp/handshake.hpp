// How two ranks come to share exactly one connection.
//
// A rank *dials* by connecting to some of the peer's addresses and sending a greeting on each. To the peer,
// each valid greeting is an *offer*. It *accepts* at most one, by greeting back; data flows only after that.
// When dials cross, the lower rank's wins: the higher rank accepts it, while the lower *holds* the other
// unanswered, in case its own turns out not to get through.
#pragma once

#include <cstdint>

#include "runtime/peer_table.hpp"
#include "runtime/version.hpp"

namespace weft::tcp {

// A pair of ranks has one connection for data. The others need no handshake: an inquiry only asks whether a
// rank lives, and a side connection serves the end that dialled it.
enum class Purpose : std::uint16_t { data, inquiry, first_side };
inline constexpr std::uint32_t max_sides = 3;
constexpr Purpose side_purpose(std::uint32_t side) {
  return static_cast<Purpose>(static_cast<int>(Purpose::first_side) + side);
}

// It carries one of the two secrets in the address record of the rank that was dialled: the first from the
// caller, the second in the answer.
struct Greeting {
  bool operator==(const Greeting&) const = default;

  PeerName from;
  PeerName to;
  std::uint64_t secret;
  Purpose purpose;
  std::uint16_t callers_port;  // of its listener
  std::uint32_t version = protocol_version;
};

// One end's decisions, with no input or output.
class Handshake {
 public:
  enum class State : std::uint8_t { idle, dialling, holding, connected, failed };
  // Each of the last four also ends the dial, and drops a held offer that it does not use.
  enum class Step : std::uint8_t {
    none,
    dial,
    hold_offer,
    drop_offer,
    accept_offer,
    accept_held,
    use_dial,
    give_up
  };

  explicit Handshake(bool is_lower) : is_lower_(is_lower) {}

  State state() const { return state_; }

  Step wanted() { return state_ == State::idle ? go(State::dialling, Step::dial) : Step::none; }
  Step offered() {
    if (state_ == State::dialling && is_lower_) return go(State::holding, Step::hold_offer);
    if (state_ == State::idle || state_ == State::dialling) return go(State::connected, Step::accept_offer);
    return Step::drop_offer;
  }
  Step dial_accepted() {
    return state_ == State::dialling || state_ == State::holding ? go(State::connected, Step::use_dial)
                                                                 : Step::none;
  }
  Step dial_failed() {
    if (state_ == State::holding) return go(State::connected, Step::accept_held);
    return state_ == State::dialling ? go(State::failed, Step::give_up) : Step::none;
  }

 private:
  Step go(State state, Step step) {
    state_ = state;
    return step;
  }

  State state_ = State::idle;
  bool is_lower_;
};

}  // namespace weft::tcp
