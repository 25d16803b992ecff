#pragma once

#include "datatype/buffer.hpp"
#include "pml/envelope.hpp"
#include "pml/queue_table.hpp"
#include "transport/message.hpp"

namespace weft {

// One send or receive. Its owner keeps it, its buffer and the buffer's layout in place until it is done, and
// may then use it again.
class Transfer final : private Source, private Sink, private QueueEntry {
 public:
  Transfer() = default;
  Transfer(const Transfer&) = delete;

  bool done() const { return stage_ == Stage::done; }

  // These hold once it is done.
  Errc result() const { return result_; }  // ok, truncated, peer_failed or revoked
  bool cancelled() const { return cancelled_; }
  Peer peer() const { return peer_; }
  const Envelope& envelope() const { return key; }  // of the message, for a receive
  std::size_t message_bytes() const { return message_bytes_; }
  std::size_t received_bytes() const { return message_bytes_ < buffer_.size ? message_bytes_ : buffer_.size; }

  // If set, this runs when the transfer becomes done, perhaps before the call that starts it returns, and
  // under the rules for a transport handler. It may destroy the transfer.
  void (*on_done)(Transfer& transfer) = nullptr;
  void* owner = nullptr;

 private:
  friend class Pml;
  friend class Matcher;

  enum class Stage : std::uint8_t {
    done,
    queued,   // a send that waits for credit
    offered,  // a send that waits to be matched
    posted,   // a receive that waits to be matched
    moving,   // past cancelling
  };

  static Transfer& of(QueueEntry& entry) { return static_cast<Transfer&>(entry); }
  void begin(Stage stage, Peer peer, const Envelope& envelope, const Buffer& data) {
    key = {envelope.context, envelope.source, envelope.tag};
    buffer_ = {data.base, data.size, data.layout};
    peer_ = peer;
    stage_ = stage;
    cancelled_ = false;
  }
  void finish(Errc result) {
    result_ = result;
    stage_ = Stage::done;
    if (on_done) on_done(*this);
  }
  void finish_unmatched(Errc reason) {
    message_bytes_ = 0;
    cancelled_ = reason == Errc::cancelled;
    finish(cancelled_ ? Errc::ok : reason);
  }

  const std::byte* contiguous_source() const override { return buffer_.layout ? nullptr : buffer_.base; }
  void gather(std::size_t offset, Bytes out) override { buffer_.read(offset, out); }
  void sent(Errc result) override { result == Errc::ok ? finish(result) : finish_unmatched(result); }
  std::byte* contiguous_sink() override { return buffer_.layout || truncated() ? nullptr : buffer_.base; }
  void scatter(std::size_t offset, ConstBytes in) override {
    if (offset + in.size() > buffer_.size) [[unlikely]]
      in = in.first(offset < buffer_.size ? buffer_.size - offset : 0);
    if (!in.empty()) buffer_.write(offset, in);
  }
  void received(Errc result) override {
    finish(result == Errc::ok && truncated() ? Errc::truncated : result);
  }
  bool truncated() const { return message_bytes_ > buffer_.size; }

  Buffer buffer_;
  std::size_t message_bytes_ = 0;
  std::uint64_t number_ = 0;  // a receive's place in posting order, or the number of a send's offer
  Peer peer_ = Peer::none;
  Errc result_ = Errc::ok;
  Stage stage_ = Stage::done;
  bool synchronous_ = false;
  bool cancelled_ = false;
};

}  // namespace weft
