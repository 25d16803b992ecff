#include "transport/tcp/stripes.hpp"

#include <algorithm>

#include "transport/wire.hpp"

namespace weft::tcp {
namespace {

constexpr std::int64_t side_check_ns = 20'000'000;
// Giving up a side costs only speed, so an outage is not sat out.
constexpr std::int64_t side_patience_ns = 2'000'000'000;

}  // namespace

void Stripes::dial_sides(const Connection& main) {
  for (const IpAddress& address : connector_.side_addresses(peer_, main.socket.local_address())) {
    if (sides_.size() == max_sides) break;
    Side& side = sides_.emplace_back(Side{static_cast<std::uint32_t>(sides_.size())});
    const auto accepted = [&side](Connection made) {
      side.connection = std::move(made);
      side.connection.socket.set_interest(Interest::none);
      side.dial.reset();
    };
    side.dial = connector_.dial(peer_, side_purpose(side.index), accepted, {address});
  }
}

std::optional<Push> Stripes::push(OutgoingBulk& bulk, const Connection& main, std::size_t buffered_bytes) {
  if (!std::exchange(has_dialled_, true)) dial_sides(main);
  if (sides_.empty()) return {};
  Side* best = nullptr;
  Connection::Backlog least = main.backlog();
  least.unsent_bytes += buffered_bytes;
  for (Side& side : sides_) {
    if (!side.connection.socket || !side.head.empty() || !side.data.empty()) continue;
    const Connection::Backlog backlog = side.connection.backlog();
    if (backlog.bytes() >= least.bytes()) continue;
    least = backlog;
    best = &side;
  }
  const std::size_t bytes = std::min(bulk.bytes_left(), piece_bytes(bulk));
  if (least.unsent_bytes >= 2 * piece_bytes(bulk)) return Push::refused;
  if (!best) return {};

  const std::byte* whole = bulk.source->contiguous_source();
  const FrameWord word = frame_word(piece_kind, sizeof(PieceHead));
  const PieceHead head{bulk.moved_bytes, bulk.number, static_cast<std::uint32_t>(bytes)};
  best->head.resize(sizeof word + sizeof head + (whole ? 0 : bytes));
  std::memcpy(best->head.data(), &word, sizeof word);
  std::memcpy(&best->head[sizeof word], &head, sizeof head);
  if (whole) {
    best->data = {whole + bulk.moved_bytes, bytes};
  } else {
    bulk.source->gather(bulk.moved_bytes, Bytes(best->head).last(bytes));
  }
  if (best->unconfirmed.empty()) best->heard_ns = monotonic_ns();
  best->unconfirmed.push_back({&bulk, bulk.moved_bytes, bytes});
  bulk.moved_bytes += bytes;
  ++bulk.unconfirmed_pieces;
  write(*best);
  return Push::piece;
}

// A write that fails is left for the next check to find.
bool Stripes::write(Side& side) {
  if (!side.connection.socket || (side.head.empty() && side.data.empty())) return false;
  const Socket& socket = side.connection.socket;
  side.last_write = side.head.empty() ? socket.write(side.data) : socket.write(side.head, side.data);
  const std::size_t moved = std::max(side.last_write, 0L);
  const std::size_t of_head = std::min(moved, side.head.size());
  side.head.erase(side.head.begin(), side.head.begin() + static_cast<std::ptrdiff_t>(of_head));
  side.data = side.data.subspan(moved - of_head);
  return moved != 0;
}

bool Stripes::is_waiting() const {
  return std::ranges::any_of(sides_, [](const Side& side) { return side.dial || !side.unconfirmed.empty(); });
}

bool Stripes::poll(std::int64_t now_ns) {
  bool moved = false;
  for (Side& side : sides_) moved |= write(side);
  if (now_ns < next_check_ns_) return moved;
  next_check_ns_ = now_ns + side_check_ns;
  // An address that only looks like a second way is no news.
  sides_.remove_if([&](Side& side) { return side.dial && !side.dial->advance(now_ns); });
  for (Side& side : sides_) {
    if (!side.connection.socket || side.unconfirmed.empty()) continue;
    if (!side.connection.is_unanswered()) side.heard_ns = now_ns;
    if (side.last_write < 0) {
      give_up(side, Connection::describe_break(side.last_write));
    } else if (now_ns - side.heard_ns > side_patience_ns) {
      give_up(side, "it does not answer");
    }
  }
  return moved;
}

void Stripes::give_up(Side& side, const std::string& cause) {
  transport_.log()(LogLevel::info, "gives up the connection to %s at %s: %s",
                   transport_.job().peers().describe(peer_).c_str(), side.connection.address().text().c_str(),
                   cause.c_str());
  transport_.job().warn_once(lost_side_link_warning);
  side.connection = {};
  transport_.send(peer_, first_kind::network, bytes_of(SideReport{0, side.index, SideReport::Says::close}));
}

// As messages, which can be put in line at any time.
void Stripes::repeat(const Piece& piece) {
  std::array<std::byte, short_message_bytes> room;
  for (std::size_t at = piece.offset, end = at + piece.bytes; at < end; at += room.size()) {
    const Bytes data(room.data(), std::min(room.size(), end - at));
    piece.bulk->source->gather(at, data);
    transport_.send(peer_, transport_wire::piece, bytes_of(transport_wire::Piece{at, piece.bulk->number}),
                    data);
  }
}

void Stripes::on_report(const SideReport& report) {
  if (report.says == SideReport::Says::close) {
    const auto inflow = std::ranges::find(inflows_, report.side, &Inflow::index);
    if (inflow == inflows_.end()) return;
    send_report(*inflow, SideReport::Says::last_count);
    inflows_.erase(inflow);
    return;
  }
  const auto side = std::ranges::find(sides_, report.side, &Side::index);
  if (side == sides_.end()) return;
  if (report.pieces - side->confirmed > side->unconfirmed.size())
    fail(Errc::protocol, "it confirmed a piece that was never sent");
  std::vector<OutgoingBulk*> through;
  for (; side->confirmed < report.pieces; ++side->confirmed) {
    through.push_back(side->unconfirmed.front().bulk);
    side->unconfirmed.pop_front();
  }
  if (report.says == SideReport::Says::last_count) {
    if (side->connection.socket && !side->unconfirmed.empty())
      transport_.job().warn_once(lost_side_link_warning);
    for (const Piece& piece : side->unconfirmed) {
      repeat(piece);
      through.push_back(piece.bulk);
    }
    sides_.erase(side);
  }
  for (OutgoingBulk* bulk : through) transport_.confirm_piece(peer_, *bulk);
}

void Stripes::adopt(std::uint32_t side, Connection connection) {
  Inflow& inflow = inflows_.emplace_back(Inflow{side, std::move(connection), {transport_, peer_, landing_}});
  inflow.connection.socket.watch(connector_.poller(), Interest::reading, [this, &inflow] { read(inflow); });
}

void Stripes::read(Inflow& inflow) {
  const std::uint64_t before = inflow.reader.whole_pieces();
  if (inflow.reader.read(inflow.connection.socket) < 0) {
    send_report(inflow, SideReport::Says::last_count);
    inflows_.remove_if([&](const Inflow& one) { return &one == &inflow; });
  } else if (inflow.reader.whole_pieces() != before) {
    send_report(inflow, SideReport::Says::count);
  }
}

void Stripes::send_report(const Inflow& inflow, SideReport::Says says) {
  transport_.send(peer_, first_kind::network,
                  bytes_of(SideReport{inflow.reader.whole_pieces(), inflow.index, says}));
}

void Stripes::abandon() {
  sides_.clear();
  for (Inflow& inflow : inflows_) inflow.connection = {};
}

}  // namespace weft::tcp
