#include "tests/support/sim.hpp"

#include <gtest/gtest.h>
#include <sanitizer/lsan_interface.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>

#include "runtime/text.hpp"
#include "tests/support/fiber.hpp"
#include "transport/datagram_stream.hpp"

#pragma weak __lsan_disable
#pragma weak __lsan_enable

namespace weft::test {
namespace {

constexpr std::uint64_t idle_turns_in_deadlock = 2000;

}  // namespace

struct Sim::Member {
  struct Packet {
    Peer from;
    Kind kind;
    std::uint64_t round;
    std::vector<std::byte> bytes;
    std::size_t* bytes_in_flight;
    std::optional<StreamHead> datagram;
  };

  std::unique_ptr<SimRank> rank;
  std::unique_ptr<Fiber> fiber;
  std::multimap<std::uint64_t, Packet> packets;  // by the turn they are due
  std::uint64_t dies_at_turn = UINT64_MAX;
  bool dying = false;
  bool in_body = false;
};

class SimJob final : public Job {
 public:
  SimJob(Sim& sim, Rank rank) : sim_(sim) {
    const std::vector<int>& nodes = sim.options_.node_of;
    self_ = Peer{rank};
    size_ = sim.size();
    peers_ = PeerTable(job_id_for("simulation"), size_);
    node_count_ = nodes.empty() ? size_ : *std::max_element(nodes.begin(), nodes.end()) + 1;
    local_peers_.clear();
    for (Rank other = 0; other < size_; ++other) {
      if (node_of(Peer{other}) == node_of(self_)) local_peers_.push_back(Peer{other});
    }
  }

  int node_of(Peer peer) const override {
    return sim_.options_.node_of.empty() ? index_of(peer) : sim_.options_.node_of[index_of(peer)];
  }
  std::string host_of(Peer peer) const override { return format("node%d", node_of(peer)); }
  void publish(const char* key, ConstBytes value) override {
    published_[key].assign(value.begin(), value.end());
  }
  void exchange() override { barrier(sim_.rank(index_of(self_)).engine); }
  std::optional<std::vector<std::byte>> lookup(Peer peer, const char* key) const override {
    const auto& published = static_cast<const SimJob&>(*sim_.rank(index_of(peer)).job).published_;
    const auto found = published.find(key);
    return found == published.end() ? std::nullopt : std::optional(found->second);
  }
  void barrier(Engine& engine) override {
    const int all_here = (sim_.barrier_arrivals_++ / size_ + 1) * size_;
    engine.wait([&] { return sim_.barrier_arrivals_ >= all_here || !sim_.dead_.empty(); });
  }
  void warn_once(const std::string& text) override { ADD_FAILURE() << "warning: " << text; }
  [[noreturn]] void abort(int, const std::string& message) override {
    throw std::logic_error("abort: " + message);
  }
  [[noreturn]] void abort_after_loss(Peer, const std::string& message) override { abort(1, message); }

 private:
  Sim& sim_;
  std::map<std::string, std::vector<std::byte>> published_;
};

class SimLink final : public Link {
 public:
  SimLink(Sim& sim, SimRank& from, Peer to) : sim_(sim), from_(from), to_(*sim.members_[index_of(to)]) {
    ++from.traffic.connections;
    fragment_bytes = 256 * KiB;
    if (!sim.options_.rough) return;
    fragment_bytes = max_message_bytes + sim.random(max_message_bytes);
    eager_bytes = std::size_t{1} << (10 + sim.random(8));
    window_bytes_ = std::size_t{1} << (8 + sim.random(12));
    connected_at_turn_ = sim.turn_ + sim.random(8);
  }

  const char* name() const override { return "sim"; }
  std::byte* reserve(std::size_t bytes) override {
    EXPECT_LE(bytes, fragment_bytes);
    if (!stream_.has_room() || sim_.turn_ < connected_at_turn_ || bytes_in_flight_ > window_bytes_ ||
        (sim_.options_.rough && sim_.random(8) == 0))
      return nullptr;
    room_.resize(bytes + 1);
    return room_.data();
  }
  void commit(Kind kind, std::size_t bytes, Urgency) override {
    ++from_.traffic.messages;
    from_.traffic.bytes += bytes;
    if (from_.job->node_of(from_.job->self()) != from_.job->node_of(to_.rank->job->self())) {
      from_.traffic.bytes_leaving_node += bytes;
      to_.rank->traffic.bytes_entering_node += bytes;
    }
    if (sim_.options_.datagrams) {
      room_[bytes] = std::byte{kind};
      stream_.add(ConstBytes(room_).first(bytes + 1), 4 * KiB);
      sim_.last_busy_turn_ = sim_.turn_;
      return transmit();
    }
    bytes_in_flight_ += bytes;
    room_.resize(bytes);
    const std::uint64_t delay = sim_.options_.rough ? sim_.random(sim_.random(16) == 0 ? 40 : 4) : 0;
    last_due_turn_ = std::max(last_due_turn_, sim_.turn_ + 1 + delay);
    to_.packets.emplace(last_due_turn_, Sim::Member::Packet{from_.job->self(), kind, from_.traffic.rounds + 1,
                                                            std::exchange(room_, {}), &bytes_in_flight_});
    sim_.last_busy_turn_ = sim_.turn_;
  }

  void transmit() {
    stream_.transmit(now_ns(), false, [&](const StreamHead& head, ConstBytes data) {
      const std::uint64_t fate = sim_.random(20);
      for (int copies = fate == 0 ? 0 : fate == 1 ? 2 : 1; copies > 0; --copies) {
        to_.packets.emplace(
            sim_.turn_ + 1 + sim_.random(sim_.random(8) == 0 ? 20 : 2),
            Sim::Member::Packet{from_.job->self(), 0, 0, {data.begin(), data.end()}, nullptr, head});
      }
      return true;
    });
  }
  void receive(const Sim::Member::Packet& packet, const StreamHead& head) {
    stream_.receive(now_ns(), head, packet.bytes, SIZE_MAX, [&](ConstBytes message) {
      sim_.last_busy_turn_ = sim_.turn_;
      from_.transport.deliver(packet.from, static_cast<Kind>(message.back()),
                              message.first(message.size() - 1));
    });
  }

 private:
  std::int64_t now_ns() const { return static_cast<std::int64_t>(sim_.turn_ + 1) * 1'000'000; }

  DatagramStream stream_;
  Sim& sim_;
  SimRank& from_;
  Sim::Member& to_;
  std::vector<std::byte> room_;
  std::size_t window_bytes_ = SIZE_MAX;
  std::size_t bytes_in_flight_ = 0;
  std::uint64_t connected_at_turn_ = 0;
  std::uint64_t last_due_turn_ = 0;
};

class SimNetwork final : public Network {
 public:
  SimNetwork(Sim& sim, Sim::Member& member) : sim_(sim), member_(member), me_(*member.rank) {}

  SimLink* link_to(Peer peer) override { return &links_.try_emplace(peer, sim_, me_, peer).first->second; }
  bool poll() override {
    if (sim_.options_.datagrams && std::exchange(transmitted_in_turn_, sim_.turn_) != sim_.turn_) {
      for (auto& [peer, link] : links_) {
        if (!me_.transport.failed(peer)) link.transmit();
      }
    }
    if (deaths_heard_ < sim_.dead_.size() && sim_.random(4) == 0) {
      me_.transport.fail(Peer{sim_.dead_[deaths_heard_++]}, "the simulation killed it");
    } else if (!member_.packets.empty() && member_.packets.begin()->first <= sim_.turn_) {
      const Sim::Member::Packet packet = std::move(member_.packets.extract(member_.packets.begin()).mapped());
      if (packet.datagram) {
        link_to(packet.from)->receive(packet, *packet.datagram);
        return true;
      }
      *packet.bytes_in_flight -= packet.bytes.size();
      me_.traffic.rounds = std::max(me_.traffic.rounds, packet.round);
      me_.transport.deliver(packet.from, packet.kind, packet.bytes);
    } else {
      return false;
    }
    sim_.last_busy_turn_ = sim_.turn_;
    return true;
  }

 private:
  Sim& sim_;
  Sim::Member& member_;
  SimRank& me_;
  std::map<Peer, SimLink> links_;
  std::uint64_t transmitted_in_turn_ = 0;
  std::size_t deaths_heard_ = 0;
};

SimRank::SimRank(Sim& owner, std::unique_ptr<Job> joined, const Settings& settings,
                 std::function<void()> idle)
    : sim(owner),
      job(std::move(joined)),
      rank(index_of(job->self())),
      engine({.idle = std::move(idle)}),
      transport(engine, *job, settings),
      memory(transport, nullptr),
      pml(transport),
      world(make_ref<Group>(Peer{0}, 1, job->size())) {}

void SimRank::compute(int turns) {
  for (int turn = 0; turn < turns; ++turn) {
    sim.last_busy_turn_ = sim.turn_;
    sim.switch_away();
  }
}

Sim::Sim(Options options) : options_(std::move(options)), generator_(options_.seed) {
  options_.datagrams |= options_.rough && std::getenv("TEST_DATAGRAMS");
  for (Rank rank = 0; rank < size(); ++rank) {
    Member& member = *members_.emplace_back(std::make_unique<Member>());
    member.rank = std::make_unique<SimRank>(*this, std::make_unique<SimJob>(*this, rank), options_.settings,
                                            [this] { switch_away(); });
    member.rank->transport.add_network(std::make_unique<SimNetwork>(*this, member));
  }
}

Sim::~Sim() {
  for (const auto& member : members_) {
    while (!member->rank->kept.empty()) member->rank->kept.pop_back();
  }
}

SimRank& Sim::rank(Rank rank) { return *members_[rank]->rank; }

void Sim::kill(Rank victim, int after_turns) { members_[victim]->dies_at_turn = turn_ + after_turns; }

void Sim::switch_away() {
  Member& member = *running_;
  if (!member.dying) member.fiber->suspend();
  if (member.dying) throw Killed();
}

void Sim::run_body() {
  Member& member = *running_;
  SimRank& me = *member.rank;
  try {
    const Engine::Call call(me.engine, "the simulation");
    member.in_body = true;
    (*body_)(me);
    member.in_body = false;
    --bodies_running_;
    last_busy_turn_ = turn_;
    me.engine.wait([&] { return bodies_running_ == 0; });
  } catch (const Killed&) {
    dead_.push_back(me.rank);
  } catch (const std::exception& error) {
    ADD_FAILURE() << "rank " << me.rank << " threw: " << error.what();
    dead_.push_back(me.rank);
  }
  if (std::exchange(member.in_body, false)) --bodies_running_;
}

void Sim::run(const std::function<void(SimRank&)>& body) {
  SCOPED_TRACE(format("TEST_SEED=%lu, %d ranks", options_.seed, size()));
  body_ = &body;
  std::vector<Member*> order;
  for (const auto& member : members_) {
    if (member->dying) continue;
    member->fiber = std::make_unique<Fiber>([this] { run_body(); });
    order.push_back(member.get());
  }
  bodies_running_ = static_cast<int>(order.size());
  last_busy_turn_ = turn_;
  for (; !order.empty(); ++turn_) {
    if (turn_ - last_busy_turn_ == idle_turns_in_deadlock) {
      std::string stuck;
      for (Member* member : order) {
        if (member->in_body) stuck += format(" %d", member->rank->rank);
        member->dying = true;
      }
      ADD_FAILURE() << "deadlock among ranks" << stuck;
    }
    if (options_.rough) std::shuffle(order.begin(), order.end(), generator_);
    // A run with a death is cut short, and leaves what was under way as a killed process would.
    const bool doomed =
        __lsan_disable && std::any_of(members_.begin(), members_.end(),
                                      [](const auto& member) { return member->dies_at_turn != UINT64_MAX; });
    for (Member* member : order) {
      member->dying |= turn_ >= member->dies_at_turn;
      if (options_.rough && random(4) == 0) continue;
      running_ = member;
      if (doomed) __lsan_disable();
      member->fiber->resume();
      if (doomed) __lsan_enable();
    }
    std::erase_if(order, [](const Member* member) { return member->fiber->ended(); });
  }
}

std::vector<std::uint64_t> seeds(int usual) {
  if (const char* one = std::getenv("TEST_SEED")) return {std::stoull(one)};
  const char* count = std::getenv("TEST_SEEDS");
  std::vector<std::uint64_t> all(count ? std::stoi(count) : usual);
  std::iota(all.begin(), all.end(), 1);
  return all;
}

}  // namespace weft::test
