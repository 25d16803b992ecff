// A send and a receive in one call.
#include "api/mpi/entry.hpp"
#include "api/mpi/message.hpp"

namespace weft::mpi {
namespace {

struct ExchangeArguments {
  Buffer out;
  Address to;
  Buffer in;
  Address from;
};

class Exchange {
 public:
  explicit Exchange(const ExchangeArguments& arguments)
      : out_layout_(arguments.out.layout), in_layout_(arguments.in.layout) {
    const auto& [out, to, in, from] = arguments;
    Pml& pml = process().pml;
    const bool sent = sent_at_once(to, out);
    // Programs also pass one buffer twice to the forms that do not replace.
    const bool replaces = !sent && !from.is_null && overlap(out, in);
    if (replaces) copy_ = PackedCopy(out);
    if (!from.is_null) pml.start_receive(receive, from.peer, from.envelope, in);
    if (!sent) pml.start_send(send, to.peer, to.envelope, replaces ? copy_.buffer() : out);
  }

  void outcome(const Comm& comm, const Address& from, MPI_Status* status) const {
    if (from.is_null) {
      set_null_status(status);
    } else {
      set_received_status(status, receive);
    }
    check_receive(receive, comm);
    check_transfer(send);
  }

  Transfer send;
  Transfer receive;

 private:
  Ref<const Datatype> out_layout_;
  Ref<const Datatype> in_layout_;
  PackedCopy copy_;
};

class ExchangeRequest final : public Request {
 public:
  ExchangeRequest(Comm& comm, const ExchangeArguments& arguments)
      : Request(&comm), to_(arguments.to), from_(arguments.from), exchange_(arguments) {}

  bool done() override { return done_or_given_up(exchange_.receive, comm()) && exchange_.send.done(); }
  void outcome(MPI_Status& status) override { exchange_.outcome(comm(), from_, &status); }
  WaitNote note() const override {
    if (exchange_.receive.done()) return note_of(WaitNote::Kind::send, comm(), to_.peer, to_.envelope.tag);
    return note_of(WaitNote::Kind::receive, comm(), from_.peer, from_.envelope.tag);
  }

 private:
  const Comm& comm() const { return static_cast<const Comm&>(*scope); }

  Address to_;
  Address from_;
  Exchange exchange_;
};

void exchange(Comm& comm, const ExchangeArguments& arguments, MPI_Status* status) {
  check_status(status);
  const Ref<Comm> in_use(&comm);
  Exchange both(arguments);
  await(both.receive, WaitNote::Kind::receive, comm, arguments.from);
  await(both.send, WaitNote::Kind::send, comm, arguments.to);
  both.outcome(comm, arguments.from, status);
}

void exchange(Comm& comm, const ExchangeArguments& arguments, MPI_Request* request) {
  check_pointer("request", request);
  *request = add_request(std::make_unique<ExchangeRequest>(comm, arguments));
}

}  // namespace

// `Result` is MPI_Status for the blocking forms and MPI_Request for the others.
#define WEFT_EXCHANGES(name, Result)                                                                      \
  WEFT_MPI_COUNTED(                                                                                       \
      name,                                                                                               \
      (const void* sendbuf, Count sendcount, MPI_Datatype sendtype, int dest, int sendtag, void* recvbuf, \
       Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, Result* result),   \
      {                                                                                                   \
        return guarded(comms, comm, [&](Comm& found) {                                                    \
          exchange(found,                                                                                 \
                   {buffer_of(sendbuf, sendcount, sendtype, send_names),                                  \
                    address_to(found, dest, sendtag, "sendtag"),                                          \
                    buffer_of(recvbuf, recvcount, recvtype, receive_names),                               \
                    address_from(found, source, recvtag, "recvtag")},                                     \
                   result);                                                                               \
        });                                                                                               \
      })                                                                                                  \
  WEFT_MPI_COUNTED(name##_replace,                                                                        \
                   (void* buf, Count count, MPI_Datatype datatype, int dest, int sendtag, int source,     \
                    int recvtag, MPI_Comm comm, Result* result),                                          \
                   {                                                                                      \
                     return guarded(comms, comm, [&](Comm& found) {                                       \
                       const Buffer data = buffer_of(buf, count, datatype);                               \
                       exchange(found,                                                                    \
                                {data, address_to(found, dest, sendtag, "sendtag"), data,                 \
                                 address_from(found, source, recvtag, "recvtag")},                        \
                                result);                                                                  \
                     });                                                                                  \
                   })

namespace int_counts {
WEFT_MPI_FAST(Sendrecv)
}  // namespace int_counts

WEFT_EXCHANGES(Sendrecv, MPI_Status)
WEFT_EXCHANGES(Isendrecv, MPI_Request)

}  // namespace weft::mpi
