#include "coll/recovery/recovery.hpp"

namespace weft::coll {

Recovery::Recovery(Transport& transport) : transport_(transport) {
  transport.on_message<&Recovery::on_message>(first_kind::recovery, *this);
  transport.on_failure([this](Peer) { on_failure(); });
}

Membership& Recovery::join(ContextId context, const Ref<const Group>& first, const Ref<const Group>& second) {
  Membership& joined = memberships_.try_emplace(context, *this, context, first, second).first->second;
  while (!early_.empty() && early_.contains(context))
    deliver(joined, early_.extract(early_.lower_bound(context)).mapped());
  return joined;
}

// The others may still need this member for a revocation or the latest decision. One more agreement, which
// nobody waits for, shows when all of them have left too.
void Recovery::leave(Membership& membership) {
  membership.on_revoked = nullptr;
  membership.left_ = true;
  if (membership.revoked_ || membership.decided_ != 0 || !membership.started_.empty()) membership.agree(~0U);
  if (is_over(membership)) memberships_.erase(ContextId{membership.context_});
}

void Recovery::send(Peer to, Header header, ConstBytes body) {
  do {
    const ConstBytes piece = body.first(std::min(body.size(), max_message_bytes - sizeof header));
    body = body.subspan(piece.size());
    header.more = body.empty() ? 0 : 1;
    transport_.send(to, first_kind::recovery, bytes_of(header), piece);
  } while (!body.empty());
}

void Recovery::on_message(Peer from, ConstBytes message) {
  const auto header = take<Header>(message);
  std::vector<std::byte>& body = partial_bodies_[from];
  body.insert(body.end(), message.begin(), message.end());
  if (header.more != 0) return;
  Letter letter{from, header, std::move(partial_bodies_.extract(from).mapped())};

  if (const auto found = memberships_.find(header.context); found != memberships_.end()) {
    deliver(found->second, letter);
    if (is_over(found->second)) memberships_.erase(found);
    return;
  }
  if (header.subject == Subject::revoke) send(from, {header.context, 0, Subject::absent}, {});
  // Only these can come before the communicator is made.
  if (header.subject == Subject::revoke || (header.subject == Subject::ballot && header.number == 0))
    early_.emplace(header.context, std::move(letter));
}

void Recovery::deliver(Membership& membership, const Letter& letter) {
  const Rank from = membership.index_of(letter.from);
  if (from == Group::absent) fail(Errc::protocol, "it spoke for a communicator that it is not in");
  membership.hear(from, letter.header.subject, letter.header.number, letter.body);
  membership.advance();
}

void Recovery::on_failure() {
  troubled_ = true;
  for (auto& [context, membership] : memberships_) membership.advance();
  std::erase_if(memberships_, [](const auto& entry) { return is_over(entry.second); });
}

}  // namespace weft::coll
