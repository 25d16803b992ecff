// This rank's access epoch in a window: its kind, and the targets that take part.
#pragma once

#include <string>
#include <vector>

#include "osc/targets.hpp"

namespace weft::osc {

class Epoch {
 public:
  // That of a fence is open only in name until an operation is issued in it.
  enum class Kind : std::uint8_t { none, fence, start, lock_all, locks };

  explicit Epoch(Targets& targets) : targets_(targets) {}

  Kind kind() const { return kind_; }
  bool is_passive() const { return kind_ >= Kind::lock_all; }
  bool may_lock() const { return kind_ == Kind::none || kind_ == Kind::locks; }

  // An epoch of any kind but `locks` ends for all its members at once.
  void begin(Kind kind) { kind_ = kind; }
  void add(Target& idle, Target::State state, LockMode mode = LockMode::none) {
    members_.push_back(&idle);
    idle.become(state, mode);
  }
  const std::vector<Target*>& members() const { return members_; }
  void end();

  void add_lock(Target& idle, Target::State state, LockMode mode) {
    idle.become(state, mode);
    kind_ = Kind::locks;
    ++lock_count_;
  }
  void remove_lock(Target& target) {
    target.become(Target::State::idle);
    if (--lock_count_ == 0) kind_ = Kind::none;
  }

  // These throw Errc::wrong_epoch.
  void require_none() const;
  void require_access(Rank rank, std::int64_t displacement) const;
  [[noreturn]] void reject(const std::string& problem) const;

 private:
  Kind kind_ = Kind::none;
  int lock_count_ = 0;
  Targets& targets_;
  std::vector<Target*> members_;
};

}  // namespace weft::osc
