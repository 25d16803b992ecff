// Epochs in which the target takes part: fence, and post, start, complete and wait.
#pragma once

#include <vector>

#include "osc/epoch.hpp"

namespace weft::osc {

class ActiveSync {
 public:
  ActiveSync(Targets& targets, Epoch& epoch, coll::Team& team)
      : targets_(targets), epoch_(epoch), team_(team) {}

  // `unchecked` is the program's promise that the posts come first.
  void fence(bool closes_epoch, bool opens_epoch);
  void post(std::vector<Rank> origins, bool unchecked);
  void start(std::span<const Rank> ranks, bool unchecked);
  void complete();
  void wait_for_origins();
  bool test_origins();

  // Throws if an access or exposure epoch is open.
  void require_no_epoch() const;
  // Opens a target of a fence or start epoch, which may wait for its post.
  void open(Target& target);

 private:
  void require_exposure() const;
  bool has_ended(Peer origin);
  bool try_end_exposure();

  Targets& targets_;
  Epoch& epoch_;
  coll::Team& team_;
  bool exposed_ = false;
  std::vector<Rank> awaited_origins_;
  Peer lost_origin_ = Peer::none;
};

}  // namespace weft::osc
