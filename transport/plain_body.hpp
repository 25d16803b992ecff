// Bodies that lie in one piece, live on the heap, and delete themselves when the transport is
// done.
#pragma once

#include <utility>

#include "transport/message.hpp"

namespace weft {

// `on_sent` is void (Errc).
template <class OnSent>
Source& make_source(const std::byte* data, OnSent on_sent) {
  struct PlainSource final : Source {
    PlainSource(const std::byte* bytes, OnSent action) : data(bytes), on_sent(std::move(action)) {}
    const std::byte* contiguous_source() const override { return data; }
    void gather(std::size_t offset, Bytes out) override { copy_bytes(out.data(), data + offset, out.size()); }
    void sent(Errc result) override {
      on_sent(result);
      delete this;
    }
    const std::byte* data;
    OnSent on_sent;
  };
  return *new PlainSource(data, std::move(on_sent));
}

// `on_received` is void (Errc).
template <class OnReceived>
Sink* make_sink(std::byte* data, OnReceived on_received) {
  struct PlainSink final : Sink {
    PlainSink(std::byte* bytes, OnReceived action) : data(bytes), on_received(std::move(action)) {}
    std::byte* contiguous_sink() override { return data; }
    void scatter(std::size_t offset, ConstBytes in) override {
      copy_bytes(data + offset, in.data(), in.size());
    }
    void received(Errc result) override {
      on_received(result);
      delete this;
    }
    std::byte* data;
    OnReceived on_received;
  };
  return new PlainSink(data, std::move(on_received));
}

}  // namespace weft
