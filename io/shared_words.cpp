#include "io/shared_words.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace weft::io {
namespace {

// Both of the lock's words count writers in the low half and readers in the high one.
std::uint64_t ticket_step(Direction direction) { return direction == Direction::write ? 1 : 1ULL << 32; }

}  // namespace

SharedWords::~SharedWords() {
  if (own_) memory_.withdraw(key_.id);
}

RegionKey SharedWords::create() {
  own_ = segments_.allocate(word_count * sizeof(std::uint64_t));
  return key_ = memory_.expose({own_->data(), own_->size()});
}

std::uint64_t SharedWords::apply(Word word, AtomicOp op, std::uint64_t operand) {
  const Peer home = team_.group().peer(0);
  const Atomic atomic{op, sizeof operand, operand};
  const std::size_t offset = word * sizeof operand;
  if (!own_ && !mapping_) mapping_ = segments_.map(home, key_);
  if (std::byte* words = own_ ? own_->data() : mapping_->data) return apply_atomic(words + offset, atomic);
  std::uint64_t old = 0;
  Pending pending;
  memory_.atomic({home, key_.id, offset}, atomic, &old, pending);
  memory_.wait(pending, note());
  return old;
}

void SharedWords::lock(Direction direction) {
  using std::chrono::microseconds;
  const std::uint64_t earlier = apply(requests, AtomicOp::add, ticket_step(direction));
  const std::uint64_t awaited = direction == Direction::write ? UINT64_MAX : UINT32_MAX;
  Transport& transport = team_.transport();
  const WaitNote waiting = note();
  // The holder is at the disk, so there is no use in asking often.
  for (microseconds pause(8); ((apply(completions, AtomicOp::read, 0) ^ earlier) & awaited) != 0;) {
    if (transport.any_failed() && team_.lost_member() != Peer::none)
      throw transport.failure(team_.lost_member());
    transport.engine().poll();
    const Engine::Away away(transport.engine(), &waiting);
    std::this_thread::sleep_for(std::exchange(pause, std::min(pause * 3 / 2, microseconds(2000))));
  }
}

void SharedWords::unlock(Direction direction) { apply(completions, AtomicOp::add, ticket_step(direction)); }

}  // namespace weft::io
