// The target's side of remote memory: this rank's regions, and the handlers that apply requests to them. All
// of it may run on the helper thread.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "transport/memory_wire.hpp"
#include "transport/transport.hpp"

namespace weft::rma {

// The channel that a request came by.
struct Origin {
  bool operator<(const Origin& other) const {
    return std::pair(peer, channel) < std::pair(other.peer, other.channel);
  }

  Peer peer;
  ChannelId channel;
};

// What a window adds to its region.
class RegionOwner {
 public:
  // Whether bytes beyond the region's range belong to it all the same, as those attached to a window do.
  virtual bool covers(std::int64_t offset, std::uint64_t bytes) const = 0;
  // The runs of an accumulate have been checked. Throws Errc::protocol for a request that makes no sense.
  virtual void serve(const Origin& origin, const Request& request, std::span<const Run> runs,
                     ConstBytes body) = 0;

 protected:
  ~RegionOwner() = default;
};

class RegionServer {
 public:
  explicit RegionServer(Transport& transport);

  void add(RegionId id, Bytes range, RegionOwner* owner) { regions_[id] = {range, owner}; }
  void remove(RegionId id);
  // Empty if there is no such region.
  Bytes range_of(RegionId id) const;
  // A region that holds all of `bytes`, or region 0.
  std::pair<RegionId, Bytes> around(ConstBytes bytes) const;

  // For owners.
  void answer(const Origin& origin, ConstBytes data);
  // Holds back what else comes by a channel until resume(). With a `refusal`, all up to its unlock then
  // fails.
  void stall(const Origin& origin) { backlogs_[origin].stalled = true; }
  void resume(const Origin& origin, const std::optional<Fault>& refusal = std::nullopt);

 private:
  struct Region {
    Bytes range;
    RegionOwner* owner = nullptr;
  };
  // What a channel's next request would have to wait for.
  struct Backlog {
    std::list<std::vector<std::byte>> items;  // requests; an empty one stands for a body that is arriving
    bool stalled = false;
    std::optional<Fault> refusal;
  };

  void on_request(Peer from, ConstBytes message);
  Sink* on_long_put(Peer from, ConstBytes header, std::size_t size);
  void drain(const Origin& origin);
  void serve(Peer from, ConstBytes message);
  void move_runs(const Origin& origin, const Request& request, const Region& region, ConstBytes body);
  void update_word(const Origin& origin, const Request& request, std::byte* word, ConstBytes body);

  // These two answer the request with a fault where they answer null or false.
  const Region* find(const Origin& origin, const Request& request);
  bool admit(const Origin& origin, const Request& request, const Region& region, std::int64_t offset,
             std::uint64_t bytes) {
    return fits(offset, bytes, region.range.size()) || admit_beyond(origin, request, region, offset, bytes);
  }
  bool admit_beyond(const Origin& origin, const Request& request, const Region& region, std::int64_t offset,
                    std::uint64_t bytes);
  void reject(const Origin& origin, const Request& request, const Fault& fault);

  Transport& transport_;
  std::unordered_map<RegionId, Region> regions_;
  std::pair<RegionId, const Region*> latest_{};
  std::map<Origin, Backlog> backlogs_;
};

}  // namespace weft::rma
