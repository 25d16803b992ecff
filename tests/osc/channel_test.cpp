// The order that a channel keeps when bodies end late, and what its flushes wait for.
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/sim.hpp"
#include "transport/remote_memory.hpp"

namespace weft::test {
namespace {

using rma::Where;
using Words = std::vector<std::uint64_t>;

constexpr RegionId agreed = 2;
constexpr std::size_t long_words = 40'000;

// Runs `origin` on rank 0, against the memory of rank 1, which is looked at after each of its polls.
void against(
    Words& memory, std::uint64_t seed, const std::function<void(SimRank&, rma::Ledger&)>& origin,
    const std::function<void()>& look = [] {}) {
  Sim sim({.seed = seed});
  sim.rank(1).memory.expose(std::as_writable_bytes(std::span(memory)), agreed);
  bool ended = false;
  sim.run([&](SimRank& me) {
    if (me.rank == 1) return me.engine.wait([&] { return look(), ended; });
    rma::Ledger ledger(me.memory, {});
    origin(me, ledger);
    ledger.complete(Where::target);
    EXPECT_TRUE(ledger.is_settled());
    ended = true;
  });
}

ConstBytes bytes_in(const Words& words) { return std::as_bytes(std::span(words)); }

TEST(Channel, AShortPutAndAFencedLongOneFollowAnEarlierBody) {
  for (const std::uint64_t seed : seeds(10)) {
    Words memory(long_words + 1);
    const auto origin = [](SimRank& me, rma::Ledger& ledger) {
      rma::Channel& channel = ledger.to(Peer{1});
      for (std::uint64_t round = 1; round <= 3; ++round) {
        // A shorter body would end first, if it could begin.
        channel.put({agreed, 8}, bytes_in(me.make<Words>(long_words, 0 - round)));
        channel.fence();
        channel.put({agreed, 8 * (long_words - 9999)}, bytes_in(me.make<Words>(10'000, round)));
        channel.put({agreed, 0}, bytes_of(round));
        std::uint64_t last = 0;
        channel.wait(channel.get({agreed, 8 * long_words}, std::as_writable_bytes(std::span(&last, 1))));
        EXPECT_EQ(last, round);
      }
    };
    std::uint64_t flag = 0;
    against(memory, seed, origin, [&] {
      if (std::exchange(flag, memory[0]) == memory[0]) return;
      EXPECT_EQ(memory.back(), flag);
    });
  }
}

TEST(Channel, AnotherLedgerNeverWaitsForALongPutOrGet) {
  for (const std::uint64_t seed : seeds(4)) {
    Words memory(20 * long_words);
    Words local(memory.size());
    against(memory, seed, [&](SimRank& me, rma::Ledger& ledger) {
      rma::Channel& slow = ledger.to(Peer{1});
      const rma::Ticket whole = seed % 2 == 0
                                    ? slow.put({agreed, 0}, bytes_in(local))
                                    : slow.get({agreed, 0}, std::as_writable_bytes(std::span(local)));
      rma::Ledger other(me.memory, {});
      other.to(Peer{1}).atomic({agreed, 0}, {AtomicOp::add, 8, 0}, nullptr);
      other.complete(Where::target);
      EXPECT_FALSE(slow.is_done(whole));
    });
  }
}

TEST(Channel, AFlushDoesNotWaitForWhatIsPostedAfterIt) {
  Words memory(20 * long_words);
  Words local(memory.size());
  against(memory, 1, [&](SimRank&, rma::Ledger& ledger) {
    rma::Channel& channel = ledger.to(Peer{1});
    channel.put({agreed, 0}, bytes_of(std::uint64_t{7}));
    const rma::Ticket flush = channel.flush(Where::target);
    const rma::Ticket later = channel.get({agreed, 0}, std::as_writable_bytes(std::span(local)));
    channel.await(flush);
    EXPECT_EQ(memory[0], 7U);
    EXPECT_FALSE(channel.is_done(later));
  });
}

TEST(Channel, AWithdrawnRegionFailsTheOperationAndNotThePeer) {
  Words memory(1);
  against(memory, 1, [](SimRank& me, rma::Ledger& ledger) {
    rma::Channel& channel = ledger.to(Peer{1});
    channel.put({agreed + 2, 0}, bytes_in(me.make<Words>(long_words)));
    EXPECT_THROW(ledger.complete(Where::target), Error);
    channel.put({agreed, 0}, bytes_of(std::uint64_t{7}));
  });
  EXPECT_EQ(memory[0], 7U);
}

}  // namespace
}  // namespace weft::test
