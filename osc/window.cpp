#include "osc/window.hpp"

namespace weft::osc {

Window::Window(Service& service, coll::Team& parent, Ref<const Group> group, const Layout& layout)
    : storage_(service, parent, group, layout),
      team_(parent.collectives(), std::move(group), parent.rank(), storage_.id()) {
  team_.name = name();
  service.add(storage_.id(), *this);
  try {
    storage_.place(parent, layout);
  } catch (const Error&) {
    service.remove(storage_.id());
    throw;
  }
  targets_.start();
}

Window::~Window() { storage_.service().remove(storage_.id()); }

void Window::close() {
  targets_.flush_all(rma::Where::target);
  team_.barrier();
}

void Window::finish() {
  passive_.unlock_any();
  epoch_.end();
  targets_.await(targets_.ledger().unsettled(), rma::Where::target);
}

View Window::view(Rank rank) {
  Target& target = targets_.meet(rank);
  if (target.base) passive_.lock_eagerly(target);
  if (!target.base || size_of(rank) == 0) return {nullptr, 0, target.unit_bytes};
  return {target.base, size_of(rank), target.unit_bytes};
}

void Window::sync() {
  targets_.transport().engine().progress();
  targets_.stored();
  targets_.fence_mapped(rma::Where::target);
}

void Window::on_signal(Peer from, const Signal& signal) {
  if (!storage_.is_placed()) return;
  if (signal.event == Signal::Event::lock_released) return exposure().locks().grant_parked();
  if (signal.from < 0 || signal.from >= size() || group()->peer(signal.from) != from)
    fail(Errc::protocol, "a window got a signal from a rank that is not its member");
  ++targets_[signal.from].posts;
}

void Window::on_failure(Peer lost) {
  const Rank rank = group()->rank_of(lost);
  if (rank == Group::absent || !storage_.is_placed()) return;
  targets_.on_failure(rank);
  exposure().locks().refuse_waiters(rank);
}

}  // namespace weft::osc
