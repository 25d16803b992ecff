#include "pml/pml.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <list>

#include "tests/support/pattern.hpp"
#include "tests/support/sim.hpp"

namespace weft::test {
namespace {

constexpr ContextId context = mpi_world_context;

// A transfer with its own buffer, which counts how often it ends.
struct Exchange {
  explicit Exchange(std::vector<std::byte> initial) : bytes(std::move(initial)) {
    transfer.owner = this;
    transfer.on_done = [](Transfer& done) { ++static_cast<Exchange*>(done.owner)->endings; };
  }
  Buffer buffer() { return Buffer::of(bytes.data(), bytes.size()); }

  std::vector<std::byte> bytes;
  Transfer transfer;
  int endings = 0;
};

class Exchanges {
 public:
  explicit Exchanges(SimRank& me) : me_(me) {}

  Exchange& send(Rank to, int tag, std::size_t size, std::uint64_t key, SendMode mode = SendMode::standard,
                 ContextId on = context) {
    Exchange& exchange = all.emplace_back(pattern(size, key));
    me_.pml.start_send(exchange.transfer, Peer{to}, {on, me_.rank, tag}, exchange.buffer(), mode);
    return exchange;
  }
  Exchange& receive(Rank from, int tag, std::size_t size, ContextId on = context) {
    Exchange& exchange = all.emplace_back(std::vector<std::byte>(size));
    me_.pml.start_receive(exchange.transfer, Peer{from}, {on, from, tag}, exchange.buffer());
    return exchange;
  }
  void wait(const Exchange& exchange) {
    me_.engine.wait([&] { return exchange.transfer.done(); });
  }
  void wait_for_all() {
    for (const Exchange& exchange : all) wait(exchange);
    for (const Exchange& exchange : all) EXPECT_EQ(exchange.endings, 1);
  }

  std::deque<Exchange> all;

 private:
  SimRank& me_;
};

Exchanges& exchanges_of(SimRank& me) { return me.make<Exchanges>(me); }

std::size_t random_size(Sim& sim) { return sim.random(std::size_t{1} << sim.random(18)); }

TEST(Group, FindsEveryMemberAndNoOther) {
  const std::vector<std::vector<int>> lists = {{}, {4}, {0, 1, 2}, {9, 6, 3}, {5, 1, 8, 2}};
  for (const std::vector<int>& list : lists) {
    std::vector<Peer> members;
    members.reserve(list.size());
    for (const int member : list) members.push_back(Peer{member});
    const Group group(members);
    for (int peer = 0; peer < 12; ++peer) {
      const auto found = std::find(list.begin(), list.end(), peer);
      EXPECT_EQ(group.rank_of(Peer{peer}), found == list.end() ? Group::absent : found - list.begin());
    }
    for (Rank rank = 0; rank < group.size(); ++rank) EXPECT_EQ(group.peer(rank), members[rank]);
  }
}

// Two lists, searched from the front.
class NaiveMatcher {
 public:
  struct Item {
    Envelope envelope;
    std::size_t number;
  };

  void add(bool is_receive, const Item& item) {
    std::list<Item>& others = is_receive ? messages_ : receives_;
    const auto found = std::find_if(others.begin(), others.end(), [&](const Item& other) {
      return is_receive ? fits(item.envelope, other.envelope) : fits(other.envelope, item.envelope);
    });
    if (found == others.end()) return (is_receive ? receives_ : messages_).push_back(item);
    pairs.emplace_back(is_receive ? item.number : found->number, is_receive ? found->number : item.number);
    others.erase(found);
  }

  std::vector<std::pair<std::size_t, std::size_t>> pairs;  // receive, message

 private:
  static bool fits(const Envelope& wanted, const Envelope& message) {
    return wanted.context == message.context &&
           (wanted.source == any_source || wanted.source == message.source) &&
           (wanted.tag == any_tag || wanted.tag == message.tag);
  }

  std::list<Item> receives_;
  std::list<Item> messages_;
};

TEST(Matching, AgreesWithANaiveMatcher) {
  for (const std::uint64_t seed : seeds(100)) {
    Sim sim({.ranks = 1, .seed = seed});
    sim.run([&](SimRank& me) {
      NaiveMatcher naive;
      auto& exchanges = exchanges_of(me).all;
      const std::uint64_t variety = 2 + sim.random(12);
      std::uint64_t receives_in_ten = 5;
      for (std::size_t number = 0; number < 1200; ++number) {
        if (number % 400 == 0) receives_in_ten = sim.random(11);
        Envelope envelope{sim.random(2), static_cast<Rank>(sim.random(variety)),
                          static_cast<int>(sim.random(variety))};
        Exchange& exchange = exchanges.emplace_back(pattern(8, number));
        const bool is_receive = sim.random(10) < receives_in_ten;
        if (is_receive) {
          if (sim.random(5) == 0) envelope.source = any_source;
          if (sim.random(5) == 0) envelope.tag = any_tag;
          me.pml.start_receive(exchange.transfer, Peer{0}, envelope, exchange.buffer());
        } else {
          me.pml.start_send(exchange.transfer, Peer{0}, envelope, exchange.buffer());
          me.engine.poll();
        }
        naive.add(is_receive, {envelope, number});
        exchange.endings = is_receive ? exchange.endings : 0;
      }
      for (const auto& [receive, message] : naive.pairs)
        ASSERT_EQ(exchanges[receive].bytes, pattern(8, message));
      EXPECT_EQ(
          std::count_if(exchanges.begin(), exchanges.end(), [](const Exchange& o) { return o.endings; }),
          naive.pairs.size());
    });
  }
}

TEST(Matching, KeepsUpWithManyInReverse) {
  constexpr int count = 100'000;
  Sim sim({.rough = false});
  sim.run([&](SimRank& me) {
    Exchanges& exchanges = exchanges_of(me);
    const Rank other = 1 - me.rank;
    // Rank 1 posts its receives first, and rank 0 lets the messages arrive first.
    if (me.rank == 0) {
      me.engine.wait([&] { return me.pml.probe({context, other, 0}); });
      EXPECT_TRUE(me.pml.probe({context, other, count - 1}));
    }
    for (int tag = 0; tag < count; ++tag) exchanges.receive(me.rank == 0 ? any_source : other, tag, 8);
    for (int tag = count; tag-- > 0;) exchanges.send(other, tag, 8, tag);
    exchanges.wait_for_all();
    for (int tag = 0; tag < count; ++tag) ASSERT_EQ(exchanges.all[tag].bytes, pattern(8, tag));
  });
}

struct Planned {
  Rank from;
  Rank to;
  int tag;
  std::size_t size;
  SendMode mode;
};

std::vector<Planned> random_plan(Sim& sim) {
  std::vector<Planned> plan(60);
  for (Planned& message : plan) {
    message = {static_cast<Rank>(sim.random(sim.size())), static_cast<Rank>(sim.random(sim.size())),
               static_cast<int>(sim.random(3)), random_size(sim),
               sim.random(4) == 0 ? SendMode::synchronous : SendMode::standard};
  }
  return plan;
}

// Starts this rank's part of a plan, at its own pace. Returns the receive of each message to it.
std::vector<Exchange*> follow(const std::vector<Planned>& plan, SimRank& me, Exchanges& exchanges) {
  std::vector<Exchange*> receives(plan.size());
  for (std::size_t sent = 0, received = 0; sent < plan.size() || received < plan.size();) {
    if (me.sim.random(3) == 0) me.engine.progress();
    if (sent < plan.size() && me.sim.random(2) == 0) {
      const Planned& message = plan[sent];
      if (message.from == me.rank) exchanges.send(message.to, message.tag, message.size, sent, message.mode);
      ++sent;
    } else if (received < plan.size()) {
      const Planned& message = plan[received];
      if (message.to == me.rank)
        receives[received] = &exchanges.receive(message.from, message.tag, message.size);
      ++received;
    }
  }
  return receives;
}

TEST(Protocols, DeliverEveryByteWhateverTheBudget) {
  for (const std::uint64_t seed : seeds(200)) {
    Sim::Options options{.ranks = 1 + static_cast<int>(seed % 5), .seed = seed, .datagrams = seed % 3 == 0};
    options.settings.unexpected_budget_bytes = std::size_t{1} << (seed % 24);
    Sim sim(options);
    const std::vector<Planned> plan = random_plan(sim);
    sim.run([&](SimRank& me) {
      Exchanges& exchanges = exchanges_of(me);
      const std::vector<Exchange*> receives = follow(plan, me, exchanges);
      exchanges.wait_for_all();
      for (std::size_t i = 0; i < plan.size(); ++i) {
        if (!receives[i]) continue;
        EXPECT_EQ(receives[i]->transfer.result(), Errc::ok);
        EXPECT_TRUE(same_bytes(receives[i]->bytes, pattern(plan[i].size, i))) << "message " << i;
      }
      me.transport.close();
      EXPECT_TRUE(me.pml.unmatched_messages(1).empty());
    });
  }
}

TEST(Protocols, EverythingOnADeadPeerEndsOnceWithOneCause) {
  for (const std::uint64_t seed : seeds(200)) {
    Sim sim({.ranks = 2 + static_cast<int>(seed % 3), .seed = seed});
    const std::vector<Planned> plan = random_plan(sim);
    sim.kill(0, static_cast<int>(sim.random(100)));
    sim.run([&](SimRank& me) {
      Exchanges& exchanges = exchanges_of(me);
      const std::vector<Exchange*> receives = follow(plan, me, exchanges);
      const Exchange& never_sent = exchanges.receive(me.rank == 0 ? 1 : 0, 99, 8);
      exchanges.wait_for_all();
      EXPECT_EQ(never_sent.transfer.result(), Errc::peer_failed);
      EXPECT_EQ(exchanges.send(0, 1, 8, 0).transfer.result(), Errc::peer_failed);
      Exchange& from_anyone = exchanges.receive(any_source, 99, 8);
      EXPECT_FALSE(from_anyone.transfer.done());
      me.pml.cancel(from_anyone.transfer);
      EXPECT_STREQ(me.transport.failure(Peer{0}).what(), "lost rank 0 on node0: the simulation killed it");
      for (std::size_t i = 0; i < plan.size(); ++i) {
        if (!receives[i] || (plan[i].from == 0 && receives[i]->transfer.result() == Errc::peer_failed))
          continue;
        EXPECT_TRUE(same_bytes(receives[i]->bytes, pattern(plan[i].size, i))) << "message " << i;
      }
    });
  }
}

TEST(Protocols, ALongMessageIsTruncatedAndTheNextIsWhole) {
  for (const std::uint64_t seed : seeds(40)) {
    Sim sim({.seed = seed});
    const std::size_t size = 2 + random_size(sim);
    sim.run([&](SimRank& me) {
      Exchanges& exchanges = exchanges_of(me);
      for (int i = 0; i < 2; ++i)
        me.rank == 0 ? exchanges.send(1, 0, size, i) : exchanges.receive(0, 0, size / (2 - i));
      exchanges.wait_for_all();
      if (me.rank == 0) return;
      EXPECT_EQ(exchanges.all[0].transfer.result(), Errc::truncated);
      EXPECT_EQ(exchanges.all[0].transfer.message_bytes(), size);
      EXPECT_EQ(exchanges.all[0].bytes, pattern(size / 2, 0));
      EXPECT_EQ(exchanges.all[1].bytes, pattern(size, 1));
    });
  }
}

TEST(Protocols, ACancelledSendIsNeverReceivedAndAnyOtherIs) {
  for (const std::uint64_t seed : seeds(100)) {
    Sim sim({.seed = seed});
    const std::size_t size = random_size(sim);
    std::optional<bool> cancelled;
    sim.run([&](SimRank& me) {
      Exchanges& exchanges = exchanges_of(me);
      me.compute(static_cast<int>(sim.random(20)));
      Exchange& mine =
          me.rank == 0 ? exchanges.send(1, 0, size, 1, SendMode::synchronous) : exchanges.receive(0, 0, size);
      if (me.rank == 1) me.engine.wait([&] { return cancelled.has_value(); });
      if (me.rank == 0 || *cancelled) me.pml.cancel(mine.transfer);
      exchanges.wait_for_all();
      if (me.rank == 0) cancelled = mine.transfer.cancelled();
      EXPECT_EQ(mine.transfer.cancelled(), *cancelled);
      EXPECT_FALSE(me.pml.probe({context, any_source, any_tag}));
      EXPECT_TRUE(*cancelled || same_bytes(mine.bytes, pattern(size, 1)));
    });
  }
}

TEST(Protocols, ManySendsOfOneEnvelopeAreCancelledInReverse) {
  constexpr int count = 20'000;
  constexpr int last_tag = 1;
  Sim sim({.ranks = 3, .rough = false});
  sim.run([&](SimRank& me) {
    Exchanges& exchanges = exchanges_of(me);
    if (me.rank != 0) {
      // Both senders use the same numbers, and each cancels the half that the other keeps.
      for (int i = 0; i < count; ++i) exchanges.send(0, 0, 8, i, SendMode::synchronous);
      exchanges.wait(exchanges.send(0, last_tag, 0, 0));
      for (int i = count - me.rank; i >= 0; i -= 2) me.pml.cancel(exchanges.all[i].transfer);
      exchanges.send(0, last_tag, 0, 0);
      exchanges.wait_for_all();
      for (int i = 0; i < count; ++i) ASSERT_EQ(exchanges.all[i].transfer.cancelled(), i % 2 == me.rank % 2);
      return;
    }
    for (const Rank from : {1, 1, 2, 2}) exchanges.wait(exchanges.receive(from, last_tag, 0));
    for (const Rank from : {1, 2}) {
      for (int i = from - 1; i < count; i += 2) ASSERT_EQ(exchanges.receive(from, 0, 8).bytes, pattern(8, i));
    }
    exchanges.wait_for_all();
    EXPECT_FALSE(me.pml.probe({context, any_source, any_tag}));
  });
}

TEST(Budget, AFloodWaitsButALaterMessageStillMatches) {
  Sim::Options options;
  options.settings.unexpected_budget_bytes = 256 * KiB;
  Sim sim(options);
  constexpr int count = 4000;
  Exchanges* flood = nullptr;
  sim.run([&](SimRank& me) {
    Exchanges& exchanges = exchanges_of(me);
    if (me.rank == 0) {
      flood = &exchanges;
      for (int i = 0; i < count; ++i) exchanges.send(1, 0, 1000, i);
      exchanges.send(1, 1, 8, 0);
      return exchanges.wait_for_all();
    }
    exchanges.wait(exchanges.receive(0, 1, 8));
    EXPECT_LT(
        std::count_if(flood->all.begin(), flood->all.end(), [](const Exchange& o) { return o.endings; }),
        count / 2);
    for (int i = 0; i < count; ++i) exchanges.receive(0, 0, 1000);
    exchanges.wait_for_all();
    for (int i = 0; i < count; ++i) ASSERT_EQ(exchanges.all[i + 1].bytes, pattern(1000, i));
  });
}

TEST(Budget, SmallMessagesInFlightAreBoundedHoweverMuchTheLinkHolds) {
  Sim sim({.rough = false});
  constexpr int count = 3 * base_credit / credit_for(8);
  sim.run([&](SimRank& me) {
    Exchanges& exchanges = exchanges_of(me);
    for (int i = 0; i < count; ++i) me.rank == 0 ? exchanges.send(1, 0, 8, i) : exchanges.receive(0, 0, 8);
    EXPECT_LT(me.traffic.messages, count);
    exchanges.wait_for_all();
    for (int i = 0; i < count; ++i) ASSERT_EQ(exchanges.all[i].bytes, pattern(8, i));
  });
}

TEST(Budget, HoldsForAnyNumberOfSenders) {
  for (const std::uint64_t seed : seeds(12)) {
    Sim::Options options{.ranks = 2 + static_cast<int>(seed * 7 % 31), .seed = seed};
    options.settings.unexpected_budget_bytes = std::size_t{1} << (10 + seed % 12);
    Sim sim(options);
    const std::size_t bound = options.settings.unexpected_budget_bytes + (sim.size() - 1) * 64 * KiB;
    std::vector<std::size_t> sizes(40);
    for (std::size_t& size : sizes) size = random_size(sim);
    sim.run([&](SimRank& me) {
      Exchanges& exchanges = exchanges_of(me);
      if (me.rank != 0) {
        for (const std::size_t size : sizes) exchanges.send(0, 0, size, size);
        exchanges.send(0, 1, 0, 0);
        return exchanges.wait_for_all();
      }
      const auto receive = [&](Rank from, int tag, std::size_t size) {
        const Exchange& exchange = exchanges.receive(from, tag, size);
        me.engine.wait([&] {
          EXPECT_LE(me.pml.queue_lengths().unexpected_bytes, bound);
          return exchange.transfer.done();
        });
        EXPECT_TRUE(same_bytes(exchange.bytes, pattern(size, size)));
      };
      for (Rank from = 1; from < sim.size(); ++from) receive(from, 1, 0);
      for (const std::size_t size : sizes) {
        for (Rank from = 1; from < sim.size(); ++from) receive(from, 0, size);
      }
      EXPECT_EQ(me.pml.queue_lengths().unexpected_bytes, 0U);
    });
  }
}

// The credit that one sender was lent must come back for another's messages.
TEST(Budget, AllOfItServesSendsThatWaitForNoReceive) {
  for (const std::uint64_t seed : seeds(20)) {
    Sim::Options options{.ranks = 3, .seed = seed};
    options.settings.unexpected_budget_bytes = 1 * MiB;
    Sim sim(options);
    constexpr int count = 750;
    sim.run([&](SimRank& me) {
      Exchanges& exchanges = exchanges_of(me);
      if (me.rank == 2) exchanges.wait(exchanges.receive(0, 2, 0));
      for (int i = 0; i < count; ++i)
        exchanges.wait(me.rank == 0 ? exchanges.receive(1, 0, 1000) : exchanges.send(0, 0, 1000, i));
      if (me.rank == 2) exchanges.send(0, 1, 0, 0);
      if (me.rank == 0) {
        exchanges.send(2, 2, 0, 0);
        exchanges.wait(exchanges.receive(2, 1, 0));
        for (int i = 0; i < count; ++i) exchanges.receive(2, 0, 1000);
      }
      exchanges.wait_for_all();
    });
  }
}

TEST(Protocols, ASendToOneselfIsCancelledAtOnce) {
  Sim sim({.ranks = 1});
  sim.run([&](SimRank& me) {
    for (const std::size_t size : {std::size_t{8}, 1 * MiB}) {
      Exchange& send = exchanges_of(me).send(0, 0, size, 0, SendMode::synchronous);
      me.pml.cancel(send.transfer);
      EXPECT_TRUE(send.transfer.done() && send.transfer.cancelled());
      EXPECT_FALSE(me.pml.probe({context, any_source, any_tag}));
    }
  });
}

TEST(Protocols, RevokingAContextEndsAllOnItAndNothingElse) {
  for (const std::uint64_t seed : seeds(100)) {
    Sim sim({.ranks = 2 + static_cast<int>(seed % 3), .seed = seed});
    const std::vector<Planned> plan = random_plan(sim);
    sim.run([&](SimRank& me) {
      Exchanges& exchanges = exchanges_of(me);
      const Rank next = (me.rank + 1) % sim.size();
      const Rank previous = (me.rank + sim.size() - 1) % sim.size();
      const Exchange& elsewhere = exchanges.receive(previous, 0, 100 * KiB, context + 1);
      const Exchange& never_sent = exchanges.receive(next, 99, 8);
      const Exchange& never_received = exchanges.send(next, 98, 8, 0, SendMode::synchronous);
      follow(plan, me, exchanges);
      me.pml.revoke(context);
      exchanges.send(next, 0, 100 * KiB, 1, SendMode::standard, context + 1);
      exchanges.wait_for_all();
      EXPECT_EQ(never_sent.transfer.result(), Errc::revoked);
      EXPECT_EQ(never_received.transfer.result(), Errc::revoked);
      EXPECT_EQ(exchanges.receive(any_source, 0, 8).transfer.result(), Errc::revoked);
      EXPECT_TRUE(same_bytes(elsewhere.bytes, pattern(100 * KiB, 1)));
      me.transport.close();
      EXPECT_EQ(me.pml.queue_lengths().unexpected, 0U);
    });
  }
}

TEST(Wire, NonsenseFailsItsSenderAndNobodyElse) {
  for (const std::uint64_t seed : seeds(300)) {
    Sim sim({.ranks = 3, .seed = seed});
    sim.run([&](SimRank& me) {
      Exchanges& exchanges = exchanges_of(me);
      if (me.rank == 0) {
        for (int i = 0; i < 20; ++i)
          me.transport.send(Peer{1}, sim.random(first_kind::coll), pattern(sim.random(80), sim.random(1000)));
        return me.transport.send(Peer{1}, first_kind::link, {});
      }
      if (me.rank == 1) me.engine.wait([&] { return me.transport.failed(Peer{0}); });
      exchanges.wait(me.rank == 1 ? exchanges.receive(2, 0, 8) : exchanges.send(1, 0, 8, 5));
      EXPECT_EQ(exchanges.all[0].bytes, pattern(8, 5));
    });
  }
}

}  // namespace
}  // namespace weft::test
