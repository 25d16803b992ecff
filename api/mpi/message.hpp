// What all sends and receives share: their checked arguments, their requests and their outcome.
#pragma once

#include "api/mpi/comm/comm.hpp"
#include "api/mpi/datatype/types.hpp"
#include "api/mpi/request.hpp"
#include "api/mpi/status.hpp"

namespace weft::mpi {

// The other end of a send, receive or probe.
struct Address {
  Envelope envelope;
  Peer peer;     // none for any source
  bool is_null;  // MPI_PROC_NULL
  bool is_revoked = false;
};

inline Address address_to(const Comm& comm, int dest, int tag, const char* tag_name = "tag") {
  check_tag(tag_name, tag);
  if (static_cast<unsigned>(dest) < comm.reachable_ranks) [[likely]]
    return {{comm.context, comm.rank, tag}, comm.peers->peer(dest), false};
  comm.require_open();
  if (check_target("dest", dest, comm.peers->size()))
    return {{comm.context, comm.rank, tag}, comm.peers->peer(dest), false, true};
  return {{comm.context, comm.rank, tag}, Peer::none, true};
}

inline Address address_from(const Comm& comm, int source, int tag, const char* tag_name = "tag") {
  if (tag < 0) {
    if (tag != MPI_ANY_TAG) fail_range(MPI_ERR_TAG, tag_name, tag, 0, tag_upper_bound, ", or MPI_ANY_TAG");
    tag = any_tag;
  }
  if (static_cast<unsigned>(source) < comm.reachable_ranks) [[likely]]
    return {{comm.context, source, tag}, comm.peers->peer(source), false};
  comm.require_open();
  if (source >= 0 && source < comm.peers->size())
    return {{comm.context, source, tag}, comm.peers->peer(source), false, true};
  if (source != MPI_ANY_SOURCE && source != MPI_PROC_NULL) {
    fail_range(MPI_ERR_RANK, "source", source, 0, comm.peers->size() - 1,
               ", MPI_ANY_SOURCE or MPI_PROC_NULL");
  }
  return {{comm.context, any_source, tag}, Peer::none, source == MPI_PROC_NULL};
}

inline WaitNote note_of(WaitNote::Kind kind, const Comm& comm, Peer peer, int tag) {
  return {kind, peer, tag, comm.context, comm.name.empty() ? nullptr : comm.name.c_str(), comm.size()};
}

// Returns false if the send needs a Transfer.
inline bool sent_at_once(const Address& to, const Buffer& data, SendMode mode = SendMode::standard) {
  return to.is_null ||
         (mode == SendMode::standard && !to.is_revoked && process().pml.try_send(to.peer, to.envelope, data));
}

[[noreturn, gnu::cold, gnu::noinline]] void fail_transfer(const Transfer& transfer);

inline void check_transfer(const Transfer& transfer) {
  if (transfer.result() != Errc::ok) [[unlikely]]
    fail_transfer(transfer);
}

// The loss of any sender stalls a receive from any source that has not been matched, until it is
// acknowledged.
inline bool is_stalled(const Transfer& transfer, const Comm& comm) {
  return transfer.peer() == Peer::none && !transfer.done() && comm.unacknowledged_sender() != Peer::none;
}

// For a receive that the program cannot cancel, and that is cancelled only by this.
inline bool done_or_given_up(Transfer& transfer, const Comm& comm) {
  if (is_stalled(transfer, comm)) [[unlikely]]
    process().pml.cancel(transfer);
  return transfer.done();
}

[[noreturn, gnu::cold, gnu::noinline]] void fail_stalled(const Comm& comm);

inline void check_receive(const Transfer& transfer, const Comm& comm) {
  if (transfer.cancelled()) [[unlikely]]
    fail_stalled(comm);
  check_transfer(transfer);
}

inline void set_null_status(MPI_Status* status) { set_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0); }

inline void set_empty_status(MPI_Status* status, bool cancelled = false) {
  set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, cancelled);
}

inline void set_received_status(MPI_Status* status, const Transfer& transfer) {
  set_status(status, transfer.envelope().source, transfer.envelope().tag, transfer.received_bytes());
}

// A copy of some data as plain bytes.
class PackedCopy {
 public:
  PackedCopy() = default;
  explicit PackedCopy(const Buffer& data) : bytes_(new std::byte[data.size]), size_(data.size) {
    data.read(0, {bytes_.get(), size_});
  }

  Buffer buffer() const { return Buffer::of(bytes_.get(), size_); }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t size_ = 0;
};

// A request for one send or receive.
class TransferRequest : public Request {
 public:
  TransferRequest(Comm& comm, const Address& address, const Buffer& data, bool receives, bool persistent)
      : Request(&comm, persistent),
        receives(receives),
        peer_(address.peer),
        tag_(address.envelope.tag),
        layout_(data.layout) {
    kind = persistent ? Kind::persistent_transfer : Kind::transfer;
  }

  bool done() final { return transfer.done(); }
  void outcome(MPI_Status& status) override;
  void cancel() final;
  WaitNote note() const final;

  Comm& comm() const { return static_cast<Comm&>(*scope); }

  const bool receives;

 private:
  Peer peer_;
  int tag_;
  Ref<const Datatype> layout_;

 public:
  Transfer transfer;
};

// One that is used once. Its memory is kept for the next.
class PooledRequest final : public TransferRequest {
 public:
  PooledRequest(Comm& comm, const Address& address, const Buffer& data, bool receives)
      : TransferRequest(comm, address, data, receives, false) {}

  static void* operator new(std::size_t bytes) {
    if (!spare_) [[unlikely]]
      return ::operator new(bytes);
    return std::exchange(spare_, spare_->next);
  }
  static void operator delete(void* memory) { spare_ = new (memory) Spare{spare_}; }

 private:
  struct Spare {
    Spare* next;
  };
  static inline Spare* spare_ = nullptr;
};

static_assert(sizeof(PooledRequest) <= 200,
              "with its handle and malloc's share, a request may cost 256 bytes");

// Gives the program a request and runs start(transfer).
template <class Start>
inline MPI_Request start_request(Comm& comm, const Address& address, const Buffer& data, bool receives,
                                 Start&& start) {
  auto* request = new PooledRequest(comm, address, data, receives);
  const MPI_Request handle = requests.add(request);
  start(request->transfer);
  return handle;
}

// The layers below still point at a transfer that is not done, so an error from the engine cannot be
// returned.
[[noreturn, gnu::cold, gnu::noinline]] void abort_in_wait(const std::exception& error);

// Waits for a transfer on the caller's stack. The caller holds a reference to `comm`.
inline void await(Transfer& transfer, WaitNote::Kind kind, Comm& comm, const Address& address) {
  if (transfer.done()) return;
  try {
    process().engine.wait([&] { return done_or_given_up(transfer, comm); },
                          note_of(kind, comm, address.peer, address.envelope.tag));
  } catch (const std::exception& error) {
    abort_in_wait(error);
  }
}

}  // namespace weft::mpi
