// The ranks that one stage of an algorithm runs among, and how a team divides into such stages.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pml/group.hpp"
#include "runtime/job/job.hpp"

namespace weft::coll {

enum class Spread : std::uint8_t {
  one_node,
  several_nodes,  // of which at least one has several members, so that it pays to work node by node
  flat,           // one member on each node, or to be treated so
};

// Which of a team's boards some members share, once it has any. Those of the tiers follow.
inline constexpr std::int8_t no_board = -1;
inline constexpr std::int8_t node_board = 0;

struct Members {
  Peer peer(Rank member) const { return member == replaced ? stand_in : group->peer(member); }
  // For a distance of at most `size` either way.
  Rank shifted(int distance) const {
    const int sum = rank + distance;
    return sum < 0 ? sum + size : sum >= size ? sum - size : sum;
  }
  Peer peer_at(int distance) const { return peer(shifted(distance)); }
  // This member by itself.
  Members alone() const { return {group, 0, 1, Spread::one_node, no_board, 0, peer(rank)}; }

  const Group* group;
  Rank rank;
  int size;
  Spread spread;
  std::int8_t board = no_board;
  Rank replaced = Group::absent;
  Peer stand_in = Peer::none;
};

// The two stages of a collective that goes node by node. A node's leader is its first member, except that a
// root leads its own node.
struct Stages {
  bool leads() const { return node.rank == node_root; }

  Members node;
  Rank node_root;
  Members leaders;
  Rank leaders_root;
};

// A team cut into subtrees of a reduction's order, each on one node and led by its first member.
struct Subtrees {
  Members own;
  Members leaders;
  std::vector<int> widths;  // of each, in places of the tree
};

// How a group lies over the nodes, which count in the order of their first members.
class Hierarchy {
 public:
  struct RanksByNode {
    std::vector<Rank> ranks;
    std::vector<int> starts;  // of each node among them, and then their end
  };

  Hierarchy(const Job& job, const Ref<const Group>& group, Rank rank);

  const Members& all() const { return all_; }
  const Members& node() const { return node_; }
  // Whether each node holds consecutive ranks, so that going node by node keeps their order.
  bool in_order() const { return in_order_; }

  // The rest is for a group of several nodes.

  Members leaders() const { return {leader_group_.get(), node_index_, leader_group_->size(), Spread::flat}; }
  Stages stages(Rank root) const;
  // The first of some members that is on a rank's node.
  Rank first_beside(const Members& members, Rank rank) const;
  const RanksByNode& ranks_by_node();
  // For the order that combines within each node first, and for the one that knows only ranks.
  Subtrees nodes_as_subtrees() const;
  const Subtrees& subtrees_of_ranks();

 private:
  int node_of(Rank rank) const { return job_.node_of(all_.peer(rank)); }

  const Job& job_;
  Ref<const Group> node_group_;
  Ref<const Group> leader_group_;
  Members all_;
  Members node_;
  Rank node_index_ = 0;
  bool in_order_ = true;
  RanksByNode ranks_by_node_;
  std::optional<Subtrees> subtrees_;
  Ref<const Group> subtree_group_;
  Ref<const Group> subtree_leader_group_;
};

}  // namespace weft::coll
