#include "osc/service.hpp"

#include <algorithm>

#include "osc/window.hpp"

namespace weft::osc {

Service::Service(Transport& transport, RemoteMemory& memory, Segments* segments)
    : transport_(transport),
      memory_(memory),
      heap_(memory, segments, Sharing::if_allowed),
      always_shared_heap_(memory, segments, Sharing::always) {
  transport.on_message<&Service::on_signal>(signal_kind, *this);
  transport.on_failure([this](Peer lost) {
    for (const auto& [id, window] : windows_) window->on_failure(lost);
  });
}

void Service::signal(Peer to, const Signal& signal) {
  if (to == self()) return on_signal(to, bytes_of(signal));
  transport_.send(to, signal_kind, bytes_of(signal));
}

bool Service::announce_deferred_lock() {
  const auto own = std::ranges::find(deferred_locks, std::this_thread::get_id(), &DeferredLock::thread);
  if (own != deferred_locks.end() && !std::exchange(own->announced, true))
    own->window->secure(own->rank, false);
  return !std::ranges::all_of(deferred_locks, &DeferredLock::announced);
}

// Nobody waits for a signal to arrive, so the barrier that frees its window can overtake it.
void Service::on_signal(Peer from, ConstBytes message) {
  const auto signal = take<Signal>(message);
  if (const auto found = windows_.find(signal.window); found != windows_.end())
    found->second->on_signal(from, signal);
}

}  // namespace weft::osc
