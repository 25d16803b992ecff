#include "spml/symmetric_memory.hpp"

#include <fcntl.h>

#include <algorithm>

#include "datatype/reduction.hpp"

namespace weft::spml {
namespace {

// What a PE tells those of its host.
struct Offer {
  std::array<RegionKey, areas.size()> keys;
  RegionKey watches;
  std::uint64_t executable;
};

// What else is derived from the world's context has a count of splits in this place.
constexpr std::uint64_t memory_names = 0;

}  // namespace

ContextId context_from(std::initializer_list<std::uint64_t> numbers) {
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
  std::uint64_t hash = 0;
  for (const std::uint64_t number : numbers) {
    hash = (hash + number + 1) * odd;
    hash = (hash ^ hash >> 32) * odd;
    hash ^= hash >> 29;
  }
  return derived_context(hash >> 3);
}

SymmetricMemory::SymmetricMemory(Transport& transport, RemoteMemory& remote, Segments* segments,
                                 const StaticData& statics, DirectMap& direct)
    : transport_(transport), remote_(remote), segments_(segments), statics_(statics), direct_(direct) {}

SymmetricMemory::~SymmetricMemory() {
  direct_.pe_count = 0;
  for (DirectMap::Range& range : direct_.ranges) range.size = 0;
  for (const RegionId region : {regions_[heap_area], regions_[static_area], identity_region_}) {
    if (region != 0) remote_.withdraw(region);
  }
}

void SymmetricMemory::connect(coll::Team& world, std::optional<std::size_t> heap_bytes) {
  const Job& job = transport_.job();
  const bool alone = job.local_peers().size() == 1;
  const bool shares = !alone && segments_ && std::ranges::all_of(job.local_peers(), [&](Peer peer) {
    return segments_->shares_with(peer);
  });
  heap_.emplace(segments_, Heap::Options{heap_bytes, shares ? job.local_peers().size() : 1});
  if (shares && statics_.memfd >= 0) {
    Fd copy = Fd::checked(fcntl(statics_.memfd, F_DUPFD_CLOEXEC, 0), "share the program's static data");
    static_segment_ = segments_->adopt(std::move(copy), statics_.variables);
  }

  const std::array<Bytes, areas.size()> pages{heap_->pages(), statics_.variables};
  std::array<RegionKey, areas.size()> keys;
  for (const Area area : areas) {
    regions_[area] = context_from({world.context(), memory_names, area});
    keys[area] = remote_.expose(pages[area], regions_[area]);
    base_pages_[area] = Mapping(job.size() * sizeof(std::byte*));
    DirectMap::Range& range = direct_.ranges[area];
    range.base_by_pe = reinterpret_cast<std::atomic<std::byte*>*>(base_pages_[area].data());
    range.base_by_pe[index_of(job.self())] = range.base = pages[area].data();
  }
  identity_region_ = context_from({world.context(), memory_names, areas.size()});
  remote_.expose(std::as_writable_bytes(std::span(&statics_.identity, 1)), identity_region_);
  host_shares_.fill(alone || shares);
  shares ? meet_neighbours(world, keys) : place_watches(job.self(), {});

  std::array<std::uint64_t, 4> least{pages[heap_area].size(), heap_->alignment(), statics_.identity,
                                     ~statics_.identity};
  const Buffer buffer = Buffer::of(least.data(), sizeof least);
  world.allreduce(buffer, buffer, Reduction(Op::min, Element::uint64));
  heap_->open(least[0], least[1]);
  has_one_executable_ = least[2] == ~least[3];
  direct_.ranges[static_area].size = statics_.variables.size();
  // Only the slow path counts operations for a profile.
  direct_.pe_count = transport_.engine().profile() ? 0 : job.size();
}

void SymmetricMemory::meet_neighbours(coll::Team& world, const std::array<RegionKey, areas.size()>& keys) {
  const Job& job = transport_.job();
  const std::span<const Peer> local = job.local_peers();
  Offer mine{.keys = keys, .executable = statics_.identity};
  if (job.self() == local.front()) {
    watch_segment_ = segments_->allocate(job.size() * sizeof(Watch));
    mine.watches = segments_->describe({watch_segment_->data(), watch_segment_->size()});
  }
  const Ref<const Group> group = make_ref<Group>(std::vector(local.begin(), local.end()));
  coll::Team host(
      world.collectives(), group, group->rank_of(job.self()),
      context_from({world.context(), memory_names, areas.size() + 1, std::uint64_t(local.front())}));
  std::vector<Offer> offers(local.size());
  host.allgather(Buffer::of(&mine, sizeof mine), offers.data());

  place_watches(local.front(), offers.front().watches);
  for (std::size_t i = 0; i < local.size(); ++i) {
    Offer& offer = offers[i];
    if (offer.executable != mine.executable) offer.keys[static_area].segment = 0;
    for (const Area area : areas) host_shares_[area] &= offer.keys[area].segment != 0;
    if (local[i] != job.self()) neighbours_[local[i]].keys = offer.keys;
  }
}

std::uint64_t SymmetricMemory::executable_of(Peer peer) {
  if (const auto known = executables_.find(peer); known != executables_.end()) return known->second;
  std::uint64_t identity = 0;
  rma::Ledger ledger(remote_, {.kind = WaitNote::Kind::memory});
  rma::Channel& channel = ledger.to(peer);
  channel.wait(channel.get({identity_region_, 0}, std::as_writable_bytes(std::span(&identity, 1))));
  return executables_[peer] = identity;
}

std::optional<Location> SymmetricMemory::find(const void* address, std::size_t bytes) const {
  for (const Area area : areas) {
    const DirectMap::Range& range = direct_.ranges[area];
    if (range.holds(address, bytes)) return Location{area, range.offset_of(address)};
  }
  return std::nullopt;
}

bool SymmetricMemory::is_constant(const void* address, std::size_t bytes) const {
  const auto start = reinterpret_cast<std::uintptr_t>(statics_.constants.data());
  return fits(reinterpret_cast<std::uintptr_t>(address) - start, bytes, statics_.constants.size());
}

bool SymmetricMemory::is_symmetric(const void* address, Peer peer) {
  const auto location = find(address, 1);
  if (location && location->area == heap_area) return true;
  return (location || is_constant(address, 1)) && runs_this_executable(peer);
}

Location SymmetricMemory::locate(const char* argument, const void* address, std::size_t bytes) const {
  if (const auto location = find(address, bytes)) [[likely]]
    return *location;
  if (const auto start = find(address, 1)) {
    fail(Errc::out_of_range, "%s %p is symmetric, but %zu bytes from there run past the end of %s", argument,
         address, bytes, start->area == heap_area ? "the allocated heap" : "the static data");
  }
  if (is_constant(address, 1))
    fail(Errc::invalid, "%s %p is constant, not a symmetric variable", argument, address);
  fail(Errc::invalid,
       "%s %p is not symmetric: it is neither from shmem_malloc nor a global or static variable of the "
       "executable",
       argument, address);
}

Location SymmetricMemory::locate_word(const char* argument, const void* address, std::size_t width) const {
  const Location location = locate(argument, address, width);
  if (location.offset % width != 0)
    fail(Errc::invalid, "%s %p is not aligned to %zu bytes", argument, address, width);
  return location;
}

void SymmetricMemory::require_readable(const char* argument, const void* address, std::size_t bytes) const {
  if (!is_constant(address, bytes)) locate(argument, address, bytes);
}

Target SymmetricMemory::reach(Location location, Peer peer) {
  if (location.area == static_area && !runs_this_executable(peer)) {
    fail(Errc::invalid, "static variable %p is not symmetric with PE %d, which runs another executable",
         static_cast<void*>(statics_.variables.data() + location.offset), index_of(peer));
  }
  std::byte* base = map(location.area, peer);
  return {base ? base + location.offset : nullptr,
          peer,
          {regions_[location.area], static_cast<std::int64_t>(location.offset)}};
}

Target SymmetricMemory::reach(const char* argument, const void* address, std::size_t bytes, Peer peer,
                              Access access) {
  // Every PE of this executable has the same constants.
  if (access == Access::read && is_constant(address, bytes) && is_symmetric(address, peer))
    return {static_cast<std::byte*>(const_cast<void*>(address)), peer};
  return reach(locate(argument, address, bytes), peer);
}

std::byte* SymmetricMemory::map(Area area, Peer peer) {
  std::atomic<std::byte*>& base = direct_.ranges[area].base_by_pe[index_of(peer)];
  if (std::byte* known = base.load(std::memory_order_relaxed)) return known;
  const auto found = neighbours_.find(peer);
  if (found == neighbours_.end() || found->second.keys[area].segment == 0) return nullptr;
  Neighbour& neighbour = found->second;
  neighbour.mappings[area] = try_map(peer, neighbour.keys[area]);
  if (!neighbour.link) neighbour.link = &transport_.link(peer);
  neighbour.keys[area].segment = 0;
  base.store(neighbour.mappings[area].data, std::memory_order_release);
  return neighbour.mappings[area].data;
}

PeerMapping SymmetricMemory::try_map(Peer peer, const RegionKey& key) const {
  try {
    return segments_->map(peer, key);
  } catch (const Error& error) {
    transport_.log()(LogLevel::info, "memory of PE %d stays unmapped: %s", index_of(peer), error.what());
    return {};
  }
}

// Watches that are not shared serve the threads of this PE alone.
void SymmetricMemory::place_watches(Peer owner, const RegionKey& key) {
  std::byte* watches = watch_segment_ ? watch_segment_->data() : nullptr;
  if (!watches && key.segment != 0) {
    PeerMapping shared = try_map(owner, key);
    watches = shared.data;
    watch_pages_ = std::move(shared.pages);
  }
  if (!watches) {
    watch_pages_ = Mapping(transport_.job().size() * sizeof(Watch));
    watches = watch_pages_.data();
  }
  direct_.watches = reinterpret_cast<Watch*>(watches);
}

// The watch of several threads covers all their words, and what lies between.
SymmetricMemory::Watching::Watching(SymmetricMemory& memory, Location location, std::size_t bytes)
    : watch_(memory.direct_.watches[index_of(memory.transport_.self())]), watchers_(memory.watchers_) {
  constexpr auto relaxed = std::memory_order_relaxed;
  const std::uint64_t begin = location.position();
  watch_.begin.store(watchers_++ == 0 ? begin : std::min(begin, watch_.begin.load(relaxed)), relaxed);
  watch_.end.store(std::max(begin + bytes, watch_.end.load(relaxed)), relaxed);
}

SymmetricMemory::Watching::~Watching() {
  if (--watchers_ == 0) watch_.end.store(0, std::memory_order_relaxed);
}

void SymmetricMemory::wake_if_watched(const void* address, std::size_t bytes, Peer peer) const {
  const Watch& watch = direct_.watches[index_of(peer)];
  const auto stored = find(address, bytes);
  if (!stored || stored->position() >= watch.end.load(std::memory_order_relaxed) ||
      stored->position() + bytes <= watch.begin.load(std::memory_order_relaxed))
    return;
  if (peer == transport_.self()) return transport_.engine().interrupt();
  neighbours_.find(peer)->second.link->wake();
}

}  // namespace weft::spml
