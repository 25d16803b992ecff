#include "transport/tcp/tcp_link.hpp"

#include <algorithm>
#include <cerrno>

namespace weft::tcp {
namespace {

constexpr std::size_t batch_bytes = 32 * KiB;
constexpr std::size_t max_spare_buffers = 4;
constexpr std::size_t scattered_piece_bytes = 64 * KiB;

// The kernel copies a write to the start of a page. The padding puts the body at the same place in a cache
// line there as here, and past where long buffers usually start, so that no string copy of it crawls.
std::uint8_t padding_before(const std::byte* body, std::size_t bytes_ahead) {
  return cache_line_bytes + (reinterpret_cast<std::uintptr_t>(body) - bytes_ahead) % cache_line_bytes;
}

}  // namespace

TcpLink::~TcpLink() { std::erase(commons_.stripes, stripes_.get()); }

TcpLink::TcpLink(Commons& commons, Peer peer)
    : commons_(commons), peer_(peer), reader_(commons.transport, peer, commons.landing_bytes()) {
  fragment_bytes = max_payload_bytes;
  eager_bytes = 2 * MiB;
}

void TcpLink::attach(Connection connection) {
  connection_ = std::move(connection);
  if (wants_to_write()) enlist_as_writer();
}

Stripes& TcpLink::stripes() {
  if (!stripes_) {
    stripes_ =
        std::make_unique<Stripes>(commons_.transport, commons_.connector, peer_, commons_.landing_bytes());
    commons_.stripes.push_back(stripes_.get());
  }
  return *stripes_;
}

// Nothing can be fetched over TCP, so the receiver asks for pieces, and that shows that it has the opening.
void TcpLink::lend(OutgoingBulk& bulk, bool) {
  if (!may_stripe || bulk.size < least_striped_bytes) return;
  bulk.key.address = bulk.stage = 1;
  commons_.transport.poll_soon();
}

void TcpLink::abandon() {
  if (stripes_) stripes_->abandon();
  connection_ = Connection();
  buffer_.reset();
  filled_ = written_ = 0;
  piece_left_ = 0;
  write_error_ = -EPIPE;
}

void TcpLink::lose(const std::string& cause) {
  abandon();
  if (!commons_.transport.may_hang_up(peer_)) commons_.transport.fail(peer_, cause);
}

void TcpLink::check_host(std::int64_t now_ns) {
  if (connection_.host_lost(now_ns)) commons_.transport.fail(peer_, connection_.describe_loss());
}

std::byte* TcpLink::reserve(std::size_t bytes) {
  return piece_left_ == 0 && make_room(sizeof(FrameWord) + bytes)
             ? buffer_->data() + filled_ + sizeof(FrameWord)
             : nullptr;
}

bool TcpLink::make_room(std::size_t bytes) {
  if (filled_ + bytes > buffer_bytes) write();
  if (filled_ + bytes > buffer_bytes || write_error_ != 0) return false;
  if (buffer_) return true;
  if (commons_.spare_buffers.empty()) {
    buffer_ = std::make_unique_for_overwrite<Buffer>();
  } else {
    buffer_ = std::move(commons_.spare_buffers.back());
    commons_.spare_buffers.pop_back();
  }
  return true;
}

void TcpLink::append_frame(Kind kind, std::size_t bytes) {
  const FrameWord word = frame_word(kind, bytes);
  std::memcpy(buffer_->data() + filled_, &word, sizeof word);
  filled_ += sizeof word + bytes;
}

void TcpLink::commit(Kind kind, std::size_t bytes, Urgency urgency) {
  append_frame(kind, bytes);
  if (urgency == Urgency::with_next ||
      (!socket_full_ && unsent_bytes() < batch_bytes && may_wait_for_company(urgency)))
    return enlist_as_writer();
  if (!socket_full_) write();
  burst_.on_system_call();
  if (unsent_bytes() != 0) commons_.transport.poll_soon();
}

bool TcpLink::may_wait_for_company(Urgency urgency) {
  return commons_.polling || burst_.may_hold(commons_.transport.engine(), urgency, commons_.writers.size());
}

// Writes the buffer and then `body`, and returns how much of the body went.
std::size_t TcpLink::write(ConstBytes body) {
  if (!socket() || write_error_ != 0) return 0;
  const ConstBytes buffered = buffer_ ? ConstBytes(*buffer_).subspan(written_, unsent_bytes()) : ConstBytes();
  const long outcome = buffered.empty() ? socket().write(body) : socket().write(buffered, body);
  if (outcome < 0) write_error_ = outcome;
  const std::size_t moved = std::max(outcome, 0L);
  socket_full_ = moved < buffered.size() + body.size();
  burst_.on_batch_sent();
  if (socket_full_) enlist_as_writer();
  if (moved < buffered.size()) {
    written_ += moved;
    return 0;
  }
  filled_ = written_ = 0;
  if (buffer_ && commons_.spare_buffers.size() < max_spare_buffers)
    commons_.spare_buffers.push_back(std::move(buffer_));
  buffer_.reset();
  return moved - buffered.size();
}

bool TcpLink::start_piece(const OutgoingBulk& bulk) {
  const std::byte* whole = bulk.source->contiguous_source();
  std::size_t bytes = std::min(bulk.bytes_left(), whole ? connection_.piece_bytes() : scattered_piece_bytes);
  if (stripes_ && stripes_->has_sides()) bytes = std::min(bytes, Stripes::piece_bytes(bulk));
  const PieceHead head{bulk.moved_bytes, bulk.number, static_cast<std::uint32_t>(bytes)};
  std::byte* room = reserve(sizeof head + 2 * cache_line_bytes + (whole ? 0 : bytes));
  if (!room) return false;
  const std::uint8_t padding =
      whole ? padding_before(whole + bulk.moved_bytes, unsent_bytes() + sizeof(FrameWord) + sizeof head) : 0;
  std::memcpy(room, &head, sizeof head);
  std::memset(room + sizeof head, 0, padding);
  append_frame(piece_kind, sizeof head + padding);
  piece_left_ = bytes;
  return true;
}

// In a burst, copying a short piece costs less than a system call of its own.
bool TcpLink::may_batch_piece() {
  return unsent_bytes() + piece_left_ < batch_bytes && filled_ + piece_left_ <= buffer_bytes &&
         !commons_.polling && may_wait_for_company(Urgency::now);
}

Push TcpLink::push(OutgoingBulk& bulk) {
  const bool starting = piece_left_ == 0;
  if (starting && bulk.stage != 0 && socket()) {
    if (const std::optional<Push> pushed = stripes().push(bulk, connection_, unsent_bytes())) return *pushed;
  }
  if (starting && !start_piece(bulk)) return Push::refused;
  const std::byte* whole = bulk.source->contiguous_source();
  const bool batched = starting && may_batch_piece();
  std::size_t moved = piece_left_;
  if (whole && !batched) {
    moved = write({whole + bulk.moved_bytes, piece_left_});
  } else {
    // The peer unpacks each piece while the next is packed.
    bulk.source->gather(bulk.moved_bytes, Bytes(*buffer_).subspan(filled_, moved));
    filled_ += moved;
    if (!batched) write();
  }
  if (!batched) burst_.on_system_call();
  bulk.moved_bytes += moved;
  piece_left_ -= moved;
  if (wants_to_write()) enlist_as_writer();
  return piece_left_ == 0 ? Push::piece : Push::part_of_piece;
}

void TcpLink::enlist_as_writer() {
  if (socket() && !std::exchange(is_writer_, true)) commons_.writers.push_back(this);
}

bool TcpLink::retire_as_writer() {
  is_writer_ = socket() && (wants_to_write() || write_error_ != 0);
  return !is_writer_;
}

bool TcpLink::flush() {
  if (!socket()) return false;
  const std::size_t unsent_before = unsent_bytes();
  if (unsent_before != 0) write();
  if (write_error_ == 0) return unsent_bytes() != unsent_before;
  // What the peer sent before the break still counts.
  if (!receive()) lose(Connection::describe_break(write_error_));
  return true;
}

bool TcpLink::receive() {
  const long outcome = reader_.read(socket());
  if (outcome < 0) lose(Connection::describe_break(outcome));
  return outcome != 0;
}

}  // namespace weft::tcp
