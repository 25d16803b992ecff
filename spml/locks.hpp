// Locks that PEs get in the order they asked. Each lock has a home PE, where its queue ends. Everything here
// needs the engine held.
//
// Where every PE maps the lock, the queue is linked through the PEs' own copies of it (an MCS lock,
// after Mellor-Crummey and Scott), and each waiter watches only its own. Over a network that would cost two
// round trips, so there the home keeps the queue and answers messages: one round trip to get the lock, and
// none to release it.
#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "spml/context.hpp"

namespace weft::spml {

// A lock as its home knows it: the same number on every PE.
using LockId = std::uint64_t;

class ServedLocks {
 public:
  explicit ServedLocks(Transport& transport);

  bool engaged(LockId lock) const { return claims_.contains(lock); }
  void acquire(LockId lock, Peer home);
  bool try_acquire(LockId lock, Peer home);
  void release(LockId lock, Peer home);
  // Waits until the homes have heard of all releases.
  void finish(RemoteMemory& remote);

 private:
  // A release is not waited for, so one may be on its way when a try finds the lock taken. The home therefore
  // passes the try through the holder, and refuses only when it has come back.
  enum class Step : std::uint32_t { acquire, first_try, bounce, last_try, release, granted, refused };
  struct Message {
    LockId lock;
    Step step;
    Peer asker;  // a PE, and so the same number everywhere
  };
  enum class Claim : std::uint8_t { waiting, held, refused };

  bool ask(LockId lock, Peer home, Step step);
  void send(Peer to, const Message& message);
  void on_message(Peer from, ConstBytes bytes);
  void serve(const Message& message);
  void pass_on(const Message& release);

  Transport& transport_;
  std::unordered_map<LockId, std::deque<Peer>> queues_;  // at the home; the holder is in front
  std::unordered_map<LockId, Claim> claims_;
  std::unordered_set<Peer> homes_;  // that releases have gone to
};

class Locks {
 public:
  Locks(SymmetricMemory& memory, const DirectMap& direct, Context& context);

  void acquire(long* lock);
  bool try_acquire(long* lock);
  // Completes the context's operations first.
  void release(long* lock);
  void finish() { served_.finish(memory_.remote()); }

 private:
  struct Lock;

  Lock find(long* address) const;
  std::uint32_t update(std::uint32_t* word, int pe, const Atomic& atomic);
  template <class Done>
  void await(Done&& done, Peer awaited);

  SymmetricMemory& memory_;
  const DirectMap& direct_;
  Context& context_;
  ServedLocks served_;
};

}  // namespace weft::spml
