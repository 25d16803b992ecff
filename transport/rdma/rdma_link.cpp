// Packets and credits.
#include "transport/rdma/rdma_link.hpp"

#include "transport/tcp/frames.hpp"

namespace weft::rdma {
namespace {

using CreditWord = std::uint32_t;
using tcp::FrameWord;

}  // namespace

QueuePair& RdmaLink::create_pair(Card& card, const Port& port, std::uint32_t id) {
  card_ = &card;
  pair_ = std::make_unique<QueuePair>(card, port, id);
  return *pair_;
}

void RdmaLink::open(const Terms& theirs) {
  theirs_ = theirs;
  credits_ = theirs.window;
  open_ = reaches_memory = true;
  pair_->shorten_rnr_wait();
}

void RdmaLink::abandon() {
  open_ = false;
  pair_.reset();
  if (packet_) card_->return_slot(std::exchange(packet_, nullptr));
  notices_.clear();
}

std::byte* RdmaLink::reserve(std::size_t bytes) {
  if (packet_ && packet_bytes_ + sizeof(FrameWord) + bytes > slot_bytes) {
    seal_packet();
    enlist_as_writer();
  }
  if (!packet_) {
    if (!open_ || credits_ == 0 || !start_packet()) return nullptr;
    --credits_;
  }
  return packet_ + packet_bytes_ + sizeof(FrameWord);
}

void RdmaLink::commit(Kind kind, std::size_t bytes, Urgency urgency) {
  const FrameWord word = tcp::frame_word(kind, bytes);
  std::memcpy(packet_ + packet_bytes_, &word, sizeof word);
  packet_bytes_ += sizeof word + bytes;
  if (urgency != Urgency::now || commons_.polling) return enlist_as_writer();
  seal_packet();
  pair_->post();
  if (pair_->post_error() != 0) enlist_as_writer();
}

// The room that this finds in the send queue stays the packet's, since other work leaves one place free.
bool RdmaLink::start_packet() {
  if (!pair_->has_room(1) || !(packet_ = card_->take_slot())) return false;
  packet_bytes_ = sizeof(CreditWord);
  return true;
}

void RdmaLink::seal_packet() {
  if (!packet_) return;
  const CreditWord returned = std::exchange(owed_, 0);
  std::memcpy(packet_, &returned, sizeof returned);
  pair_->add(IBV_WR_SEND, card_->slots().entry(packet_, packet_bytes_), {Work::Type::packet, packet_});
  packet_ = nullptr;
}

void RdmaLink::enlist_as_writer() {
  if (!std::exchange(is_writer_, true)) commons_.writers.push_back(this);
}

bool RdmaLink::retire_as_writer() {
  is_writer_ = open_ && (packet_ || pair_->has_chain() || !notices_.empty() || owes_credits());
  return !is_writer_;
}

void RdmaLink::notify(NoticeKind kind, const Notice& notice) {
  notices_.emplace_back(kind, notice);
  enlist_as_writer();
}

bool RdmaLink::flush() {
  if (!open_) return false;
  bool moved = false;
  std::size_t told = 0;
  for (; told < notices_.size(); ++told) {
    std::byte* room = reserve(sizeof(Notice));
    if (!room) break;
    std::memcpy(room, &notices_[told].second, sizeof(Notice));
    commit(notices_[told].first, sizeof(Notice), Urgency::soon);
  }
  notices_.erase(notices_.begin(), notices_.begin() + static_cast<std::ptrdiff_t>(told));
  if (!packet_ && owes_credits()) start_packet();
  seal_packet();
  moved |= pair_->has_chain();
  pair_->post();
  check_verb(pair_->post_error(), "post to its queue pair");
  return moved;
}

void RdmaLink::on_packet(ConstBytes packet) {
  const auto returned = take<CreditWord>(packet);
  if (returned > theirs_.window - credits_) fail(Errc::protocol, "it returned credits that it never had");
  credits_ += returned;
  if (packet.empty()) return;
  while (!packet.empty() && open_) {
    const auto word = take<FrameWord>(packet);
    const auto kind = static_cast<Kind>(word);
    if (word >> 8 > packet.size()) fail(Errc::protocol, "it sent a frame longer than its packet");
    const ConstBytes frame = packet.first(word >> 8);
    packet = packet.subspan(frame.size());
    kind < first_kind::link ? commons_.transport.deliver(peer_, kind, frame) : on_notice(kind, frame);
  }
  ++owed_;
  if (open_ && owes_credits()) enlist_as_writer();
}

void RdmaLink::on_notice(Kind kind, ConstBytes frame) {
  const auto notice = take<Notice>(frame);
  if (kind == key_wanted) {
    on_key_wanted(notice);
  } else if (kind == key) {
    if (notice.address != 0)
      keys_.add(notice.region, {notice.offset, notice.offset + notice.size},
                {notice.address, notice.remote_key});
  } else {
    fail(Errc::protocol, "it sent a notice of kind %d out of turn", kind);
  }
}

void RdmaLink::on_work_done(const ibv_wc& completion) {
  for (Work work; pair_ && pair_->retire(completion, work);) {
    if (work.type == Work::Type::pull) work.bulk->moved_bytes += work.bytes;
    if (work.type == Work::Type::direct_put || work.type == Work::Type::direct_fetch)
      commons_.memory.finish_direct(peer_);
  }
}

}  // namespace weft::rdma
