// What a network implements.
#pragma once

#include "runtime/engine.hpp"
#include "transport/bulk.hpp"
#include "transport/region.hpp"

namespace weft {

enum class Push : std::uint8_t {
  refused,
  piece,
  part_of_piece,  // the link takes nothing else until it has been given the rest
};

enum class Fetch : std::uint8_t { moved, waiting, whole, impossible };
// The most that one step of a fetch moves.
inline constexpr std::size_t max_fetch_bytes = 1 * MiB;

// An operation on a peer's region that a card may carry out without that peer's CPUs. Atomics are 8 bytes
// wide.
struct DirectAccess {
  enum class Type : std::uint8_t { put, get, fetch_add, compare_swap };

  Type type;
  RegionId region;
  std::uint64_t offset;
  std::byte* local;
  std::size_t size;
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;
};

// This rank's end of the route to one peer. Its network owns it, and keeps it until the peer has failed. The
// transport queues what a link refuses, and tries again whenever it is polled. No call here runs a handler or
// calls Transport::fail: a link that finds itself broken refuses, and reports that from its network's poll().
class Link {
 public:
  virtual ~Link() = default;

  // "shm", "tcp", "rdma" or "self".
  virtual const char* name() const = 0;

  // Room for one message, with no promise of alignment, or null for "try later". commit() follows at once.
  virtual std::byte* reserve(std::size_t bytes) = 0;
  virtual void commit(Kind kind, std::size_t bytes, Urgency urgency) = 0;

  // Moves the next piece of a body, in order with the messages, and adds it to moved_bytes. This one makes a
  // message of it.
  virtual Push push(OutgoingBulk& bulk);
  // Gives a transfer a key, if its receiver had better fetch it.
  virtual void lend(OutgoingBulk& /*bulk*/, bool /*is_offer*/) {}
  // Takes a short step in fetching a body. `is_mutual` says that the peer has something to fetch from here.
  // After `impossible` the link has let go of the sink, and the whole body comes in pieces.
  virtual Fetch fetch(IncomingBulk& /*bulk*/, bool /*is_mutual*/) { return Fetch::impossible; }

  // Starts an access, in order with the messages before and after it, or returns false. The network calls
  // RemoteMemory::finish_direct for each, in order, once the card has completed it.
  virtual bool post_direct(const DirectAccess& /*access*/) { return false; }

  // Wakes the peer if it sleeps, after a store to memory that it shares.
  virtual void wake() {}
  // The peer has failed: let go of its connection, and never again touch a transfer of it.
  virtual void abandon() {}

  // The longest message that reserve() takes, and the longest that is worth sending before its receive is
  // known.
  std::uint32_t fragment_bytes = max_message_bytes;
  std::uint32_t eager_bytes = 64 * KiB;
  bool prefers_bulk = false;    // to messages longer than short_message_bytes
  bool reaches_memory = false;  // post_direct() is worth trying
  // post_direct() copies a put of up to this size, so its buffer is free at once, and does not report its
  // end.
  std::uint16_t copied_put_bytes = 0;
};

// One text for every rank and link, so that the job shows it once.
inline constexpr const char* lost_side_link_warning =
    "one of several links between two hosts has failed, and long transfers go on over the rest; "
    "WEFT_LOG=info names it";

// A network hands what arrives to Transport::deliver and Transport::add_piece, from its poll() only.
class Network : public Driver {
 public:
  // The link to a peer, which may still be connecting, or null if this network does not reach it. The
  // transport asks once for each peer, on first use, when the job knows its address. It may throw Error,
  // which fails the peer with that cause.
  virtual Link* link_to(Peer peer) = 0;
  // Peers may now turn up on hosts that are not the job's.
  virtual void admit_guests() {}
};

}  // namespace weft
