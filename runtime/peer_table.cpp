#include "runtime/peer_table.hpp"

#include <cinttypes>
#include <functional>

#include "runtime/error.hpp"
#include "runtime/text.hpp"

namespace weft {

JobId job_id_for(std::string_view unique_name) {
  return JobId{std::hash<std::string_view>()(unique_name) / max_job_size};
}

Peer PeerTable::find(PeerName name) const {
  if (name.job() == own_job_) return name.rank() < job_size_ ? Peer{name.rank()} : Peer::none;
  const auto found = guests_by_name_.find(name);
  return found == guests_by_name_.end() ? Peer::none : found->second;
}

Peer PeerTable::meet(PeerName name) {
  if (const Peer known = find(name); known != Peer::none) return known;
  if (name.job() == own_job_) fail(Errc::protocol, "it named rank %d of a job of %d", name.rank(), job_size_);
  const Peer guest{size()};
  guests_.push_back(name);
  return guests_by_name_[name] = guest;
}

std::string PeerTable::describe(Peer peer) const {
  const PeerName name = name_of(peer);
  if (!is_guest(peer)) return format("rank %d", name.rank());
  return format("rank %d of job %06" PRIx64, name.rank(), static_cast<std::uint64_t>(name.job()) & 0xffffff);
}

}  // namespace weft
