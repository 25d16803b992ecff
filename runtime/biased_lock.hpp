// The engine's lock. It is biased to one thread, which enters and leaves with plain stores. Any other takes a
// mutex, revokes the bias, makes that visible with membarrier, and waits for the first thread to leave.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

#include "runtime/posix.hpp"
#include "runtime/profile.hpp"

namespace weft {

struct WaitNote;

// One thread that enters the engine.
struct Caller {
  // A worker is a thread of Weft's that makes blocking calls on the program's behalf.
  enum class Role : std::uint8_t { program, worker, helper };

  const void* thread = nullptr;
  std::atomic<std::uint32_t> depth = 0;  // of nested calls
  bool locked = false;                   // holds the mutex
  Role role = Role::program;
  const char* call = "";
  const WaitNote* note = nullptr;
  std::int64_t waiting_since_ns = 0;
  std::int64_t entered_ns = 0;  // for the profile
  Caller* next = nullptr;
};

class BiasedLock {
 public:
  // `on_slow_entry` runs, with the engine held, whenever any thread but the helper takes the mutex, as at
  // the first entry after the helper's turn. `on_slow_exit` runs before a thread lets go of the mutex.
  BiasedLock(std::function<void()> on_slow_entry, std::function<void()> on_slow_exit);
  ~BiasedLock();

  // Asks the kernel for membarrier, which takes milliseconds once the process has a second thread.
  static bool register_process();

  Caller& enter(const char* call) {
    Caller* caller = biased_to_.load(std::memory_order_acquire);
    if (caller->thread == __builtin_thread_pointer()) [[likely]] {
      const std::uint32_t depth = caller->depth.load(std::memory_order_relaxed);
      caller->depth.store(depth + 1, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (biased_to_.load(std::memory_order_acquire) == caller) [[likely]] {
        caller->call = call;
        return *caller;
      }
      caller->depth.store(depth, std::memory_order_release);
    }
    return enter_slowly(call);
  }

  void leave(Caller& caller) {
    caller.depth.store(caller.depth.load(std::memory_order_relaxed) - 1, std::memory_order_release);
    if (caller.locked) [[unlikely]]
      leave_slowly(caller);
  }

  // Lets go in the middle of a call, and returns the depth to come back to.
  std::uint32_t step_out(Caller& caller);
  void step_in(Caller& caller, std::uint32_t depth);

  bool contended() const { return contenders_.load(std::memory_order_relaxed) != 0; }
  // Lets a contender have a turn.
  void pass(Caller& caller);

  // For the helper, after a turn that needs no on_slow_entry: as it leaves, the bias returns to its last
  // owner.
  void give_bias_back() { gives_bias_back_ = true; }

  Caller& own_caller();
  const Caller* first_caller() const { return callers_.load(std::memory_order_acquire); }

  Profile* profile() const { return profile_; }
  // There is no bias from here on, so that the fast path needs no test for profiling.
  void start_profile(Profile& profile);

  // Threads asleep in a call. Nobody gains the bias while there are any, since only a slow exit wakes them.
  std::atomic<int> sleepers = 0;

 private:
  Caller& enter_slowly(const char* call);
  void leave_slowly(Caller& caller);
  void lock(Caller& caller, std::uint32_t depth);

  std::atomic<Caller*> biased_to_ = &nobody_;
  std::atomic<int> contenders_ = 0;
  Profile* profile_ = nullptr;
  Caller nobody_;
  std::atomic<Caller*> callers_ = nullptr;
  std::mutex mutex_;
  std::atomic<std::uint32_t> turns_ = 0;
  bool may_bias_;
  Caller* revoked_from_ = &nobody_;  // by the thread that holds the mutex
  bool gives_bias_back_ = false;
  const Caller* last_caller_ = nullptr;
  int entries_until_bias_ = 0;
  std::function<void()> on_slow_entry_;
  std::function<void()> on_slow_exit_;
};

}  // namespace weft
