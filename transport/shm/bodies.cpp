// How the bodies of bulk transfers cross shared memory, and the choice between the ways.
#include "transport/shm/shm_link.hpp"

namespace weft::shm {
namespace {

// For less, agreeing on the halves takes longer than copying one.
constexpr std::size_t min_shared_copy_bytes = 16 * KiB;
// The reader can start once the first piece is there, so a short body has short pieces.
constexpr std::size_t min_piece_bytes = 16 * KiB;
// After this many bodies one way with none back, they count as a stream.
constexpr int longest_exchange = 128;

// An outgoing transfer's stage is its way of copying, or this until the receiver has declined to fetch.
constexpr std::uint8_t undecided = static_cast<std::uint8_t>(Copy::untimed) + 1;
enum FetchStage : std::uint8_t { not_begun, alone, shared };
// The detail of a key. Above it stands the sender's count of polls.
enum Choice : std::uint8_t { receiver_chooses, sender_chose_direct, sender_chose_pieces, no_ring_to_use };
constexpr int choice_bits = 2;
Choice choice_in(const BulkKey& key) { return static_cast<Choice>(key.detail % (1U << choice_bits)); }

// Some CPUs' string instruction, which the kernel copies with, runs 15 times slower when the target lies just
// a little further into its page than the source.
bool pages_alias(const void* to, std::uint64_t from) {
  return (reinterpret_cast<std::uintptr_t>(to) - from - 1) % (4 * KiB) < 31;
}

}  // namespace

ShmLink::Timing& ShmLink::timing() {
  if (!timing_) {
    timing_ = std::make_unique<Timing>();
    timing_->sizes[first_long_class].choice.start_with(Copy::direct);
  }
  return *timing_;
}

// One direction gains what it takes from the other, and two ways that differ are often worse than either. So
// in an exchange the lower rank chooses for both.
bool ShmLink::leads() const {
  const PeerTable& peers = commons_.transport.job().peers();
  return peers.name_of(commons_.transport.self()) < peers.name_of(peer_);
}

Copy ShmLink::way_to_receive(std::size_t size_class) {
  const SizeTiming& times = timing().sizes[size_class];
  if (times.bodies_to_follow == 0 || !ring_) return times.choice.way();
  const Copy way = ring_->wanted_copy[size_class].load(std::memory_order_relaxed);
  return way != Copy::direct || direct_.works() ? way : Copy::cached;
}

void ShmLink::lend(OutgoingBulk& bulk, bool is_offer) {
  bulk.stage = static_cast<std::uint8_t>(Copy::untimed);
  if (!ring_) take_ring();
  const auto address = reinterpret_cast<std::uint64_t>(bulk.source->contiguous_source());
  // A direct copy waits for the receiver. Unless the send does so anyway, on a crowded host that costs more
  // than the copy that it saves.
  if (address == 0 || bulk.size < min_timed_bytes || (!is_offer && (engine_.crowded() || !ring_))) return;
  if (!ring_) {
    bulk.key = {address, no_ring_to_use};
    return;
  }
  const std::size_t index = size_class(bulk.size);
  SizeTiming& times = timing().sizes[index];
  if (!leads()) times.bodies_to_follow = longest_exchange;
  std::optional<Copy> way = std::exchange(times.led, {});
  if (!way && !is_offer) way = ring_->wanted_copy[index].load(std::memory_order_relaxed);
  bulk.stage = way ? static_cast<std::uint8_t>(*way) : undecided;
  const Choice choice = !way                  ? receiver_chooses
                        : way == Copy::direct ? sender_chose_direct
                                              : sender_chose_pieces;
  if (is_offer || choice == sender_chose_direct)
    bulk.key = {address, commons_.inbox.polls.load(std::memory_order_relaxed) << choice_bits | choice};
}

std::byte* ShmLink::data_of(Shuttle shuttle) const {
  return (shuttle.in_own_inbox ? commons_.inbox : *inbox_).rings[shuttle.ring].shuttles[shuttle.index].data();
}

Push ShmLink::push(OutgoingBulk& bulk) {
  if (!ring_) return Link::push(bulk);
  const std::size_t most =
      std::clamp(round_up(bulk.size / shuttles_per_ring, 4 * KiB), min_piece_bytes, max_piece_bytes);
  const std::size_t piece = std::min(most, bulk.bytes_left());
  const std::size_t bytes = shuttles_.empty() ? first_line_bytes + piece : sizeof(PieceNote);
  std::byte* record = reserve(bytes);
  if (!record) return Push::refused;

  if (bulk.stage == undecided) {
    const Copy wanted = ring_->wanted_copy[size_class(bulk.size)].load(std::memory_order_relaxed);
    bulk.stage = static_cast<std::uint8_t>(wanted == Copy::uncached ? wanted : Copy::cached);
  }
  PieceNote note{bulk.moved_bytes, bulk.number, static_cast<std::uint32_t>(piece), {}, Copy{bulk.stage}};
  std::byte* room = record + first_line_bytes;
  if (!shuttles_.empty()) {
    room = data_of(note.shuttle = shuttles_.back());
    shuttles_.pop_back();
  }
  if (note.copy == Copy::uncached) {
    copy_uncached(room, bulk.source->contiguous_source() + bulk.moved_bytes, piece);
  } else {
    bulk.source->gather(bulk.moved_bytes, {room, piece});
  }
  std::memcpy(record, &note, sizeof note);
  commit(ring_piece, bytes, Urgency::now);
  bulk.moved_bytes += piece;
  if (bulk.bytes_left() == 0) body_end_poll_count_ = engine_.poll_count();
  return Push::piece;
}

void ShmLink::on_piece(ConstBytes payload) {
  ConstBytes data = payload.subspan(std::min(payload.size(), first_line_bytes));
  const auto note = take<PieceNote>(payload);
  if (note.shuttle.ring != no_ring) {
    const Shuttle shuttle{note.shuttle.ring, note.shuttle.index, !note.shuttle.in_own_inbox};
    if (shuttle.ring > no_ring || shuttle.index >= shuttles_per_ring || note.bytes > max_piece_bytes ||
        (!shuttle.in_own_inbox && !inbox_))
      fail(Errc::protocol, "it sent a buffer that it lacks");
    data = {data_of(shuttle), note.bytes};
    if (shuttle.ring == (shuttle.in_own_inbox ? opposite_index_ : ring_index_)) shuttles_.push_back(shuttle);
  }
  Transport& transport = commons_.transport;
  IncomingBulk& bulk = transport.awaiting_piece(peer_, note.number, note.offset, data.size());
  bulk.sink->scatter(note.offset, data);
  const std::size_t size = data.size() == bulk.bytes_left() ? bulk.size : 0;
  transport.add_piece(peer_, bulk, data.size());
  time_body(size, note.copy);
}

bool ShmLink::start_fetch(IncomingBulk& bulk, bool is_mutual) {
  const std::byte* sink = bulk.sink->contiguous_sink();
  if (!sink || bulk.size < min_timed_bytes || pages_alias(sink, bulk.key.address) || !direct_.works())
    return false;
  const Choice choice = choice_in(bulk.key);
  const bool prefers_pieces =
      choice == sender_chose_pieces ||
      (choice == receiver_chooses && way_to_receive(size_class(bulk.size)) != Copy::direct);
  // A sender that has not polled since its offer is probably computing, and pieces would wait for it.
  if (prefers_pieces &&
      (inbox_->polls.load(std::memory_order_relaxed) << choice_bits | choice) != bulk.key.detail)
    return false;
  bulk.stage = alone;
  // In an exchange the sender has its own copying to do, and one system call is cheaper than two.
  if (is_mutual || bulk.size < min_shared_copy_bytes) return true;
  if (const std::optional<Invitation> invitation = commons_.shared_copies.open(bulk)) {
    bulk.stage = shared;
    notify(help_wanted, *invitation);
  }
  return true;
}

Fetch ShmLink::fetch(IncomingBulk& bulk, bool is_mutual) {
  if (bulk.stage == not_begun && !start_fetch(bulk, is_mutual)) return Fetch::impossible;
  const Fetch step = bulk.stage == shared ? direct_.fetch_shared(bulk, commons_.shared_copies.of(bulk))
                                          : direct_.fetch(bulk);
  if (step == Fetch::whole && choice_in(bulk.key) != no_ring_to_use) time_body(bulk.size, Copy::direct);
  return step;
}

void ShmLink::time_body(std::size_t size, Copy way) {
  if (size < min_timed_bytes || way >= Copy::untimed || opposite_index_ == no_ring) return;
  Timing& times = timing();
  const std::int64_t now_ns = monotonic_ns();
  const auto cost_ns = static_cast<float>(now_ns - std::exchange(times.last_end_ns, now_ns));
  const std::size_t index = size_class(size);
  SizeTiming& own = times.sizes[index];
  if (index >= first_long_class)
    own.choice.start_like(times.sizes[std::exchange(times.last_long_class, index)].choice);
  // Bodies often come in twos, of which the first bears all the waiting.
  const float ns_per_byte = cost_ns / static_cast<float>(size);
  const float mean_of_two = (ns_per_byte + std::exchange(own.last_ns_per_byte, ns_per_byte)) / 2;
  // The first body in a new way finds the caches as the old way left them.
  own.bodies_to_skip = std::exchange(own.last_way, way) == way ? std::max(own.bodies_to_skip - 1, 0) : 2;
  if (own.bodies_to_follow > 0) {
    --own.bodies_to_follow;
  } else if (own.bodies_to_skip == 0) {
    own.choice.record(way, mean_of_two, direct_.works());
  }
  const Copy next = way_to_receive(index);
  if (leads()) own.led = next;
  std::atomic<Copy>& wanted = commons_.inbox.rings[opposite_index_].wanted_copy[index];
  if (wanted.load(std::memory_order_relaxed) != next) wanted.store(next, std::memory_order_relaxed);
}

}  // namespace weft::shm
