#include "coll/schedule.hpp"

#include "coll/run.hpp"
#include "runtime/text.hpp"

namespace weft::coll {

const char* Schedule::call_name() const {
  return run_ ? run_->call_name_ : team_.transport().engine().call_name();
}

void Schedule::send(Peer to, const Buffer& data) {
  Pml& pml = team_.collectives().pml();
  const Envelope envelope{team_.context(), team_.own_source_for(to), tag_};
  if (!pml.try_send(to, envelope, data)) pml.start_send(add_transfer(std::nullopt, 0), to, envelope, data);
}

void Schedule::receive(Peer from, const Buffer& data, Fit fit) {
  team_.collectives().pml().start_receive(add_transfer(fit, data.size), from,
                                          {team_.context(), team_.source_of(from), tag_}, data);
}

void Schedule::copy(const Buffer& from, const Buffer& to, Fit fit) {
  check_size(team_.transport().self(), from.size, to.size, fit);
  const std::size_t bytes = std::min(from.size, to.size);
  if (from.base == to.base && from.layout == to.layout) return;
  if (from.layout || to.layout || overlap(from, to)) return weft::copy(from, to, bytes);
  copy_bytes(to.base, from.base, bytes);
}

Transfer& Schedule::add_transfer(std::optional<Fit> fit, std::size_t expected_bytes) {
  Posted& posted = workspace().take();
  posted.fit = fit;
  posted.expected_bytes = expected_bytes;
  posted.next = nullptr;
  *std::exchange(open_end_, &posted.next) = &posted;
  posted.transfer.owner = this;
  posted.transfer.on_done = [](Transfer& transfer) {
    auto& self = *static_cast<Schedule*>(transfer.owner);
    --self.pending_;
    self.stir();
  };
  ++pending_;
  return posted.transfer;
}

bool Schedule::Wait::await_ready() {
  if (holds()) return true;
  if (!schedule_.blocking()) return false;
  schedule_.team_.transport().engine().wait([&] { return holds(); }, schedule_.note());
  return true;
}

std::size_t Schedule::Wait::collect() {
  Team& team = schedule_.team_;
  team.require_working();
  std::size_t message_bytes = 0;
  while (Posted* posted = first_) {
    const Transfer& transfer = posted->transfer;
    if (transfer.result() != Errc::ok && transfer.result() != Errc::truncated) [[unlikely]] {
      team.revoke(transfer.result() == Errc::peer_failed
                      ? team.transport().failure(transfer.peer())
                      : Error(transfer.result(), "another rank has revoked the communicator"));
      team.require_working();
    }
    if (posted->fit) {
      message_bytes = transfer.message_bytes();
      schedule_.check_size(transfer.peer(), message_bytes, posted->expected_bytes, *posted->fit);
    }
    first_ = posted->next;
    schedule_.workspace_->give_back(*posted);
  }
  return message_bytes;
}

bool Schedule::holds_or_blocks(Awaited& awaited) {
  if (!blocking()) return awaited.holds();
  team_.transport().engine().wait([&] { return awaited.holds(); }, note());
  return true;
}

void Schedule::suspend(Awaited& awaited, std::coroutine_handle<> waiter, bool polled) {
  waits_without_pause_ = 0;
  awaited.run = run_;
  awaited.waiter = waiter;
  if (polled) return team_.collectives().watch(awaited);
  awaited_ = &awaited;
}

void Schedule::stir() {
  if (awaited_ && awaited_->holds()) team_.collectives().make_ready(*std::exchange(awaited_, nullptr));
}

// A blocking call needs no place in the line, since no other can start before it has ended.
void Schedule::join_boards() {
  const Operation operation = call_.operation;
  if (operation == Operation::gather || operation == Operation::scatter ||
      operation == Operation::neighbours || (operation == Operation::alltoall && call_.irregular) ||
      (run_ && !run_->may_use_boards()))
    return;
  opens_boards_ = team_.counts_toward_boards(operation);
  uses_boards_ = team_.boards() || team_.opening_boards();
  if (!uses_boards_ || !run_) return;
  ahead_ = std::exchange(team_.last_in_line_, this);
  if (ahead_) ahead_->behind_ = this;
  team_.update_short_cut();
}

void Schedule::leave_line() {
  Schedule* behind = std::exchange(behind_, nullptr);
  if (ahead_) ahead_->behind_ = behind;
  (behind ? behind->ahead_ : team_.last_in_line_) = std::exchange(ahead_, nullptr);
  if (behind) behind->stir();
  team_.update_short_cut();
}

class Schedule::Drained final : public Awaited {
 public:
  explicit Drained(Schedule& schedule) : schedule_(schedule) {}

  bool holds() override { return !schedule_.has_pending(); }
  bool await_ready() { return schedule_.holds_or_blocks(*this); }
  void await_suspend(std::coroutine_handle<> waiter) { schedule_.suspend(*this, waiter, false); }
  void await_resume() const {}

 private:
  Schedule& schedule_;
};

Coroutine Schedule::cancel_pending() {
  for (const auto& posted : workspace_->used()) {
    if (!posted->transfer.done()) team_.collectives().pml().cancel(posted->transfer);
  }
  co_await Drained(*this);
}

const std::byte* Schedule::packed(const Buffer& data) {
  if (!data.layout) return data.base;
  std::byte* room = scratch(data.size);
  data.read(0, {room, data.size});
  return room;
}

void Schedule::record(const Error& error) {
  if (!error_ || team_.revoked_or_failed()) error_.emplace(error);
}

void Schedule::record_exception() {
  try {
    throw;
  } catch (const Error& error) {
    record(error);
  } catch (const std::bad_alloc&) {
    record({Errc::no_memory, "there is not enough memory for the collective's working space"});
  } catch (const std::exception& error) {
    record({Errc::invalid, error.what()});
  }
}

void Schedule::judge_size(Peer from, std::size_t sent_bytes, std::size_t expected_bytes, Fit fit) {
  if (sent_bytes > expected_bytes || sent_bytes == 0 || fit == Fit::exact || checking())
    record(size_error(team_, from, sent_bytes, expected_bytes));
}

std::optional<Error> Schedule::finish() {
  leave_boards();
  if (workspace_) team_.collectives().give_back(std::move(workspace_));
  set_aside();
  if (!error_) [[likely]]
    return {};
  return std::exchange(error_, std::nullopt);
}

Error size_error(const Team& team, Peer from, std::size_t sent_bytes, std::size_t expected_bytes) {
  const bool checking = team.collectives().checking();
  return {Errc::truncated,
          format("%s sent %zu bytes where %s expects %zu: the ranks' counts or types do not match%s",
                 team.describe(from).c_str(), sent_bytes, team.describe(team.transport().self()).c_str(),
                 expected_bytes, checking ? "" : " (WEFT_CHECK=1 compares their arguments)")};
}

}  // namespace weft::coll
