#include "io/worker.hpp"

namespace weft::io {

void Worker::submit(std::function<void()> job) {
  if (!thread_.joinable())
    thread_ = start_thread("weft-file", [this] { engine_.run_as_worker([this] { serve(); }); });
  push({engine_.call_name(), std::move(job)});
  ++unfinished_;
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
    --unfinished_;
  }
}

}  // namespace weft::io
