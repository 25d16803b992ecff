#include "spml/team.hpp"

#include <algorithm>

#include "runtime/text.hpp"
#include "spml/context.hpp"

namespace weft::spml {
namespace {

// The source, or a copy of it in `spare` if the results could overwrite it before it has been sent.
Buffer apart_from(const Buffer& dest, const Buffer& source, std::vector<std::byte>& spare) {
  if (!overlap(source, dest)) return source;
  spare.assign(source.base, source.base + source.size);
  return Buffer::of(spare.data(), spare.size());
}

}  // namespace

bool Triplet::fits(int parent_size) const {
  const std::int64_t last = start + std::int64_t{stride} * (std::int64_t{size} - 1);
  return size > 0 && (stride != 0 || size == 1) && start >= 0 && start < parent_size && last >= 0 &&
         last < parent_size;
}

Rank Triplet::position_of(Rank rank) const {
  if (rank == start) return 0;
  if (size == 1 || (rank - start) % stride != 0) return Group::absent;
  const int position = (rank - start) / stride;
  return position > 0 && position < size ? position : Group::absent;
}

Team::Team(SymmetricMemory& memory, coll::Collectives& collectives, const Ref<const Group>& group,
           ContextId context, std::string name)
    : memory_(memory),
      name_(std::move(name)),
      members_(collectives, group, group->rank_of(memory.transport().self()), context) {
  members_.name = name_.c_str();
}

std::unique_ptr<Team> Team::subset(const Triplet& triplet, ContextId context, const char* kind) {
  if (triplet.position_of(rank()) == Group::absent) return nullptr;
  std::vector<Peer> peers(triplet.size);
  for (int position = 0; position < triplet.size; ++position)
    peers[position] = group().peer(triplet.start + position * triplet.stride);
  std::string name = format("%s of %d from PE %d to PE %d", kind, triplet.size, index_of(peers.front()),
                            index_of(peers.back()));
  return std::make_unique<Team>(memory_, members_.collectives(), make_ref<Group>(std::move(peers)), context,
                                std::move(name));
}

std::unique_ptr<Team> Team::split(const Triplet& triplet) {
  return subset(triplet, context_from({members_.context(), ++splits_, std::uint64_t(triplet.start)}),
                "the team");
}

bool Team::all_agree(bool yes) {
  std::uint8_t verdict = yes;
  const Buffer buffer = Buffer::of(&verdict, 1);
  members_.allreduce(buffer, buffer, Reduction(Op::bit_and, Element::uint8));
  return verdict != 0;
}

void Team::require_same(const std::string& description) {
  using Text = std::array<char, 128>;
  Text mine{};
  description.copy(mine.data(), mine.size() - 1);
  std::vector<Text> all(size());
  members_.allgather(Buffer::of(&mine, sizeof mine), all.data());
  const auto other = std::ranges::find_if(all, [&](const Text& text) { return text != all.front(); });
  if (other == all.end()) return;
  fail(Errc::mismatch, "the PEs' calls differ: PE %d %.127s, but PE %d %.127s", index_of(group().peer(0)),
       all.front().data(), index_of(group().peer(static_cast<Rank>(other - all.begin()))), other->data());
}

Buffer Team::input(const void* source, std::size_t bytes) const {
  if (bytes != 0) memory_.require_readable("source", source, bytes);
  return Buffer::of(source, bytes);
}

Buffer Team::output(void* dest, std::size_t bytes) const {
  if (bytes != 0) memory_.locate("dest", dest, bytes);
  return Buffer::of(dest, bytes);
}

void Team::broadcast(const Operands& operands, int root, bool to_root_too) {
  if (root < 0 || root >= size())
    fail(Errc::invalid, "PE_root %d is out of range: the PEs of %s are 0 to %d", root, members_.name,
         size() - 1);
  const Buffer dest = output(operands.dest, operands.bytes());
  if (rank() != root) return members_.broadcast(dest, root);
  const Buffer source = input(operands.source, dest.size);
  members_.broadcast(source, root);
  if (to_root_too && dest.size != 0) std::memmove(dest.base, source.base, dest.size);
}

void Team::collect(const Operands& operands) {
  const Buffer source = input(operands.source, operands.bytes());
  std::vector<std::size_t> sizes(size());
  members_.allgather(Buffer::of(&source.size, sizeof source.size), sizes.data());
  std::vector<Buffer> blocks;
  blocks.reserve(sizes.size());
  std::size_t total = 0;
  for (const std::size_t bytes : sizes) {
    blocks.push_back(Buffer::of(static_cast<std::byte*>(operands.dest) + total, bytes));
    total += bytes;
  }
  std::vector<std::byte> spare;
  members_.run({.operation = coll::Operation::allgather,
                .send = apart_from(output(operands.dest, total), source, spare),
                .receive = coll::Blocks(blocks),
                .irregular = true});
}

void Team::fcollect(const Operands& operands) {
  const Buffer source = input(operands.source, operands.bytes());
  const Buffer dest = output(operands.dest, saturating_product(source.size, size()));
  std::vector<std::byte> spare;
  members_.allgather(apart_from(dest, source, spare), dest.base);
}

void Team::alltoall(const Operands& operands, std::ptrdiff_t dest_stride, std::ptrdiff_t source_stride) {
  if (dest_stride < 1 || source_stride < 1)
    fail(Errc::invalid, "the strides must be at least 1, but dst is %td and sst is %td", dest_stride,
         source_stride);
  const std::size_t width = operands.element_bytes;
  const std::size_t count = saturating_product(operands.count, size());
  const auto in_bytes = [width](std::ptrdiff_t stride) {
    return static_cast<std::ptrdiff_t>(std::min<std::size_t>(saturating_product(stride, width), PTRDIFF_MAX));
  };
  const Buffer source = input(operands.source, Footprint(count, width, in_bytes(source_stride)).bytes);
  const Buffer dest = output(operands.dest, Footprint(count, width, in_bytes(dest_stride)).bytes);

  const bool packs = source_stride != 1 || overlap(source, dest);
  const bool unpacks = dest_stride != 1;
  std::vector<std::byte> outgoing(packs ? count * width : 0);
  std::vector<std::byte> incoming(unpacks ? count * width : 0);
  if (packs) copy_strided(outgoing.data(), in_bytes(1), source.base, in_bytes(source_stride), count, width);
  members_.run({.operation = coll::Operation::alltoall,
                .send = Buffer::of(packs ? outgoing.data() : source.base, operands.bytes()),
                .receive = Buffer::of(unpacks ? incoming.data() : dest.base, operands.bytes())});
  if (unpacks) copy_strided(dest.base, in_bytes(dest_stride), incoming.data(), in_bytes(1), count, width);
}

void Team::reduce(const Operands& operands, const Reduction& reduction, Fold fold) {
  const Buffer dest = output(operands.dest, operands.bytes());
  const Buffer source = input(operands.source, dest.size);
  if (source.base != dest.base && overlap(source, dest)) {
    fail(Errc::invalid, "dest %p and source %p overlap in part; they must be the same or apart",
         operands.dest, operands.source);
  }
  if (fold == Fold::all) return members_.allreduce(source, dest, reduction);
  const bool exclusive = fold == Fold::exclusive_scan;
  members_.run({.operation = exclusive ? coll::Operation::exscan : coll::Operation::scan,
                .send = source,
                .receive = dest,
                .reduction = &reduction});
  if (exclusive && rank() == 0 && dest.size != 0) std::memset(dest.base, 0, dest.size);
}

}  // namespace weft::spml
