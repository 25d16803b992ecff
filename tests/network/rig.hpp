// A few ranks in one thread, each on a host of its own, over the real networks. TCP stays on loopback.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <numeric>

#include "runtime/text.hpp"
#include "tests/support/pattern.hpp"
#include "transport/networks.hpp"

namespace weft::test {

using Board = std::map<std::pair<Peer, std::string>, std::vector<std::byte>>;

class RigJob final : public Job {
 public:
  RigJob(Board& board, int rank, int size) : board_(board) {
    self_ = Peer{rank};
    size_ = size;
    peers_ = PeerTable(JobId{1}, size);
    local_peers_ = {self_};
  }

  int node_of(Peer peer) const override { return index_of(peer); }
  std::string host_of(Peer peer) const override { return format("node%d", index_of(peer)); }
  void publish(const char* key, ConstBytes value) override {
    board_[{self_, key}].assign(value.begin(), value.end());
  }
  void exchange() override {}
  std::optional<std::vector<std::byte>> lookup(Peer peer, const char* key) const override {
    const auto found = board_.find({peer, key});
    return found == board_.end() ? std::nullopt : std::optional(found->second);
  }
  void barrier(Engine&) override {}
  void warn_once(const std::string& text) override {
    if (std::ranges::count(warnings, text) == 0) warnings.push_back(text);
  }
  [[noreturn]] void abort(int, const std::string& message) override { throw std::logic_error(message); }
  [[noreturn]] void abort_after_loss(Peer, const std::string& message) override {
    throw std::logic_error(message);
  }

  std::vector<std::string> warnings;

 private:
  Board& board_;
};

// Either end of a body. It counts what is copied through it, and keeps every result that it is given.
struct BodyEnd final : Source, Sink {
  explicit BodyEnd(Bytes where, bool in_pieces = false) : bytes(where), scattered(in_pieces) {}

  const std::byte* contiguous_source() const override { return scattered ? nullptr : bytes.data(); }
  std::byte* contiguous_sink() override { return scattered ? nullptr : bytes.data(); }
  void gather(std::size_t offset, Bytes out) override {
    std::memcpy(out.data(), &bytes[offset], out.size());
    copied_bytes += out.size();
  }
  void scatter(std::size_t offset, ConstBytes in) override {
    std::memcpy(&bytes[offset], in.data(), in.size());
    copied_bytes += in.size();
  }
  void sent(Errc result) override { results.push_back(result); }
  void received(Errc result) override { results.push_back(result); }

  Bytes bytes;
  bool scattered;
  std::size_t copied_bytes = 0;
  std::vector<Errc> results;
};

struct RigRank {
  static constexpr Kind kind = first_kind::test;

  RigRank(Board& board, int rank, int size, Settings chosen, std::function<void()> idle)
      : job(board, rank, size), settings(std::move(chosen)), engine({.idle = std::move(idle)}) {
    transport.on_message<&RigRank::on_number>(kind, *this);
    transport.on_bulk(kind, [this](Peer, ConstBytes, std::size_t) {
      Sink* sink = sinks.empty() ? nullptr : sinks.front();
      if (sink) sinks.pop_front();
      return sink;
    });
  }

  // Sends the next number for that peer, which checks that it gets each once and in order.
  void send(int to, std::size_t padding = 0, Urgency urgency = Urgency::now) {
    const int number = sent[to]++;
    transport.send(Peer{to}, kind, bytes_of(number), pattern(padding, number), urgency);
  }
  void send_body(int to, BodyEnd& body) { transport.send_bulk(Peer{to}, kind, {}, body, body.bytes.size()); }
  void on_number(Peer from, ConstBytes message) {
    const int number = take<int>(message);
    EXPECT_EQ(number, heard[index_of(from)]++);
    EXPECT_TRUE(same_bytes(message, pattern(message.size(), number)));
  }
  rma::Channel& channel(int to) { return ledger.to(Peer{to}); }
  std::string route_to(int peer) const { return transport.route_name(Peer{peer}); }
  std::string cause(int peer) const { return transport.failure(Peer{peer}).what(); }

  RigJob job;
  Settings settings;
  Engine engine;
  Transport transport{engine, job, settings};
  RemoteMemory memory{transport, nullptr};
  rma::Ledger ledger{memory, {}};
  std::map<int, int> sent;
  std::map<int, int> heard;
  std::deque<Sink*> sinks;
};

// Without shm, a job of one node listens on loopback alone.
inline Settings network_settings() {
  Settings settings;
  settings.transports.shm = false;
  return settings;
}

class Rig {
 public:
  explicit Rig(int size = 2) : ranks_(size) {}

  RigRank& start(int rank, const rdma::Verbs* verbs = nullptr,
                 const Settings& settings = network_settings()) {
    ranks_[rank] = std::make_unique<RigRank>(board, rank, ranks_.size(), settings, [this] { turn(); });
    open_ip_networks(ranks_[rank]->transport, ranks_[rank]->memory, verbs);
    return *ranks_[rank];
  }
  void kill(int rank) { ranks_[rank].reset(); }
  RigRank& operator[](int rank) { return *ranks_[rank]; }

  void turn() {
    for (const auto& rank : ranks_) {
      if (rank) rank->engine.poll();
    }
  }
  // Polls every rank, or only one, until `done`. The limit only keeps a broken test from hanging.
  [[nodiscard]] bool until(const std::function<bool()>& done, int only = -1) {
    for (const std::int64_t limit_ns = monotonic_ns() + 20'000'000'000; !done();) {
      if (monotonic_ns() > limit_ns) return false;
      only < 0 ? turn() : static_cast<void>(ranks_[only]->engine.poll());
    }
    return true;
  }
  [[nodiscard]] bool all_arrive() {
    return until([&] {
      for (const auto& from : ranks_) {
        for (const auto& [to, count] : from ? from->sent : std::map<int, int>()) {
          if (ranks_[to]->heard[index_of(from->job.self())] != count) return false;
        }
      }
      return true;
    });
  }
  // A message each way between the first two ranks.
  [[nodiscard]] bool greet() {
    ranks_[0]->send(1);
    ranks_[1]->send(0);
    return all_arrive();
  }

  Board board;

 private:
  std::vector<std::unique_ptr<RigRank>> ranks_;
};

inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_SAYS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

// Sends a body from rank 0 to rank 1 and checks it. Returns how many bytes went through gather() and
// scatter().
inline std::size_t move_body(Rig& rig, Bytes from, Bytes to, bool scattered_source = false,
                             bool scattered_sink = false) {
  const std::vector<std::byte> expected = pattern(from.size(), random_token());
  std::copy(expected.begin(), expected.end(), from.begin());
  BodyEnd source(from, scattered_source);
  BodyEnd sink(to, scattered_sink);
  rig[1].sinks.push_back(&sink);
  rig[0].send_body(1, source);
  rig[0].send(1);
  EXPECT_TRUE(rig.all_arrive());
  EXPECT_TRUE(rig.until([&] { return !source.results.empty() && !sink.results.empty(); }));
  EXPECT_EQ(source.results, std::vector{Errc::ok});
  EXPECT_EQ(sink.results, std::vector{Errc::ok});
  EXPECT_TRUE(same_bytes(to, expected));
  return source.copied_bytes + sink.copied_bytes;
}

// Kills rank 1 while rank 0 has work posted, queued and half done, all of which must end once, and alike.
inline void check_one_verdict(Rig& rig) {
  const Mapping pages(64 * MiB);
  const Bytes half(pages.data(), 32 * MiB);
  const RegionId region = rig[1].memory.expose(half).id;
  ASSERT_TRUE(rig.greet());
  BodyEnd inbound(half, true);
  BodyEnd sink({pages.data() + half.size(), half.size()});
  rig[0].sinks.push_back(&sink);
  rig[1].send_body(0, inbound);
  ASSERT_TRUE(rig.until([&] { return rig[0].sinks.empty(); }, 0));

  std::deque<BodyEnd> sources(4, BodyEnd(half));
  std::array<std::byte, 8> word;
  const rma::Ticket get = rig[0].channel(1).get({region, 0}, word);
  for (int i = 0; i < 3; ++i) rig[0].send_body(1, sources[i]);
  rig.kill(1);
  ASSERT_TRUE(rig.until([&] { return rig[0].transport.failed(Peer{1}); }));
  const std::string cause = rig[0].cause(1);
  rig[0].send_body(1, sources[3]);
  for (int i = 0; i < 1000; ++i) rig.turn();

  for (const BodyEnd& source : sources) EXPECT_EQ(source.results, std::vector{Errc::peer_failed});
  EXPECT_EQ(sink.results, std::vector{Errc::peer_failed});
  EXPECT_TRUE(rig[0].channel(1).is_done(get));
  EXPECT_EQ(error_of([&] { rig[0].channel(1).wait(get); }), cause);
  EXPECT_SAYS(cause, "lost rank 1 on node1");
}

// Closes straight after a burst that overflows the link, with nothing waited for.
inline void check_close_delivers(Rig& rig) {
  std::vector<std::uint64_t> words(20'000);
  const RegionId region = rig[1].memory.expose(std::as_writable_bytes(std::span(words))).id;
  for (std::int64_t i = 0; i < std::ssize(words); ++i) rig[0].channel(1).put({region, 8 * i}, bytes_of(i));
  for (int i = 0; i < 2000; ++i) rig[0].send(1, 4000, Urgency::soon);
  rig[0].transport.close();
  rig.kill(0);
  EXPECT_EQ(rig[1].heard[0], 2000);
  for (std::uint64_t i = 0; i < words.size(); ++i) ASSERT_EQ(words[i], i);
}

}  // namespace weft::test
