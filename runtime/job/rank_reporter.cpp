#include "runtime/job/rank_reporter.hpp"

#include <algorithm>
#include <bit>

namespace weft {
namespace {

constexpr int most_frames_walked = 64;
constexpr int most_frames_sent = 16;
constexpr auto settling_ns = static_cast<std::int64_t>(line::settling_s * 1e9);

line::Wait wait_for(const WaitNote& note, const Job& job) {
  line::Wait wait{.kind = note.kind,
                  .peer = note.peer,
                  .tag = note.tag,
                  .context = note.context,
                  .object = note.object ? note.object : "",
                  .member_count = note.member_count};
  constexpr int most_listed = 4096;  // every member sends the list
  const bool whole_job = note.member_count == job.size() && !job.peers().has_guests();
  if (!note.member || whole_job || note.member_count > most_listed) return wait;
  for (Rank rank = 0; rank < note.member_count; ++rank)
    wait.members.push_back(index_of(note.member(note.group, rank)));
  std::ranges::sort(wait.members);
  return wait;
}

}  // namespace

RankReporter::RankReporter(Engine& engine, const Job& job) : engine_(engine), job_(job) {
  if (engine_.profile()) engine_.tracer = this;
}

bool RankReporter::is_asked() {
  constexpr std::int64_t patience_ns = 5'000'000'000;
  if (asked_ns_ != 0 && monotonic_ns() - asked_ns_ > patience_ns) asked_ns_ = 0;
  if (asked_ns_ == 0 && !engine_.profile()) engine_.tracer = nullptr;
  return asked_ns_ != 0;
}

void RankReporter::on_wait(const Caller& caller) {
  constexpr std::int64_t long_wait_ns = 1'000'000;
  if (caller.role != Caller::Role::program || stack_of_wait(caller) ||
      (!is_asked() && monotonic_ns() - caller.waiting_since_ns < long_wait_ns))
    return;
  Trace& trace = traces_[caller.thread];
  trace = {Stack::of_this_thread(most_frames_walked), caller.waiting_since_ns};
}

const Stack* RankReporter::stack_of_wait(const Caller& caller) const {
  const auto found = traces_.find(caller.thread);
  return found != traces_.end() && found->second.wait_began_ns == caller.waiting_since_ns
             ? &found->second.stack
             : nullptr;
}

void RankReporter::on_poll(const Caller& caller, bool busy) {
  if (!is_asked()) return;
  Trace& trace = traces_[caller.thread];
  trace.polled_ns = monotonic_ns();
  if (busy) busy_ns_ = trace.polled_ns;
  // Ever more seldom, so that a tight loop keeps its speed.
  if (!std::has_single_bit(++trace.poll.polls)) return;
  trace.stack = Stack::of_this_thread(most_frames_walked);
  trace.wait_began_ns = 0;
  trace.poll = {.call = caller.call, .polls = trace.poll.polls};
}

void RankReporter::describe_poll(const WaitNote& note) {
  const auto found = traces_.find(__builtin_thread_pointer());
  if (found == traces_.end() || !std::has_single_bit(found->second.poll.polls)) return;
  line::Wait described = wait_for(note, job_);
  described.call = found->second.poll.call;
  described.polls = found->second.poll.polls;
  found->second.poll = std::move(described);
}

line::RankState RankReporter::state() {
  const std::int64_t now_ns = monotonic_ns();
  line::RankState state{line::RankState::Stage::running};
  for (const Caller* caller = engine_.first_caller(); caller; caller = caller->next) {
    Trace& trace = traces_[caller->thread];
    const bool polls = trace.poll.polls > 1 && now_ns - trace.polled_ns < settling_ns;
    if (caller->note) {
      line::Wait& wait = state.waits.emplace_back(wait_for(*caller->note, job_));
      wait.call = caller->call;
      wait.waited_ns = now_ns - caller->waiting_since_ns;
      if (const Stack* stack = stack_of_wait(*caller)) wait.stack = stack->program_frames(most_frames_sent);
      state.moving |= engine_.quiet_ns() < settling_ns;
    } else if (polls) {
      state.waits.emplace_back(trace.poll).stack = trace.stack.program_frames(most_frames_sent);
      state.moving |= now_ns - busy_ns_ < settling_ns;
    } else if (caller->role == Caller::Role::program) {
      state.last_call = caller->call;
    }
    trace.poll = {};
  }
  asked_ns_ = is_asked() ? 0 : now_ns;
  if (is_asked()) engine_.tracer = this;
  return state;
}

line::RankProfile RankReporter::profile(const Profile& profile) const {
  const std::int64_t now_ns = monotonic_ns();
  line::RankProfile flat{
      .elapsed_ns = now_ns - profile.started_ns, .sizes = profile.sizes, .cut_short = !profile.finished};
  for (const auto& [name, totals] : profile.calls) flat.calls.push_back({name, totals});
  for (const auto& [peer, totals] : profile.peers) {
    if (!job_.peers().is_guest(peer))
      flat.traffic.push_back({index_of(peer), totals.messages, totals.bytes, totals.transport});
  }

  std::map<std::pair<std::string, std::string>, std::int64_t> site_ns;
  for (const auto& [site, ns] : profile.site_ns) site_ns[{site.first, site.second.program_frames(1)}] += ns;
  for (const Caller* caller = engine_.first_caller(); caller; caller = caller->next) {
    if (!caller->note || caller->role != Caller::Role::program) continue;
    const std::int64_t ns = now_ns - caller->entered_ns;
    flat.calls.push_back({caller->call, {1, ns, now_ns - caller->waiting_since_ns}});
    if (const Stack* stack = stack_of_wait(*caller)) site_ns[{caller->call, stack->program_frames(1)}] += ns;
  }
  for (const auto& [site, ns] : site_ns) flat.sites.push_back({site.first, site.second, ns});
  return flat;
}

}  // namespace weft
