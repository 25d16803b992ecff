// The *side connections* of a link, over the other equal interfaces that join two hosts. They carry only
// pieces of long bodies, and only from the end that dialled them.
//
// Each piece goes to the connection with the least backlog, so each carries a share that follows its rate.
// The receiver counts the pieces that a side has brought, and tells the sender over the link. When a side
// fails, the receiver closes it and gives a last count, and the sender repeats the rest.
#pragma once

#include <deque>
#include <list>

#include "transport/tcp/connector.hpp"
#include "transport/tcp/frames.hpp"

namespace weft::tcp {

// A shorter body is not worth the wait for the receiver's word that it has the opening.
inline constexpr std::size_t least_striped_bytes = 256 * KiB;

struct SideReport {
  enum class Says : std::uint32_t { count, last_count, close };

  std::uint64_t pieces;
  std::uint32_t side;
  Says says;
};

class Stripes {
 public:
  Stripes(Transport& transport, Connector& connector, Peer peer, Bytes landing)
      : transport_(transport), connector_(connector), peer_(peer), landing_(landing) {}

  static std::size_t piece_bytes(const Bulk& bulk) {
    return std::clamp(bulk.size / 64 / KiB * KiB, 32 * KiB, 256 * KiB);
  }
  // Gives the next piece of a body to a side, or refuses it. With no answer, it is the turn of `main`.
  std::optional<Push> push(OutgoingBulk& bulk, const Connection& main, std::size_t buffered_bytes);
  bool has_sides() const { return !sides_.empty(); }

  void adopt(std::uint32_t side, Connection connection);
  void on_report(const SideReport& report);
  // Returns whether it moved anything.
  bool poll(std::int64_t now_ns);
  bool is_waiting() const;
  void abandon();

 private:
  struct Piece {
    OutgoingBulk* bulk;
    std::size_t offset;
    std::size_t bytes;
  };
  struct Side {
    std::uint32_t index;
    std::unique_ptr<Dial> dial;
    Connection connection;
    std::deque<Piece> unconfirmed;
    std::uint64_t confirmed = 0;
    std::vector<std::byte>
        head;  // what is unwritten of the last piece: its frame, and a scattered body's data
    ConstBytes data;
    long last_write = 0;  // its outcome
    std::int64_t heard_ns = 0;
  };
  struct Inflow {
    std::uint32_t index;
    Connection connection;
    FrameReader reader;
  };

  void dial_sides(const Connection& main);
  bool write(Side& side);
  void give_up(Side& side, const std::string& cause);
  void repeat(const Piece& piece);
  void read(Inflow& inflow);
  void send_report(const Inflow& inflow, SideReport::Says says);

  Transport& transport_;
  Connector& connector_;
  Peer peer_;
  Bytes landing_;
  bool has_dialled_ = false;
  std::int64_t next_check_ns_ = 0;
  std::list<Side> sides_;
  std::list<Inflow> inflows_;
};

}  // namespace weft::tcp
