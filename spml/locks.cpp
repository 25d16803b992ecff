#include "spml/locks.hpp"

#include "spml/wait.hpp"

namespace weft::spml {
namespace {

// A PE's node of a linked queue has these flags, and above them one more than its successor's number.
constexpr std::uint32_t node_engaged = 1;
constexpr std::uint32_t node_granted = 2;
constexpr int successor_shift = 2;

}  // namespace

ServedLocks::ServedLocks(Transport& transport) : transport_(transport) {
  transport.on_message<&ServedLocks::on_message>(first_kind::spml, *this);
}

void ServedLocks::acquire(LockId lock, Peer home) { ask(lock, home, Step::acquire); }

bool ServedLocks::try_acquire(LockId lock, Peer home) { return ask(lock, home, Step::first_try); }

bool ServedLocks::ask(LockId lock, Peer home, Step step) {
  const Claim& claim = claims_[lock] = Claim::waiting;
  // The home lets the requests that have reached it go first.
  if (home == transport_.self()) transport_.engine().poll();
  send(home, {lock, step, transport_.self()});
  wait_until(
      transport_, [&] { return claim != Claim::waiting; }, Peer::none, Rest::deep);
  if (claim == Claim::held) return true;
  claims_.erase(lock);
  return false;
}

void ServedLocks::release(LockId lock, Peer home) {
  claims_.erase(lock);
  send(home, {lock, Step::release, transport_.self()});
  if (home != transport_.self()) homes_.insert(home);
}

// An answer on any channel follows all earlier messages.
void ServedLocks::finish(RemoteMemory& remote) {
  rma::Ledger ledger(remote, {.kind = WaitNote::Kind::finalize});
  for (const Peer home : homes_) ledger.to(home).ask({rma::Action::flush}, {});
  ledger.complete(rma::Where::target);
}

void ServedLocks::send(Peer to, const Message& message) {
  if (to == transport_.self()) return on_message(to, bytes_of(message));
  transport_.send(to, first_kind::spml, bytes_of(message));
}

void ServedLocks::on_message(Peer from, ConstBytes bytes) {
  const auto message = take<Message>(bytes);
  transport_.note_request();
  if (index_of(message.asker) < 0 || index_of(message.asker) >= transport_.job().size())
    fail(Errc::protocol, "a lock message names PE %d", index_of(message.asker));
  switch (message.step) {
    case Step::acquire:
    case Step::first_try:
    case Step::last_try: return serve(message);
    case Step::bounce: return send(from, {message.lock, Step::last_try, message.asker});
    case Step::release: return pass_on(message);
    case Step::granted:
    case Step::refused:
      const auto claim = claims_.find(message.lock);
      if (claim == claims_.end()) break;
      claim->second = message.step == Step::granted ? Claim::held : Claim::refused;
      return;
  }
  fail(Errc::protocol, "a lock message of step %u was not expected", static_cast<unsigned>(message.step));
}

void ServedLocks::serve(const Message& message) {
  std::deque<Peer>& queue = queues_[message.lock];
  if (queue.empty() || message.step == Step::acquire) {
    queue.push_back(message.asker);
    if (queue.size() == 1) send(message.asker, {message.lock, Step::granted, message.asker});
  } else if (message.step == Step::first_try && queue.size() == 1) {
    send(queue.front(), {message.lock, Step::bounce, message.asker});
  } else {
    send(message.asker, {message.lock, Step::refused, message.asker});
  }
}

void ServedLocks::pass_on(const Message& release) {
  const auto entry = queues_.find(release.lock);
  if (entry == queues_.end() || entry->second.front() != release.asker)
    fail(Errc::protocol, "PE %d released a lock that it did not hold", index_of(release.asker));
  std::deque<Peer>& queue = entry->second;
  queue.pop_front();
  if (queue.empty()) {
    queues_.erase(entry);
  } else {
    send(queue.front(), {release.lock, Step::granted, queue.front()});
  }
}

struct Locks::Lock {
  LockId id;
  Peer home;
  bool linked;
  std::uint32_t* tail;  // used at the home: one more than the number of the last PE in the queue
  std::uint32_t* node;
  bool engaged;  // this PE holds it, or waits for it
};

Locks::Locks(SymmetricMemory& memory, const DirectMap& direct, Context& context)
    : memory_(memory), direct_(direct), context_(context), served_(memory.transport()) {}

Locks::Lock Locks::find(long* address) const {
  static_assert(sizeof(long) == 2 * sizeof(std::uint32_t));
  const Location location = memory_.locate_word("lock", address, sizeof(long));
  const auto pe_count = static_cast<std::uint32_t>(memory_.transport().job().size());
  auto* halves = reinterpret_cast<std::uint32_t*>(address);
  Lock lock{.id = location.position(),
            .home = Peer(static_cast<std::uint32_t>(location.offset / sizeof(long)) % pe_count),
            .linked = memory_.job_shares(location.area),
            .tail = halves,
            .node = halves + 1};
  lock.engaged = lock.linked ? load_word(lock.node) != 0 : served_.engaged(lock.id);
  return lock;
}

std::uint32_t Locks::update(std::uint32_t* word, int pe, const Atomic& atomic) {
  if (auto* mapped = direct_.find_word<std::uint32_t>(word, pe)) [[likely]]
    return apply_atomic<std::uint32_t>(mapped, atomic.op, atomic.operand, atomic.compare);
  std::uint32_t old = 0;
  context_.atomic(word, atomic, &old, pe, Completion::at_return);
  return old;
}

template <class Done>
void Locks::await(Done&& done, Peer awaited) {
  if (!spin_until(direct_, done)) wait_until(memory_.transport(), done, awaited);
}

void Locks::acquire(long* address) {
  const Lock lock = find(address);
  if (lock.engaged) {
    fail(Errc::invalid, "this PE already holds lock %p, or the lock was not set to 0 before its first use",
         static_cast<void*>(address));
  }
  if (!lock.linked) return served_.acquire(lock.id, lock.home);
  const std::uint32_t ticket = index_of(memory_.transport().self()) + 1;
  __atomic_store_n(lock.node, node_engaged, __ATOMIC_RELAXED);
  const std::uint32_t last = update(lock.tail, index_of(lock.home), {AtomicOp::swap, 4, ticket});
  if (last == 0) return;
  if (last == ticket || last > static_cast<std::uint32_t>(memory_.transport().job().size()))
    fail(Errc::invalid, "lock %p was not set to 0 before its first use", static_cast<void*>(address));
  const int predecessor = static_cast<int>(last - 1);
  update(lock.node, predecessor, {AtomicOp::add, 4, ticket << successor_shift});
  await([&] { return (load_word(lock.node) & node_granted) != 0; }, Peer{predecessor});
}

bool Locks::try_acquire(long* address) {
  const Lock lock = find(address);
  if (lock.engaged) return false;
  if (!lock.linked) return served_.try_acquire(lock.id, lock.home);
  const std::uint32_t ticket = index_of(memory_.transport().self()) + 1;
  __atomic_store_n(lock.node, node_engaged, __ATOMIC_RELAXED);
  if (update(lock.tail, index_of(lock.home), {AtomicOp::compare_swap, 4, ticket, 0}) == 0) return true;
  __atomic_store_n(lock.node, 0, __ATOMIC_RELAXED);
  return false;
}

void Locks::release(long* address) {
  const Lock lock = find(address);
  if (!lock.engaged) fail(Errc::invalid, "this PE does not hold lock %p", static_cast<void*>(address));
  context_.quiet();
  if (!lock.linked) return served_.release(lock.id, lock.home);
  const std::uint32_t ticket = index_of(memory_.transport().self()) + 1;
  std::uint32_t next = 0;
  const auto has_successor = [&] { return (next = load_word(lock.node) >> successor_shift) != 0; };
  // If the tail has moved on, its new owner is about to link itself to this node.
  if (!has_successor() &&
      update(lock.tail, index_of(lock.home), {AtomicOp::compare_swap, 4, 0, ticket}) != ticket)
    await(has_successor, Peer::none);
  __atomic_store_n(lock.node, 0, __ATOMIC_RELAXED);
  if (next == 0) return;
  const int successor = static_cast<int>(next - 1);
  update(lock.node, successor, {AtomicOp::add, 4, node_granted});
  memory_.transport().wake(Peer{successor});
}

}  // namespace weft::spml
