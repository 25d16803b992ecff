// The sender's side of both protocols.
#include <array>

#include "pml/pml.hpp"

namespace weft {
namespace {

// A short message as one run of bytes.
class PackedData {
 public:
  explicit PackedData(const Buffer& data) : bytes(data.base, data.size) {
    if (!data.layout || data.size == 0) return;
    data.read(0, {room_.data(), data.size});
    bytes = {room_.data(), data.size};
  }

  ConstBytes bytes;

 private:
  std::array<std::byte, pml_wire::max_small_bytes> room_;
};

}  // namespace

bool Pml::suits_message(Peer to, std::size_t size) {
  return size <= short_message_bytes ||
         (size <= pml_wire::max_small_bytes && !transport_.link(to).prefers_bulk);
}

bool Pml::try_send_carefully(Peer to, Envelope envelope, const Buffer& data) {
  if (!suits_message(to, data.size) || !post_small(to, envelope, data)) return false;
  if (profiling_) engine().profile()->add_transfer(to, data.size);
  return true;
}

void Pml::start_send(Transfer& transfer, Peer to, const Envelope& envelope, const Buffer& data,
                     SendMode mode) {
  transfer.begin(Transfer::Stage::moving, to, envelope, data);
  transfer.message_bytes_ = data.size;
  transfer.synchronous_ = mode == SendMode::synchronous;
  if (profiling_) engine().profile()->add_transfer(to, data.size);
  if (transport_.failed(to)) return transfer.finish(Errc::peer_failed);
  if (backlogs_.empty() || !backlogs_.contains(to)) {
    if (launch(transfer, purses_[to].credit)) return;
    const pml_wire::Credit wish{static_cast<std::uint32_t>(std::exchange(purses_[to].credit, 0)), true};
    transport_.send(to, pml_wire::credit_returned, bytes_of(wish));
  }
  transfer.stage_ = Transfer::Stage::queued;
  backlogs_[to].sends.push(transfer);
  transport_.poll_soon();
}

// Returns false, having done nothing, for a small message that had better wait for credit: a burst of them
// would take three messages each as offers.
bool Pml::launch(Transfer& send, std::int32_t& credit) {
  using enum pml_wire::Offered;
  const Peer to = send.peer_;
  const std::size_t size = send.buffer_.size;
  const bool is_small = size <= pml_wire::max_small_bytes;
  const bool is_long = !is_small && size > transport_.link(to).eager_bytes;
  const bool is_paid = !is_long && credit >= credit_for(size);
  if (is_small && !is_paid && !purses_[to].denied) return false;

  send.stage_ = Transfer::Stage::moving;
  if (is_revoked(send.key.context)) {
    send.finish(Errc::revoked);
  } else if (is_long || (send.synchronous_ && !(is_small && is_paid))) {
    offer(send, for_match);
  } else if (!is_paid) {
    offer(send, for_credit);
  } else {
    credit -= credit_for(size);
    if (send.synchronous_) {
      offer(send, with_data);
    } else if (suits_message(to, size)) {
      transport_.send(to, pml_wire::eager, bytes_of(send.key), PackedData(send.buffer_).bytes);
      transport_.follow(to, send);
    } else {
      transport_.send_bulk(to, pml_wire::eager, bytes_of(send.key), send, size);
    }
  }
  return true;
}

void Pml::offer(Transfer& send, pml_wire::Offered how) {
  const bool with_data = how == pml_wire::Offered::with_data;
  std::array<std::byte, max_header_bytes> header;
  constexpr std::size_t lead_bytes = sizeof(Envelope) + sizeof how;
  send.key.store_to(header.data());
  header[sizeof(Envelope)] = static_cast<std::byte>(how);
  const std::size_t data_bytes = with_data ? send.buffer_.size : 0;
  if (data_bytes != 0) send.buffer_.read(0, {&header[lead_bytes], data_bytes});
  send.stage_ = Transfer::Stage::offered;
  send.number_ = transport_.offer(send.peer_, pml_wire::offer, {header.data(), lead_bytes + data_bytes}, send,
                                  send.buffer_.size - data_bytes);
}

void Pml::withdraw(Transfer& send, Errc reason) {
  const pml_wire::Withdrawal withdrawal{static_cast<BulkNumber>(send.number_), reason == Errc::revoked};
  transport_.send(send.peer_, pml_wire::withdraw, bytes_of(withdrawal));
}

void Pml::on_credit(Peer from, ConstBytes message) {
  const auto given = take<pml_wire::Credit>(message);
  const auto waiting = backlogs_.find(from);
  std::int32_t& credit = waiting == backlogs_.end() ? purses_[from].credit : waiting->second.credit;
  if (given.bytes > static_cast<std::uint32_t>(INT32_MAX - credit))
    fail(Errc::protocol, "it gave too much credit");
  credit += static_cast<std::int32_t>(given.bytes);
  purses_[from].denied = given.is_dialogue && credit < credit_for(pml_wire::max_small_bytes);
  if (waiting == backlogs_.end()) return;

  // A send that ends may have its owner start another, which joins the backlog.
  Backlog& backlog = waiting->second;
  while (QueueEntry* first = backlog.sends.pop()) {
    if (launch(Transfer::of(*first), backlog.credit)) continue;
    backlog.sends.push_front(*first);
    if (!given.is_dialogue) return;
    const pml_wire::Credit wish{static_cast<std::uint32_t>(std::exchange(backlog.credit, 0)), true};
    return transport_.send(from, pml_wire::credit_returned, bytes_of(wish));
  }
  purses_[from].credit = backlog.credit;
  backlogs_.erase(from);
}

void Pml::on_credit_recalled(Peer from, ConstBytes) {
  const pml_wire::Credit all{static_cast<std::uint32_t>(std::exchange(purses_[from].credit, 0)), false};
  transport_.send(from, pml_wire::credit_returned, bytes_of(all));
}

}  // namespace weft
