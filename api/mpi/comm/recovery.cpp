// User-level failure mitigation: revoke, agree, shrink, and listing and acknowledging the failed.
#include "api/mpi/comm/create.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/request.hpp"

namespace weft::mpi {
namespace {

class AgreementRequest : public Request {
 public:
  AgreementRequest(Comm& comm, int flag, ContextId context)
      : Request(&comm), agreement_(comm.membership().agree(flag, context)) {}

  bool done() override { return agreement_->done; }
  WaitNote note() const override { return comm().team().note(comm().team().calls_started()); }

  // For the blocking forms.
  void finish() {
    process().engine.wait([&] { return done(); }, note());
    MPI_Status unused{};
    outcome(unused);
  }

 protected:
  Comm& comm() const { return static_cast<Comm&>(*scope); }
  const coll::Ballot& decision() const { return agreement_->ballot; }

 private:
  std::shared_ptr<const coll::Agreement> agreement_;
};

class AgreeRequest final : public AgreementRequest {
 public:
  AgreeRequest(Comm& comm, int& flag) : AgreementRequest(comm, flag, 0), flag_(flag) {}

  // Each group of an intercommunicator gets the other's flags.
  void outcome(MPI_Status& /*status*/) override {
    flag_ = static_cast<int>(decision().flags[comm().is_inter && comm().is_first_group() ? 1 : 0]);
    const Peer unacknowledged = comm().membership().adopt(decision());
    if (unacknowledged != Peer::none) throw process().transport.failure(unacknowledged);
  }

 private:
  int& flag_;
};

class ShrinkRequest final : public AgreementRequest {
 public:
  explicit ShrinkRequest(Comm& comm)
      : AgreementRequest(comm, 0, process().pml.make_context()), shrunk(copy_comm(comm, {})) {
    shrunk->topology = nullptr;
  }

  void outcome(MPI_Status& /*status*/) override {
    if (shrunk->context != 0) return;
    coll::Membership& members = comm().membership();
    members.adopt(decision());
    shrunk->regroup(members.survivors(decision(), *comm().group),
                    members.survivors(decision(), *comm().peers));
    shrunk->open(decision().context);
    // No collective can run against a remote group that has wholly died.
    if (shrunk->peers->size() == 0) shrunk->team().revoke(revocation());
  }

  const Ref<Comm> shrunk;
};

void return_failed(const Comm& comm, std::size_t at_most, MPI_Group* failedgrp) {
  check_pointer("failedgrp", failedgrp);
  std::vector<Peer> failed = comm.membership().failed();
  failed.resize(std::min(failed.size(), at_most));
  *failedgrp = add_group(make_ref<Group>(std::move(failed)), comm.session.get());
}

}  // namespace

WEFT_MPIX(Comm_revoke, MPI_Comm comm) {
  return guarded(comms, comm, [](Comm& found) { found.membership().revoke(); });
}

WEFT_MPIX(Comm_is_revoked, MPI_Comm comm, int* flag) {
  return guarded(comms, comm, [&](Comm& found) {
    process().engine.progress();
    at("flag", flag) = found.is_revoked();
  });
}

WEFT_MPIX(Comm_agree, MPI_Comm comm, int* flag) {
  return guarded(comms, comm, [&](Comm& found) { AgreeRequest(found, at("flag", flag)).finish(); });
}

WEFT_MPIX(Comm_iagree, MPI_Comm comm, int* flag, MPI_Request* request) {
  return guarded(comms, comm, [&](Comm& found) {
    at("request", request) = MPI_REQUEST_NULL;
    *request = add_request(std::make_unique<AgreeRequest>(found, at("flag", flag)));
  });
}

WEFT_MPIX(Comm_shrink, MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) {
    expect_comm("newcomm", newcomm);
    ShrinkRequest shrinking(found);
    shrinking.finish();
    *newcomm = add_comm(shrinking.shrunk);
  });
}

WEFT_MPIX(Comm_ishrink, MPI_Comm comm, MPI_Comm* newcomm, MPI_Request* request) {
  return guarded(comms, comm, [&](Comm& found) {
    expect_comm("newcomm", newcomm);
    at("request", request) = MPI_REQUEST_NULL;
    auto shrinking = std::make_unique<ShrinkRequest>(found);
    *newcomm = add_comm(shrinking->shrunk);
    *request = add_request(std::move(shrinking));
  });
}

WEFT_MPIX(Comm_get_failed, MPI_Comm comm, MPI_Group* failedgrp) {
  return guarded(comms, comm, [&](Comm& found) {
    process().engine.progress();
    return_failed(found, SIZE_MAX, failedgrp);
  });
}

WEFT_MPIX(Comm_ack_failed, MPI_Comm comm, int num_to_ack, int* num_acked) {
  return guarded(comms, comm, [&](Comm& found) {
    check_range(MPI_ERR_ARG, "num_to_ack", num_to_ack, 0);
    check_pointer("num_acked", num_acked);
    found.membership().acknowledge(num_to_ack);
    *num_acked = found.membership().acknowledged();
  });
}

// The older pair of names.
WEFT_MPIX(Comm_failure_ack, MPI_Comm comm) {
  return guarded(comms, comm, [](Comm& found) { found.membership().acknowledge(INT_MAX); });
}

WEFT_MPIX(Comm_failure_get_acked, MPI_Comm comm, MPI_Group* failedgrp) {
  return guarded(comms, comm,
                 [&](Comm& found) { return_failed(found, found.membership().acknowledged(), failedgrp); });
}

}  // namespace weft::mpi
