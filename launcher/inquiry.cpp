#include "launcher/inquiry.hpp"

#include "launcher/files.hpp"
#include "launcher/hang_report.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

constexpr double answer_patience_s = 1;

// Changes the peers in a state from those of its rank's own table to the report's numbers.
void renumber_peers(line::RankState& state, int first, int job_size,
                    const std::function<int(PeerName)>& number_of) {
  const auto number = [&](Peer peer) {
    const auto guest = std::ranges::find(state.guests, peer, &line::Guest::peer);
    if (guest != state.guests.end()) return Peer{number_of(guest->name)};
    return peer == Peer::none ? peer : Peer{first + index_of(peer)};
  };
  for (line::Wait& wait : state.waits) {
    wait.peer = number(wait.peer);
    const bool whole_job = wait.members.empty() && wait.member_count == job_size;
    for (int rank = 0; whole_job && rank < job_size; ++rank) wait.members.push_back(rank);
    for (int& member : wait.members) member = index_of(number(Peer{member}));
    std::ranges::sort(wait.members);
    // Each job has a world of its own under the same context.
    const auto is_own = [&](int member) { return member >= first && member < first + job_size; };
    if (wait.kind == WaitNote::Kind::collective && std::ranges::all_of(wait.members, is_own))
      wait.context += first;
  }
  for (line::Unmatched& message : state.unmatched) message.peer = number(message.peer);
}

}  // namespace

void Inquiry::start() {
  if (deadline_.started() || second_query_.started()) return;
  asked_twice_ = false;
  query();
}

void Inquiry::query() {
  states_.clear();
  states_due_ = 0;
  for (const auto& [number, job] : jobs_) {
    auto& states = states_[number];
    states.resize(job.size());
    for (int rank = 0; rank < job.size(); ++rank) {
      if (job.is_absent(rank)) states[rank].stage = line::RankState::Stage::exited;
      states_due_ += job.is_absent(rank) ? 0 : 1;
    }
  }
  listener_.query();
  deadline_.start_after(states_due_ == 0 ? 0 : answer_patience_s);
}

void Inquiry::on(int job, State& state) {
  const auto asked = states_.find(job);
  if (!deadline_.started() || asked == states_.end()) return;
  line::RankState& known = asked->second.at(state.rank);
  if (known.stage != line::RankState::Stage::silent) return;
  known = std::move(state.state);
  if (--states_due_ == 0) on_answers();
}

// The first query has the ranks begin to take notes. And a rank that has only just stopped cannot be told
// from one that is at work, until some time has passed.
void Inquiry::on_answers() {
  deadline_.stop();
  if (!std::exchange(asked_twice_, true) && !states_.empty())
    return second_query_.start_after(1.5 * line::settling_s);
  listener_.finished(states_.empty() ? "" : report());
}

// The ranks of spawned jobs are numbered on from those of the first.
std::string Inquiry::report() const {
  std::map<int, int> firsts;
  std::string legend;
  int total = 0;
  for (const auto& [number, states] : states_) {
    if (!jobs_.contains(number)) continue;
    const int first = firsts[number] = std::exchange(total, total + static_cast<int>(states.size()));
    if (number == 0) continue;
    legend += format(
        "  spawned job %d (%s) is shown as %s\n", number, printable(jobs_.at(number).program).c_str(),
        (total - first == 1 ? format("rank %d", first) : format("ranks %d-%d", first, total - 1)).c_str());
  }
  bool has_strangers = false;
  const auto number_of = [&](PeerName name) {
    const LaunchedJob* job = job_of(jobs_, name);
    if (job && firsts.contains(job->number)) return firsts.at(job->number) + name.rank();
    has_strangers = true;
    return total;
  };
  std::vector<line::RankState> all;
  for (const auto& [number, first] : firsts) {
    for (const line::RankState& state : states_.at(number)) {
      all.push_back(state);
      if (firsts.size() > 1 || !state.guests.empty())
        renumber_peers(all.back(), first, jobs_.at(number).size(), number_of);
    }
  }
  if (has_strangers) legend += format("  rank %d stands for any process of another job\n", total);
  return legend + hang_report(all, whole_stacks_);
}

}  // namespace weft::launcher
