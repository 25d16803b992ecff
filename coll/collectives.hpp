// What all the teams of one process share, and what resumes the collectives that do not block.
#pragma once

#include <memory>
#include <vector>

#include "coll/board_stock.hpp"
#include "coll/choice.hpp"
#include "coll/coroutine.hpp"
#include "coll/workspace.hpp"
#include "pml/pml.hpp"

namespace weft::coll {

// It outlives its teams, and the engine is not polled after it has gone.
class Collectives final : private Driver {
 public:
  // With no `segments`, everything travels as messages.
  Collectives(Pml& pml, Segments* segments);

  Pml& pml() const { return pml_; }
  bool checking() const { return checking_; }
  Algorithm choose(Question question, int ranks, std::size_t bytes) const {
    return rules.choose(question, ranks, bytes);
  }

  // These two must be the same on every rank.
  Rules rules{default_rules};
  std::uint64_t calls_before_boards = 16;  // fresh pages cost about as much as a hundred short calls gain

  BoardStock board_stock;

  // The rest is for teams and schedules.

  // Changes when waits should look whether their team has lost a member.
  unsigned losses() const { return losses_; }
  // Has every Run look again at what it waits for.
  void alarm() {
    alarmed_ = true;
    dormant = false;
  }
  // Polls it until it holds, if it has a Run, and tells it before the engine sleeps.
  void watch(Awaited& awaited);
  void unwatch(Awaited& awaited) { std::erase(watched_, &awaited); }
  void make_ready(Awaited& awaited);

  std::unique_ptr<Workspace> take_workspace();
  void give_back(std::unique_ptr<Workspace> workspace);

 private:
  friend class Run;

  class ReadyRuns {
   public:
    bool empty() const { return count_ == 0; }
    void push(Run& run);
    bool resume_each();

   private:
    Run* first_ = nullptr;
    Run* last_ = nullptr;
    std::size_t count_ = 0;
  };
  // The program's threads poll this after the networks, and so resume at once what those have made ready.
  struct ProgramTask final : Driver {
    explicit ProgramTask(Collectives& collectives) : owner(collectives) {}
    bool poll() override;
    Rest arm() override { return ready.empty() ? Rest::deep : Rest::none; }

    Collectives& owner;
    ReadyRuns ready;  // those that run the program's code
  };

  void add(Run& run);
  void remove(Run& run);
  void on_failure();
  bool poll() override;
  Rest arm() override;
  bool expects_requests() override { return !running_.empty(); }

  Pml& pml_;
  bool checking_;
  bool alarmed_ = false;
  unsigned losses_;
  std::int64_t patience_ns_;
  std::optional<std::int64_t> give_up_at_ns_;
  std::vector<Run*> running_;
  std::vector<Awaited*> watched_;
  ReadyRuns ready_;
  ProgramTask task_{*this};
  std::vector<std::unique_ptr<Workspace>> spare_workspaces_;
};

}  // namespace weft::coll
