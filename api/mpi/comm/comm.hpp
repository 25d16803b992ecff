// Groups and communicators, as the other chapters see them.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "api/mpi/comm/attributes.hpp"
#include "api/mpi/comm/info.hpp"
#include "api/mpi/session.hpp"
#include "api/mpi/state.hpp"
#include "coll/recovery/membership.hpp"
#include "coll/team.hpp"
#include "pml/group.hpp"

namespace weft::mpi {

inline constinit HandleTable<const Group, MPI_Group> groups{
    {MPI_ERR_GROUP, "group", "group", "MPI_GROUP_NULL"}};

// A new handle for the program, or MPI_GROUP_EMPTY. What is derived from it belongs to the same session.
MPI_Group add_group(Ref<const Group> group, Session* session = nullptr);
// Null for a group of the world model.
Session* session_of(MPI_Group group);

std::vector<Peer> members_of(const Group& group);
// Peer::none if all are alive.
Peer first_lost_of(const Group& group);
// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int compare_groups(const Group& one, const Group& other);

// A virtual topology as one rank sees it. It never changes, so duplicates share it.
struct Topology : Counted {
  int kind = MPI_CART;  // or MPI_GRAPH or MPI_DIST_GRAPH

  // This rank's neighbours in the order of the neighbourhood collectives' blocks. For a Cartesian one both
  // lists hold, for each dimension, the rank below and then the rank above, or coll::no_neighbour.
  std::vector<Rank> sources;
  std::vector<Rank> destinations;

  std::vector<int> dims;  // MPI_CART
  std::vector<int> periods;
  std::vector<int> index;  // MPI_GRAPH
  std::vector<int> edges;
  bool weighted = false;  // MPI_DIST_GRAPH
  std::vector<int> source_weights;
  std::vector<int> destination_weights;
};

inline Error revocation() { return {Errc::revoked, "the communicator has been revoked"}; }

struct Comm : ErrorScope {
  // What the numbers from `context` up are used for.
  enum Subcontext : ContextId { for_messages, for_team, for_creation, for_partitions };

  // `remote` is null for an intracommunicator.
  Comm(Ref<const Group> local, Ref<const Group> remote);
  ~Comm() override;

  // Gives it other groups, before it is open.
  void regroup(Ref<const Group> local, Ref<const Group> remote);
  // Makes it usable, once its members have agreed on a context.
  void open(ContextId agreed);
  void rename(std::string text);
  // Keeps those of the standard's hints that `info` gives.
  void take_hints(const Info& info);

  int size() const { return group->size(); }
  // Whether the local group is the first of the two, in an order that both of them know.
  bool is_first_group() const;
  MPI_Comm handle() const { return handle_from<MPI_Comm>(handle_bits); }
  coll::Team& team() {
    require_open();
    return *team_;
  }
  coll::Membership& membership() const {
    require_open();
    return *membership_;
  }
  bool is_revoked() const { return membership_ && membership_->revoked(); }
  void require_unrevoked() const {
    if (is_revoked()) throw revocation();
  }
  // A failed rank that a receive from any source might be waiting for, or Peer::none.
  Peer unacknowledged_sender() const {
    if (!process().recovery.troubled()) [[likely]]
      return Peer::none;
    return membership_->first_unacknowledged(*peers);
  }
  // A context beside its own, which is revoked with it.
  void attach_context(ContextId other);
  void detach_context(ContextId other) { attached_contexts_.erase(other); }

  // These throw MPI_ERR_COMM or MPI_ERR_TOPOLOGY.
  void require_open() const {
    if (!team_) [[unlikely]]
      fail(MPI_ERR_COMM, "comm comes from an MPI_Comm_idup that has not completed");
  }
  void require_intra() const;
  void require_inter() const;
  const Topology& require_topology() const;

  Ref<const Group> group;
  Ref<const Group> peers;  // what the ranks in messages index: the remote group if there is one
  Rank rank = 0;
  const bool is_inter;
  unsigned reachable_ranks = 0;  // the size of `peers`, while it is open and not revoked
  ContextId context = 0;         // the same in both groups
  Ref<const Topology> topology;
  Attributes attributes{KeyvalKind::comm};
  Info hints;
  std::shared_ptr<SendBuffer> send_buffer;
  Ref<Session> session;  // null in the world model

 private:
  void end_all_operations();

  std::optional<coll::Team> team_;
  coll::Membership* membership_ = nullptr;
  std::set<ContextId> attached_contexts_;
};

inline constinit HandleTable<Comm, MPI_Comm> comms{{MPI_ERR_COMM, "comm", "communicator", "MPI_COMM_NULL"}};

inline Comm& comm_of(MPI_Comm comm) { return comms.get(comm); }

// Collective: a fresh context that all members of `comm`, in both groups, then know.
ContextId agree_on_context(Comm& comm);

// For initialization and finalization, with running_process set and the engine held. finish_comms() runs the
// program's delete callbacks, for MPI_COMM_SELF first, and throws if one fails.
void start_comms(Process& process);
void finish_comms();

}  // namespace weft::mpi
