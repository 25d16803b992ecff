#include "io/worker.hpp"

namespace weft::io {
namespace {

// Enough for an access that does not have to wait for the disk or for another rank.
constexpr int turns_per_job = 16;

}  // namespace

void Worker::submit(std::function<void()> job) {
  if (!thread_.joinable())
    thread_ = start_thread("weft-file", [this] { engine_.run_as_worker([this] { serve(); }); });
  push({engine_.call_name(), std::move(job)});
  ++unfinished_;
  set_turns(turns_per_job);
}

void Worker::set_turns(int turns) {
  if (turns_ == 0 && turns != 0) engine_.add_task(*this);
  if (turns_ != 0 && turns == 0) engine_.remove_task(*this);
  turns_ = turns;
}

// A bound rank shares its CPU with the thread, which a call that spins would keep from its work.
bool Worker::poll() {
  set_turns(turns_ - 1);
  const Engine::Away away(engine_);
  std::this_thread::yield();
  return true;
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  push({});
  const Engine::Away away(engine_);
  thread_.join();
}

void Worker::push(Job job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  arrived_.notify_one();
}

void Worker::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [this] { return !jobs_.empty(); });
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    if (!job.run) return;
    const Engine::Call held(engine_, job.call);
    std::exchange(job.run, nullptr)();
    set_turns(--unfinished_ == 0 ? 0 : turns_per_job);
  }
}

}  // namespace weft::io
