#include "spml/spml.hpp"

#include <bit>

#include "runtime/text.hpp"

namespace weft::spml {
namespace {

// A few microseconds.
constexpr unsigned spins_on_word = 256;

ContextId predefined_context(ContextId first, std::uint64_t generation) {
  return generation == 0 ? first : context_from({first, generation});
}

}  // namespace

Spml::Spml(Transport& transport, RemoteMemory& remote, Segments* segments, coll::Collectives& collectives,
           DirectMap& direct, const Options& options)
    : direct_(direct),
      generation_(options.generation),
      memory_(transport, remote, segments, options.statics, direct),
      world_(memory_, collectives, make_ref<Group>(Peer{0}, 1, transport.job().size()),
             predefined_context(shmem_world_context, generation_), "SHMEM_TEAM_WORLD"),
      context_(memory_, &world_.group()),
      locks_(memory_, direct, context_) {
  memory_.connect(world_.members(), options.heap_bytes);
  std::vector<Peer> sharers{transport.self()};
  const auto local = transport.job().local_peers();
  if (memory_.host_shares_heaps()) sharers.assign(local.begin(), local.end());
  const ContextId context = context_from({shmem_shared_context, generation_, std::uint64_t(sharers.front())});
  shared_.emplace(memory_, collectives, make_ref<Group>(std::move(sharers)), context, "SHMEM_TEAM_SHARED");
  choose_spins();
}

void Spml::finalize() {
  context_.quiet();
  locks_.finish();
  world_.sync();
}

void Spml::choose_spins() {
  const bool pays = needs_no_polling() && !memory_.transport().engine().crowded();
  direct_.spins.store(pays ? spins_on_word : 0, std::memory_order_relaxed);
}

Team* Spml::active_set(int start, int log_stride, int size, std::uint64_t work_array) {
  const ContextId context =
      context_from({generation_, std::uint64_t(start), std::uint64_t(size == 1 ? 0 : log_stride),
                    std::uint64_t(size), work_array});
  if (const auto known = active_sets_.find(context); known != active_sets_.end()) return known->second.get();
  const Triplet triplet{start, log_stride >= 0 && log_stride < 31 ? 1 << log_stride : 0, size};
  if (!triplet.fits(world_.size())) {
    fail(Errc::invalid,
         "the active set with PE_start %d, logPE_stride %d and PE_size %d does not fit PEs 0 to %d", start,
         log_stride, size, world_.size() - 1);
  }
  return (active_sets_[context] = world_.subset(triplet, context, "the active set")).get();
}

void* Spml::allocate(std::size_t bytes, std::size_t alignment, bool zeroed) {
  world_.check_same([&] {
    return format("allocates %zu bytes", bytes) +
           (alignment == 1 ? "" : format(" aligned to %zu", alignment));
  });
  if (bytes == 0) return nullptr;
  void* address = nullptr;
  if (std::has_single_bit(alignment)) {
    address = memory_.heap().allocate(bytes, alignment, zeroed);
    memory_.follow_heap();
    if (!address) hint_no_room(bytes, alignment);
  } else if (world_.rank() == 0) {
    memory_.transport().job().warn_once(format("%s returns NULL: alignment %zu is not a power of two",
                                               memory_.transport().engine().call_name(), alignment));
  }
  barrier();
  return address;
}

void* Spml::reallocate(void* address, std::size_t bytes) {
  const std::uint64_t offset = memory_.locate("ptr", address, 1).offset;
  world_.check_same([&] { return format("resizes the block at offset %zu to %zu bytes", offset, bytes); });
  barrier();
  void* moved = nullptr;
  if (const auto block = memory_.heap().find(address)) {
    moved = memory_.heap().resize(*block, bytes);
    memory_.follow_heap();
    if (!moved) hint_no_room(bytes, 1);
  } else if (world_.rank() == 0) {
    memory_.transport().job().warn_once(
        format("%s returns NULL: %p is not an allocated block of the symmetric heap",
               memory_.transport().engine().call_name(), address));
  }
  world_.sync();
  return moved;
}

void Spml::free(void* address) {
  const auto block = memory_.heap().find(address);
  if (!block) {
    fail(Errc::invalid,
         "%p is not a block of the symmetric heap: it was not allocated there, or is already freed", address);
  }
  world_.check_same([&] { return format("frees the block at offset %zu", block->begin); });
  barrier();
  memory_.heap().release(*block);
}

void Spml::hint_no_room(std::size_t bytes, std::size_t alignment) {
  if (world_.rank() != 0 || std::exchange(has_hinted_at_size_, true)) return;
  Transport& transport = memory_.transport();
  const Heap& heap = memory_.heap();
  const std::string& setting = transport.settings().symmetric_size_name;
  const char* name = transport.settings().symmetric_size ? setting.c_str() : "SHMEM_SYMMETRIC_SIZE";
  const std::string reason =
      alignment > heap.alignment()
          ? format("alignment %zu is more than the %zu that this symmetric heap allows", alignment,
                   heap.alignment())
          : format("%zu bytes do not fit in the symmetric heap of %zu bytes", bytes, heap.size());
  transport.job().warn_once(
      format("%s returns NULL: %s; %s sets its size", transport.engine().call_name(), reason.c_str(), name));
}

}  // namespace weft::spml
