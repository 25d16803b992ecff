#include <unordered_map>

#include "api/mpi/comm/comm.hpp"
#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

// Ranks of a group that the program lists, each at most once.
class RankSelection {
 public:
  RankSelection(MPI_Group group, int n, const int* ranks) : RankSelection(group) {
    check_range(MPI_ERR_ARG, "n", n, 0, group_.size());
    check_array("ranks", ranks, n);
    for (int i = 0; i < n; ++i) select("an entry of ranks", ranks[i]);
  }

  RankSelection(MPI_Group group, int n, const int (*ranges)[3]) : RankSelection(group) {
    check_range(MPI_ERR_ARG, "n", n, 0);
    check_array("ranges", ranges, n);
    for (int i = 0; i < n; ++i) {
      const auto [first, last, stride] = ranges[i];
      if (stride == 0 || (stride > 0 ? first > last : first < last))
        fail(MPI_ERR_ARG, "ranges[%d] has stride %d, which does not lead from %d to %d", i, stride, first,
             last);
      for (MPI_Count rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
        select("a rank in ranges", rank);
    }
  }

  std::vector<Peer> included() { return std::move(listed_); }
  std::vector<Peer> excluded() const {
    std::vector<Peer> others;
    for (Rank rank = 0; rank < group_.size(); ++rank) {
      if (!selected_[rank]) others.push_back(group_.peer(rank));
    }
    return others;
  }

 private:
  explicit RankSelection(MPI_Group group) : group_(groups.get(group)), selected_(group_.size()) {}

  void select(const char* name, Rank rank) {
    check_rank(name, rank, group_.size());
    if (selected_[rank]) fail(MPI_ERR_RANK, "%s is %d for the second time, but all must differ", name, rank);
    selected_[rank] = true;
    listed_.push_back(group_.peer(rank));
  }

  const Group& group_;
  std::vector<bool> selected_;
  std::vector<Peer> listed_;
};

// Adds the members of `group` that are, or are not, in `other`.
std::vector<Peer> filter_group(const Group& group, bool shared, const Group& other,
                               std::vector<Peer> members = {}) {
  for (Rank rank = 0; rank < group.size(); ++rank) {
    const Peer peer = group.peer(rank);
    if ((other.rank_of(peer) != Group::absent) == shared) members.push_back(peer);
  }
  return members;
}

std::unordered_map<MPI_Group, Ref<Session>>& sessions_of_groups() {
  static auto* const by_handle = new std::unordered_map<MPI_Group, Ref<Session>>;
  return *by_handle;
}

void return_group(MPI_Group origin, std::vector<Peer> members, MPI_Group* newgroup) {
  check_pointer("newgroup", newgroup);
  *newgroup = add_group(make_ref<Group>(std::move(members)), session_of(origin));
}

int rank_or_undefined(const Group& group, Peer peer) {
  const Rank rank = group.rank_of(peer);
  return rank == Group::absent ? MPI_UNDEFINED : rank;
}

}  // namespace

MPI_Group add_group(Ref<const Group> group, Session* session) {
  if (group->size() == 0) return MPI_GROUP_EMPTY;
  const MPI_Group handle = groups.add(std::move(group));
  if (session) sessions_of_groups()[handle] = session;
  return handle;
}

Session* session_of(MPI_Group group) {
  const auto found = sessions_of_groups().find(group);
  return found == sessions_of_groups().end() ? nullptr : found->second.get();
}

int compare_groups(const Group& one, const Group& other) {
  if (&one == &other) return MPI_IDENT;
  if (one.size() != other.size()) return MPI_UNEQUAL;
  int result = MPI_IDENT;
  for (Rank rank = 0; rank < one.size(); ++rank) {
    const Rank there = other.rank_of(one.peer(rank));
    if (there == Group::absent) return MPI_UNEQUAL;
    if (there != rank) result = MPI_SIMILAR;
  }
  return result;
}

WEFT_MPI(Group_size, MPI_Group group, int* size) {
  return guarded([&] { at("size", size) = groups.get(group).size(); });
}

WEFT_MPI(Group_rank, MPI_Group group, int* rank) {
  return guarded([&] { at("rank", rank) = rank_or_undefined(groups.get(group), process().job->self()); });
}

WEFT_MPI(Group_translate_ranks, MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[]) {
  return guarded([&] {
    const Group& from = groups.get(group1, "group1");
    const Group& to = groups.get(group2, "group2");
    check_range(MPI_ERR_ARG, "n", n, 0);
    check_array("ranks1", ranks1, n);
    check_array("ranks2", ranks2, n);
    for (int i = 0; i < n; ++i) {
      const bool real = check_target("an entry of ranks1", ranks1[i], from.size());
      ranks2[i] = real ? rank_or_undefined(to, from.peer(ranks1[i])) : MPI_PROC_NULL;
    }
  });
}

WEFT_MPI(Group_compare, MPI_Group group1, MPI_Group group2, int* result) {
  return guarded([&] {
    at("result", result) = compare_groups(groups.get(group1, "group1"), groups.get(group2, "group2"));
  });
}

WEFT_MPI(Group_union, MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return guarded([&] {
    const Group& first = groups.get(group1, "group1");
    return_group(first.size() != 0 ? group1 : group2,
                 filter_group(groups.get(group2, "group2"), false, first, members_of(first)), newgroup);
  });
}

WEFT_MPI(Group_intersection, MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return guarded([&] {
    return_group(group1, filter_group(groups.get(group1, "group1"), true, groups.get(group2, "group2")),
                 newgroup);
  });
}

WEFT_MPI(Group_difference, MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return guarded([&] {
    return_group(group1, filter_group(groups.get(group1, "group1"), false, groups.get(group2, "group2")),
                 newgroup);
  });
}

WEFT_MPI(Group_incl, MPI_Group group, int n, const int ranks[], MPI_Group* newgroup) {
  return guarded([&] { return_group(group, RankSelection(group, n, ranks).included(), newgroup); });
}

WEFT_MPI(Group_excl, MPI_Group group, int n, const int ranks[], MPI_Group* newgroup) {
  return guarded([&] { return_group(group, RankSelection(group, n, ranks).excluded(), newgroup); });
}

WEFT_MPI(Group_range_incl, MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  return guarded([&] { return_group(group, RankSelection(group, n, ranges).included(), newgroup); });
}

WEFT_MPI(Group_range_excl, MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  return guarded([&] { return_group(group, RankSelection(group, n, ranges).excluded(), newgroup); });
}

// The constructors may give MPI_GROUP_EMPTY, so freeing that is no error.
WEFT_MPI(Group_free, MPI_Group* group) {
  return guarded([&] {
    groups.get(at("group", group));
    if (*group != MPI_GROUP_EMPTY) groups.remove(*group);
    sessions_of_groups().erase(std::exchange(*group, MPI_GROUP_NULL));
  });
}

Peer first_lost_of(const Group& group) {
  for (const Peer lost : process().transport.failed_peers()) {
    if (group.rank_of(lost) != Group::absent) return lost;
  }
  return Peer::none;
}

std::vector<Peer> members_of(const Group& group) {
  std::vector<Peer> members(group.size());
  for (Rank rank = 0; rank < group.size(); ++rank) members[rank] = group.peer(rank);
  return members;
}

}  // namespace weft::mpi
