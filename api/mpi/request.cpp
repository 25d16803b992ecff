// Starting, cancelling and freeing requests, and those that the program defines.
#include "api/mpi/entry.hpp"
#include "api/mpi/message.hpp"
#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

class DoneRequest final : public Request {
 public:
  explicit DoneRequest(int source) : Request(nullptr), source_(source) { kind = Kind::already_done; }

  bool done() override { return true; }
  void outcome(MPI_Status& status) override { status.MPI_SOURCE = source_; }
  void cancel() override {}

 private:
  int source_;
};

class GeneralizedRequest final : public Request {
 public:
  GeneralizedRequest() : Request(nullptr) { kind = Kind::generalized; }

  bool done() override { return marked_complete; }
  void outcome(MPI_Status& status) override {
    if (query_fn) check_callback("query_fn", call_back(query_fn, extra_state, &status));
  }
  void completed() override {
    if (free_fn) check_callback("free_fn", call_back(free_fn, extra_state));
  }
  void cancel() override {
    if (cancel_fn) check_callback("cancel_fn", call_back(cancel_fn, extra_state, marked_complete));
  }

  MPI_Grequest_query_function* query_fn = nullptr;
  MPI_Grequest_free_function* free_fn = nullptr;
  MPI_Grequest_cancel_function* cancel_fn = nullptr;
  void* extra_state = nullptr;
  bool marked_complete = false;
  bool freed = false;  // its handle still serves for MPI_Grequest_complete

 private:
  static void check_callback(const char* name, int code) {
    if (code != MPI_SUCCESS)
      fail_in_callback(code, format("the generalized request's %s returned %d", name, code));
  }
};

// Requests that the program freed while they were active.
struct Orphans {
  void sweep() {
    std::erase_if(waiting, [](const auto& request) { return request->done(); });
    sweep_at = 2 * waiting.size() + 16;
  }

  std::vector<std::unique_ptr<Request>> waiting;
  std::size_t sweep_at = 0;
};

constinit Orphans* orphans = nullptr;

void free_generalized(MPI_Request handle) {
  auto& request = static_cast<GeneralizedRequest&>(requests.get(handle));
  if (request.freed && request.marked_complete)
    std::unique_ptr<Request>(requests.remove(handle))->completed();
}

void free_request(MPI_Request& handle) {
  Request& request = requests.get(handle);
  if (request.kind == Request::Kind::partitioned && request.active && !request.done()) {
    fail_on(request.scope.get(),
            MpiError(MPI_ERR_REQUEST, "request is a partitioned one that is active: wait for it first"));
  }
  const MPI_Request freed = std::exchange(handle, MPI_REQUEST_NULL);
  if (request.kind == Request::Kind::generalized) {
    static_cast<GeneralizedRequest&>(request).freed = true;
    return free_generalized(freed);
  }
  requests.remove(freed);
  if (request.kind == Request::Kind::already_done) return;
  std::unique_ptr<Request> owned(&request);
  if (!request.active || request.done()) return;
  orphans->waiting.push_back(std::move(owned));
  if (orphans->waiting.size() < orphans->sweep_at) return;
  process().engine.poll();
  orphans->sweep();
}

void start_persistent(MPI_Request handle) {
  Request& request = requests.get(handle);
  try {
    if (!request.persistent) fail(MPI_ERR_REQUEST, "request is not a persistent one");
    if (request.active)
      fail(MPI_ERR_REQUEST, "request is already active: complete it with a wait or test first");
    before_communicating();
    request.start();
    request.active = true;
  } catch (const std::exception& error) {
    fail_on(request.scope.get(), error);
  }
}

}  // namespace

void start_requests() {
  done_request = new DoneRequest(MPI_ANY_SOURCE);
  null_receive_request = new DoneRequest(MPI_PROC_NULL);
  orphans = new Orphans;
}

// A freed receive may never be matched. If it has been, its sender waits for it.
void finish_requests(std::optional<const Session*> session) {
  // Other threads may free requests meanwhile.
  std::vector<std::unique_ptr<Request>> awaited;
  for (std::unique_ptr<Request>& request : std::exchange(orphans->waiting, {})) {
    const auto* comm = dynamic_cast<const Comm*>(request->scope.get());
    const bool is_due = !session || *session == (comm ? comm->session.get() : nullptr);
    (is_due && request->note().kind != WaitNote::Kind::receive ? awaited : orphans->waiting)
        .push_back(std::move(request));
  }
  for (const auto& request : awaited)
    process().engine.wait([&] { return request->done(); }, request->note(), request->rest());
  orphans->sweep();
}

WEFT_MPI(Request_free, MPI_Request* request) {
  return guarded([&] { free_request(at("request", request)); });
}

WEFT_MPI(Start, MPI_Request* request) {
  return guarded([&] { start_persistent(at("request", request)); });
}

WEFT_MPI(Startall, int count, MPI_Request array_of_requests[]) {
  return guarded([&] {
    check_count("count", count);
    check_array("array_of_requests", array_of_requests, count);
    for (int index = 0; index < count; ++index) start_persistent(array_of_requests[index]);
  });
}

WEFT_MPI(Cancel, MPI_Request* request) {
  return guarded([&] {
    Request& found = requests.get(at("request", request));
    const Ref<ErrorScope> scope = found.scope;  // another thread may complete it during its cancel_fn
    try {
      if (found.active) found.cancel();
    } catch (const std::exception& error) {
      fail_on(scope.get(), error);
    }
  });
}

WEFT_MPI(Grequest_start, MPI_Grequest_query_function* query_fn, MPI_Grequest_free_function* free_fn,
         MPI_Grequest_cancel_function* cancel_fn, void* extra_state, MPI_Request* request) {
  return guarded([&] {
    check_pointer("request", request);
    auto made = std::make_unique<GeneralizedRequest>();
    made->query_fn = query_fn;
    made->free_fn = free_fn;
    made->cancel_fn = cancel_fn;
    made->extra_state = extra_state;
    *request = add_request(std::move(made));
  });
}

WEFT_MPI(Grequest_complete, MPI_Request request) {
  return guarded([&] {
    Request& found = requests.get(request);
    if (found.kind != Request::Kind::generalized)
      fail(MPI_ERR_REQUEST, "request is not from MPI_Grequest_start");
    static_cast<GeneralizedRequest&>(found).marked_complete = true;
    free_generalized(request);
  });
}

}  // namespace weft::mpi
