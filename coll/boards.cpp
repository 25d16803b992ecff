#include "coll/boards.hpp"

namespace weft::coll {
namespace {

// Reading this many heads in one cache is still quicker than three steps, above all where ranks share CPUs.
constexpr int most_compact_members = 32;
// The tiers work on different segments of long data at once.
constexpr std::size_t tier_segment_bytes = 256 * KiB;

std::size_t slots_for(int node_members) {
  return node_members <= Boards::widest_group ? Board::most_slots : Board::most_slots / 2;
}

std::size_t group_bytes(const ReductionTree& tree, int width, int width_below) {
  const int members = width_below == 0 ? tree.rank_from(width) : width / width_below;
  return Board::bytes_for(members, slots_for(tree.rank_from(tree.places())));
}

// The pages hold the members' flags, their common board, and then the groups of each tier.
std::size_t tier_offset(int members, std::span<const int> widths_below) {
  const ReductionTree tree(members);
  std::size_t bytes = BoardPages::flag_bytes(members) + Board::bytes_for(members, slots_for(members));
  for (int below = 0; const int width : widths_below)
    bytes += tree.places() / width * group_bytes(tree, width, std::exchange(below, width));
  return bytes;
}

}  // namespace

std::vector<int> Boards::tier_widths(std::span<const Locality> members) {
  std::vector<int> widths;
  if (std::ssize(members) <= widest_group) return widths;
  const ReductionTree tree(static_cast<int>(members.size()));
  const auto groups_lie_within = [&](std::size_t kind, int width) {
    for (Rank rank = 0; rank < std::ssize(members); ++rank) {
      if (members[rank][kind] != members[tree.rank_from(tree.place_of(rank) & -width)][kind]) return false;
    }
    return true;
  };
  for (int below = 0; below < tree.places(); below = widths.back()) {
    const int narrowest = below == 0 ? 4 : 2 * below;
    int width = std::min(widest_group * (below == 0 ? tree.width_of(0) : below), tree.places());
    std::size_t kind = 0;
    while (kind < Locality().size() && !groups_lie_within(kind, narrowest)) ++kind;
    while (kind < Locality().size() && !groups_lie_within(kind, width)) width /= 2;
    widths.push_back(width);
  }
  return widths;
}

// The node's first member makes the pages, and all vote on them.
Coroutine Boards::open(Schedule& schedule, std::unique_ptr<Boards>& boards) {
  Team& team = schedule.team();
  BoardStock& stock = team.collectives().board_stock;
  const Members node = team.hierarchy().node();
  const std::span localities(reinterpret_cast<Locality*>(schedule.scratch(node.size * sizeof(Locality))),
                             node.size > widest_group ? node.size : 0);
  if (!localities.empty()) {
    localities[node.rank] = stock.memory ? stock.own_locality() : Locality{};
    const Blocks all(Buffer::of(localities.data(), sizeof(Locality)));
    co_await allgather(schedule, node, all[node.rank], all);
  }
  const std::vector<int> widths = tier_widths(localities);

  RegionKey& key = *new (schedule.scratch(sizeof(RegionKey))) RegionKey{};
  std::unique_ptr<Boards> proposed;
  const auto propose = [&](BoardPages pages) {
    if (!pages.data) return;
    key = pages.key;
    proposed = std::make_unique<Boards>(team, std::move(pages), localities, widths);
  };
  const std::size_t bytes = tier_offset(node.size, widths);
  if (node.rank == 0) propose(stock.create(bytes));
  co_await coll::broadcast(schedule, node, Buffer::of(&key, sizeof key), 0);
  if (node.rank != 0 && key.size == bytes) propose(stock.attach(node.peer(0), key, node.rank));

  std::byte* votes = schedule.scratch(node.size);
  votes[node.rank] = proposed ? std::byte{1} : std::byte{0};
  co_await allgather(schedule, node, Buffer::of(votes + node.rank, 1), Buffer::of(votes, 1));
  if (std::count(votes, votes + node.size, std::byte{0}) == 0) {
    proposed->agreed_ = true;
    boards = std::move(proposed);
  } else if (proposed) {
    stock.give_back(std::move(proposed->pages_));
  }
}

Boards::Boards(Team& team, BoardPages pages, std::span<const Locality> members, std::span<const int> widths)
    : stock_(team.collectives().board_stock),
      pages_(std::move(pages)),
      node_(team.hierarchy().node()),
      node_group_(node_.group),
      compact_(node_.size <= most_compact_members &&
               std::ranges::all_of(members, [&](const Locality& other) { return other == members[0]; })) {
  const std::size_t slots = slots_for(node_.size);
  std::byte* base = pages_.data.get();
  boards_.push_back(std::make_unique<Board>(team, node_, base + BoardPages::flag_bytes(node_.size), slots));

  const ReductionTree tree(node_.size);
  const int place = tree.place_of(node_.rank);
  for (int below = 0; const int width : widths) {
    if (below != 0 && place % below != 0) break;
    const int start = place & -width;
    Tier tier{.first = tree.rank_from(start), .end = tree.rank_from(start + width)};
    std::vector<Peer> peers;
    for (Rank rank = tier.first; rank < tier.end; ++rank) {
      if (below != 0 && tree.place_of(rank) % below != 0) continue;
      tier.ranks.push_back(rank);
      peers.push_back(node_.peer(rank));
    }
    tier.group = make_ref<Group>(std::move(peers));
    tier.members = {tier.group.get(), tier.group->rank_of(node_.peer(node_.rank)), tier.group->size(),
                    Spread::one_node, static_cast<std::int8_t>(boards_.size())};
    const std::size_t offset = tier_offset(node_.size, widths.first(tiers_.size())) +
                               start / width * group_bytes(tree, width, std::exchange(below, width));
    boards_.push_back(std::make_unique<Board>(team, tier.members, base + offset, slots));
    tiers_.push_back(std::move(tier));
  }
}

// If the vote was cut short, others may still write to the pages, which so are not used again.
Boards::~Boards() {
  if (agreed_) {
    stock_.leave(std::move(pages_), node_group_, node_.rank);
  } else if (pages_.data) {
    ++stock_.teams_left;
  }
}

Coroutine Boards::barrier(Schedule& schedule) const {
  for (const Tier& tier : tiers_) co_await of(tier.members).barrier(schedule);
  for (auto tier = tiers_.rbegin(); tier != tiers_.rend(); ++tier) {
    if (!is_top(*tier)) co_await of(tier->members).broadcast(schedule, {}, 0, nullptr);
  }
}

// The data climbs from the root's group to the top, and comes down into the others.
Coroutine Boards::broadcast(Schedule& schedule, Buffer data, Rank root, Cutoff* cutoff) const {
  const auto has_root = [&](const Tier& tier) { return tier.first <= root && root < tier.end; };
  for (const Tier& tier : tiers_) {
    if (!has_root(tier)) continue;
    const auto source =
        static_cast<Rank>(std::ranges::upper_bound(tier.ranks, root) - tier.ranks.begin()) - 1;
    co_await coll::broadcast(schedule, tier.members, data, source, cutoff);
  }
  for (auto tier = tiers_.rbegin(); tier != tiers_.rend(); ++tier) {
    if (!has_root(*tier)) co_await coll::broadcast(schedule, tier->members, data, 0, cutoff);
  }
}

// The result arises at the node's first member, who hands it to any other root.
Coroutine Boards::reduce(Schedule& schedule, Operands data, Rank root) const {
  const std::size_t segment_bytes = round_up(tier_segment_bytes, schedule.reduction().unit_bytes());
  const bool has_out = root == everyone || root == node_.rank;
  std::byte* spare = has_out ? nullptr : schedule.scratch(std::min(segment_bytes, data.bytes));
  std::size_t offset = 0;
  do {
    Operands segment{data.in + offset, has_out ? data.out + offset : spare,
                     std::min(segment_bytes, data.bytes - offset)};
    for (const Tier& tier : tiers_) {
      co_await coll::reduce(schedule, tier.members, segment, root == everyone && is_top(tier) ? everyone : 0);
      segment.in = segment.out;
    }
    const Buffer result = Buffer::of(segment.out, segment.bytes);
    for (auto tier = tiers_.rbegin(); root == everyone && tier != tiers_.rend(); ++tier) {
      if (!is_top(*tier)) co_await coll::broadcast(schedule, tier->members, result, 0);
    }
    if (root > 0 && node_.rank == 0) schedule.relay(node_.peer(root), result);
    if (root > 0 && node_.rank == root) schedule.receive(node_.peer(0), result);
    co_await schedule.wait();
  } while ((offset += segment_bytes) < data.bytes);
}

}  // namespace weft::coll
