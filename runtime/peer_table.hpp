// The processes that this one knows of. Everything here needs the engine held.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/peer.hpp"

namespace weft {

// Tells a job from all others that it may meet. It has 44 bits.
enum class JobId : std::uint64_t {};

// `unique_name` is the same on all ranks of the job, such as its PMIx namespace.
JobId job_id_for(std::string_view unique_name);

// A process as every other process calls it, and so the only form in which a peer crosses the wire.
class PeerName {
 public:
  PeerName() = default;
  PeerName(JobId job, Rank rank) : word_(static_cast<std::uint64_t>(job) * max_job_size + rank) {}

  JobId job() const { return JobId{word_ / max_job_size}; }
  Rank rank() const { return static_cast<Rank>(word_ % max_job_size); }
  auto operator<=>(const PeerName&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 errs

 private:
  std::uint64_t word_ = 0;
};

// The ranks of the own job take no memory. A peer keeps its index for good, since groups may outlast it.
class PeerTable {
 public:
  PeerTable() = default;
  PeerTable(JobId own_job, int job_size) : own_job_(own_job), job_size_(job_size) {}

  JobId own_job() const { return own_job_; }
  int size() const { return job_size_ + static_cast<int>(guests_.size()); }
  // A guest is a peer of another job.
  bool is_guest(Peer peer) const { return index_of(peer) >= job_size_; }
  bool has_guests() const { return !guests_.empty(); }

  PeerName name_of(Peer peer) const {
    return is_guest(peer) ? guests_[index_of(peer) - job_size_] : PeerName(own_job_, index_of(peer));
  }
  // Peer::none for a name that is not in the table.
  Peer find(PeerName name) const;
  // The same, but adds a guest that is new. Throws Errc::protocol for a rank that the own job does not have.
  Peer meet(PeerName name);
  // "rank 3", or "rank 3 of job 1f00c2".
  std::string describe(Peer peer) const;

 private:
  JobId own_job_{};
  int job_size_ = 1;
  std::vector<PeerName> guests_;
  std::map<PeerName, Peer> guests_by_name_;
};

// A value for each peer, at first T{}. It grows as far as it is used, which moves the values.
template <class T>
class PeerMap {
 public:
  T& operator[](Peer peer) {
    if (!covers(peer)) [[unlikely]]
      grow(peer);
    return values_[index_of(peer)];
  }
  // Null if the value cannot have been set.
  T* find(Peer peer) { return covers(peer) ? &values_[index_of(peer)] : nullptr; }
  const T* find(Peer peer) const { return covers(peer) ? &values_[index_of(peer)] : nullptr; }

  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
  bool covers(Peer peer) const { return static_cast<unsigned>(peer) < size_; }
  [[gnu::noinline]] void grow(Peer peer) {
    size_ = static_cast<unsigned>(peer) + 1;
    values_.resize(size_);
  }

  std::vector<T> values_;
  unsigned size_ = 0;
};

}  // namespace weft
