#include "api/mpi/coll/forms.hpp"

#include "api/mpi/request.hpp"
#include "coll/run.hpp"

namespace weft::mpi {
namespace {

class CollectiveRequest final : public Request {
 public:
  CollectiveRequest(Comm& comm, Describe describe, bool persistent)
      : Request(&comm, persistent),
        arguments_(comm),
        run_(comm.team(), described(describe), persistent ? coll::Start::any_order : coll::Start::in_order) {
    if (!persistent) run_.start();
  }

  bool done() override { return run_.done(); }
  void outcome(MPI_Status& /*status*/) override {
    if (run_.error()) throw Error(*run_.error());
  }
  void start() override { run_.start(); }
  WaitNote note() const override { return run_.note(); }

 private:
  const coll::Call& described(Describe describe) {
    describe(arguments_);
    layouts_ = arguments_.layouts();
    return arguments_.call();
  }

  CollectiveArguments arguments_;
  std::vector<Ref<const Datatype>> layouts_;
  coll::Run run_;
};

void add_collective_request(Comm& comm, MPI_Request* request, Describe describe, bool persistent) {
  at("request", request) = MPI_REQUEST_NULL;
  *request = add_request(std::make_unique<CollectiveRequest>(comm, describe, persistent));
}

}  // namespace

int run_collective(MPI_Comm comm, Describe describe, CallName call) {
  const auto body = [&](Comm & found) __attribute__((always_inline)) {
    CollectiveArguments arguments(found);
    describe(arguments);
    const auto in_use = arguments.layouts();
    found.team().run(arguments.call());
  };
  return guarded(comms, comm, body, call);
}

int start_collective(MPI_Comm comm, MPI_Request* request, Describe describe, CallName call) {
  const auto body = [&](Comm& found) { add_collective_request(found, request, describe, false); };
  return guarded(comms, comm, body, call);
}

int prepare_collective(MPI_Comm comm, MPI_Info info, MPI_Request* request, Describe describe, CallName call) {
  const auto body = [&](Comm& found) {
    hints_of(info);
    add_collective_request(found, request, describe, true);
  };
  return guarded(comms, comm, body, call);
}

}  // namespace weft::mpi
