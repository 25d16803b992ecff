#include "runtime/engine.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "runtime/helper.hpp"

namespace weft {

Engine::Engine(Options options)
    : lock_([this] { helper_->hand_back(); }, [this] { wake_sleepers(); }),
      outnumbered_(options.crowded),
      idle_(std::move(options.idle)),
      helper_(std::make_unique<Helper>(*this)) {
  if (!idle_) bell_.emplace();
  set_crowded(options.crowded || idle_);
}

Engine::~Engine() { stop_helper(); }

Engine::Away::Away(Engine& engine, const WaitNote* note)
    : engine_(engine), caller_(engine.lock_.own_caller()), note_(note) {
  if (note) {
    caller_.note = note;
    caller_.waiting_since_ns = monotonic_ns();
  }
  engine_.wake_sleepers();
  depth_ = engine_.lock_.step_out(caller_);
}

Engine::Away::~Away() {
  engine_.lock_.step_in(caller_, depth_);
  caller_.call = call_;
  caller_.entered_ns = entered_ns_;
  caller_.note = outer_note_;
  if (note_) engine_.count_waiting(caller_);
}

void Engine::count_waiting(const Caller& caller) const {
  if (profile() && caller.role == Caller::Role::program)
    profile()->calls[caller.call].waiting_ns += monotonic_ns() - caller.waiting_since_ns;
}

void Engine::run_as(Caller::Role role, const std::function<void()>& body) {
  Caller& caller = lock_.own_caller();
  caller.role = role;
  body();
  // The next thread to start may get this one's address, and with it its Caller.
  caller.role = Caller::Role::program;
}

void Engine::add_driver(Driver& driver) {
  drivers_.push_back(&driver);
  wake_sleepers();
}

void Engine::add_task(Driver& task) { tasks_.push_back(&task); }

void Engine::remove_task(Driver& task) { std::erase(tasks_, &task); }

void Engine::start_helper(std::function<void(const char*)> on_error) { helper_->start(std::move(on_error)); }

void Engine::stop_helper() { helper_->stop(); }

void Engine::serve(int fd, std::function<bool()> action) { helper_->serve(fd, std::move(action)); }

bool Engine::poll_tasks() {
  if (lock_.own_caller().role != Caller::Role::program) return false;
  bool busy = false;
  // From the back, since a task may remove itself or add another.
  for (std::size_t i = tasks_.size(); i-- > 0;) {
    if (i < tasks_.size()) busy |= tasks_[i]->poll();
  }
  return busy;
}

bool Engine::progress() {
  const bool busy = poll();
  if (tracer) tracer->on_poll(lock_.own_caller(), busy);
  if (busy) {
    vain_polls_ = 0;
    return true;
  }
  if (lock_.contended()) {
    wake_sleepers();
    lock_.pass(lock_.own_caller());
  } else if (++vain_polls_ > 16 * spins_per_look_) {
    vain_polls_ = 0;
    yield();
  }
  return false;
}

void Engine::set_crowded(bool crowded) {
  crowded_.store(crowded, std::memory_order_relaxed);
  spins_per_look_ = crowded ? 0 : 64;
}

// Counting ranks and CPUs would miss other jobs, threads and containers, so watch whether yields switch.
// Ranks hand the CPU back soon. A stranger that keeps it for a whole time slice is no reason to yield more.
void Engine::yield() {
  if (idle_) return idle_();
  constexpr std::int64_t two_switches_ns = 700;
  constexpr std::int64_t ranks_turn_ns = 500'000;
  constexpr std::int64_t time_slice_ns = 1'000'000;
  const std::int64_t before_ns = monotonic_ns();
  sched_yield();
  const std::int64_t away_ns = monotonic_ns() - before_ns;
  if (!outnumbered_) yielded_ns_ += away_ns;
  if (away_ns > two_switches_ns) ++slow_yields_;
  // A round of many ranks takes a while too.
  const bool is_long = away_ns > (outnumbered_ ? 2 : 1) * time_slice_ns;
  if (is_long) hogged_until_ns_ = before_ns + away_ns + std::popcount(long_yields_) * 4 * time_slice_ns;
  long_yields_ = long_yields_ << 1 | (is_long ? 1 : 0);
  const unsigned sample = crowded() ? 128 : 8;
  if (++yields_ < sample && yielded_ns_ < 16 * ranks_turn_ns) return;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  const long all_switches = usage.ru_nivcsw - static_cast<long>(helper_->wake_ups());
  const long switches = std::min(all_switches - std::exchange(switches_seen_, all_switches), slow_yields_);
  set_crowded(switches >= 4 && yielded_ns_ < switches * ranks_turn_ns);
  yields_ = slow_yields_ = 0;
  yielded_ns_ = 0;
}

Rest Engine::arm_drivers() {
  if (!std::exchange(armed_, true)) armed_since_ns_ = monotonic_ns();
  Rest rest = Rest::deep;
  for (Driver* driver : drivers_) rest = std::min(rest, driver->arm());
  return rest;
}

void Engine::disarm() {
  if (!std::exchange(armed_, false)) return;
  for (Driver* driver : drivers_) driver->disarm();
}

void Engine::woke() {
  for (Driver* driver : drivers_) driver->woke();
}

void Engine::interrupt() {
  if (bell_) bell_->ring();
}

void Engine::wake_finished_sleepers() {
  if (sleepers_.empty()) return;
  const bool leaves_tasks = !tasks_.empty() && lock_.own_caller().role != Caller::Role::program;
  for (Waiter* sleeper : sleepers_) sleeper->rouse_if_done(leaves_tasks);
}

void Engine::wake_sleepers() {
  if (sleepers_.empty()) return;
  wake_finished_sleepers();
  if (!watcher_) return sleepers_.front()->rouse();
  if (watcher_->is_armed()) watcher_->rouse();
}

bool Engine::poll_soon(std::int64_t now_ns) {
  if (!helper_->note_debt()) return false;
  alarm_used_ = true;
  if (alarm_ns_ - now_ns >= alarm_margin_ns) return false;
  alarm_used_ = false;
  alarm_ns_ = now_ns + alarm_delay_ns;
  helper_->set_alarm(alarm_delay_ns);
  return true;
}

// A program that has just used the alarm will likely do so again, and now has time to spare.
void Engine::move_alarm(std::int64_t now_ns) {
  const bool has_gone_off = alarm_ns_ <= now_ns;
  const bool wanted = std::exchange(alarm_used_, false) && !has_gone_off;
  alarm_ns_ = wanted ? now_ns + alarm_delay_ns : 0;
  if (!has_gone_off) helper_->set_alarm(wanted ? alarm_delay_ns : 0);
}

}  // namespace weft
