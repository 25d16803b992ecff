// The constructors whose members have no team in common yet, and so agree on a context by messages.
#include <algorithm>
#include <bit>
#include <cstring>

#include "api/mpi/comm/create.hpp"
#include "api/mpi/dynamic/dynamic.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/errhandler.hpp"
#include "api/mpi/message.hpp"

namespace weft::mpi {
namespace {

// Messages between the members of one group or two, which go by their ranks there.
class PeerChannel {
 public:
  // With no tag, it is apart from every channel that has one.
  PeerChannel(ContextId context, std::optional<int> tag, const Group& local, const Group& remote)
      : context_(context), tag_(tag), local_(local), remote_(remote) {}
  PeerChannel(const Comm& comm, std::optional<int> tag)
      : PeerChannel(comm.context + Comm::for_creation, tag, *comm.group, *comm.peers) {}

  // Either peer may be Peer::none. The loss of any of `needed` ends it, since `from` may have given up.
  void exchange(Peer to, const Buffer& out, Peer from, const Buffer& in,
                const Group* needed = nullptr) const {
    Pml& pml = process().pml;
    Transfer send;
    Transfer receive;
    if (from != Peer::none) pml.start_receive(receive, from, envelope_from(from), in);
    if (to != Peer::none) pml.start_send(send, to, envelope_from(process().job->self()), out);
    const WaitNote note{.kind = from != Peer::none ? WaitNote::Kind::receive : WaitNote::Kind::send,
                        .peer = from != Peer::none ? from : to,
                        .tag = tag_.value_or(0),
                        .context = context_};
    Peer lost = Peer::none;
    const auto ended = [&] {
      if (needed && !receive.done() && (lost = first_lost_of(*needed)) != Peer::none) pml.cancel(receive);
      return send.done() && receive.done();
    };
    pml.engine().wait(ended, note);
    if (receive.cancelled()) throw pml.transport().failure(lost);
    if (receive.result() == Errc::truncated) fail(MPI_ERR_NOT_SAME, "the ranks gave different groups");
    check_transfer(receive);
    check_transfer(send);
  }

  // Gives every member the root's context, down a binomial tree.
  ContextId spread(const Group& group, Rank root, ContextId context) const {
    const unsigned size = group.size();
    const unsigned place = (group.rank_of(process().job->self()) + size - root) % size;
    const auto peer_at = [&](unsigned other) { return group.peer((other + root) % size); };
    const Buffer data = Buffer::of(&context, sizeof(context));
    const unsigned reach = place == 0 ? std::bit_ceil(size) : place & -place;
    if (place != 0) exchange(Peer::none, {}, peer_at(place - reach), data, &group);
    for (unsigned step = reach / 2; step != 0; step /= 2) {
      if (place + step < size) exchange(peer_at(place + step), data, Peer::none, {});
    }
    return context;
  }

  template <class T>
  T trade(Peer other, const T& mine) const {
    T theirs{};
    exchange(other, Buffer::of(&mine, sizeof(T)), other, Buffer::of(&theirs, sizeof(T)));
    return theirs;
  }

 private:
  Envelope envelope_from(Peer sender) const {
    const Rank rank = std::max(local_.rank_of(sender), remote_.rank_of(sender));
    return {context_, 2 * rank + (tag_ ? 1 : 0), tag_.value_or(0)};
  }

  ContextId context_;
  std::optional<int> tag_;
  const Group& local_;
  const Group& remote_;
};

std::vector<PeerName> names_of(const Group& group) {
  std::vector<PeerName> names(group.size());
  for (Rank rank = 0; rank < group.size(); ++rank)
    names[rank] = process().job->peers().name_of(group.peer(rank));
  return names;
}

Buffer buffer_of_names(const std::vector<PeerName>& names) {
  return Buffer::of(names.data(), names.size() * sizeof(PeerName));
}

PeerChannel channel_named(const char* stringtag, const Group& local, const Group& remote) {
  check_pointer("stringtag", stringtag);
  check_range(MPI_ERR_ARG, "the length of stringtag", std::strlen(stringtag), 0, MPI_MAX_STRINGTAG_LEN);
  std::uint64_t key = 0;
  for (const Group* group : {&local, &remote}) {
    const std::vector<PeerName> names = names_of(*group);
    key += std::hash<std::string>()(
        std::string(reinterpret_cast<const char*>(names.data()), buffer_of_names(names).size) + stringtag);
  }
  return {derived_context(key >> 3), 0, local, remote};
}

bool has_self(const Group& group) { return group.rank_of(process().job->self()) != Group::absent; }

// Null for a rank outside the group.
Ref<Comm> comm_of_group(const ErrorScope& parent, const Group& group, const PeerChannel& channel) {
  if (!has_self(group)) return nullptr;
  const Ref<const Group> in_use(&group);  // another thread may free it meanwhile
  return derive_comm(parent, channel.spread(group, 0, process().pml.make_context()), in_use);
}

const Group& subgroup_of(const Comm& comm, MPI_Group handle) {
  comm.require_open();
  const Group& group = groups.get(handle);
  for (Rank rank = 0; rank < group.size(); ++rank) {
    if (comm.group->rank_of(group.peer(rank)) == Group::absent)
      fail(MPI_ERR_GROUP, "rank %d of group is not a member of comm", rank);
  }
  return group;
}

void check_disjoint(const Group& local, const Group& remote, int error_class) {
  for (Rank rank = 0; rank < local.size(); ++rank) {
    if (remote.rank_of(local.peer(rank)) != Group::absent)
      fail(error_class, "rank %d of the local group is in the remote group too, but they must be disjoint",
           rank);
  }
}

// What a leader tells the other leader, and then its own group.
struct GroupSummary {
  ContextId context = 0;
  int size = 0;
  int error_class = MPI_SUCCESS;
};

GroupSummary meet_leader(const Comm& local, MPI_Comm peer_comm, int remote_leader, int tag,
                         std::vector<PeerName>& remote) {
  const Comm& bridge = comms.get(peer_comm, "peer_comm");
  bridge.require_open();
  check_rank("remote_leader", remote_leader, bridge.peers->size());
  check_tag("tag", tag);
  const Peer other = bridge.peers->peer(remote_leader);
  if (other == process().job->self())
    fail(MPI_ERR_RANK, "remote_leader is %d, which is the local leader itself", remote_leader);
  const PeerChannel channel(bridge, tag);
  const GroupSummary mine{process().pml.make_context(), local.size()};
  const GroupSummary theirs = channel.trade(other, mine);
  check_range(MPI_ERR_NOT_SAME, "the size of the remote group", theirs.size, 1, max_job_size);
  remote.resize(theirs.size);
  channel.exchange(other, buffer_of_names(names_of(*local.group)), other, buffer_of_names(remote));
  return {std::min(mine.context, theirs.context), theirs.size};
}

// The answer is the same in both groups.
bool are_of_one_job(const Group& local, const std::vector<PeerName>& remote) {
  const auto is_own = [](PeerName name) { return name.job() == process().job->peers().own_job(); };
  return std::ranges::all_of(names_of(local), is_own) && std::ranges::all_of(remote, is_own);
}

std::string trade_with_leader(const Comm& bridge, int remote_leader, int tag, const std::string& mine) {
  const PeerChannel channel(bridge, tag);
  const Peer other = bridge.peers->peer(remote_leader);
  std::string theirs(channel.trade(other, mine.size()), '\0');
  channel.exchange(other, Buffer::of(mine.data(), mine.size()), other,
                   Buffer::of(theirs.data(), theirs.size()));
  return theirs;
}

// With no parent, errors go to the handler that the new communicator is to have.
template <class Make>
void create_without_parent(MPI_Group group, MPI_Errhandler errhandler, MPI_Info info, MPI_Comm* newcomm,
                           const Make& make) {
  const auto scope = make_ref<ErrorScope>();
  set_errhandler(*scope, ScopeKind::comm, errhandler);
  scope->handle_bits = bits_of(MPI_COMM_NULL);
  try {
    expect_comm("newcomm", newcomm);
    const Info hints = hints_of(info);
    const Ref<Session> session = session_of(group);
    const Ref<Comm> comm = make(*scope);
    if (comm) {
      comm->take_hints(hints);
      comm->session = session;
    }
    *newcomm = add_comm(comm);
  } catch (const std::exception& error) {
    fail_on(scope.get(), error);
  }
}

}  // namespace

WEFT_MPI(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) {
    expect_comm("newcomm", newcomm);
    const Group& members = subgroup_of(found, group);
    const Rank rank = members.rank_of(process().job->self());
    *newcomm = add_comm(found.is_inter ? split_comm(found, rank == Group::absent ? no_colour : 0, rank)
                                       : comm_of_group(found, members, {found, std::nullopt}));
  });
}

WEFT_MPI(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) {
    found.require_intra();
    expect_comm("newcomm", newcomm);
    check_tag("tag", tag);
    const PeerChannel channel(found, tag);
    *newcomm = add_comm(comm_of_group(found, subgroup_of(found, group), channel));
  });
}

WEFT_MPI(Comm_create_from_group, MPI_Group group, const char* stringtag, MPI_Info info,
         MPI_Errhandler errhandler, MPI_Comm* newcomm) {
  return guarded([&] {
    create_without_parent(group, errhandler, info, newcomm, [&](const ErrorScope& scope) {
      const Group& members = groups.get(group);
      return comm_of_group(scope, members, channel_named(stringtag, members, members));
    });
  });
}

WEFT_MPI(Intercomm_create, MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader,
         int tag, MPI_Comm* newintercomm) {
  return guarded(comms, local_comm, [&](Comm& local) {
    local.require_intra();
    expect_comm("newintercomm", newintercomm);
    check_rank("local_leader", local_leader, local.size());
    // Only the leader's arguments count, so it tells its group of an error instead of leaving it waiting.
    GroupSummary summary;
    std::vector<PeerName> names;
    std::exception_ptr leader_error;
    try {
      if (local.rank == local_leader) summary = meet_leader(local, peer_comm, remote_leader, tag, names);
    } catch (const std::exception& error) {
      summary.error_class = as_mpi_error(error).code;
      leader_error = std::current_exception();
    }
    local.team().broadcast(Buffer::of(&summary, sizeof(summary)), local_leader);
    if (leader_error) std::rethrow_exception(leader_error);
    if (summary.error_class != MPI_SUCCESS)
      fail(summary.error_class,
           "the local leader did not reach the remote one through peer_comm, remote_leader and tag");
    names.resize(summary.size);
    local.team().broadcast(buffer_of_names(names), local_leader);
    if (!are_of_one_job(*local.group, names)) {
      *newintercomm = add_comm(meet_group(local, local_leader, [&](const std::string& mine) {
        return trade_with_leader(comm_of(peer_comm), remote_leader, tag, mine);
      }));
      return;
    }
    std::vector<Peer> members;
    members.reserve(names.size());
    for (const PeerName name : names) members.push_back(process().job->peers().meet(name));
    const auto remote = make_ref<Group>(std::move(members));
    check_disjoint(*local.group, *remote, MPI_ERR_COMM);
    *newintercomm = add_comm(derive_comm(local, summary.context, local.group, remote));
  });
}

WEFT_MPI(Intercomm_create_from_groups, MPI_Group local_group, int local_leader, MPI_Group remote_group,
         int remote_leader, const char* stringtag, MPI_Info info, MPI_Errhandler errhandler,
         MPI_Comm* newintercomm) {
  return guarded([&] {
    create_without_parent(
        local_group, errhandler, info, newintercomm, [&](const ErrorScope& scope) -> Ref<Comm> {
          const Group& local = groups.get(local_group, "local_group");
          const Group& remote = groups.get(remote_group, "remote_group");
          const PeerChannel channel = channel_named(stringtag, local, remote);
          if (local.size() == 0 || remote.size() == 0) return nullptr;
          if (!has_self(local)) fail(MPI_ERR_GROUP, "local_group does not hold the calling process");
          check_rank("local_leader", local_leader, local.size());
          check_rank("remote_leader", remote_leader, remote.size());
          check_disjoint(local, remote, MPI_ERR_GROUP);
          ContextId context = process().pml.make_context();
          if (local.peer(local_leader) == process().job->self())
            context = std::min(context, channel.trade(remote.peer(remote_leader), context));
          return derive_comm(scope, channel.spread(local, local_leader, context), &local, &remote);
        });
  });
}

}  // namespace weft::mpi
