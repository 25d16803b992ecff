// The coroutine that algorithms are written as.
//
// g++ 12 destroys twice an aggregate or lambda that is built inside a co_await expression, so whatever has a
// destructor gets a name first.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

namespace weft::coll {

class Run;

// It starts at once. One that ends without suspending returns like a plain function, so the stack grows only
// with the nesting, optimised or not. An empty Coroutine stands for work that is already done.
class [[nodiscard]] Coroutine {
 public:
  struct promise_type {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) const noexcept {
        return ended.promise().caller;
      }
    };

    Coroutine get_return_object() {
      return Coroutine(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    ResumeCaller final_suspend() const noexcept { return {}; }
    void return_void() const {}
    void unhandled_exception() { thrown = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr thrown;
  };

  Coroutine() = default;
  Coroutine(Coroutine&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Coroutine& operator=(Coroutine other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Coroutine() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return !handle_ || handle_.done(); }
  void await_suspend(std::coroutine_handle<> caller) const { handle_.promise().caller = caller; }
  void await_resume() const {
    if (handle_ && handle_.promise().thrown) std::rethrow_exception(handle_.promise().thrown);
  }

 private:
  explicit Coroutine(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

// What a Coroutine is suspended for: messages, counters on a board, or its turn.
class Awaited {
 public:
  // Whether it may go on, if only to give up.
  virtual bool holds() = 0;
  // Asks whoever makes it hold to wake this rank.
  virtual void before_sleep() {}

  Run* run = nullptr;  // null in a blocking call
  std::coroutine_handle<> waiter;

 protected:
  ~Awaited() = default;
};

}  // namespace weft::coll
