#include "coll/members.hpp"

#include <unordered_map>
#include <unordered_set>

#include "coll/reduction_tree.hpp"

namespace weft::coll {

Hierarchy::Hierarchy(const Job& job, const Ref<const Group>& group, Rank rank)
    : job_(job),
      node_group_(group),
      all_{group.get(), rank, group->size(), Spread::one_node, node_board},
      node_(all_) {
  const int home = job.node_of(job.self());
  Rank at_home = job.node_count() == 1 && !job.peers().has_guests() ? all_.size : 0;
  while (at_home < all_.size && node_of(at_home) == home) ++at_home;
  if (at_home == all_.size) return;

  std::unordered_set<int> seen;
  std::vector<Peer> neighbours;
  std::vector<Peer> leaders;
  for (Rank member = 0; member < all_.size; ++member) {
    const int node = node_of(member);
    if (member == rank) node_.rank = static_cast<Rank>(neighbours.size());
    if (node == home) neighbours.push_back(all_.peer(member));
    if (member != 0 && node == node_of(member - 1)) continue;
    if (seen.insert(node).second) {
      if (node == home) node_index_ = static_cast<Rank>(leaders.size());
      leaders.push_back(all_.peer(member));
    } else {
      in_order_ = false;
    }
  }
  all_.spread = static_cast<int>(leaders.size()) == all_.size ? Spread::flat : Spread::several_nodes;
  all_.board = no_board;
  leader_group_ = all_.spread == Spread::flat ? group : Ref<const Group>(make_ref<Group>(std::move(leaders)));
  node_group_ = make_ref<Group>(std::move(neighbours));
  node_.group = node_group_.get();
  node_.size = node_group_->size();
}

Rank Hierarchy::first_beside(const Members& members, Rank rank) const {
  const int node = node_of(rank);
  Rank index = 0;
  while (job_.node_of(members.peer(index)) != node) ++index;
  return index;
}

Stages Hierarchy::stages(Rank root) const {
  Members led = leaders();
  const Rank index = first_beside(led, root);
  led.replaced = index;
  led.stand_in = all_.peer(root);
  return {node_, index == node_index_ ? node_group_->rank_of(led.stand_in) : 0, led, index};
}

const Hierarchy::RanksByNode& Hierarchy::ranks_by_node() {
  auto& [ranks, starts] = ranks_by_node_;
  if (!ranks.empty()) return ranks_by_node_;
  std::unordered_map<int, std::vector<Rank>> on_node;
  for (Rank member = 0; member < all_.size; ++member) on_node[node_of(member)].push_back(member);
  starts = {0};
  for (Rank index = 0; index < leader_group_->size(); ++index) {
    const std::vector<Rank>& some = on_node[job_.node_of(leader_group_->peer(index))];
    ranks.insert(ranks.end(), some.begin(), some.end());
    starts.push_back(static_cast<int>(ranks.size()));
  }
  return ranks_by_node_;
}

Subtrees Hierarchy::nodes_as_subtrees() const {
  Subtrees nodes{node_, leaders()};
  const ReductionTree tree(nodes.leaders.size);
  for (Rank index = 0; index < nodes.leaders.size; ++index) nodes.widths.push_back(tree.width_of(index));
  return nodes;
}

// From each rank on, the widest subtree that ends before the node changes.
const Subtrees& Hierarchy::subtrees_of_ranks() {
  if (subtrees_) return *subtrees_;
  const ReductionTree tree(all_.size);
  Subtrees found{node_, leaders()};
  std::vector<Peer> leaders;
  for (Rank first = 0, run_end = 0, end = 0; first < all_.size; first = end) {
    while (run_end < all_.size && node_of(run_end) == node_of(first)) ++run_end;
    const int place = tree.place_of(first);
    int width = tree.width_of(first);
    while (place % (2 * width) == 0 && tree.rank_from(place + 2 * width) <= run_end) width *= 2;
    end = tree.rank_from(place + width);
    if (first <= all_.rank && all_.rank < end) {
      std::vector<Peer> own;
      for (Rank member = first; member < end; ++member) own.push_back(all_.peer(member));
      subtree_group_ = make_ref<Group>(std::move(own));
      found.own = {subtree_group_.get(), all_.rank - first, end - first, Spread::one_node,
                   end - first == node_.size ? node_board : no_board};
      found.leaders.rank = static_cast<Rank>(leaders.size());
    }
    leaders.push_back(all_.peer(first));
    found.widths.push_back(width);
  }
  subtree_leader_group_ = make_ref<Group>(std::move(leaders));
  found.leaders.group = subtree_leader_group_.get();
  found.leaders.size = subtree_leader_group_->size();
  return subtrees_.emplace(std::move(found));
}

}  // namespace weft::coll
