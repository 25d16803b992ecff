#include "pml/budget.hpp"

#include <algorithm>

#include "pml/wire.hpp"

namespace weft {

void Budget::repay(Account& account, std::int32_t bytes) {
  const std::int32_t repaid = std::min(bytes, account.lent);
  account.lent -= repaid;
  account.owed += bytes - repaid;
  used_bytes_ -= repaid;
  lent_bytes_ -= repaid;
  account.recalled &= account.lent != 0;
}

void Budget::lend(Peer to, std::size_t wanted_bytes) {
  // Enough that the link stays full while credit is on its way back.
  const std::size_t most_window = std::max<std::size_t>(4 * transport_.link(to).eager_bytes, 1 * MiB);
  Account& account = accounts_[to];
  const std::size_t window = base_credit + account.lent;
  const std::size_t wanted_window = std::min(std::max(2 * window, 4 * wanted_bytes), most_window);
  const std::size_t loan = std::max(wanted_window, window) - window;
  if (loan == 0 || account.recalled) return;
  if (used_bytes_ + loan > limit_bytes_ || lent_bytes_ + loan > limit_bytes_ / 2) {
    if (account.lent == 0) recall_oldest();
    return;
  }
  if (account.lent == 0) borrowers_.push_back(to);
  account.lent += static_cast<std::int32_t>(loan);
  account.owed += static_cast<std::int32_t>(loan);
  used_bytes_ += loan;
  lent_bytes_ += loan;
}

void Budget::settle(Peer to, bool is_answer) {
  Account& account = accounts_[to];
  if (account.recalled) repay(account, std::exchange(account.owed, 0));
  account.settles_at = (base_credit + account.lent) / 2;
  if (account.owed == 0 && !is_answer) return;
  const pml_wire::Credit credit{static_cast<std::uint32_t>(std::exchange(account.owed, 0)), is_answer};
  transport_.send(to, pml_wire::credit, bytes_of(credit), {}, is_answer ? Urgency::now : Urgency::with_next);
}

void Budget::on_returned(Peer from, std::uint32_t bytes) {
  Account& account = accounts_[from];
  if (std::int64_t{bytes} + account.owed > base_credit + account.lent)
    fail(Errc::protocol, "it returned credit that it never had");
  account.owed += static_cast<std::int32_t>(bytes);
  if (account.recalled) repay(account, std::exchange(account.owed, 0));
}

void Budget::on_failure(Peer peer) {
  if (Account* account = accounts_.find(peer)) repay(*account, account->lent);
  std::erase(borrowers_, peer);
}

void Budget::recall_oldest() {
  if (borrowers_.empty()) return;
  accounts_[borrowers_.front()].recalled = true;
  transport_.send(borrowers_.front(), pml_wire::credit_recalled, {});
  borrowers_.pop_front();
}

bool Budget::reserve(std::size_t bytes) {
  if (used_bytes_ + bytes <= limit_bytes_) {
    used_bytes_ += bytes;
    return true;
  }
  while (!borrowers_.empty()) recall_oldest();
  return false;
}

}  // namespace weft
