#include "io/shared_words.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <tuple>

namespace weft::io {
namespace {

// Both of the lock's words count writers in the low half and readers in the high one.
std::uint64_t ticket_step(Direction direction) { return direction == Direction::write ? 1 : 1ULL << 32; }

}  // namespace

// Where closing was no barrier, other ranks may still use the words, so they stay for good.
SharedWords::~SharedWords() {
  if (team_.revoked_or_failed()) std::ignore = own_.release();
  if (own_) ledger_.memory().withdraw(key_.id);
}

RegionKey SharedWords::create() {
  own_ = segments_.allocate(word_count * sizeof(std::uint64_t));
  return key_ = ledger_.memory().expose({own_->data(), own_->size()});
}

std::uint64_t SharedWords::apply(Word word, AtomicOp op, std::uint64_t operand) {
  const Peer home = team_.group().peer(0);
  const Atomic atomic{op, sizeof operand, operand};
  const auto offset = static_cast<std::int64_t>(word * sizeof operand);
  if (!own_ && !mapping_) mapping_ = segments_.map(home, key_);
  if (std::byte* words = own_ ? own_->data() : mapping_->data) return apply_atomic(words + offset, atomic);
  std::uint64_t old = 0;
  rma::Channel& channel = ledger_.to(home);
  channel.wait(channel.atomic({key_.id, offset}, atomic, &old));
  return old;
}

void SharedWords::lock(Direction direction) {
  using std::chrono::microseconds;
  const std::uint64_t earlier = apply(requests, AtomicOp::add, ticket_step(direction));
  const std::uint64_t awaited = direction == Direction::write ? UINT64_MAX : UINT32_MAX;
  Engine& engine = team_.transport().engine();
  const WaitNote waiting{.object = team_.name};
  // The holder is at the disk, so there is no use in asking often.
  for (microseconds pause(8); ((apply(completions, AtomicOp::read, 0) ^ earlier) & awaited) != 0;) {
    engine.poll();
    if (team_.broken()) team_.require_working();
    const Engine::Away away(engine, &waiting);
    std::this_thread::sleep_for(std::exchange(pause, std::min(pause * 3 / 2, microseconds(2000))));
  }
}

void SharedWords::unlock(Direction direction) { apply(completions, AtomicOp::add, ticket_step(direction)); }

}  // namespace weft::io
