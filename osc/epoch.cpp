#include "osc/epoch.hpp"

#include "runtime/text.hpp"

namespace weft::osc {

void Epoch::end() {
  for (Target* target : members_) target->become(Target::State::idle);
  members_.clear();
  kind_ = Kind::none;
}

void Epoch::reject(const std::string& problem) const {
  fail(Errc::wrong_epoch, "%s %s", targets_.name(), problem.c_str());
}

void Epoch::require_none() const {
  if (kind_ == Kind::fence && !members_.empty())
    reject("has operations of a fence epoch outstanding: call MPI_Win_fence first");
  if (kind_ == Kind::start) reject("has an access epoch open: call MPI_Win_complete first");
  if (kind_ == Kind::lock_all) reject("is locked at all ranks: call MPI_Win_unlock_all first");
  if (kind_ != Kind::locks) return;
  targets_.for_each([&](const Target& target) {
    if (target.is_locked()) reject(format("is locked at rank %d: call MPI_Win_unlock first", target.rank));
  });
}

void Epoch::require_access(Rank rank, std::int64_t displacement) const {
  if (kind_ == Kind::fence || kind_ == Kind::lock_all) return;
  if (const Target* known = targets_.find(rank); known && known->state != Target::State::idle) return;
  const char* remedy = kind_ == Kind::start   ? "that rank is not in the group given to MPI_Win_start"
                       : kind_ == Kind::locks ? "that rank is not locked"
                                              : "call MPI_Win_lock, MPI_Win_lock_all, MPI_Win_start or "
                                                "MPI_Win_fence first";
  reject(format("has no epoch open for an access at displacement %lld of target rank %d: %s",
                static_cast<long long>(displacement), rank, remedy));
}

}  // namespace weft::osc
