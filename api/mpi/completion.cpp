// Waits and tests. Each family (one, any, all, some) has one body for its wait, its test and its get_status.
#include "api/mpi/entry.hpp"
#include "api/mpi/errhandler.hpp"
#include "api/mpi/message.hpp"

namespace weft::mpi {
namespace {

// An inspection is a test that leaves the request as it is.
enum class Manner : std::uint8_t { wait, test, inspect };

// Null for a null or inactive request, which counts as complete with an empty status.
Request* active_request(MPI_Request handle) {
  if (handle == MPI_REQUEST_NULL) return nullptr;
  Request& request = requests.get(handle);
  return request.active ? &request : nullptr;
}

const Transfer* transfer_of(const Request& request) {
  const bool has_one =
      request.kind == Request::Kind::transfer || request.kind == Request::Kind::persistent_transfer;
  return has_one ? &static_cast<const TransferRequest&>(request).transfer : nullptr;
}

bool is_stalled(const Request& request) {
  const Transfer* transfer = transfer_of(request);
  return transfer && is_stalled(*transfer, static_cast<const TransferRequest&>(request).comm());
}

// Whether there is something to return, which for a stalled receive is an error.
bool is_done(Request& request) {
  if (const Transfer* transfer = transfer_of(request)) return transfer->done() || is_stalled(request);
  return request.kind == Request::Kind::already_done || request.done();
}

bool is_complete(Request& request) {
  return is_done(request) && (!is_stalled(request) || !process().job->survives_losses());
}

void set_idle_status(MPI_Status* status) {
  set_empty_status(status);
  if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = MPI_SUCCESS;
}

// Completes a plain send or receive that went well, and returns false for anything else.
bool complete_quickly(Request& request, MPI_Request& handle, MPI_Status* status) {
  if (&request == done_request) {
    set_empty_status(status);
  } else if (const Transfer* transfer = transfer_of(request)) {
    if (!transfer->done() || transfer->result() != Errc::ok || transfer->cancelled()) return false;
    const auto& done = static_cast<TransferRequest&>(request);
    if (request.persistent && (!request.active || transfer->peer() == Peer::none)) return false;
    done.receives ? set_received_status(status, *transfer) : set_empty_status(status);
    request.active = false;
    if (request.persistent) return true;
    delete static_cast<PooledRequest*>(&request);
  } else {
    return false;
  }
  requests.remove(std::exchange(handle, MPI_REQUEST_NULL));
  return true;
}

// Where the job survives losses, the receive stays posted for the program to acknowledge them and wait again.
MpiError end_stall(TransferRequest& request, Manner manner) {
  MpiError error = as_mpi_error(process().transport.failure(request.comm().unacknowledged_sender()));
  error.scope = request.scope;
  if (process().job->survives_losses()) {
    error.code = MPIX_ERR_PROC_FAILED_PENDING;
  } else if (manner != Manner::inspect) {
    request.cancel();
  }
  return error;
}

// Gives the status of a request that is done, retires it unless only inspecting, and throws if it failed.
[[gnu::noinline]] void complete_slowly(Request& request, MPI_Request& handle, MPI_Status* status,
                                       Manner manner) {
  std::optional<MpiError> failure;
  const auto attempt = [&](auto&& step) {
    try {
      step();
    } catch (const std::exception& error) {
      failure = as_mpi_error(error);
      failure->scope = request.scope;
    }
  };
  MPI_Status result{};
  set_empty_status(&result);
  if (const Transfer* transfer = transfer_of(request); transfer && !transfer->done()) {
    failure = end_stall(static_cast<TransferRequest&>(request), manner);
    if (!transfer->done()) manner = Manner::inspect;
  } else {
    attempt([&] { request.outcome(result); });
  }
  set_status(status, result.MPI_SOURCE, result.MPI_TAG, status_bytes(result), status_cancelled(result));
  // Programs read it after partitioned messages, since MPICH sets it.
  if (request.kind == Request::Kind::partitioned && status != MPI_STATUS_IGNORE && !failure)
    status->MPI_ERROR = MPI_SUCCESS;
  if (manner != Manner::inspect) {
    attempt([&] { request.completed(); });
    if (request.persistent) {
      request.active = false;
    } else {
      requests.remove(std::exchange(handle, MPI_REQUEST_NULL));
      if (request.kind != Request::Kind::already_done) delete &request;
    }
  }
  if (failure) throw std::move(*failure);
}

void complete(Request& request, MPI_Request& handle, MPI_Status* status, Manner manner) {
  if (manner == Manner::inspect || !complete_quickly(request, handle, status))
    complete_slowly(request, handle, status, manner);
}

// The same for a call with a flag, which must not say that a pending request is complete.
void complete(Request& request, MPI_Request& handle, MPI_Status* status, Manner manner, int& flag) {
  flag = is_complete(request);
  complete(request, handle, status, manner);
}

// Polls until `ready()`, or only once unless waiting. `blocker` is what the hang report names.
template <class Ready>
bool poll_for(Manner manner, const Request& blocker, Ready&& ready) {
  Engine& engine = process().engine;
  if (manner == Manner::wait) {
    engine.wait(ready, blocker.note(), blocker.rest());
    return true;
  }
  engine.progress();
  if (ready()) return true;
  describe_vain_poll([&] { return blocker.note(); });
  return false;
}

// A call that has its answer at hand still polls once, or a loop that always has would starve the other
// requests.
void advance_others() { process().engine.poll(); }

void complete_one(MPI_Request& handle, MPI_Status* status, Manner manner, int& flag) {
  check_status(status);
  Request* request = active_request(handle);
  const auto ready = [&] { return !request || is_done(*request); };
  const bool was_ready = ready();
  if (was_ready) advance_others();
  flag = (was_ready && ready()) || poll_for(manner, *request, ready);
  if (!request) {
    set_idle_status(status);
  } else if (flag) {
    complete(*request, handle, status, manner, flag);
  }
}

// The requests of a call that takes several.
class Batch {
 public:
  Batch(int count, const MPI_Request* handles, Manner manner)
      : count_(count), handles_(const_cast<MPI_Request*>(handles)), manner_(manner) {
    check_count("count", count);
    check_array("array_of_requests", handles, count);
  }

  void complete_any(int& index, int& flag, MPI_Status* status) {
    check_status(status);
    index = MPI_UNDEFINED;
    const int first = poll_for_any();
    flag = first != none_done;
    if (first == none_active) return set_idle_status(status);
    if (flag) complete(*active(first), handles_[index = first], status, manner_, flag);
  }

  void complete_some(int& outcount, int* indices, MPI_Status* statuses) {
    check_array("array_of_indices", indices, count_);
    use_statuses(statuses);
    const int first = poll_for_any();
    outcount = first == none_active ? MPI_UNDEFINED : 0;
    for (int index = first; index >= 0 && index < count_; ++index) {
      Request* request = active(index);
      if (!request || !is_done(*request)) continue;
      indices[outcount] = index;
      collect(*request, index, outcount++);
    }
    raise_failures(outcount);
  }

  void test_all(int& flag, MPI_Status* statuses) {
    use_statuses(statuses);
    int index = 0;
    const auto all_done = [&] {
      while (index < count_ && (!active(index) || is_complete(*active(index)))) ++index;
      return index == count_;
    };
    if (all_done()) {
      advance_others();
    } else {
      poll_for(manner_, *active(index), all_done);
    }
    flag = index == count_;
    if (flag || has_lost_peer()) complete_all(statuses);
  }

  void wait_all(MPI_Status* statuses) {
    const std::uint32_t polls = process().engine.poll_count();
    complete_all(statuses);
    if (process().engine.poll_count() == polls) advance_others();
  }

  // In order, so that each request is looked at about once. After a loss, those not done are left pending.
  void complete_all(MPI_Status* statuses) {
    use_statuses(statuses);
    MPI_Request* const handles = handles_;
    const bool retiring = manner_ != Manner::inspect;
    for (int index = 0, count = count_; index < count; ++index) {
      Request* request = requests.find(handles[index]);
      MPI_Status* own = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
      if (!request || !retiring || !complete_quickly(*request, handles[index], own)) settle(index);
    }
    raise_failures(count_);
  }

 private:
  static constexpr int none_done = -1;
  static constexpr int none_active = -2;

  Request* active(int index) const { return active_request(handles_[index]); }
  MPI_Status* status(int slot) const {
    return statuses_ == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses_ + slot;
  }

  void use_statuses(MPI_Status* statuses) {
    if (statuses != MPI_STATUSES_IGNORE) check_array("array_of_statuses", statuses, count_);
    statuses_ = statuses;
  }

  // The first request that is done.
  int poll_for_any() {
    const Request* blocker = nullptr;
    int first = none_done;
    const auto any_done = [&] {
      for (int index = 0; index < count_ && first == none_done; ++index) {
        Request* request = active(index);
        if (request && is_done(*request)) first = index;
        if (!blocker ||
            (request && request->kind == Request::Kind::other && request->rest() < blocker->rest()))
          blocker = request;
      }
      return first != none_done;
    };
    if (any_done() || !blocker) {
      advance_others();
      if (!blocker) return none_active;
      first = none_done;  // an earlier one may be done now, or a stalled one no longer
      if (any_done()) return first;
    }
    poll_for(manner_, *blocker, any_done);
    return first;
  }

  [[gnu::noinline]] void settle(int index) {
    Request* request = active(index);
    if (!request) {
      set_idle_status(status(index));
    } else if (is_done(*request) || (manner_ == Manner::wait && wait_unless_lost(*request))) {
      collect(*request, index, index);
    } else {
      codes_.emplace_back(index, MPI_ERR_PENDING);
    }
  }

  bool wait_unless_lost(Request& request) {
    // A bad handle further on must not hide behind a wait that never ends.
    for (; checked_ < count_; ++checked_) active(checked_);
    poll_for(Manner::wait, request, [&] { return is_done(request) || has_lost_peer(); });
    return is_done(request);
  }

  bool has_lost_peer() const {
    if (!process().recovery.troubled()) [[likely]]
      return false;
    return lost_peer_ || has_failed_transfer();
  }

  [[gnu::cold, gnu::noinline]] bool has_failed_transfer() const {
    for (int index = 0; index < count_; ++index) {
      const Transfer* transfer = active(index) ? transfer_of(*active(index)) : nullptr;
      if (!transfer || !is_done(*active(index))) continue;
      if (!transfer->done() || transfer->result() == Errc::peer_failed || transfer->result() == Errc::revoked)
        return true;
    }
    return false;
  }

  void collect(Request& request, int index, int slot) {
    try {
      complete(request, handles_[index], status(slot), manner_);
    } catch (const MpiError& error) {
      if (errors_are_fatal(error.scope.get())) throw;
      if (!first_failure_) first_failure_ = std::make_unique<MpiError>(error);
      lost_peer_ |= error.lost != Peer::none || error.code == MPIX_ERR_REVOKED;
      codes_.emplace_back(slot, code_for(error, process().engine.call_name()));
    }
  }

  void raise_failures(int slots) {
    if (first_failure_) [[unlikely]]
      raise_first_failure(slots);
  }

  [[noreturn, gnu::noinline]] void raise_first_failure(int slots) {
    if (statuses_ != MPI_STATUSES_IGNORE) {
      for (int slot = 0; slot < slots; ++slot) statuses_[slot].MPI_ERROR = MPI_SUCCESS;
      for (const auto& [slot, code] : codes_) statuses_[slot].MPI_ERROR = code;
    }
    first_failure_->in_status = true;
    throw std::move(*first_failure_);
  }

  const int count_;
  MPI_Request* const handles_;
  const Manner manner_;
  MPI_Status* statuses_ = MPI_STATUSES_IGNORE;
  int checked_ = 0;
  bool lost_peer_ = false;
  std::unique_ptr<MpiError> first_failure_;
  std::vector<std::pair<int, int>> codes_;  // by slot, of those that did not succeed
};

}  // namespace

WEFT_MPI_FAST(Wait)
WEFT_MPI_FAST(Test)
WEFT_MPI_FAST(Waitall)

WEFT_MPI(Wait, MPI_Request* request, MPI_Status* status) {
  int flag = 0;
  return guarded([&] { complete_one(at("request", request), status, Manner::wait, flag); });
}

WEFT_MPI(Test, MPI_Request* request, int* flag, MPI_Status* status) {
  return guarded([&] { complete_one(at("request", request), status, Manner::test, at("flag", flag)); });
}

WEFT_MPI(Request_get_status, MPI_Request request, int* flag, MPI_Status* status) {
  return guarded([&] { complete_one(request, status, Manner::inspect, at("flag", flag)); });
}

WEFT_MPI(Waitall, int count, MPI_Request handles[], MPI_Status statuses[]) {
  return guarded([&] { Batch(count, handles, Manner::wait).wait_all(statuses); });
}

WEFT_MPI(Testall, int count, MPI_Request handles[], int* flag, MPI_Status statuses[]) {
  return guarded([&] { Batch(count, handles, Manner::test).test_all(at("flag", flag), statuses); });
}

WEFT_MPI(Request_get_status_all, int count, const MPI_Request handles[], int* flag, MPI_Status statuses[]) {
  return guarded([&] { Batch(count, handles, Manner::inspect).test_all(at("flag", flag), statuses); });
}

WEFT_MPI(Waitany, int count, MPI_Request handles[], int* index, MPI_Status* status) {
  int flag = 0;
  return guarded([&] { Batch(count, handles, Manner::wait).complete_any(at("index", index), flag, status); });
}

WEFT_MPI(Testany, int count, MPI_Request handles[], int* index, int* flag, MPI_Status* status) {
  return guarded([&] {
    Batch(count, handles, Manner::test).complete_any(at("index", index), at("flag", flag), status);
  });
}

WEFT_MPI(Request_get_status_any, int count, const MPI_Request handles[], int* index, int* flag,
         MPI_Status* status) {
  return guarded([&] {
    Batch(count, handles, Manner::inspect).complete_any(at("index", index), at("flag", flag), status);
  });
}

WEFT_MPI(Waitsome, int count, MPI_Request handles[], int* outcount, int indices[], MPI_Status statuses[]) {
  return guarded([&] {
    Batch(count, handles, Manner::wait).complete_some(at("outcount", outcount), indices, statuses);
  });
}

WEFT_MPI(Testsome, int count, MPI_Request handles[], int* outcount, int indices[], MPI_Status statuses[]) {
  return guarded([&] {
    Batch(count, handles, Manner::test).complete_some(at("outcount", outcount), indices, statuses);
  });
}

WEFT_MPI(Request_get_status_some, int count, const MPI_Request handles[], int* outcount, int indices[],
         MPI_Status statuses[]) {
  return guarded([&] {
    Batch(count, handles, Manner::inspect).complete_some(at("outcount", outcount), indices, statuses);
  });
}

}  // namespace weft::mpi
