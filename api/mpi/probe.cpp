// Probes, and the receives of messages that a probe has matched.
#include "api/mpi/entry.hpp"
#include "api/mpi/message.hpp"

namespace weft::mpi {
namespace {

struct MatchedMessage : Counted {
  Ref<Comm> comm;
  Address from;
  Arrival* arrival;
};

constinit HandleTable<MatchedMessage, MPI_Message> messages{
    {MPI_ERR_REQUEST, "message", "message", "MPI_MESSAGE_NULL"}};

enum class Patience : bool { look_once, wait };

std::optional<Probe> find_message(Comm& comm, const Address& from, Patience patience) {
  Process& runtime = process();
  std::optional<Probe> found;
  const auto lost = [&] {
    if (from.peer == Peer::none) return comm.unacknowledged_sender();
    return runtime.transport.failed(from.peer) ? from.peer : Peer::none;
  };
  const auto hopeless = [&] {
    return runtime.recovery.troubled() && (comm.is_revoked() || lost() != Peer::none);
  };
  const auto settled = [&] { return (found = runtime.pml.probe(from.envelope)) || hopeless(); };
  const auto note = [&] { return note_of(WaitNote::Kind::receive, comm, from.peer, from.envelope.tag); };
  if (patience == Patience::wait) {
    runtime.engine.wait(settled, note());
  } else if (!settled()) {
    runtime.engine.progress();
    if (!settled()) describe_vain_poll(note);
  }
  if (!found && hopeless()) throw comm.is_revoked() ? revocation() : runtime.transport.failure(lost());
  return found;
}

// With `message`, what it finds is taken out of matching.
bool probe(Comm& comm, int source, int tag, Patience patience, MPI_Message* message, MPI_Status* status) {
  const Address from = address_from(comm, source, tag);
  check_status(status);
  if (from.is_null) {
    if (message) *message = MPI_MESSAGE_NO_PROC;
    set_null_status(status);
    return true;
  }
  const Ref<Comm> in_use(&comm);
  const std::optional<Probe> found = find_message(comm, from, patience);
  if (message) *message = MPI_MESSAGE_NULL;
  if (!found) return false;
  set_status(status, found->envelope.source, found->envelope.tag, found->bytes);
  if (message) {
    const auto matched = make_ref<MatchedMessage>();
    *message = messages.add(matched);
    matched->comm = in_use;
    matched->from = {found->envelope, found->peer, false};
    matched->arrival = process().pml.claim(found->envelope);
  }
  return true;
}

// Checks the buffer, uses up the handle and calls receive(matched, data), with null for MPI_MESSAGE_NO_PROC.
template <class Receive>
void receive_matched(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message* message,
                     Receive&& receive) {
  Ref<MatchedMessage> matched;
  if (at("message", message) != MPI_MESSAGE_NO_PROC) matched = &messages.get(*message);
  try {
    const Buffer data = buffer_of(buf, count, datatype);
    if (matched) messages.remove(*message);
    *message = MPI_MESSAGE_NULL;
    receive(matched.get(), data);
  } catch (const std::exception& error) {
    fail_on(matched ? matched->comm.get() : nullptr, error);
  }
}

void receive_matched_now(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message* message,
                         MPI_Status* status) {
  check_status(status);
  receive_matched(buf, count, datatype, message, [&](MatchedMessage* matched, const Buffer& data) {
    if (!matched) return set_null_status(status);
    const Ref<const Datatype> in_use(data.layout);
    Transfer transfer;
    process().pml.start_receive(transfer, *matched->arrival, data);
    await(transfer, WaitNote::Kind::receive, *matched->comm, matched->from);
    set_received_status(status, transfer);
    check_transfer(transfer);
  });
}

void receive_matched_later(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message* message,
                           MPI_Request* request) {
  check_pointer("request", request);
  receive_matched(buf, count, datatype, message, [&](MatchedMessage* matched, const Buffer& data) {
    const auto start = [&](Transfer& transfer) {
      process().pml.start_receive(transfer, *matched->arrival, data);
    };
    *request = matched ? start_request(*matched->comm, matched->from, data, true, start)
                       : requests.add(null_receive_request);
  });
}

}  // namespace

WEFT_MPI(Probe, int source, int tag, MPI_Comm comm, MPI_Status* status) {
  return guarded(comms, comm,
                 [&](Comm& found) { probe(found, source, tag, Patience::wait, nullptr, status); });
}

WEFT_MPI(Iprobe, int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  return guarded(comms, comm, [&](Comm& found) {
    at("flag", flag) = probe(found, source, tag, Patience::look_once, nullptr, status);
  });
}

WEFT_MPI(Mprobe, int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
  return guarded(comms, comm, [&](Comm& found) {
    probe(found, source, tag, Patience::wait, &at("message", message), status);
  });
}

WEFT_MPI(Improbe, int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message, MPI_Status* status) {
  return guarded(comms, comm, [&](Comm& found) {
    check_pointer("flag", flag);
    *flag = probe(found, source, tag, Patience::look_once, &at("message", message), status);
  });
}

WEFT_MPI_COUNTED(Mrecv,
                 (void* buf, Count count, MPI_Datatype datatype, MPI_Message* message, MPI_Status* status),
                 { return guarded([&] { receive_matched_now(buf, count, datatype, message, status); }); })

WEFT_MPI_COUNTED(Imrecv,
                 (void* buf, Count count, MPI_Datatype datatype, MPI_Message* message, MPI_Request* request),
                 { return guarded([&] { receive_matched_later(buf, count, datatype, message, request); }); })

WEFT_MPI_CONVERSIONS(Message, MPI_Message, messages)

}  // namespace weft::mpi
