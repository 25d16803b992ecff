// Nothing starves: under endless traffic of one kind, or of all, an operation of every kind ends in a bounded
// number of turns.
#include <array>

#include "coll/run.hpp"
#include "tests/osc/sim_window.hpp"

namespace weft::test {
namespace {

enum Traffic : std::uint8_t { messages, long_messages, puts, gets, locks, collectives, traffic_kinds };
constexpr const char* traffic_names[] = {"messages", "long messages", "puts", "gets",
                                         "locks",    "collectives",   "all"};

// Rank 0 makes the operations, on rank 1. The last rank only counts turns.
constexpr int members = 3;
constexpr std::size_t depth = 4;
constexpr std::size_t long_cells = 5000;
constexpr int most_turns = 10'000;

// What the ranks of one simulation know together.
struct Scene {
  bool has(Traffic kind) const { return !stopped && (background == kind || background == traffic_kinds); }

  Traffic background;
  std::size_t message_bytes;  // of a long one, which may or may not wait for its receive
  bool stopped = false;
  int turn = 0;
  int quiet_members = 0;
  const char* waiting = nullptr;
  int waiting_since = 0;
  std::uint64_t background_operations = 0;
  std::array<std::array<std::uint64_t, 2>, members> unreceived{};  // by receiver, short and long
  std::uint64_t collectives_begun = 0;
};

// Keeps up the traffic that needs no call to block, between all that its rank waits for, as a thread would.
class Member final : private Driver {
 public:
  Member(SimRank& me, Scene& scene, const Ref<const Group>& group)
      : me_(me),
        scene_(scene),
        mine_(me, Flavour::created, long_cells, group),
        locked_(mine_.service, mine_.team, group, {.flavour = Flavour::allocated, .size = 8}),
        other_team_(mine_.collectives, group, me.rank, mpi_self_context),
        endless_sum_(other_team_, sum_of(endless_value_)),
        single_sum_(mine_.team, sum_of(single_value_)),
        bytes_(2 * scene.message_bytes) {
    mine_.window.passive().lock_all(true);
  }

  void run() {
    me_.engine.add_task(*this);
    if (me_.rank != 0) take_part();
    if (me_.rank == 0) operate();
    while (!scene_.stopped) scene_.has(locks) ? hold_a_lock() : serve_for(me_, 1);
    me_.engine.wait([&] { return is_quiet(); });
    ++scene_.quiet_members;
    me_.engine.wait([&] { return scene_.quiet_members == members; });
    me_.engine.remove_task(*this);
    mine_.window.passive().unlock_all();
  }

 private:
  static constexpr ContextId endless_context = shmem_world_context;
  static constexpr ContextId single_context = shmem_shared_context;

  coll::Call sum_of(std::int64_t& value) const {
    const Buffer buffer = Buffer::of(&value, sizeof value);
    return {.operation = coll::Operation::allreduce, .send = buffer, .receive = buffer, .reduction = &sum_};
  }
  Buffer outgoing(bool is_long) { return Buffer::of(bytes_.data(), is_long ? scene_.message_bytes : 2000); }
  Buffer incoming() { return Buffer::of(&bytes_[scene_.message_bytes], scene_.message_bytes); }
  // Ranks 0 and 1 load both directions between them, and rank 2 joins in on rank 1.
  Rank partner() const { return me_.rank == 1 ? 0 : 1; }

  template <class Operation>
  void timed(const char* what, Operation&& operation) {
    scene_.waiting = what;
    scene_.waiting_since = scene_.turn;
    operation();
    scene_.waiting = nullptr;
  }

  void operate() {
    while (scene_.background_operations < 3 * depth) serve_for(me_, 1);
    osc::PassiveSync& passive = mine_.window.passive();
    for (const bool is_long : {false, true}) {
      timed(is_long ? "a long message" : "a message", [&] {
        me_.pml.start_send(singles_[is_long], Peer{1}, {single_context, 0, is_long}, outgoing(is_long),
                           SendMode::synchronous);
        me_.engine.wait([&] { return singles_[is_long].done(); });
      });
      const Values& values = me_.make<Values>(is_long ? long_cells : 1);
      timed("a put and its flush", [&] {
        mine_.put({1, 0}, values);
        passive.flush(1, Where::target);
      });
      timed("a get and its flush", [&] {
        mine_.get({1, 0}, me_.make<Values>(values.size()));
        passive.flush_all(Where::origin);
      });
    }
    for (const LockMode mode : {LockMode::exclusive, LockMode::shared, LockMode::joining})
      timed("a lock", [&] { lock_and_unlock(mode, 0); });
    timed("a collective", [&] {
      single_sum_.start();
      me_.engine.wait([&] { return single_sum_.done(); });
      EXPECT_EQ(single_value_, members);
    });
    scene_.stopped = true;
  }

  void take_part() {
    single_sum_.start();
    for (int tag = 0; tag < 2 && me_.rank == 1; ++tag)
      me_.pml.start_receive(singles_[tag], Peer{0}, {single_context, 0, tag}, incoming());
  }

  void lock_and_unlock(LockMode mode, int turns) {
    osc::PassiveSync& passive = locked_.passive();
    mode == LockMode::joining ? passive.lock_all(false) : passive.lock(1, mode, false);
    locked_.perform({{Action::get}, 1, 0, word_.get(), 1, 8, {}, Buffer::of(&fetched_word_, 8)});
    passive.flush(1, Where::origin);
    serve_for(me_, turns);
    mode == LockMode::joining ? passive.unlock_all() : passive.unlock(1);
  }

  // Both other ranks use one kind of lock, so that readers overlap for ever unless something stops them.
  void hold_a_lock() {
    constexpr LockMode modes[] = {LockMode::exclusive, LockMode::shared, LockMode::joining};
    lock_and_unlock(modes[scene_.message_bytes % 3], 150);
    scene_.background_operations += depth;
  }

  bool poll() override {
    if (std::exchange(polling_, true)) return false;
    for (const bool is_long : {false, true}) keep_messaging(is_long);
    if (endless_sum_.done() && (scene_.has(collectives) || sums_begun_ < scene_.collectives_begun)) {
      scene_.collectives_begun = std::max(scene_.collectives_begun, ++sums_begun_);
      endless_sum_.start();
      ++scene_.background_operations;
    }
    // Short puts are done at once, so only the clock limits them.
    for (std::size_t slot = 0; slot < depth && last_turn_ != scene_.turn; ++slot) {
      const std::span<std::int64_t> cells = std::span(cells_).first(slot % 2 == 0 ? long_cells : 500);
      keep_going(puts, puts_[slot], [&] {
        return mine_.issue(Action::put, Op::replace, {partner(), 0}, cells, {});
      });
      keep_going(gets, gets_[slot], [&] {
        return mine_.issue(Action::get, Op::replace, {partner(), 0}, {}, cells);
      });
    }
    last_turn_ = scene_.turn;
    return polling_ = false;
  }

  template <class Issue>
  void keep_going(Traffic kind, osc::Receipt& receipt, Issue&& issue) {
    if (!scene_.has(kind) || !receipt.is_done()) return;
    receipt = issue();
    ++scene_.background_operations;
  }

  void keep_messaging(bool is_long) {
    for (Transfer& send : sends_[is_long]) {
      if (!scene_.has(is_long ? long_messages : messages) || !send.done() || last_turn_ == scene_.turn)
        continue;
      ++scene_.unreceived[partner()][is_long];
      ++scene_.background_operations;
      me_.pml.start_send(send, Peer{partner()}, {endless_context, me_.rank, is_long}, outgoing(is_long));
    }
    for (Transfer& receive : receives_[is_long]) {
      if (scene_.unreceived[me_.rank][is_long] == 0 || !receive.done()) continue;
      --scene_.unreceived[me_.rank][is_long];
      me_.pml.start_receive(receive, Peer::none, {endless_context, any_source, is_long}, incoming());
    }
  }

  bool is_quiet() const {
    bool quiet = endless_sum_.done() && sums_begun_ == scene_.collectives_begun && single_sum_.done();
    for (const bool is_long : {false, true}) {
      quiet &= scene_.unreceived[me_.rank][is_long] == 0 && singles_[is_long].done() &&
               std::ranges::all_of(sends_[is_long], &Transfer::done) &&
               std::ranges::all_of(receives_[is_long], &Transfer::done);
    }
    return quiet;
  }

  SimRank& me_;
  Scene& scene_;
  SimWindow mine_;
  osc::Window locked_;
  coll::Team other_team_;
  const Reduction sum_{Op::sum, Element::int64};
  const Ref<const Datatype> word_ = Datatype::basic(Element::int64);
  std::int64_t endless_value_ = 0;
  std::int64_t single_value_ = 1;
  std::int64_t fetched_word_ = 0;
  coll::Run endless_sum_;
  coll::Run single_sum_;
  std::uint64_t sums_begun_ = 0;
  std::vector<std::byte> bytes_;
  Values cells_ = Values(long_cells);
  std::array<std::array<Transfer, depth>, 2> sends_;
  std::array<std::array<Transfer, 2 * depth>, 2> receives_;
  std::array<Transfer, 2> singles_;
  std::array<osc::Receipt, depth> puts_;
  std::array<osc::Receipt, depth> gets_;
  int last_turn_ = -1;
  bool polling_ = false;
};

// Returns the longest wait. One that passes the bound stops the traffic, so that the run still ends.
int count_turns(SimRank& me, Scene& scene) {
  int longest = 0;
  for (; !scene.stopped; ++scene.turn) {
    if (scene.waiting) longest = std::max(longest, scene.turn - scene.waiting_since);
    if (longest == most_turns) {
      ADD_FAILURE() << scene.waiting << " starves under " << traffic_names[scene.background];
      scene.stopped = true;
    }
    me.compute(1);
  }
  return longest;
}

TEST(Fairness, NoTrafficStarvesAnOperationOfAnyKind) {
  int longest = 0;
  for (const std::uint64_t seed : seeds(21)) {
    Scene scene{static_cast<Traffic>(seed % (traffic_kinds + 1))};
    Sim sim({.ranks = members + 1, .seed = seed});
    scene.message_bytes = 20 * KiB + sim.random(60 * KiB);
    sim.run([&](SimRank& me) {
      if (me.rank == members) return void(longest = std::max(longest, count_turns(me, scene)));
      me.make<Member>(me, scene, make_ref<Group>(Peer{0}, 1, members)).run();
    });
    if (HasFailure()) return;
  }
  RecordProperty("longest_wait_in_turns", longest);
}

}  // namespace
}  // namespace weft::test
