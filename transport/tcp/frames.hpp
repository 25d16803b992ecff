// What a TCP connection carries. A frame is a word that holds its kind and size, and then that many bytes. A
// frame of piece_kind holds a PieceHead and padding, and the piece follows it bare.
#pragma once

#include <vector>

#include "transport/tcp/socket.hpp"
#include "transport/transport.hpp"

namespace weft::tcp {

using FrameWord = std::uint32_t;
constexpr FrameWord frame_word(Kind kind, std::size_t bytes) {
  return static_cast<FrameWord>(bytes << 8 | kind);
}

inline constexpr Kind piece_kind = first_kind::link;
struct PieceHead {
  std::uint64_t offset;
  BulkNumber number;
  std::uint32_t bytes;
};

inline constexpr std::size_t max_payload_bytes = max_message_bytes + KiB;
inline constexpr std::size_t max_frame_bytes = sizeof(FrameWord) + max_payload_bytes;

// Hands the bytes of one connection to the transport, however they are cut.
class FrameDecoder {
 public:
  FrameDecoder(Transport& transport, Peer from) : transport_(transport), from_(from) {}

  // The max_frame_bytes before `arrived` are the decoder's to overwrite. Throws Error on nonsense.
  void decode(Bytes arrived);

  std::size_t piece_left() const { return piece_.bytes - piece_done_; }
  bool piece_ends_body() const { return bulk_ && bulk_->bytes_left() == piece_.bytes; }
  // The rest of the present piece, if it can be read straight into place; then call piece_arrived().
  Bytes room_for_piece() const { return place_ ? Bytes(place_ + piece_done_, piece_left()) : Bytes(); }
  void piece_arrived(std::size_t bytes);
  std::uint64_t whole_pieces() const { return whole_pieces_; }

 private:
  void start_piece(ConstBytes frame);

  Transport& transport_;
  Peer from_;
  IncomingBulk* bulk_ = nullptr;
  std::byte* place_ = nullptr;
  PieceHead piece_{};
  std::size_t piece_done_ = 0;
  std::uint64_t whole_pieces_ = 0;
  std::vector<std::byte> cut_frame_;
};

// Reads a socket into its decoder, with the pieces of bodies going straight into place.
class FrameReader {
 public:
  // The readers of a rank share `landing`, whose first max_frame_bytes are kept for the decoder.
  FrameReader(Transport& transport, Peer from, Bytes landing)
      : transport_(transport),
        from_(from),
        decoder_(transport, from),
        landing_(landing.subspan(max_frame_bytes)) {}

  // Minus errno, or else whether anything came. Nonsense fails the peer, which must close the socket.
  long read(const Socket& socket);
  std::uint64_t whole_pieces() const { return decoder_.whole_pieces(); }

 private:
  long read_once(const Socket& socket, bool& drained);

  Transport& transport_;
  Peer from_;
  FrameDecoder decoder_;
  Bytes landing_;
  bool expects_many_ = false;
  bool long_body_ = false;
};

}  // namespace weft::tcp
