#include "coll/collectives.hpp"

#include "coll/run.hpp"

namespace weft::coll {
namespace {

// A rank may die just after it has done its part of a call, which the slower members can then still finish.
// So a wait for a live member goes on for this long; but that member may itself have given up.
constexpr std::int64_t patience_after_loss_ns = 100'000'000;
constexpr std::size_t most_spare_workspaces = 16;

}  // namespace

// A simulation has no segments, and no clock to be patient by.
Collectives::Collectives(Pml& pml, Segments* segments)
    : board_stock(pml.transport(), segments),
      pml_(pml),
      checking_(pml.transport().settings().check),
      losses_(pml.transport().any_failed() ? 1 : 0),
      patience_ns_(segments ? patience_after_loss_ns : 0) {
  dormant = true;
  pml.engine().add_driver(*this);
  pml.transport().on_failure([this](Peer) { on_failure(); });
}

void Collectives::on_failure() {
  if (!give_up_at_ns_) give_up_at_ns_ = monotonic_ns() + patience_ns_;
  dormant = false;
}

std::unique_ptr<Workspace> Collectives::take_workspace() {
  if (spare_workspaces_.empty()) return std::make_unique_for_overwrite<Workspace>();
  std::unique_ptr<Workspace> workspace = std::move(spare_workspaces_.back());
  spare_workspaces_.pop_back();
  return workspace;
}

void Collectives::give_back(std::unique_ptr<Workspace> workspace) {
  workspace->clear();
  if (spare_workspaces_.size() < most_spare_workspaces) spare_workspaces_.push_back(std::move(workspace));
}

void Collectives::add(Run& run) {
  run.index_ = running_.size();
  running_.push_back(&run);
  if (running_.size() == 1) pml_.engine().add_task(task_);
}

void Collectives::remove(Run& run) {
  running_.back()->index_ = run.index_;
  running_[run.index_] = running_.back();
  running_.pop_back();
  if (running_.empty()) pml_.engine().remove_task(task_);
}

void Collectives::watch(Awaited& awaited) {
  watched_.push_back(&awaited);
  if (awaited.run) dormant = false;
}

void Collectives::make_ready(Awaited& awaited) {
  Run& run = *awaited.run;
  run.waiter_ = awaited.waiter;
  (run.runs_user_code_ ? task_.ready : ready_).push(run);
  dormant = false;
}

void Collectives::ReadyRuns::push(Run& run) {
  (count_++ == 0 ? first_ : last_->next_ready_) = &run;
  last_ = &run;
}

// Those that become ready meanwhile wait for the next poll, so that they cannot keep the networks from
// theirs.
bool Collectives::ReadyRuns::resume_each() {
  const bool busy = !empty();
  for (std::size_t left = count_; left != 0 && !empty(); --left) {
    --count_;
    std::exchange(first_, first_->next_ready_)->resume();
  }
  return busy;
}

bool Collectives::poll() {
  bool busy = false;
  if (give_up_at_ns_ && monotonic_ns() >= *give_up_at_ns_) [[unlikely]] {
    give_up_at_ns_.reset();
    ++losses_;
    busy = alarmed_ = true;
  }
  if (std::exchange(alarmed_, false)) [[unlikely]] {
    for (Run* run : running_) run->schedule_.stir();
  }
  std::erase_if(watched_, [&](Awaited* awaited) {
    if (!awaited->run || !awaited->holds()) return false;
    make_ready(*awaited);
    return true;
  });
  busy |= ready_.resume_each();
  dormant = ready_.empty() && watched_.empty() && !give_up_at_ns_ && !alarmed_;
  return busy;
}

bool Collectives::ProgramTask::poll() {
  const bool busy = !owner.ready_.empty() && owner.ready_.resume_each();
  return ready.resume_each() || busy;
}

// Members of a board look for sleepers without a fence, and so can miss one that is just dozing off.
Rest Collectives::arm() {
  if (!ready_.empty() || alarmed_) return Rest::none;
  for (Awaited* awaited : watched_) awaited->before_sleep();
  return watched_.empty() && !give_up_at_ns_ ? Rest::deep : Rest::light;
}

}  // namespace weft::coll
