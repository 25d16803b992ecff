// What lies in a rank's inbox, the shared memory through which the others of its host write to it.
//
// Any sender may take a free *cell*, fill it with one message, and push it onto the inbox's list. None waits
// for another, so one that is stopped half-way holds only its cell. A busy sender takes a *ring* of its own,
// and gives it back when the inbox's owner asks. A ring holds records: a header word and a payload, which
// start a cache line, so that a small message is one line. Positions count bytes from a ring's first use.
//
// A *shuttle* is a buffer for one piece of a body that belongs to whichever of a pair read it last. Reading
// has brought its lines into that rank's cache, so filling it for the way back costs no second trip. A
// sender that has none left puts its pieces in the ring.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/bytes.hpp"
#include "runtime/cpu.hpp"
#include "runtime/peer_table.hpp"
#include "transport/message.hpp"

namespace weft::shm {

inline constexpr std::size_t ring_bytes = 256 * KiB;
inline constexpr std::size_t max_piece_bytes = 32 * KiB;
inline constexpr std::uint32_t max_rings = 24;
inline constexpr std::uint32_t no_ring = max_rings;
inline constexpr std::uint32_t shuttles_per_ring = 4;
inline constexpr std::uint32_t cell_count = 256;
inline constexpr std::uint32_t shared_copy_count = 32;
// The reader says how far it has got only this often.
inline constexpr std::size_t credit_bytes = ring_bytes / 8;
// CPUs fetch lines in pairs, so words with different writers stay two lines apart.
inline constexpr std::size_t apart = 2 * cache_line_bytes;

enum : Kind {
  ring_taken = first_kind::link,  // in a cell: the index of the ring that holds what follows
  ring_recalled,                  // give that ring back
  ring_returned,                  // in a cell: what follows is in cells again
  ring_piece,                     // PieceNote; and from the next line on, unless in a shuttle, the data
  help_wanted,                    // Invitation
};

// A record is there when its header has the stamp of its position.
struct Header {
  static constexpr std::uint32_t stamp_at(std::uint64_t position) {
    return static_cast<std::uint32_t>(position / cache_line_bytes) | 1U << 31;
  }
  static constexpr Header make(std::uint64_t position, Kind kind, std::size_t bytes) {
    return {stamp_at(position) | std::uint64_t{kind} << 32 | bytes << 40};
  }
  bool is_at(std::uint64_t position) const { return static_cast<std::uint32_t>(word) == stamp_at(position); }
  Kind kind() const { return static_cast<Kind>(word >> 32); }
  std::size_t bytes() const { return word >> 40; }

  std::uint64_t word;
};

inline constexpr std::size_t first_line_bytes = cache_line_bytes - sizeof(Header);
inline constexpr std::size_t max_payload_bytes = first_line_bytes + max_piece_bytes;

// A record never wraps: the last of a lap runs on into spare room, and the next starts the next lap.
constexpr std::uint64_t position_after(std::uint64_t position, std::size_t payload_bytes) {
  const std::uint64_t end = position + round_up(sizeof(Header) + payload_bytes, cache_line_bytes);
  const std::uint64_t lap_end = (position | (ring_bytes - 1)) + 1;
  return end < lap_end ? end : lap_end;
}

// How a body crosses.
enum class Copy : std::uint8_t {
  cached,    // through the ring; best when the two CPUs share a cache
  uncached,  // likewise, but past the sender's cache; best for fresh data when they do not
  direct,    // from one address space to the other by the kernel, both sides sharing the work
  untimed,   // as cached, for a body that has no choice
};
inline constexpr int ways_to_copy = 3;
inline constexpr std::size_t size_classes = 14;

// A shuttle, as the rank that holds this sees it.
struct Shuttle {
  std::uint8_t ring = no_ring;
  std::uint8_t index = 0;
  bool in_own_inbox = false;
};

struct PieceNote {
  std::uint64_t offset;
  BulkNumber number;
  std::uint32_t bytes;
  Shuttle shuttle;
  Copy copy;
};

struct Ring {
  std::byte* at(std::uint64_t position) { return &records[position % ring_bytes]; }
  std::atomic_ref<std::uint64_t> header_at(std::uint64_t position) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(at(position)));
  }

  alignas(apart) std::atomic<std::uint64_t> read_to;  // of a free ring, where its next writer starts
  alignas(apart) std::array<std::atomic<Copy>, size_classes> wanted_copy;
  alignas(4 * KiB) std::array<std::byte, ring_bytes + sizeof(Header) + max_payload_bytes> records;
  alignas(4 * KiB) std::array<std::array<std::byte, max_piece_bytes>, shuttles_per_ring> shuttles;
};

struct alignas(apart) Cell {
  std::atomic<PeerName> sender;  // until the reader is through with it
  std::uint32_t older;           // the cell before it on the list, plus one
  std::uint16_t bytes;
  Kind kind;
  alignas(8) std::array<std::byte, max_message_bytes> payload;
};

// A direct copy that both sides work on: the receiver claims parts from the front, the sender from the back.
struct alignas(apart) SharedCopy {
  struct alignas(8) Claims {
    std::uint32_t serial;
    std::uint16_t front;
    std::uint16_t back;
  };

  std::atomic<Claims> claims;
  std::atomic<std::uint32_t> parts_written;  // by the sender
  std::atomic<bool> failed;
};

struct Invitation {
  std::uint64_t sink_address;
  BulkNumber number;
  std::uint32_t copy;
  std::uint32_t serial;
};

struct Inbox {
  alignas(apart) std::atomic<bool> asleep;
  alignas(apart) std::atomic<std::uint32_t> polls;
  alignas(apart) std::atomic<std::uint32_t> newest_cell;  // plus one; the reader takes the whole list
  alignas(apart) std::array<std::atomic<std::uint64_t>, cell_count / 64> cells_taken;
  alignas(apart) std::atomic<std::uint32_t> rings_taken;  // a bit for each; those not on offer stay set
  std::atomic<bool> ring_wanted;
  std::atomic<bool> given_up;  // a peer has failed this rank
  std::atomic<PeerName> given_up_by;
  // A peer proves that it can copy from this process, and that the id means the same to both, by reading the
  // token.
  std::int32_t process_id;
  std::uint64_t token;
  std::uint64_t token_address;  // 0 if this rank wants no direct copies
  std::array<SharedCopy, shared_copy_count> shared_copies;
  std::array<Cell, cell_count> cells;
  std::array<Ring, max_rings> rings;
};

}  // namespace weft::shm
