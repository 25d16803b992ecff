// Many ranks in one process, each on a fiber, with the real layers over a simulated network. A seed fixes a
// run.
//
//   Sim sim({.ranks = 5, .seed = seed});
//   sim.run([](SimRank& me) { ... me.pml.start_send(...); me.engine.wait(...); });
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "pml/pml.hpp"
#include "transport/remote_memory.hpp"

namespace weft::test {

class Sim;

// What one rank has sent. A message is one round later than the latest that its sender had received.
struct SimTraffic {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::uint64_t bytes_leaving_node = 0;
  std::uint64_t bytes_entering_node = 0;
  std::uint64_t rounds = 0;
  std::uint64_t connections = 0;
};

struct SimRank {
  SimRank(Sim& sim, std::unique_ptr<Job> joined, const Settings& settings, std::function<void()> idle);

  // Makes an object that lasts as long as the simulation, as one with handlers must: a rank goes on serving
  // its peers after its body has returned.
  template <class T, class... Arguments>
  T& make(Arguments&&... arguments) {
    auto object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    kept.push_back(object);
    return *object;
  }
  // Lets the other ranks run while this one makes no call.
  void compute(int turns);

  Sim& sim;
  const std::unique_ptr<Job> job;
  const Rank rank;
  Engine engine;
  Transport transport;
  RemoteMemory memory;
  Pml pml;
  const Ref<const Group> world;
  SimTraffic traffic;
  std::vector<std::shared_ptr<void>> kept;
};

class Sim {
 public:
  struct Options {
    int ranks = 2;
    std::uint64_t seed = 1;
    // Delay messages, refuse posts, vary the links' limits and shuffle the ranks' turns.
    bool rough = true;
    std::vector<int> node_of;  // by rank, with every node from 0 up in use; empty for a node each
    Settings settings;
    // Send all through datagrams that are lost, doubled and reordered. TEST_DATAGRAMS does so in every rough
    // run.
    bool datagrams = false;
  };

  // A dying rank's body is unwound by this, which is no std::exception.
  struct Killed {};

  explicit Sim(Options options);
  ~Sim();

  // Runs the body on every rank, inside an Engine::Call. A deadlock or an exception that escapes fails the
  // test, and any failure prints the seed.
  void run(const std::function<void(SimRank&)>& body);
  // Kills a rank after that many more turns of every rank. Each of the others hears of it a little later.
  void kill(Rank victim, int after_turns = 0);

  int size() const { return options_.ranks; }
  SimRank& rank(Rank rank);
  // From 0 to bound - 1.
  std::uint64_t random(std::uint64_t bound) { return generator_() % bound; }

 private:
  friend struct SimRank;
  friend class SimJob;
  friend class SimLink;
  friend class SimNetwork;
  struct Member;

  void switch_away();
  void run_body();

  Options options_;
  std::mt19937_64 generator_;
  std::vector<std::unique_ptr<Member>> members_;
  Member* running_ = nullptr;
  const std::function<void(SimRank&)>* body_ = nullptr;
  std::uint64_t turn_ = 0;
  std::uint64_t last_busy_turn_ = 0;
  std::vector<Rank> dead_;
  int barrier_arrivals_ = 0;
  int bodies_running_ = 0;
};

// How many seeds a seeded test tries: `usual`, or TEST_SEEDS from the environment. TEST_SEED picks just one.
std::vector<std::uint64_t> seeds(int usual);

}  // namespace weft::test
