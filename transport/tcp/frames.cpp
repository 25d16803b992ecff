#include "transport/tcp/frames.hpp"

#include <algorithm>

namespace weft::tcp {
namespace {

// What a read takes when it cannot know what comes. Copying more than this costs more than a second read.
constexpr std::size_t usual_landing_bytes = 17 * KiB;
constexpr std::size_t next_head_bytes = 256;
// Replies, and other peers, wait for the end of a turn.
constexpr int reads_per_turn = 16;
constexpr std::size_t bytes_per_turn = MiB;

}  // namespace

void FrameDecoder::decode(Bytes arrived) {
  ConstBytes rest = arrived;
  if (!cut_frame_.empty()) {
    std::byte* start = arrived.data() - cut_frame_.size();
    std::memcpy(start, cut_frame_.data(), cut_frame_.size());
    rest = {start, cut_frame_.size() + arrived.size()};
    std::vector<std::byte>().swap(cut_frame_);
  }
  while (!rest.empty() && !transport_.failed(from_)) {
    if (bulk_) {
      const ConstBytes part = rest.first(std::min(rest.size(), piece_left()));
      if (place_) {
        copy_bytes(place_ + piece_done_, part.data(), part.size());
      } else {
        bulk_->sink->scatter(piece_.offset + piece_done_, part);
      }
      rest = rest.subspan(part.size());
      piece_arrived(part.size());
      continue;
    }
    ConstBytes frame = rest;
    const FrameWord word = rest.size() >= sizeof word ? take<FrameWord>(frame) : frame_word(0, sizeof word);
    const std::size_t size = word >> 8;
    if (size > max_payload_bytes) fail(Errc::protocol, "it sent a frame of %zu bytes", size);
    if (size > frame.size()) return cut_frame_.assign(rest.begin(), rest.end());
    rest = frame.subspan(size);
    if (static_cast<Kind>(word) == piece_kind) {
      start_piece(frame.first(size));
    } else {
      transport_.deliver(from_, static_cast<Kind>(word), frame.first(size));
    }
  }
}

void FrameDecoder::start_piece(ConstBytes frame) {
  piece_ = take<PieceHead>(frame);
  piece_done_ = 0;
  bulk_ = &transport_.awaiting_piece(from_, piece_.number, piece_.offset, piece_.bytes);
  place_ = bulk_->sink->contiguous_sink();
  if (place_) place_ += piece_.offset;
  piece_arrived(0);
}

void FrameDecoder::piece_arrived(std::size_t bytes) {
  piece_done_ += bytes;
  if (piece_left() != 0 || transport_.failed(from_)) return;
  place_ = nullptr;
  ++whole_pieces_;
  transport_.add_piece(from_, *std::exchange(bulk_, nullptr), piece_.bytes);
}

long FrameReader::read(const Socket& socket) {
  std::size_t moved = 0;
  bool drained = false;
  try {
    for (int turn = 0; turn < reads_per_turn && moved < bytes_per_turn && !drained && socket; ++turn) {
      const long outcome = read_once(socket, drained);
      if (outcome < 0) return outcome;
      moved += outcome;
      if (long_body_ && decoder_.piece_left() == 0) {
        long_body_ = false;
        break;
      }
    }
  } catch (const Error& error) {
    transport_.fail(from_, error.what());
    return 1;
  }
  return moved != 0 ? 1 : 0;
}

long FrameReader::read_once(const Socket& socket, bool& drained) {
  const Bytes body = decoder_.room_for_piece();
  std::size_t room = decoder_.piece_left() != 0 || expects_many_ ? landing_.size() : usual_landing_bytes;
  // After a long body the next head is left unread, until the caller has had the chance to post its receive.
  if (!body.empty())
    room = long_body_ || (body.size() > landing_.size() && decoder_.piece_ends_body()) ? 0 : next_head_bytes;
  long_body_ = room == 0;
  const Bytes landing = landing_.first(room);
  const long outcome = body.empty() ? socket.read(landing) : socket.read(body, landing);
  drained = outcome < static_cast<long>(body.size() + room);
  if (outcome <= 0) return outcome;

  const std::size_t in_place = std::min<std::size_t>(outcome, body.size());
  if (in_place != 0) decoder_.piece_arrived(in_place);
  decoder_.decode(landing.first(outcome - in_place));
  expects_many_ = !drained && body.empty() && decoder_.piece_left() == 0;
  return outcome;
}

}  // namespace weft::tcp
