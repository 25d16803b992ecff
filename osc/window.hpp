// A window: memory that each rank of a group exposes to the one-sided operations of the others. This puts its
// parts together, and has the fast paths. Ranks are not checked here. Calls throw Errc::wrong_epoch,
// out_of_range and peer_failed.
#pragma once

#include <string>

#include "osc/access.hpp"

namespace weft::osc {

// A rank's part of a window, where this process can load and store it.
struct View {
  std::byte* base;
  std::uint64_t size;
  std::uint64_t unit_bytes;
};

class Window {
 public:
  // Collective. If one rank is out of memory, all throw Errc::no_memory.
  Window(Service& service, coll::Team& parent, Ref<const Group> group, const Layout& layout);
  Window(const Window&) = delete;
  ~Window();

  // Collective: once this has returned, the window may be destroyed.
  void close();
  // Where close() has failed. Other ranks may still be using its memory, so it must be kept, but it serves
  // nobody.
  void abandon() { storage_.withdraw(); }
  // For finalization: completes all operations, and gives up the locks that are still held.
  void finish();

  Flavour flavour() const { return storage_.flavour(); }
  Rank rank() const { return storage_.rank(); }
  int size() const { return storage_.size(); }
  const Ref<const Group>& group() const { return storage_.group(); }
  std::byte* base() const { return storage_.base_of(rank()); }
  std::uint64_t size_of(Rank rank) const { return storage_.shape_of(rank).size; }
  const char* name() const { return targets_.name(); }
  void rename(const std::string& name) { targets_.rename(name); }
  WaitNote note(Peer peer) { return targets_.ledger().note(peer); }
  // Null and empty if that rank has no memory, or none that can be mapped.
  View view(Rank rank);

  Exposure& exposure() { return storage_.exposure(); }
  ActiveSync& active() { return active_; }
  PassiveSync& passive() { return passive_; }
  Receipt perform(const Access& access) { return accessor_.perform(access); }
  void sync();

  // The fast paths take any rank, and do nothing where they answer null or false.
  std::byte* open_address(Rank rank, std::int64_t displacement, std::size_t bytes) const {
    const Target& target = targets_.recent(rank);
    std::uint64_t offset;
    if (target.rank != rank ||
        __builtin_mul_overflow(static_cast<std::uint64_t>(displacement), target.unit_bytes, &offset) ||
        offset >= target.open_bytes || bytes - 1 >= target.open_bytes - offset) [[unlikely]]
      return nullptr;
    if (!target.base) __builtin_unreachable();
    return target.base + offset;
  }
  // The same for an atomic instruction.
  std::byte* open_word(Rank rank, std::int64_t displacement, std::size_t bytes) const {
    const Target& target = targets_.recent(rank);
    std::byte* word = open_address(rank, displacement, bytes);
    return word && target.control->is_lock_free(word - target.base) ? word : nullptr;
  }
  // One of these follows each use of such an address.
  void stored() { targets_.stored(); }
  void fetched(Rank rank) { targets_.fetched(rank); }

  bool try_flush(Rank rank, rma::Where where) {
    const Target& target = targets_.recent(rank);
    if (target.rank != rank || target.open_bytes == 0 || !target.is_locked()) [[unlikely]]
      return false;
    targets_.fence_mapped(where);
    targets_.spend(1);
    return true;
  }
  bool try_lock(Rank rank, LockMode mode) {
    Target& target = targets_.recent(rank);
    if (target.rank != rank || target.fast_bytes == 0 || target.state != Target::State::idle ||
        !epoch_.may_lock() || !passive_.try_lock(target, mode)) [[unlikely]]
      return false;
    epoch_.add_lock(target, Target::State::locked, mode);
    return true;
  }
  bool try_unlock(Rank rank) {
    Target& target = targets_.recent(rank);
    if (target.rank != rank || target.open_bytes == 0 || epoch_.kind() != Epoch::Kind::locks ||
        target.state != Target::State::locked) [[unlikely]]
      return false;
    passive_.release_mapped(target);
    epoch_.remove_lock(target);
    targets_.spend(1);
    return true;
  }

  // For the service.
  void on_signal(Peer from, const Signal& signal);
  void on_failure(Peer lost);

 private:
  Storage storage_;
  Targets targets_{storage_};
  Epoch epoch_{targets_};
  coll::Team team_;
  ActiveSync active_{targets_, epoch_, team_};
  PassiveSync passive_{targets_, epoch_};
  Accessor accessor_{targets_, epoch_, active_, passive_};
};

}  // namespace weft::osc
