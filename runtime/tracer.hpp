#pragma once

namespace weft {

struct Caller;
struct WaitNote;

// Hears from the threads that wait or poll, while the launcher wants to know where they are. Each calls it on
// its own stack, with the engine held.
class Tracer {
 public:
  virtual ~Tracer() = default;

  virtual void on_wait(const Caller& caller) = 0;
  virtual void on_poll(const Caller& caller, bool busy) = 0;
  // A call that has just polled says what it would have waited for.
  virtual void describe_poll(const WaitNote& note) = 0;
};

}  // namespace weft
