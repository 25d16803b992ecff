// The constructors that every member of an existing communicator calls.
#include "api/mpi/comm/create.hpp"

#include <algorithm>

#include "api/mpi/entry.hpp"
#include "api/mpi/request.hpp"
#include "coll/run.hpp"
#include "datatype/reduction.hpp"

namespace weft::mpi {
namespace {

coll::Call announcing(ContextId& context) {
  return {.operation = coll::Operation::announce, .receive = Buffer::of(&context, sizeof(context))};
}

MPI_Comm add_with_attributes(Comm& original, const Ref<Comm>& copy) {
  const MPI_Comm handle = comms.add(copy);
  try {
    original.attributes.copy_to(original.handle_bits, copy->attributes, copy->handle_bits);
  } catch (...) {
    comms.remove(handle);
    throw;
  }
  return handle;
}

void duplicate_comm(Comm& comm, MPI_Info info, MPI_Comm* newcomm) {
  expect_comm("newcomm", newcomm);
  const Ref<Comm> copy = copy_comm(comm, hints_of(info));
  copy->open(agree_on_context(comm));
  *newcomm = add_with_attributes(comm, copy);
}

class DuplicateRequest final : public Request {
 public:
  DuplicateRequest(Comm& original, Ref<Comm> copy)
      : Request(&original),
        copy_(std::move(copy)),
        run_(original.team(), announcing(context_), coll::Start::in_order) {
    run_.owner = this;
    run_.on_done = [](coll::Run& run) {
      auto& self = *static_cast<DuplicateRequest*>(run.owner);
      if (!run.error()) self.copy_->open(self.context_);
    };
    run_.start();
  }

  bool done() override { return run_.done(); }
  void outcome(MPI_Status& /*status*/) override {
    if (run_.error()) throw Error(*run_.error());
  }
  WaitNote note() const override { return run_.note(); }

 private:
  Ref<Comm> copy_;
  ContextId context_ = process().pml.make_context();
  coll::Run run_;
};

void start_duplicate(Comm& comm, MPI_Info info, MPI_Comm* newcomm, MPI_Request* request) {
  expect_comm("newcomm", newcomm);
  at("request", request) = MPI_REQUEST_NULL;
  comm.require_open();
  const Ref<Comm> copy = copy_comm(comm, hints_of(info));
  *newcomm = add_with_attributes(comm, copy);
  *request = add_request(std::make_unique<DuplicateRequest>(comm, copy));
}

// Every rank offers a context, and a new communicator takes the one of its first member.
struct SplitChoice {
  std::int64_t colour;
  ContextId context;
  int key;
  Rank rank;
};

struct SplitSide {
  Ref<const Group> group;
  ContextId context = 0;
};

SplitSide gather_side(Comm& comm, const SplitChoice& mine, bool own_group) {
  const Group& side = own_group ? *comm.group : *comm.peers;
  std::vector<SplitChoice> all(side.size());
  comm.team().run({.operation = coll::Operation::allgather,
                   .send = Buffer::of(&mine, sizeof(mine)),
                   .receive = Buffer::of(all.data(), sizeof(mine)),
                   .own_group = own_group && comm.is_inter});
  std::erase_if(all, [&](const SplitChoice& other) { return other.colour != mine.colour; });
  if (all.empty() || mine.colour < 0) return {};
  std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.key < b.key; });
  std::vector<Peer> members;
  members.reserve(all.size());
  for (const SplitChoice& member : all) members.push_back(side.peer(member.rank));
  return {make_ref<Group>(std::move(members)), all[0].context};
}

}  // namespace

ContextId agree_on_context(Comm& comm) {
  ContextId context = process().pml.make_context();
  comm.team().run(announcing(context));
  return context;
}

Ref<Comm> copy_comm(Comm& original, const Info& hints) {
  auto copy = make_ref<Comm>(original.group, original.is_inter ? original.peers : nullptr);
  copy->errhandler = original.errhandler;
  copy->session = original.session;
  copy->topology = original.topology;
  copy->take_hints(hints);
  return copy;
}

Ref<Comm> derive_comm(const ErrorScope& parent, ContextId context, Ref<const Group> group,
                      Ref<const Group> remote) {
  auto comm = make_ref<Comm>(std::move(group), std::move(remote));
  comm->errhandler = parent.errhandler;
  if (const auto* original = dynamic_cast<const Comm*>(&parent)) comm->session = original->session;
  comm->open(context);
  return comm;
}

Ref<Comm> split_comm(Comm& comm, std::int64_t colour, int key) {
  const SplitChoice mine{colour, process().pml.make_context(), key, comm.rank};
  const SplitSide local = gather_side(comm, mine, true);
  if (!comm.is_inter) return local.group ? derive_comm(comm, local.context, local.group) : nullptr;
  const SplitSide remote = gather_side(comm, mine, false);
  if (!remote.group) return nullptr;
  return derive_comm(comm, std::min(local.context, remote.context), local.group, remote.group);
}

WEFT_MPI(Comm_dup, MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) { duplicate_comm(found, MPI_INFO_NULL, newcomm); });
}

WEFT_MPI(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) { duplicate_comm(found, info, newcomm); });
}

WEFT_MPI(Comm_idup, MPI_Comm comm, MPI_Comm* newcomm, MPI_Request* request) {
  return guarded(comms, comm, [&](Comm& found) { start_duplicate(found, MPI_INFO_NULL, newcomm, request); });
}

WEFT_MPI(Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm, MPI_Request* request) {
  return guarded(comms, comm, [&](Comm& found) { start_duplicate(found, info, newcomm, request); });
}

WEFT_MPI(Comm_split, MPI_Comm comm, int color, int key, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) {
    expect_comm("newcomm", newcomm);
    if (color < 0 && color != MPI_UNDEFINED)
      fail_range(MPI_ERR_ARG, "color", color, 0, INT_MAX, ", or MPI_UNDEFINED");
    *newcomm = add_comm(split_comm(found, color, key));
  });
}

WEFT_MPI(Intercomm_merge, MPI_Comm intercomm, int high, MPI_Comm* newintracomm) {
  return guarded(comms, intercomm, [&](Comm& found) {
    found.require_inter();
    expect_comm("newintracomm", newintracomm);
    const int is_high = high != 0;
    int other_is_high = 0;
    found.team().allreduce(Buffer::of(&is_high, sizeof(int)), Buffer::of(&other_is_high, sizeof(int)),
                           Reduction(Op::max, element_of<int>()));
    const bool goes_first = is_high != other_is_high ? !is_high : found.is_first_group();
    std::vector<Peer> members = members_of(goes_first ? *found.group : *found.peers);
    for (Peer peer : members_of(goes_first ? *found.peers : *found.group)) members.push_back(peer);
    *newintracomm =
        add_comm(derive_comm(found, agree_on_context(found), make_ref<Group>(std::move(members))));
  });
}

}  // namespace weft::mpi
