// Flow control at a receiver: one budget in bytes for the early messages of all senders.
//
// A sender spends credit on each eager message, and makes only offers when it has none. It starts with the
// base credit. The receiver gives credit back as messages are received or find room in the budget, and lends
// busy senders more, out of the budget. So early data never exceeds the budget and the base of each sender.
#pragma once

#include <deque>

#include "transport/transport.hpp"

namespace weft {

inline constexpr std::int32_t base_credit = 64 * KiB;
// An empty message must cost something too.
constexpr std::int32_t credit_for(std::size_t bytes) { return static_cast<std::int32_t>(bytes) + 32; }

class Budget {
 public:
  explicit Budget(Transport& transport)
      : transport_(transport), limit_bytes_(transport.settings().unexpected_budget_bytes) {}

  // An eager message no longer needs its sender's credit.
  void give_back(Peer to, std::size_t bytes) {
    Account& account = accounts_[to];
    account.owed += credit_for(bytes);
    if (account.owed >= account.settles_at) [[unlikely]]
      top_up(to, 0);
  }
  // Doubles a sender's credit if there is room, or makes it enough for several messages of `wanted_bytes`.
  void lend(Peer to, std::size_t wanted_bytes);
  // Tells a sender of all that it is owed.
  void settle(Peer to, bool is_answer);
  [[gnu::noinline]] void top_up(Peer to, std::size_t wanted_bytes) {
    lend(to, wanted_bytes);
    settle(to, false);
  }
  void on_returned(Peer from, std::uint32_t bytes);
  void on_failure(Peer peer);

  // Takes room for early data. If there is none, it calls in what has been lent.
  bool reserve(std::size_t bytes);
  void release(std::size_t bytes) { used_bytes_ -= bytes; }

 private:
  struct Account {
    std::int32_t owed = 0;
    std::int32_t settles_at = base_credit / 2;
    std::int32_t lent = 0;
    bool recalled = false;
  };

  void repay(Account& account, std::int32_t bytes);
  void recall_oldest();

  Transport& transport_;
  std::size_t limit_bytes_;
  std::size_t used_bytes_ = 0;  // with all that is lent
  std::size_t lent_bytes_ = 0;
  PeerMap<Account> accounts_;
  std::deque<Peer> borrowers_;  // those not yet recalled, the oldest first
};

}  // namespace weft
