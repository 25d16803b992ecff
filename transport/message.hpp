// The vocabulary of the transport.
//
// A message is a few KiB at most and is handed to its handler whole. A bulk transfer is a header and a body
// of any size, which moves from a Source to a Sink with as few copies as the network allows. Both are
// reliable. Messages and headers to one peer arrive in the order they were posted, but a body may end after
// later ones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/bytes.hpp"
#include "runtime/error.hpp"
#include "runtime/peer.hpp"

namespace weft {

// Every link takes a message of this size, and a bulk transfer's header of that.
inline constexpr std::size_t max_message_bytes = 8 * KiB;
inline constexpr std::size_t max_header_bytes = max_message_bytes - 24;
// No link is quicker with a bulk transfer than with a message of up to this size.
inline constexpr std::size_t short_message_bytes = 7 * KiB;

// Says which handler a message or bulk transfer is for. Each layer numbers its own, from its first.
using Kind = std::uint8_t;
namespace first_kind {
inline constexpr Kind transport = 0;
inline constexpr Kind memory = 4;
inline constexpr Kind pml = 16;
inline constexpr Kind network = 27;
inline constexpr Kind coll = 28;
inline constexpr Kind recovery = 31;
inline constexpr Kind osc = 32;
inline constexpr Kind spml = 56;
inline constexpr Kind test = 60;
inline constexpr Kind link = 64;  // from here up, a link's messages to its other end; never delivered
}  // namespace first_kind

enum class Urgency : std::uint8_t {
  now,        // leaves at once, unless it is deep in a burst to this peer
  soon,       // the same, but it is likely to have company even after a poll
  with_next,  // leaves with the next message or piece, or at the next poll
};

// Tells the bulk transfers that are open from one rank to another apart.
using BulkNumber = std::uint32_t;

// A body at its sender. It belongs to the transport from the post until sent().
class Source {
 public:
  // The body if it lies in one piece, or else null.
  virtual const std::byte* contiguous_source() const = 0;
  virtual void gather(std::size_t offset, Bytes out) = 0;
  // Called exactly once, perhaps before the post returns, when the data may be reused or the peer has failed.
  virtual void sent(Errc result) = 0;

 protected:
  ~Source() = default;
};

// A body at its receiver. It belongs to the transport until received().
class Sink {
 public:
  // Where the whole body may be written in one piece, or else null.
  virtual std::byte* contiguous_sink() = 0;
  // Pieces may come in any order, and be cut at any byte.
  virtual void scatter(std::size_t offset, ConstBytes in) = 0;
  // Called exactly once.
  virtual void received(Errc result) = 0;

 protected:
  ~Sink() = default;
};

}  // namespace weft
