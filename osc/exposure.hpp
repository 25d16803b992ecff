// The target's side of a window: its memory, and the requests that only a window understands. All of it may
// run on the helper thread.
#pragma once

#include <set>
#include <unordered_map>

#include "osc/areas.hpp"
#include "osc/lock_server.hpp"
#include "osc/protocol.hpp"

namespace weft::osc {

class Exposure final : private rma::RegionOwner {
 public:
  // `memory` is empty for a dynamic window.
  Exposure(Service& service, ContextId window, const Group& group, Control& control, Bytes memory);
  Exposure(const Exposure&) = delete;
  ~Exposure();

  // These two return false, having done nothing, for an overlap and for a base that is not attached.
  bool attach(Bytes memory);
  bool detach(const std::byte* base);

  const Areas& areas() const { return areas_; }
  LockServer& locks() { return locks_; }
  // Whether other processes may update any of the memory directly.
  bool is_mappable() const { return mappable_; }
  Location locate(std::int64_t offset) const;
  // How many of an origin's access epochs have ended that no exposure epoch has counted yet.
  std::uint32_t& completions(Peer origin) { return completions_[origin]; }

 private:
  bool covers(std::int64_t offset, std::uint64_t bytes) const override;
  void serve(const rma::Origin& origin, const rma::Request& request, std::span<const Run> runs,
             ConstBytes body) override;
  void accumulate(const rma::Origin& origin, const rma::Request& request, std::span<const Run> runs,
                  ConstBytes body);
  void add_area(std::int64_t start, Bytes memory, RegionId region);

  Service& service_;
  ContextId window_;
  Control& control_;
  std::byte* base_;
  bool mappable_ = false;
  Areas areas_;
  std::multiset<const std::byte*> empty_attachments_;
  LockServer locks_;
  std::unordered_map<Peer, std::uint32_t> completions_;
};

}  // namespace weft::osc
