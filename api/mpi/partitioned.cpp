// Partitioned messages. The two ends are matched once, by a plan that the sender posts as its request is
// made. Each of the sender's partitions is then one message, whose tag is its number, on a context of their
// own. So a partition leaves as soon as it is ready, and the receiver's own partitions matter only to
// MPI_Parrived.
#include <algorithm>
#include <vector>

#include "api/mpi/entry.hpp"
#include "api/mpi/message.hpp"

namespace weft::mpi {
namespace {

struct PartitionPlan {
  ContextId context = 0;
  std::uint64_t partitions = 0;
  std::uint64_t partition_bytes = 0;
};

class PartitionedRequest : public Request {
 public:
  PartitionedRequest(Comm& comm, const Address& address, const Buffer& data, int partitions)
      : Request(&comm, true), address_(address), data_(data), layout_(data.layout), partitions_(partitions) {
    kind = Kind::partitioned;
    greeting_->request = this;
    greeting_->transfer.owner = greeting_;
    greeting_->transfer.on_done = [](Transfer& transfer) {
      auto* greeting = static_cast<Greeting*>(transfer.owner);
      greeting->request ? greeting->request->plan_settled() : delete greeting;
    };
  }
  ~PartitionedRequest() override {
    comm().detach_context(plan().context);
    greeting_->request = nullptr;
    if (greeting_->transfer.done()) delete greeting_;
  }

  bool done() override { return greeting_->transfer.done() && unfinished_ == 0; }
  void outcome(MPI_Status& /*status*/) override {
    check_transfer(greeting_->transfer);
    for (const Transfer& transfer : transfers_) check_transfer(transfer);
  }
  void move_data(const Buffer& data) override {
    data_ = data;
    layout_ = data.layout;
  }

 protected:
  // It outlives a request that is freed before it has been matched, so that later ones still meet in order.
  struct Greeting {
    Transfer transfer;
    PartitionPlan plan;
    PartitionedRequest* request = nullptr;
  };

  // The plan has been sent or received, or has failed. This runs under the rules for a transport handler.
  virtual void plan_settled() {}

  Comm& comm() const { return static_cast<Comm&>(*scope); }
  const PartitionPlan& plan() const { return greeting_->plan; }
  Buffer plan_buffer() const { return Buffer::of(&plan(), sizeof(PartitionPlan)); }
  Envelope plan_envelope() const {
    return {comm().context + Comm::for_partitions, address_.envelope.source, address_.envelope.tag};
  }
  Envelope envelope_of(std::size_t piece) const {
    return {plan().context, address_.envelope.source, static_cast<int>(piece)};
  }
  void check_partition(const char* name, int partition) const {
    check_range(MPI_ERR_ARG, name, partition, 0, partitions_ - 1);
  }

  void make_transfers(void (*on_done)(Transfer&)) {
    comm().attach_context(plan().context);
    transfers_ = std::vector<Transfer>(plan().partitions);
    for (Transfer& transfer : transfers_) {
      transfer.owner = this;
      transfer.on_done = on_done;
    }
  }

  // Where one of the sender's partitions lies in `whole`, whose items it must not cut.
  Buffer piece_of(const Buffer& whole, std::size_t piece) const {
    const std::size_t offset = piece * plan().partition_bytes;
    if (!whole.layout) return Buffer::of(whole.base + offset, plan().partition_bytes);
    const auto items = static_cast<std::int64_t>(offset / whole.layout->size());
    return {displaced(whole.base, items * whole.layout->extent()), plan().partition_bytes, whole.layout};
  }

  // Where the transfers read or write: the program's buffer, unless a partition ends inside one of its items.
  Buffer uncut_data() {
    if (!layout_ || plan().partition_bytes % layout_->size() == 0) return data_;
    staging_.resize(data_.size);
    return Buffer::of(staging_.data(), staging_.size());
  }

  const Address address_;
  Buffer data_;
  Ref<const Datatype> layout_;
  const int partitions_;
  Greeting* const greeting_ = new Greeting;
  std::vector<Transfer> transfers_;
  std::size_t unfinished_ = 0;
  std::vector<std::byte> staging_;
};

class PartitionedSend final : public PartitionedRequest {
 public:
  PartitionedSend(Comm& comm, const Address& to, const Buffer& data, int partitions)
      : PartitionedRequest(comm, to, data, partitions) {
    greeting_->plan = {process().pml.make_context(), std::uint64_t(partitions),
                       data.size / std::max(partitions, 1)};
    make_transfers([](Transfer& transfer) { --static_cast<PartitionedSend*>(transfer.owner)->unfinished_; });
    if (!to.is_null) process().pml.start_send(greeting_->transfer, to.peer, plan_envelope(), plan_buffer());
  }

  void start() override {
    ready_.assign(partitions_, false);
    unfinished_ = partitions_;
  }
  WaitNote note() const override {
    return note_of(WaitNote::Kind::send, comm(), address_.peer, address_.envelope.tag);
  }

  void mark_ready(const char* name, int partition) {
    if (!active) fail(MPI_ERR_REQUEST, "request is not active: call MPI_Start first");
    check_partition(name, partition);
    if (ready_[partition]) fail(MPI_ERR_ARG, "partition %d has been marked as ready already", partition);
    before_communicating();
    ready_[partition] = true;
    if (address_.is_null) {
      --unfinished_;
    } else {
      const Buffer piece = piece_of(uncut_data(), partition);
      if (!staging_.empty()) data_.read(partition * piece.size, {piece.base, piece.size});
      process().pml.start_send(transfers_[partition], address_.peer, envelope_of(partition), piece);
    }
  }

 private:
  std::vector<bool> ready_;
};

class PartitionedReceive final : public PartitionedRequest {
 public:
  PartitionedReceive(Comm& comm, const Address& from, const Buffer& data, int partitions)
      : PartitionedRequest(comm, from, data, partitions) {
    if (!from.is_null)
      process().pml.start_receive(greeting_->transfer, from.peer, plan_envelope(), plan_buffer());
  }

  void start() override {
    if (greeting_->transfer.done()) post();
  }
  void outcome(MPI_Status& status) override {
    if (address_.is_null) return set_null_status(&status);
    set_status(&status, address_.envelope.source, address_.envelope.tag, data_.size);
    check_plan();
    PartitionedRequest::outcome(status);
  }
  WaitNote note() const override {
    return note_of(WaitNote::Kind::receive, comm(), address_.peer, address_.envelope.tag);
  }

  bool has_arrived(int partition) const {
    check_partition("partition", partition);
    if (!active || address_.is_null) return true;
    if (!greeting_->transfer.done()) return false;
    check_plan();
    const std::size_t bytes = data_.size / partitions_;
    if (bytes == 0) return true;
    const std::size_t last = ((partition + 1) * bytes - 1) / plan().partition_bytes;
    for (std::size_t piece = partition * bytes / plan().partition_bytes; piece <= last; ++piece) {
      if (!transfers_[piece].done()) return false;
      check_transfer(transfers_[piece]);
    }
    return true;
  }

 private:
  std::size_t sent_bytes() const { return plan().partitions * plan().partition_bytes; }

  void check_plan() const {
    check_transfer(greeting_->transfer);
    if (sent_bytes() == data_.size) return;
    fail(sent_bytes() > data_.size ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
         "rank %d sends %zu bytes in all with tag %d, but partitions, count and datatype make %zu",
         address_.envelope.source, sent_bytes(), address_.envelope.tag, data_.size);
  }

  void plan_settled() override {
    if (greeting_->transfer.result() != Errc::ok) return;
    if (plan().partitions > INT_MAX || plan().partition_bytes > SIZE_MAX / (plan().partitions + 1))
      greeting_->plan = {};
    make_transfers(
        [](Transfer& transfer) { static_cast<PartitionedReceive*>(transfer.owner)->take(transfer); });
    if (active) post();
  }

  // Where the sizes differ the data is dropped, so that the sender is not left waiting.
  void post() {
    unfinished_ = transfers_.size();
    for (std::size_t piece = 0; piece < transfers_.size(); ++piece) {
      process().pml.start_receive(transfers_[piece], address_.peer, envelope_of(piece),
                                  sent_bytes() == data_.size ? piece_of(uncut_data(), piece) : Buffer{});
    }
  }

  void take(const Transfer& transfer) {
    --unfinished_;
    if (staging_.empty() || transfer.result() != Errc::ok) return;
    const std::size_t offset = (&transfer - transfers_.data()) * plan().partition_bytes;
    data_.write(offset, {staging_.data() + offset, transfer.received_bytes()});
  }
};

template <class End>
int make_partitioned(const void* buf, int partitions, MPI_Count count, MPI_Datatype datatype, int rank,
                     int tag, MPI_Comm handle, MPI_Info info, MPI_Request* request, CallName call = {}) {
  const auto body = [&](Comm& comm) {
    check_range(MPI_ERR_ARG, "partitions", partitions, 0);
    check_count("count", count);
    const Buffer data = buffer_of(buf, bytes_of_items("count", count, partitions), datatype);
    constexpr bool sends = std::is_same_v<End, PartitionedSend>;
    check_target(sends ? "dest" : "source", rank, comm.peers->size());
    check_tag("tag", tag);
    hints_of(info);
    check_pointer("request", request);
    const Address address = sends ? address_to(comm, rank, tag) : address_from(comm, rank, tag);
    *request = add_request(std::make_unique<End>(comm, address, data, partitions));
  };
  return guarded(comms, handle, body, call);
}

// Runs body(request), whose errors go to the request's communicator.
template <class End, class Body>
void with_partitioned(MPI_Request handle, const char* maker, const Body& body) {
  Request& request = requests.get(handle);
  try {
    auto* end = dynamic_cast<End*>(&request);
    if (!end) fail(MPI_ERR_REQUEST, "request is not from %s", maker);
    body(*end);
  } catch (const std::exception& error) {
    fail_on(request.scope.get(), error);
  }
}

template <class Body>
int with_partitioned_send(MPI_Request handle, const Body& body, CallName call = {}) {
  return guarded([&] { with_partitioned<PartitionedSend>(handle, "MPI_Psend_init", body); }, call);
}

}  // namespace

WEFT_MPI_COUNTED(Psend_init,
                 (const void* buf, int partitions, Count count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Info info, MPI_Request* request),
                 {
                   return make_partitioned<PartitionedSend>(buf, partitions, count, datatype, dest, tag, comm,
                                                            info, request);
                 })

WEFT_MPI_COUNTED(Precv_init,
                 (void* buf, int partitions, Count count, MPI_Datatype datatype, int source, int tag,
                  MPI_Comm comm, MPI_Info info, MPI_Request* request),
                 {
                   return make_partitioned<PartitionedReceive>(buf, partitions, count, datatype, source, tag,
                                                               comm, info, request);
                 })

WEFT_MPI(Pready, int partition, MPI_Request request) {
  return with_partitioned_send(request,
                               [&](PartitionedSend& send) { send.mark_ready("partition", partition); });
}

WEFT_MPI(Pready_range, int partition_low, int partition_high, MPI_Request request) {
  return with_partitioned_send(request, [&](PartitionedSend& send) {
    check_range(MPI_ERR_ARG, "partition_high", partition_high, partition_low);
    for (int partition = partition_low; partition <= partition_high; ++partition)
      send.mark_ready("a partition of the range", partition);
  });
}

WEFT_MPI(Pready_list, int length, const int partitions[], MPI_Request request) {
  return with_partitioned_send(request, [&](PartitionedSend& send) {
    check_range(MPI_ERR_ARG, "length", length, 0);
    check_array("array_of_partitions", partitions, length);
    for (int i = 0; i < length; ++i) send.mark_ready("an entry of array_of_partitions", partitions[i]);
  });
}

WEFT_MPI(Parrived, MPI_Request request, int partition, int* flag) {
  return guarded([&] {
    process().engine.progress();
    at("flag", flag) = true;
    if (request == MPI_REQUEST_NULL) return;
    with_partitioned<PartitionedReceive>(request, "MPI_Precv_init", [&](const PartitionedReceive& receive) {
      *flag = receive.has_arrived(partition);
      if (!*flag) describe_vain_poll([&] { return receive.note(); });
    });
  });
}

}  // namespace weft::mpi
