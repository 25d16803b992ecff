// What all the windows of one process share. Everything in this folder needs the engine held, destructors
// too.
#pragma once

#include <thread>
#include <unordered_map>
#include <vector>

#include "osc/heap.hpp"
#include "osc/protocol.hpp"
#include "transport/remote_memory.hpp"

namespace weft::osc {

class PassiveSync;
class Window;

// It outlives its windows, and the transport is not polled after it is gone.
class Service {
 public:
  // A lock whose call has returned, though it may not be held yet. A thread has at most one.
  struct DeferredLock {
    static constexpr Rank all_ranks = -1;

    std::thread::id thread;
    PassiveSync* window;
    Rank rank;
    bool announced = false;
  };

  // With no `segments`, everything travels as messages.
  Service(Transport& transport, RemoteMemory& memory, Segments* segments);
  Service(const Service&) = delete;

  Transport& transport() const { return transport_; }
  RemoteMemory& memory() const { return memory_; }
  Peer self() const { return transport_.self(); }
  Heap& heap(Sharing sharing = Sharing::if_allowed) {
    return sharing == Sharing::always ? always_shared_heap_ : heap_;
  }

  void add(ContextId id, Window& window) { windows_[id] = &window; }
  void remove(ContextId id) { windows_.erase(id); }
  void signal(Peer to, const Signal& signal);

  // Comes before the calling thread communicates. Returns whether another thread has yet to do the same.
  bool announce_deferred_lock();

  std::vector<DeferredLock> deferred_locks;

 private:
  void on_signal(Peer from, ConstBytes message);

  Transport& transport_;
  RemoteMemory& memory_;
  Heap heap_;
  Heap always_shared_heap_;
  std::unordered_map<ContextId, Window*> windows_;
};

}  // namespace weft::osc
