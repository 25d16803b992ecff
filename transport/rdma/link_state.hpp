// What the links of a rank have in common, and what a link has only while it is in use.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "transport/burst.hpp"
#include "transport/rdma/reliable_pair.hpp"
#include "transport/tcp/connector.hpp"

namespace weft::rdma {

// The connection for messages is on rail 0. Those on the others only read bodies.
inline constexpr std::uint8_t max_rails = 4;
// A pair is busy after this many packets, or with a body to read or an access for the card.
inline constexpr int heat_to_connect = 8;
// Below this, copying is quicker than the round trips of a read.
inline constexpr std::size_t least_read_bytes = 32 * KiB;

// One fetch of a body, by reads on all the rails that have a key to it.
struct BodyReads {
  struct Read {
    BodyReads* body;
    std::size_t offset;
    std::size_t bytes;
  };
  struct Rail {
    bool asked = false;
    std::optional<std::uint32_t> remote_key;
    Pin pin;
  };

  IncomingBulk& bulk;
  std::array<Rail, max_rails> rails;
  std::size_t begun_bytes = 0;
  std::vector<Read> to_repeat;
  unsigned under_way = 0;
};

// A reliable connection, which is agreed and ended over datagrams.
//
//   connect{Terms} both ways -> each connects its queue pair, and says `ready` -> open
//   hang_up from either, at any time -> each lets its own work end, and says `drained` -> destroyed
//
// A refusal is a hang_up from an end that has no queue pair.
struct Connection {
  struct RemoteKey {
    std::uint64_t address = 0;  // 0 until there is an answer; a refusal is none
    std::uint32_t value = 0;
  };

  bool is_open() const { return peer_ready && !closing; }

  std::uint8_t pairing = 0;
  bool peer_ready = false;
  bool closing = false;
  bool drain_posted = false;
  bool drained = false;
  bool peer_drained = false;
  bool used = true;  // since the pool last looked
  bool gave_keys = false;
  bool has_sought_sides = false;
  RangeIndex<RemoteKey> keys;
  std::vector<std::shared_ptr<void>> stale_grants;  // which the peer may use until it has drained
  std::deque<BodyReads::Read> reads;
  std::size_t reading_bytes = 0;
  std::unique_ptr<ReliablePair> pair;  // last, so that the card stops before memory is let go
};

struct Activity {
  // The packet that is being filled: in a slot for the connection, or else for datagrams.
  std::byte* packet = nullptr;
  std::size_t packet_bytes = 0;
  bool packet_is_ordered = false;
  std::vector<std::byte> datagram_packet;
  std::map<std::uint32_t, std::vector<std::byte>> early_packets;
  std::int64_t receipt_due_ns = 0;
  bool has_unsent_datagrams = false;
  Burst burst;

  std::optional<std::uint8_t> probe_to_answer;
  unsigned probes_sent = 0;
  std::int64_t probing_since_ns = 0;
  std::int64_t next_probe_ns = 0;
  std::uint32_t routeless_pairings = 0;  // a bit for each
  std::string route_problem;
  std::int64_t silent_since_ns = 0;
  std::unique_ptr<tcp::Dial> inquiry;
  std::int64_t inquired_ns = 0;
  unsigned inquiries_answered = 0;

  std::map<BulkNumber, BodyReads*> fetches;
  std::array<std::unique_ptr<Connection>, max_rails> connections;
};

struct Commons {
  Transport& transport;
  RemoteMemory& memory;
  tcp::Connector& connector;
  Network* fallback;
  Registrations registrations;
  // The best first, in the same order at both ends.
  std::function<std::vector<Path>(Peer)> paths_to;

  std::size_t max_connections = 0;
  std::list<ReliablePair*> pool;
  bool pool_is_short = false;

  std::vector<RdmaLink*> writers;  // those with something to post at once
  std::vector<RdmaLink*> timed;    // those that wait for an answer, or will owe one
  std::int64_t now_ns = 0;         // as of this poll
  bool polling = false;
};

// "; the port is down", or nothing.
std::string describe_port_state(const QueuePair& pair);
std::string describe_silence(const QueuePair& pair, const Settings& settings);

// Closes the connections whose peers hold keys to pages that the program has replaced.
void revoke_stale_keys(Commons& commons);

}  // namespace weft::rdma
