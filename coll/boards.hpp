// The boards that a team has on one node.
//
// All its members there share one. Where they are many, barriers, broadcasts and reductions go through tiers
// instead, as a combining tree: small groups have a board each, their first members form the groups of the
// next tier, and so on up to one. Every group is a subtree of the reductions' order, and as far as that
// allows lies within one cache, NUMA node or package.
#pragma once

#include <memory>
#include <vector>

#include "coll/board.hpp"

namespace weft::coll {

class Boards {
 public:
  static constexpr int widest_group = 8;

  // Collective over the team's node. It leaves `boards` null, on all members, unless all can have them.
  static Coroutine open(Schedule& schedule, std::unique_ptr<Boards>& boards);
  // For each tier, how many places of the ReductionTree one of its groups covers.
  static std::vector<int> tier_widths(std::span<const Locality> members);

  Boards(Team& team, BoardPages pages, std::span<const Locality> members, std::span<const int> widths);
  ~Boards();

  Board& of(const Members& members) const { return *boards_[members.board]; }
  // Whether the members are few and near enough for short data to be quickest on their common board.
  bool is_compact() const { return compact_; }
  bool goes_by_tiers(const Members& members, bool long_data = false) const {
    return members.board == node_board && (long_data ? !tiers_.empty() : !compact_);
  }

  // Among all the members. One of them works on at most log n boards.
  Coroutine barrier(Schedule& schedule) const;
  Coroutine broadcast(Schedule& schedule, Buffer data, Rank root, Cutoff* cutoff) const;
  Coroutine reduce(Schedule& schedule, Operands data, Rank root) const;

 private:
  // This member's group in one tier.
  struct Tier {
    Ref<const Group> group;
    Members members;
    Rank first;  // these are the node's ranks that the group stands for
    Rank end;
    std::vector<Rank> ranks;  // and those of its own members
  };

  bool is_top(const Tier& tier) const { return tier.end - tier.first == node_.size; }

  BoardStock& stock_;
  BoardPages pages_;
  Members node_;
  Ref<const Group> node_group_;
  bool compact_;
  bool agreed_ = false;
  std::vector<Tier> tiers_;  // from the bottom, as far as this member leads
  std::vector<std::unique_ptr<Board>> boards_;
};

}  // namespace weft::coll
