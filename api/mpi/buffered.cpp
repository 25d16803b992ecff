// An attached buffer serves as an allowance: copies that wait to be sent lie on the heap, and together take
// no more than its size. So it never fragments, and a message needs none of MPI_BSEND_OVERHEAD.
#include "api/mpi/buffered.hpp"

#include <list>

#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

struct BufferedSend {
  Transfer transfer;
  PackedCopy data;
  WaitNote note;
  std::uint64_t number = 0;
  std::shared_ptr<SendBuffer> buffer;  // which so outlives its communicator
  std::list<BufferedSend>::iterator position;
};

}  // namespace

struct SendBuffer {
  bool has_room(std::size_t bytes) const {
    return address == MPI_BUFFER_AUTOMATIC || bytes <= size - used_bytes;
  }
  bool has_sent_first(std::uint64_t count) const {
    return waiting.empty() || waiting.front().number >= count;
  }
  WaitNote note() const { return waiting.empty() ? WaitNote{} : waiting.front().note; }

  void* address = nullptr;
  std::size_t size = 0;
  std::size_t used_bytes = 0;
  std::uint64_t sends_started = 0;
  std::list<BufferedSend> waiting;
};

namespace {

using AttachedBuffer = std::shared_ptr<SendBuffer>;

constinit std::size_t buffered_sends_waiting = 0;

AttachedBuffer& process_buffer() {
  static auto* const attached = new AttachedBuffer;
  return *attached;
}

void forget_buffered_send(Transfer& transfer) {
  auto& send = *static_cast<BufferedSend*>(transfer.owner);
  const AttachedBuffer buffer = send.buffer;
  buffer->used_bytes -= send.data.buffer().size;
  buffer->waiting.erase(send.position);
  --buffered_sends_waiting;
}

class FlushRequest final : public Request {
 public:
  FlushRequest(ErrorScope* scope, const AttachedBuffer& buffer)
      : Request(scope), buffer_(buffer), sends_(buffer ? buffer->sends_started : 0) {}

  bool done() override { return !buffer_ || buffer_->has_sent_first(sends_); }
  WaitNote note() const override { return buffer_ ? buffer_->note() : WaitNote{}; }

 private:
  AttachedBuffer buffer_;
  std::uint64_t sends_;
};

void start_flush(ErrorScope* scope, const AttachedBuffer& attached, MPI_Request* request) {
  check_pointer("request", request);
  *request = add_request(std::make_unique<FlushRequest>(scope, attached));
}

void attach_buffer(AttachedBuffer& attached, void* buffer, MPI_Count size) {
  if (attached) fail(MPI_ERR_BUFFER, "a buffer is already attached: detach it first");
  if (buffer == MPI_BUFFER_AUTOMATIC) size = 0;
  check_range(MPI_ERR_ARG, "size", size, 0);
  if (!buffer && size > 0) fail_null("buffer", MPI_ERR_BUFFER);
  attached = std::make_shared<SendBuffer>();
  attached->address = buffer;
  attached->size = size;
}

template <class Count>
void detach_buffer(AttachedBuffer& attached, void* buffer_addr, Count* size) {
  check_pointer("buffer_addr", buffer_addr);
  check_pointer("size", size);
  const AttachedBuffer detached = std::move(attached);
  flush_buffer(detached);
  *static_cast<void**>(buffer_addr) = detached ? detached->address : nullptr;
  *size = count_or_undefined<Count>(detached ? detached->size : 0);
}

}  // namespace

void flush_buffer(const std::shared_ptr<SendBuffer>& attached) {
  FlushRequest flush(nullptr, attached);
  process().engine.wait([&] { return flush.done(); }, flush.note());
}

void send_buffered(Comm& comm, const Address& to, const Buffer& data) {
  if (to.is_null) return;
  comm.require_unrevoked();
  const AttachedBuffer buffer = comm.send_buffer                            ? comm.send_buffer
                                : comm.session && comm.session->send_buffer ? comm.session->send_buffer
                                                                            : process_buffer();
  if (!buffer) fail(MPI_ERR_BUFFER, "no buffer is attached: call MPI_Buffer_attach first");
  while (!buffer->has_room(data.size)) {
    if (process().engine.poll()) continue;
    fail(MPI_ERR_BUFFER, "the message takes %zu bytes, but only %zu of the attached buffer's %zu are free",
         data.size, buffer->size - buffer->used_bytes, buffer->size);
  }
  if (sent_at_once(to, data)) return;
  if (process().transport.failed(to.peer)) throw process().transport.failure(to.peer);

  PackedCopy copy(data);
  BufferedSend& send = buffer->waiting.emplace_back();
  send.data = std::move(copy);
  send.note = note_of(WaitNote::Kind::send, comm, to.peer, to.envelope.tag);
  send.note.object = nullptr;  // the name may not last
  send.number = buffer->sends_started++;
  send.buffer = buffer;
  send.position = std::prev(buffer->waiting.end());
  send.transfer.owner = &send;
  send.transfer.on_done = forget_buffered_send;
  buffer->used_bytes += data.size;
  ++buffered_sends_waiting;
  process().pml.start_send(send.transfer, to.peer, to.envelope, send.data.buffer());
}

void flush_process_buffer() { flush_buffer(process_buffer()); }

void finish_buffered_sends() {
  flush_process_buffer();
  process().engine.wait([] { return buffered_sends_waiting == 0; });
}

WEFT_MPI_COUNTED(Buffer_attach, (void* buffer, Count size),
                 { return guarded([&] { attach_buffer(process_buffer(), buffer, size); }); })

WEFT_MPI_COUNTED(Buffer_detach, (void* buffer_addr, Count* size),
                 { return guarded([&] { detach_buffer(process_buffer(), buffer_addr, size); }); })

WEFT_MPI(Buffer_flush, void) {
  return guarded([] { flush_process_buffer(); });
}

WEFT_MPI(Buffer_iflush, MPI_Request* request) {
  return guarded([&] { start_flush(nullptr, process_buffer(), request); });
}

WEFT_MPI_COUNTED(Comm_attach_buffer, (MPI_Comm comm, void* buffer, Count size), {
  return guarded(comms, comm, [&](Comm& found) { attach_buffer(found.send_buffer, buffer, size); });
})

WEFT_MPI_COUNTED(Comm_detach_buffer, (MPI_Comm comm, void* buffer_addr, Count* size), {
  return guarded(comms, comm, [&](Comm& found) { detach_buffer(found.send_buffer, buffer_addr, size); });
})

WEFT_MPI(Comm_flush_buffer, MPI_Comm comm) {
  return guarded(comms, comm, [](Comm& found) { flush_buffer(found.send_buffer); });
}

WEFT_MPI(Comm_iflush_buffer, MPI_Comm comm, MPI_Request* request) {
  return guarded(comms, comm, [&](Comm& found) { start_flush(&found, found.send_buffer, request); });
}

WEFT_MPI_COUNTED(Session_attach_buffer, (MPI_Session session, void* buffer, Count size), {
  return guarded(sessions, session, [&](Session& found) { attach_buffer(found.send_buffer, buffer, size); });
})

WEFT_MPI_COUNTED(Session_detach_buffer, (MPI_Session session, void* buffer_addr, Count* size), {
  return guarded(sessions, session,
                 [&](Session& found) { detach_buffer(found.send_buffer, buffer_addr, size); });
})

WEFT_MPI(Session_flush_buffer, MPI_Session session) {
  return guarded(sessions, session, [](Session& found) { flush_buffer(found.send_buffer); });
}

WEFT_MPI(Session_iflush_buffer, MPI_Session session, MPI_Request* request) {
  return guarded(sessions, session, [&](Session& found) { start_flush(&found, found.send_buffer, request); });
}

}  // namespace weft::mpi
