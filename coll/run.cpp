#include "coll/run.hpp"

#include "coll/algorithms.hpp"

namespace weft::coll {

Run::Run(Team& team, const Call& call, Start start)
    : call_(call),
      schedule_(team, call_, team.take_tag(), this),
      call_name_(schedule_.checking() ? team.transport().engine().call_name() : ""),
      start_(start),
      runs_user_code_(call.reduction && call.reduction->runs_user_code()) {}

void Run::start() {
  done_ = false;
  error_.reset();
  try {
    coroutine_ = perform(schedule_);
  } catch (const std::exception&) {
    schedule_.record_exception();
  }
  has_ended() ? finish() : collectives().add(*this);
}

bool Run::has_ended() {
  if (!coroutine_.await_ready()) return false;
  try {
    coroutine_.await_resume();
  } catch (const std::exception&) {
    schedule_.record_exception();
  }
  coroutine_ = schedule_.has_pending() ? schedule_.cancel_pending() : Coroutine();
  return coroutine_.await_ready();
}

void Run::resume() {
  waiter_.resume();
  if (!has_ended()) return;
  collectives().remove(*this);
  finish();
}

void Run::finish() {
  coroutine_ = {};
  error_ = schedule_.finish();
  done_ = true;
  if (on_done) on_done(*this);
}

}  // namespace weft::coll
