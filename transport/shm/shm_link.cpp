// Messages to a peer, in cells or in a ring.
#include "transport/shm/shm_link.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "runtime/system.hpp"

namespace weft::shm {
namespace {

// A sender is busy once it has sent this many cache lines in cells, or has its share of them.
constexpr std::size_t lines_to_earn_ring = 64;
constexpr std::size_t burst_lead_bytes = 8 * cache_line_bytes;

PeerName own_name(const Transport& transport) { return transport.job().peers().name_of(transport.self()); }

}  // namespace

ShmLink::ShmLink(Commons& commons, Peer peer)
    : engine_(commons.transport.engine()),
      commons_(commons),
      peer_(peer),
      cells_(own_name(commons.transport)) {
  prefers_bulk = true;
}

void ShmLink::attach(PeerMapping inbox, Fd doorbell) {
  inbox_ = reinterpret_cast<Inbox*>(inbox.data);
  mapping_ = std::move(inbox);
  doorbell_ = std::move(doorbell);
  direct_.attach(*inbox_, commons_.transport.settings().cross_memory_attach);
}

std::byte* ShmLink::reserve(std::size_t bytes) {
  if (!ring_) [[unlikely]]
    return reserve_without_ring(bytes);
  next_position_ = position_after(position_, bytes);
  if (next_position_ > room_to_) [[unlikely]] {
    room_to_ = ring_->read_to.load(std::memory_order_acquire) + ring_bytes;
    if (next_position_ > room_to_) return nullptr;
  }
  return ring_->at(position_) + sizeof(Header);
}

std::byte* ShmLink::reserve_without_ring(std::size_t bytes) {
  if (!inbox_) return nullptr;
  lines_without_ring_ += 1 + bytes / cache_line_bytes;
  const bool is_busy = lines_without_ring_ >= lines_to_earn_ring || cells_.nearly_has_share(*inbox_);
  return is_busy && take_ring() ? reserve(bytes) : cells_.reserve(*inbox_);
}

void ShmLink::commit(Kind kind, std::size_t bytes, Urgency urgency) {
  if (!ring_) [[unlikely]] {
    cells_.commit(*inbox_, kind, bytes);
    return wake();
  }
  if (next_position_ < stale_payload_to_ || bytes > first_line_bytes) {
    // The reader looks there next, and old data might by chance look like the header that it expects.
    const auto next = ring_->header_at(next_position_);
    if (Header{next.load(std::memory_order_relaxed)}.is_at(next_position_))
      next.store(0, std::memory_order_relaxed);
    if (bytes > first_line_bytes) stale_payload_to_ = next_position_ + ring_bytes;
  }
  ring_->header_at(position_).store(Header::make(position_, kind, bytes).word, std::memory_order_release);
  position_ = next_position_;
  if (inbox_->asleep.load(std::memory_order_relaxed)) [[unlikely]]
    ring_doorbell();
  if (kind < first_kind::link && urgency != Urgency::with_next) prefetch_for_next(bytes);
}

// Lines that the reader has read are in its cache, and taking them back is half the cost of a message. The
// next is likely as long as the last. Its first line is left, since the reader is about to poll it.
inline void ShmLink::prefetch_for_next(std::size_t bytes) {
  if (bytes > first_line_bytes) {
    const std::uint64_t start = position_ + cache_line_bytes;
    if (start < room_to_)
      prepare_to_fill(ring_->at(position_) + cache_line_bytes,
                      std::min(bytes - first_line_bytes, room_to_ - start));
  } else if (!posted_in_this_poll()) {
    burst_poll_count_ = engine_.poll_count();
    burst_length_ = 0;
  } else if (++burst_length_ > 1) {
    prefetch_to_write(ring_->at(position_ + burst_lead_bytes));
  }
}

bool ShmLink::take_ring() {
  std::byte* notice = cells_.reserve(*inbox_);
  if (!notice) return false;
  std::uint32_t taken = inbox_->rings_taken.load(std::memory_order_relaxed);
  do {
    if (std::countr_one(taken) >= static_cast<int>(max_rings)) {
      if (!inbox_->ring_wanted.load(std::memory_order_relaxed)) inbox_->ring_wanted = true;
      return false;
    }
  } while (!inbox_->rings_taken.compare_exchange_weak(taken, taken | (taken + 1)));
  ring_index_ = std::countr_one(taken);
  std::memcpy(notice, &ring_index_, sizeof ring_index_);
  ring_ = &inbox_->rings[ring_index_];
  position_ = ring_->read_to.load(std::memory_order_acquire);
  stale_payload_to_ = position_ == 0 ? 0 : position_ + ring_bytes;
  room_to_ = position_ + ring_bytes;
  cells_.commit(*inbox_, ring_taken, sizeof ring_index_);
  madvise(ring_, offsetof(Ring, shuttles), MADV_POPULATE_WRITE);
  for (std::uint8_t index = 0; index < shuttles_per_ring; ++index)
    shuttles_.push_back({static_cast<std::uint8_t>(ring_index_), index, false});
  return true;
}

// The reader has let go of the ring's shuttles, and its last pieces in them came before the recall.
bool ShmLink::return_ring() {
  if (!cells_.reserve(*inbox_)) return false;
  std::erase_if(shuttles_, [](Shuttle shuttle) { return !shuttle.in_own_inbox; });
  ring_ = nullptr;
  ring_index_ = no_ring;
  lines_without_ring_ = 0;
  must_return_ring_ = false;
  commit(ring_returned, 0, Urgency::now);
  return true;
}

void ShmLink::set_opposite_ring(std::uint32_t index) {
  opposite_index_ = index;
  std::erase_if(shuttles_, [](Shuttle shuttle) { return shuttle.in_own_inbox; });
}

bool ShmLink::recall_opposite_ring() {
  if (!notify(ring_recalled, opposite_index_)) return false;
  set_opposite_ring(no_ring);
  return true;
}

void ShmLink::on_notice(Kind kind, ConstBytes payload) {
  if (kind == ring_piece) return on_piece(payload);
  const bool had_chores = has_chores();
  if (kind == help_wanted) {
    invitations_.push_back(take<Invitation>(payload));
  } else if (kind == ring_recalled && ring_) {
    must_return_ring_ = true;
  } else {
    fail(Errc::protocol, "it sent a notice of kind %d out of turn", kind);
  }
  if (!had_chores) commons_.with_chores.push_back(this);
}

bool ShmLink::do_chores() {
  if (must_return_ring_ && return_ring()) return true;
  for (; !invitations_.empty(); invitations_.erase(invitations_.begin())) {
    const OutgoingBulk* bulk = commons_.transport.lent(peer_, invitations_.front().number);
    if (!bulk || !direct_.works() || !direct_.help(invitations_.front(), *bulk)) continue;
    wake();
    return true;
  }
  return false;
}

// A peer that still lives would otherwise wait for ever for what this rank now drops.
void ShmLink::abandon() {
  must_return_ring_ = false;
  invitations_.clear();
  if (!inbox_) return;
  inbox_->given_up_by = own_name(commons_.transport);
  inbox_->given_up = true;
  wake();
}

bool ShmLink::process_has_ended() const {
  pollfd doorbell{doorbell_.get(), 0, 0};
  return ::poll(&doorbell, 1, 0) == 1;
}

void ShmLink::ring_doorbell() {
  if (inbox_->asleep.exchange(false)) send(doorbell_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace weft::shm
