// Collective buffering, or two-phase I/O: ranks exchange their scattered blocks with a few *aggregators*,
// which alone touch the file, in long pieces.
//
// The file is cut into *domains* of whole stripes, which are dealt to the aggregators in turn. A *round*
// covers at most one domain of each. An aggregator has a buffer for two domains, so it writes or reads one
// while the other is exchanged. Ranks that can map that buffer copy their blocks in place; the others use
// messages.
#pragma once

#include <memory>
#include <vector>

#include "coll/team.hpp"
#include "io/access.hpp"
#include "transport/segments.hpp"

namespace weft::io {

// The aggregators that these hints ask for, taken from the hosts in turn.
std::vector<Rank> choose_aggregators(const coll::Team& team, const Hints& hints);

// It keeps one file's aggregators and buffers from access to access. Everything here needs the engine held.
class TwoPhase {
 public:
  TwoPhase(coll::Team& team, Segments& segments, DiskFile& file)
      : team_(team), segments_(segments), file_(file) {}

  // Collective. Returns false on every rank, having moved nothing, if each had better go to the file itself.
  bool try_access(Access& access, const Hints& hints);

 private:
  class Rounds;

  struct Aggregator {
    Rank rank;
    std::byte* buffer = nullptr;  // null if it is not mapped here
    PeerMapping mapping;
  };

  void prepare(const Hints& hints);

  coll::Team& team_;
  Segments& segments_;
  DiskFile& file_;
  Hints prepared_for_;
  std::size_t stripe_bytes_ = 0;
  std::size_t largest_domain_bytes_ = 0;
  std::vector<Aggregator> aggregators_;
  std::unique_ptr<Segment> shared_buffer_;  // an aggregator has one of these two
  Mapping private_buffer_;
};

}  // namespace weft::io
