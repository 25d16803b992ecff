// Sends and receives, blocking, non-blocking and persistent. A ready send is a standard one.
#include "api/mpi/message.hpp"

#include "api/mpi/buffered.hpp"
#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

[[gnu::noinline]] void send_and_wait(Comm& comm, Address to, Buffer data, SendMode mode) {
  const Ref<const Datatype> in_use(data.layout);
  const Ref<Comm> comm_in_use(&comm);
  Transfer transfer;
  process().pml.start_send(transfer, to.peer, to.envelope, data, mode);
  await(transfer, WaitNote::Kind::send, comm, to);
  check_transfer(transfer);
}

[[gnu::noinline]] MPI_Request start_send_request(Comm& comm, Address to, Buffer data, SendMode mode) {
  return start_request(comm, to, data, false, [&](Transfer& transfer) {
    process().pml.start_send(transfer, to.peer, to.envelope, data, mode);
  });
}

int blocking_send(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm handle,
                  SendMode mode, CallName call = {}) {
  const auto body = [&](Comm& comm) {
    const Buffer data = buffer_of(buf, count, datatype);
    const Address to = address_to(comm, dest, tag);
    if (!sent_at_once(to, data, mode)) send_and_wait(comm, to, data, mode);
  };
  return guarded(comms, handle, body, call);
}

int nonblocking_send(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm handle, MPI_Request* request, SendMode mode, CallName call = {}) {
  const auto body = [&](Comm& comm) {
    const Buffer data = buffer_of(buf, count, datatype);
    const Address to = address_to(comm, dest, tag);
    check_pointer("request", request);
    *request = sent_at_once(to, data, mode) ? add_done_request() : start_send_request(comm, to, data, mode);
  };
  return guarded(comms, handle, body, call);
}

int blocking_receive(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm handle,
                     MPI_Status* status, CallName call = {}) {
  const auto body = [&](Comm& comm) {
    const Buffer data = buffer_of(buf, count, datatype);
    const Address from = address_from(comm, source, tag);
    check_status(status);
    if (from.is_null) return set_null_status(status);
    const Ref<const Datatype> in_use(data.layout);
    const Ref<Comm> comm_in_use(&comm);  // another thread may free it meanwhile
    Transfer transfer;
    process().pml.start_receive(transfer, from.peer, from.envelope, data);
    await(transfer, WaitNote::Kind::receive, comm, from);
    set_received_status(status, transfer);
    check_receive(transfer, comm);
  };
  return guarded(comms, handle, body, call);
}

int nonblocking_receive(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                        MPI_Comm handle, MPI_Request* request, CallName call = {}) {
  const auto body = [&](Comm& comm) {
    const Buffer data = buffer_of(buf, count, datatype);
    const Address from = address_from(comm, source, tag);
    check_pointer("request", request);
    const auto start = [&](Transfer& transfer) {
      process().pml.start_receive(transfer, from.peer, from.envelope, data);
    };
    *request =
        from.is_null ? requests.add(null_receive_request) : start_request(comm, from, data, true, start);
  };
  return guarded(comms, handle, body, call);
}

enum class OnStart : std::uint8_t { send, synchronous_send, buffered_send, receive };

// A transfer that is never started counts as done, which serves buffered sends and MPI_PROC_NULL.
class PersistentRequest final : public TransferRequest {
 public:
  PersistentRequest(Comm& comm, const Address& address, const Buffer& data, OnStart on_start)
      : TransferRequest(comm, address, data, on_start == OnStart::receive, true),
        address_(address),
        data_(data),
        on_start_(on_start) {}

  void start() override {
    if (address_.is_null) return;
    Pml& pml = process().pml;
    switch (on_start_) {
      case OnStart::receive: return pml.start_receive(transfer, address_.peer, address_.envelope, data_);
      case OnStart::buffered_send: return send_buffered(comm(), address_, data_);
      case OnStart::send:
        // If the transfer still says that the last start went well, a send that leaves at once can leave it
        // so.
        if (transfer.peer() != Peer::none && transfer.result() == Errc::ok && !transfer.cancelled() &&
            !comm().is_revoked() && sent_at_once(address_, data_))
          return;
        return pml.start_send(transfer, address_.peer, address_.envelope, data_);
      case OnStart::synchronous_send:
        return pml.start_send(transfer, address_.peer, address_.envelope, data_, SendMode::synchronous);
    }
  }

  void outcome(MPI_Status& status) override {
    if (address_.is_null) return set_null_status(&status);
    TransferRequest::outcome(status);
  }

 private:
  Address address_;
  Buffer data_;
  OnStart on_start_;
};

int make_persistent(const void* buf, MPI_Count count, MPI_Datatype datatype, int rank, int tag,
                    MPI_Comm handle, MPI_Request* request, OnStart on_start, CallName call = {}) {
  const auto body = [&](Comm& comm) {
    const Buffer data = buffer_of(buf, count, datatype);
    const Address address =
        on_start == OnStart::receive ? address_from(comm, rank, tag) : address_to(comm, rank, tag);
    check_pointer("request", request);
    *request = add_request(std::make_unique<PersistentRequest>(comm, address, data, on_start));
  };
  return guarded(comms, handle, body, call);
}

}  // namespace

void fail_transfer(const Transfer& transfer) {
  if (transfer.result() == Errc::revoked) throw revocation();
  if (transfer.result() != Errc::truncated) throw process().transport.failure(transfer.peer());
  fail(MPI_ERR_TRUNCATE,
       "message truncated: rank %d sent %zu bytes with tag %d, but count and datatype leave room for %zu",
       transfer.envelope().source, transfer.message_bytes(), transfer.envelope().tag,
       transfer.received_bytes());
}

void fail_stalled(const Comm& comm) { throw process().transport.failure(comm.unacknowledged_sender()); }

void abort_in_wait(const std::exception& error) { Process::abort(process().engine.call_name(), error); }

void TransferRequest::outcome(MPI_Status& status) {
  if (transfer.cancelled()) return set_empty_status(&status, true);
  if (receives) set_received_status(&status, transfer);
  check_transfer(transfer);
}

void TransferRequest::cancel() {
  if (!transfer.done()) process().pml.cancel(transfer);
}

WaitNote TransferRequest::note() const {
  return note_of(receives ? WaitNote::Kind::receive : WaitNote::Kind::send, comm(), peer_, tag_);
}

#define WEFT_SEND_PARAMETERS \
  const void *buf, Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm
#define WEFT_SEND_ARGUMENTS buf, count, datatype, dest, tag, comm
#define WEFT_SEND_MODE(Send, Isend, mode, on_start)                                                    \
  WEFT_MPI_COUNTED(Send, (WEFT_SEND_PARAMETERS), { return blocking_send(WEFT_SEND_ARGUMENTS, mode); }) \
  WEFT_MPI_COUNTED(Isend, (WEFT_SEND_PARAMETERS, MPI_Request * request),                               \
                   { return nonblocking_send(WEFT_SEND_ARGUMENTS, request, mode); })                   \
  WEFT_MPI_COUNTED(Send##_init, (WEFT_SEND_PARAMETERS, MPI_Request * request),                         \
                   { return make_persistent(WEFT_SEND_ARGUMENTS, request, on_start); })

namespace int_counts {
WEFT_MPI_FAST(Send)
WEFT_MPI_FAST(Isend)
WEFT_MPI_FAST(Recv)
WEFT_MPI_FAST(Irecv)
}  // namespace int_counts

WEFT_SEND_MODE(Send, Isend, SendMode::standard, OnStart::send)
WEFT_SEND_MODE(Rsend, Irsend, SendMode::standard, OnStart::send)
WEFT_SEND_MODE(Ssend, Issend, SendMode::synchronous, OnStart::synchronous_send)

WEFT_MPI_COUNTED(Bsend, (WEFT_SEND_PARAMETERS), {
  return guarded(comms, comm, [&](Comm& found) {
    send_buffered(found, address_to(found, dest, tag), buffer_of(buf, count, datatype));
  });
})

WEFT_MPI_COUNTED(Ibsend, (WEFT_SEND_PARAMETERS, MPI_Request* request), {
  return guarded(comms, comm, [&](Comm& found) {
    check_pointer("request", request);
    send_buffered(found, address_to(found, dest, tag), buffer_of(buf, count, datatype));
    *request = add_done_request();
  });
})

WEFT_MPI_COUNTED(Bsend_init, (WEFT_SEND_PARAMETERS, MPI_Request* request),
                 { return make_persistent(WEFT_SEND_ARGUMENTS, request, OnStart::buffered_send); })

WEFT_MPI_COUNTED(Recv,
                 (void* buf, Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                  MPI_Status* status),
                 { return blocking_receive(buf, count, datatype, source, tag, comm, status); })

WEFT_MPI_COUNTED(Irecv,
                 (void* buf, Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                  MPI_Request* request),
                 { return nonblocking_receive(buf, count, datatype, source, tag, comm, request); })

WEFT_MPI_COUNTED(Recv_init,
                 (void* buf, Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                  MPI_Request* request),
                 {
                   return make_persistent(buf, count, datatype, source, tag, comm, request, OnStart::receive);
                 })

}  // namespace weft::mpi
