// The transport's own messages.
#pragma once

#include "transport/message.hpp"

namespace weft::transport_wire {

enum : Kind {
  opening = first_kind::transport,  // Opening and the transfer's header
  piece,                            // Piece and its data, on links with no better form
  answer,                           // Answer, to an opening that is an offer or has a key
  closing,                          // one byte: 0 asks for a 1, which shows that all before it was handled
};

struct Opening {
  std::uint64_t size;
  std::uint64_t key_address;
  std::uint32_t key_detail;
  BulkNumber number : 24;
  std::uint32_t kind : 7;
  std::uint32_t is_offer : 1;
};

static_assert(sizeof(Opening) + max_header_bytes == max_message_bytes);

struct Piece {
  std::uint64_t offset;
  std::uint64_t number;
};

struct Answer {
  BulkNumber number;
  std::uint16_t wants_pieces;  // or else the transfer has ended, with `result`
  std::uint16_t result;
};

}  // namespace weft::transport_wire
