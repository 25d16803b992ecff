// The vocabulary of the transport.
//
// A message is a few KiB at most and is handed to its handler whole. A stream is a short header and a body of
// any size, which moves from a Source to a Sink with as few copies as the network allows. Messages and
// streams to one peer are reliable and arrive in the order they were posted; a stream is whole before the
// next arrives.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/bytes.hpp"
#include "runtime/error.hpp"
#include "runtime/peer.hpp"

namespace weft {

// Every link takes a message of this size, and a stream header of that.
inline constexpr std::size_t max_message_bytes = 8 * KiB;
inline constexpr std::size_t max_header_bytes = 64;
// No link is quicker with a stream than with a message of up to this size.
inline constexpr std::size_t short_message_bytes = 7 * KiB;

// Says which handler a message or stream is for. Each layer numbers its own, from its first.
using Kind = std::uint8_t;
namespace first_kind {
inline constexpr Kind transport = 0;
inline constexpr Kind memory = 4;
inline constexpr Kind pml = 16;
inline constexpr Kind coll = 28;
inline constexpr Kind recovery = 31;
inline constexpr Kind osc = 32;
inline constexpr Kind spml = 56;
inline constexpr Kind test = 60;
inline constexpr Kind link = 64;  // from here up, a link's messages to its other end; never delivered
}  // namespace first_kind

enum class Urgency : std::uint8_t {
  now,   // leaves at once, unless it is deep in a burst to this peer
  soon,  // may wait for company until the engine is next polled, by the caller or the helper
};

// The body of a stream at its sender. It belongs to the transport from the post until sent().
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

// The body of a stream at its receiver. It belongs to the transport until received().
class Sink {
 public:
  // Where the whole body may be written in one piece, or else null.
  virtual std::byte* contiguous_sink() = 0;
  // Pieces come in order and may be cut at any byte.
  virtual void scatter(std::size_t offset, ConstBytes in) = 0;
  // Called exactly once.
  virtual void received(Errc result) = 0;

 protected:
  ~Sink() = default;
};

// A stream on its way out. It takes no more room than its header needs.
struct OutgoingStream {
  Kind kind;
  ConstBytes header;
  Source* source;
  std::size_t size;
  std::size_t sent_bytes = 0;  // these two are the link's to use
  std::uint8_t stage = 0;
};

}  // namespace weft
