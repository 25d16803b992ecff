// When a message may wait for company, on a link where a write costs as much as making a hundred messages.
#pragma once

#include <algorithm>

#include "runtime/engine.hpp"
#include "transport/message.hpp"

namespace weft {

// A burst is messages to one peer that follow each other closely, and if they are urgent, with no poll
// between. Its first few leave alone, since holding one back costs a timer. The rest leave in batches: when
// the sender polls, when a batch is old, or with the helper if the sender stops.
class Burst {
 public:
  // Posts that go round several peers fill each batch that much more slowly. With one age for all, writing
  // the other batches would use it up, and every batch would leave with two messages.
  bool may_hold(Engine& engine, Urgency urgency, std::size_t open_batches) {
    const bool urgent = urgency == Urgency::now;
    if (urgent && std::exchange(poll_count_, engine.poll_count()) != engine.poll_count()) urgent_posts_ = 0;
    if (urgent && ++urgent_posts_ == 1) return false;

    const std::int64_t now_ns = monotonic_ns();
    const std::int64_t gap_ns = now_ns - std::exchange(last_post_ns_, now_ns);
    if (gap_ns > urgent_gap_ns) urgent_posts_ = urgent ? 1 : 0;
    other_posts_ = (gap_ns > other_gap_ns ? 0 : std::min(other_posts_, lone_messages)) + (urgent ? 0 : 1);
    if ((urgent ? urgent_posts_ : other_posts_) <= lone_messages ||
        (urgent && urgent_posts_ == first_batch_end))
      return false;
    if (batch_started_ns_ == 0) batch_started_ns_ = now_ns;
    if (now_ns - batch_started_ns_ >= batch_age_ns * std::max<std::int64_t>(open_batches, 1)) return false;
    if (engine.poll_soon(now_ns)) on_system_call();
    return true;
  }

  void on_batch_sent() { batch_started_ns_ = 0; }
  // The time that it took is no pause of the program's.
  void on_system_call() { last_post_ns_ = monotonic_ns(); }

 private:
  static constexpr unsigned lone_messages = 3;
  static constexpr unsigned first_batch_end = 32;
  static constexpr std::int64_t urgent_gap_ns = 10'000;
  static constexpr std::int64_t other_gap_ns = 25'000;
  static constexpr std::int64_t batch_age_ns = 50'000;

  std::uint32_t poll_count_ = 0;
  unsigned urgent_posts_ = 0;
  unsigned other_posts_ = 0;
  std::int64_t last_post_ns_ = 0;
  std::int64_t batch_started_ns_ = 0;  // 0 if no message waits for company
};

}  // namespace weft
