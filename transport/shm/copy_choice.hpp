#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "transport/shm/layout.hpp"

namespace weft::shm {

// Below this a system call costs more than it could save.
inline constexpr std::size_t min_timed_bytes = 4 * KiB;

constexpr std::size_t size_class(std::size_t bytes) {
  return std::min<std::size_t>(std::bit_width(bytes / min_timed_bytes) - 1, size_classes - 1);
}

// A program may send too few bodies this long for trials to pay. The first class of them that is used starts
// with a direct copy, which is never far behind, and each other like the one used last.
inline constexpr std::size_t first_long_class = size_class(MiB);

// Picks the way to copy bodies of one size class from one sender.
//
// A body's cost is the time since the one before it ended. That takes in what a way costs the sender and
// the program's caches; and where the program's own work drowns the difference, the choice hardly matters.
// The two rival ways get a trial now and then, and soon after the cost changes, since virtual CPUs move and
// programs change their habits.
class CopyChoice {
 public:
  void start_with(Copy way) { best_ = way; }
  // Has no effect once a body has been recorded.
  void start_like(const CopyChoice& other) {
    if (started_) return;
    best_ = other.best_;
    patience_ = std::min(other.patience_, least_patience);
  }

  Copy way() const { return on_trial_ ? rival_ : best_; }
  // Takes what a body cost, and returns the way that the next should go.
  Copy record(Copy used, float ns_per_byte, bool direct_possible) {
    started_ = true;
    if (used == way()) {
      on_trial_ ? judge(ns_per_byte) : observe(ns_per_byte);
    } else if (used != best_ && usual_cost_ > 0) {
      charge(ns_per_byte);  // it was already under way when its trial ended
    }
    if (way() == Copy::direct && !direct_possible) {
      if (on_trial_) {
        call_next_rival();
      } else {
        best_ = Copy::cached;
      }
    }
    return way();
  }

 private:
  static constexpr int votes_to_decide = 4;
  static constexpr int least_patience = 6;
  static constexpr int most_patience = 400;
  static constexpr float notable_change = 1.25F;
  // A body that is this much quicker or slower than usual has two votes.
  static constexpr float clear_difference = 1.5F;
  // The next trials wait until what the last ones lost is this share of the time.
  static constexpr float share_for_trials = 0.03F;

  static bool differ(float one, float other, float factor) {
    return one > other * factor || other > one * factor;
  }

  void observe(float cost) {
    block_[filled_++] = cost;
    if (filled_ < block_.size()) return;
    filled_ = 0;
    std::sort(block_.begin(), block_.end());
    usual_cost_ = block_[block_.size() / 2];
    if (++blocks_ == 1) settled_cost_ = usual_cost_;
    if (differ(usual_cost_, settled_cost_, notable_change)) patience_ = least_patience;
    loss_ -= share_for_trials * usual_cost_ * static_cast<float>(block_.size());
    if (blocks_ < patience_ || loss_ > 0) return;
    loss_ = 0;
    rival_ = last_best_ = best_;
    call_next_rival();
  }

  void charge(float cost) { loss_ += std::min(cost - usual_cost_, 3 * usual_cost_); }

  void judge(float cost) {
    charge(cost);
    if (cost < usual_cost_) winning_cost_ = cost;
    int& votes = cost < usual_cost_ ? wins_ : losses_;
    votes += differ(cost, usual_cost_, clear_difference) ? 2 : 1;
    if (votes < votes_to_decide) return;
    if (wins_ > losses_) {
      best_ = rival_;
      usual_cost_ = winning_cost_;
    }
    call_next_rival();
  }

  void call_next_rival() {
    wins_ = losses_ = blocks_ = 0;
    rival_ = static_cast<Copy>((static_cast<int>(rival_) + 1) % ways_to_copy);
    on_trial_ = rival_ != last_best_;
    if (on_trial_) return;
    // A change of mind may come of a disturbance, so it is soon checked.
    patience_ =
        best_ != last_best_ ? least_patience : std::clamp(patience_ * 4, least_patience, most_patience);
  }

  Copy best_ = Copy::cached;
  Copy rival_ = Copy::cached;
  Copy last_best_ = Copy::cached;  // when the latest trials began
  bool started_ = false;
  bool on_trial_ = false;
  int wins_ = 0;
  int losses_ = 0;
  std::array<float, 5> block_{};
  std::size_t filled_ = 0;
  int blocks_ = 0;        // since the last trials
  int patience_ = 1;      // how many of them come before the next
  float usual_cost_ = 0;  // of the latest block
  float settled_cost_ = 0;
  float winning_cost_ = 0;
  float loss_ = 0;
};

}  // namespace weft::shm
