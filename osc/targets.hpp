// The ranks of a window as this one sees them: how each is reached, and what is outstanding on it.
//
// Memory that an origin can map it works on itself, and the same goes for the target's lock. For the rest it
// posts to a channel.
#pragma once

#include <array>
#include <string>
#include <unordered_map>

#include "osc/storage.hpp"

namespace weft::osc {

// It is made on first use and lasts as long as the window.
struct Target {
  // Its part in this rank's access epoch. The end of the epoch makes it idle again.
  //
  //   idle --start--> invited --its post--> active <--first access after a fence-- idle
  //   idle --lock--> locked <--granted-- joining <--lock_all-- idle
  //   idle --lock or lock_all, unchecked--> assumed
  enum class State : std::uint8_t { idle, invited, joining, active, assumed, locked };

  Target(Rank rank, rma::Channel& channel) : rank(rank), channel(channel) {}

  void become(State next, LockMode mode = LockMode::none) {
    state = next;
    lock = mode;
    open_bytes = next >= State::active ? fast_bytes : 0;
  }
  // Whether operations may be issued at once. A lock by message counts, since its target holds them back.
  bool is_open() const { return state >= State::active; }
  bool is_locked() const { return state >= State::assumed; }
  Peer peer() const { return channel.peer(); }

  Rank rank;
  State state = State::idle;
  LockMode lock = LockMode::none;
  bool met = false;             // whatever can be mapped has been
  bool locked_eagerly = false;  // the program has its address, and loads and stores wait for no grant
  std::byte* base = nullptr;    // of the window in this process, if it is mapped whole
  std::uint64_t unit_bytes = 1;
  std::uint64_t open_bytes = 0;  // fast_bytes while it is open, and otherwise 0
  std::uint64_t fast_bytes = 0;  // its size if operations need only `base`, and otherwise 0
  Control* control = nullptr;    // null if its lock is taken by message

  rma::Channel& channel;
  std::uint32_t posts = 0;   // that have arrived, and that no start has used up
  std::uint64_t passed = 0;  // for Control::may_pass
  std::shared_ptr<std::byte> control_mapping;
  Areas areas;  // those that have been located
  std::uint64_t areas_version = 0;
};

class Targets {
 public:
  explicit Targets(Storage& storage);
  // Once the storage has been placed.
  void start() { recent_.fill(&(*this)[storage_.rank()]); }

  Storage& storage() const { return storage_; }
  Transport& transport() const { return transport_; }
  rma::Ledger& ledger() { return ledger_; }
  // For errors and the hang report.
  const char* name() const { return name_.data(); }
  void rename(const std::string& name);

  // Some target, and that rank's if it was used lately.
  Target& recent(Rank rank) const { return *recent_[static_cast<unsigned>(rank) % recent_.size()]; }
  Target* find(Rank rank);
  Target& operator[](Rank rank);
  // The same, mapped where it can be. This may wait.
  Target& meet(Rank rank);
  // The area of a dynamic window that holds an offset, or null. This may wait.
  const Area* find_attached(Target& target, std::int64_t offset);
  // A target's program may now detach what was located, and only a rank of this host can be seen to.
  void forget_attached() { ++synchronisations_; }
  template <class Visit>
  void for_each(Visit&& visit) {
    for (auto& [rank, target] : targets_) visit(target);
  }

  // Work on mapped memory never waits, so every so often it polls for the sake of the other ranks.
  void spend(int credit) {
    if ((credit_ -= credit) <= 0) [[unlikely]]
      give_way();
  }
  void fetched(Rank rank) { spend(rank == own_rank_ ? polling_credit / 8 : 1); }
  void stored() { unfenced_stores_ = true; }
  // Completes the loads and stores that went through mappings.
  void fence_mapped(rma::Where where) {
    if (where == rma::Where::target && std::exchange(unfenced_stores_, false))
      return std::atomic_thread_fence(std::memory_order_seq_cst);
    std::atomic_thread_fence(std::memory_order_acq_rel);
  }
  // These complete all that was issued before them. The first leaves errors to Ledger::report.
  void await(std::span<rma::Channel* const> channels, rma::Where where);
  void flush(Target& target, rma::Where where);
  void flush_all(rma::Where where);

  template <class Done>
  void wait(const Target& target, Done&& done, Rest rest = Rest::deep) {
    if (!done()) transport_.engine().wait(done, ledger_.note(target.peer()), rest);
  }
  bool has_failed(const Target& target) const { return transport_.failed(target.peer()); }
  void require_alive(const Target& target) const {
    if (has_failed(target)) throw transport_.failure(target.peer());
  }
  [[noreturn]] void fail_outside(Rank rank, std::int64_t offset, std::uint64_t bytes) const;
  void on_failure(Rank lost);

 private:
  static constexpr int polling_credit = 256;

  void give_way();
  void map_whole(Target& target, std::byte* base);
  Location locate(Target& target, std::int64_t offset);
  const Area* remember(Target& target, const Location& location);
  [[noreturn]] void explain(Peer peer, const rma::Fault& fault);

  bool unfenced_stores_ = false;
  int credit_ = polling_credit;
  const Rank own_rank_;
  std::array<Target*, 64> recent_{};  // by the low bits of the rank

  Storage& storage_;
  Transport& transport_;
  std::array<char, 128> name_{};
  rma::Ledger ledger_;
  std::unordered_map<Rank, Target> targets_;
  std::uint64_t synchronisations_ = 0;
};

}  // namespace weft::osc
