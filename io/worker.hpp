#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "runtime/engine.hpp"

namespace weft::io {

// A thread that makes blocking calls in order, for a program that goes on meanwhile. The helper thread
// cannot, since it must keep serving peers while the disk is slow. It starts with the first job. Everything
// here needs the engine held.
class Worker final : Driver {
 public:
  explicit Worker(Engine& engine) : engine_(engine) {}
  ~Worker() override { stop(); }

  // The job runs and is destroyed with the engine held, under the name of the present call. It throws
  // nothing.
  void submit(std::function<void()> job);
  bool idle() const { return unfinished_ == 0; }
  // Ends the thread, once its jobs have.
  void stop();

 private:
  struct Job {
    const char* call;
    std::function<void()> run;  // empty to stop
  };

  void push(Job job);
  void serve();
  void set_turns(int turns);
  bool poll() override;

  Engine& engine_;
  std::thread thread_;
  std::size_t unfinished_ = 0;
  int turns_ = 0;  // how many more of the program's polls give way to the thread
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Job> jobs_;
};

}  // namespace weft::io
