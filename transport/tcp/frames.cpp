#include "transport/tcp/frames.hpp"

#include <algorithm>

namespace weft::tcp {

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
  transport_.add_piece(from_, *std::exchange(bulk_, nullptr), piece_.bytes);
}

}  // namespace weft::tcp
