// The messages of the two protocols.
//
// Eager: the data goes with its envelope, and the send is done when the link has it. Rendezvous: the sender
// makes an offer of a bulk transfer, which the receiver accepts when it has the receive. A small synchronous
// send is an offer whose header carries its data.
#pragma once

#include "pml/envelope.hpp"
#include "transport/message.hpp"

namespace weft::pml_wire {

enum : Kind {
  eager = first_kind::pml,  // Envelope and the data; also a bulk transfer
  offer,                    // an offer whose header is Envelope, Offered, and the data if that says so
  withdraw,                 // Withdrawal: refuse that offer unless it has been accepted
  credit,                   // Credit: more may be sent eagerly
  credit_returned,          // Credit, the other way
  credit_recalled,          // return the credit beyond the base
};

enum class Offered : std::uint8_t {
  for_match,   // its send must wait for the receive
  with_data,   // the same, and short
  for_credit,  // it would have gone eagerly, so the receiver takes it as soon as it has room
};

struct Withdrawal {
  BulkNumber number;
  std::uint32_t is_revoked;
};

struct Credit {
  std::uint32_t bytes;
  std::uint32_t is_dialogue;  // the sender asks for more, or the receiver answers that
};

// Longer messages go as bulk transfers, which both ends can copy at once.
inline constexpr std::size_t max_small_bytes = max_header_bytes - sizeof(Envelope) - sizeof(Offered);
// No link takes more eagerly.
inline constexpr std::size_t max_eager_bytes = 16 * MiB;

}  // namespace weft::pml_wire
