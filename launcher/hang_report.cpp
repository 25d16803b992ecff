#include "launcher/hang_report.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "launcher/files.hpp"
#include "launcher/source_lines.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

using line::RankState;
using line::Wait;
using States = std::span<const RankState>;
using Stage = RankState::Stage;
using WaitKind = WaitNote::Kind;

constexpr std::size_t most_states = 40;
constexpr std::size_t most_hints_of_a_kind = 4;

std::string name_ranks(const std::vector<int>& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + printable(fold_ranges(ranks));
}

std::string name_object(const Wait& wait) {
  if (!wait.object.empty()) return printable(wait.object);
  return format("%s %#jx", wait.kind == WaitKind::window ? "window" : "communicator",
                uintmax_t{wait.context});
}

bool is_message(const Wait& wait) { return wait.kind == WaitKind::receive || wait.kind == WaitKind::send; }

// `peer` is how to write the rank at the other end.
std::string describe_wait(const Wait& wait, const std::string& peer) {
  std::string text = (wait.polls != 0 ? "polling with " : "in ") + printable(wait.call);
  if (is_message(wait)) {
    text += (wait.kind == WaitKind::send ? " to " : " from ") + (wait.peer == Peer::none ? "any rank" : peer);
    text += wait.tag < 0 ? ", any tag," : format(", tag %d,", wait.tag);
  } else if (wait.peer != Peer::none && wait.kind != WaitKind::collective) {
    text += " for " + peer;
  }
  const bool has_object =
      is_message(wait) || wait.kind == WaitKind::collective || wait.kind == WaitKind::window;
  return has_object || !wait.object.empty() ? text + " on " + name_object(wait) : text;
}

// With `relative`, a peer is written by its distance, so that the ranks of a ring or a stencil read alike.
std::string describe_state(const RankState& state, int rank, bool relative) {
  switch (state.stage) {
    case Stage::not_initialized: return "not yet initialized";
    case Stage::initializing: return "in MPI_Init or shmem_init";
    case Stage::finalized: return "finalized, and still running";
    case Stage::exited: return "exited";
    case Stage::running: break;
    default: return "no answer: stopped, in a debugger or starved of CPU time";
  }
  Words waits;
  for (const Wait& wait : state.waits) {
    const int peer = index_of(wait.peer);
    waits.push_back(describe_wait(
        wait, relative ? format("own rank %c %d", peer < rank ? '-' : '+', std::abs(peer - rank))
                       : format("rank %d", peer)));
  }
  if (!waits.empty()) return join(waits, "; and ");
  // It may poll too seldom to have been seen at it.
  const bool has_polled =
      is_among(state.last_call,
               "MPI_Test* MPI_Iprobe MPI_Improbe MPI_Request_get_status* MPI_Win_test MPI_Parrived") ||
      (state.last_call.starts_with("shmem_") && state.last_call.find("_test") != std::string::npos);
  return "running, and not waiting in any call" +
         (has_polled ? "; its last was " + printable(state.last_call) : "");
}

using Described = std::map<std::string, std::string>;

Described describe_sites(States ranks, bool whole_stacks) {
  std::set<std::string> frames;
  for (const RankState& state : ranks) {
    for (const Wait& wait : state.waits) {
      const Words stack = split(wait.stack, "\n");
      frames.insert(stack.begin(), whole_stacks || stack.empty() ? stack.end() : stack.begin() + 1);
    }
  }
  return describe_frames({frames.begin(), frames.end()});
}

// Where in the program these ranks, which wait alike, have made their calls.
std::string list_sites(States ranks, const std::vector<int>& members, const Described& described,
                       bool whole_stacks) {
  std::map<std::string, std::vector<int>> ranks_at;
  for (const int rank : members) {
    for (const Wait& wait : ranks[rank].waits) {
      if (wait.stack.find(' ') == std::string::npos) continue;
      std::vector<int>& there = ranks_at[whole_stacks ? wait.stack : split(wait.stack, "\n")[0]];
      if (there.empty() || there.back() != rank) there.push_back(rank);
    }
  }
  std::string text;
  std::size_t shown = 0;
  for (const auto& [stack, there] : ranks_at) {
    if (shown++ == most_hints_of_a_kind)
      return text + format("    and %zu more places\n", ranks_at.size() - most_hints_of_a_kind);
    text += "    called" + (there == members ? "" : " by " + name_ranks(there)) + " from";
    text += whole_stacks ? "\n    " + join(split(describe_stack(stack, described), "\n"), "\n    ")
                         : " " + innermost(described.at(stack));
    text += "\n";
  }
  return text;
}

std::string list_states(States ranks, bool whole_stacks) {
  std::map<std::string, int> absolute_counts;
  std::map<std::string, int> relative_counts;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    ++absolute_counts[describe_state(ranks[rank], rank, false)];
    ++relative_counts[describe_state(ranks[rank], rank, true)];
  }
  struct Group {
    std::string state;
    std::vector<int> ranks;
    std::int64_t least_ns = INT64_MAX;
    std::int64_t most_ns = -1;
  };
  std::vector<Group> groups;
  std::map<std::string, std::size_t> places;
  constexpr std::size_t few_states = 8;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    const std::string absolute = describe_state(ranks[rank], rank, false);
    const std::string relative = describe_state(ranks[rank], rank, true);
    const bool folds_better =
        absolute_counts.size() > few_states && relative_counts[relative] > absolute_counts[absolute];
    const auto [place, is_new] = places.emplace(folds_better ? relative : absolute, groups.size());
    Group& group = is_new ? groups.emplace_back(Group{place->first}) : groups[place->second];
    group.ranks.push_back(rank);
    for (const Wait& wait : ranks[rank].waits) {
      if (wait.polls != 0) continue;
      group.least_ns = std::min(group.least_ns, wait.waited_ns);
      group.most_ns = std::max(group.most_ns, wait.waited_ns);
    }
  }
  const Described described = describe_sites(ranks, whole_stacks);
  std::string text;
  for (const Group& group : std::span(groups).first(std::min(groups.size(), most_states))) {
    text += format("  %s: %s", name_ranks(group.ranks).c_str(), group.state.c_str());
    const std::string least = format("%.1f", group.least_ns / 1e9);
    const std::string most = format("%.1f", group.most_ns / 1e9);
    text +=
        group.most_ns < 0
            ? "\n"
            : format(", for %s s\n", join(least == most ? Words{most} : Words{least, most}, " to ").c_str());
    text += list_sites(ranks, group.ranks, described, whole_stacks);
  }
  return groups.size() <= most_states ? text
                                      : text + format("  and %zu more states\n", groups.size() - most_states);
}

const Wait* first_wait(const RankState& state) { return state.waits.empty() ? nullptr : state.waits.data(); }

bool is_finalizing(const RankState& state) {
  const Wait* wait = first_wait(state);
  return state.stage == Stage::finalized || state.stage == Stage::exited ||
         (wait && (wait->kind == WaitKind::finalize || is_among(wait->call, "MPI_Finalize shmem_finalize")));
}

// Whether the rank's send is the one that its peer is receiving, so that only the network holds them up.
bool is_being_received(States ranks, int rank) {
  const Wait& send = ranks[rank].waits[0];
  const Wait* receive = first_wait(ranks[index_of(send.peer)]);
  return send.kind == WaitKind::send && receive && receive->kind == WaitKind::receive &&
         receive->peer == Peer{rank} && receive->context == send.context &&
         (receive->tag < 0 || receive->tag == send.tag);
}

std::string describe_cycle(States ranks, const std::vector<int>& members) {
  bool moving = false;
  bool has_way_out = false;
  Words path;
  for (const int rank : members) {
    const RankState& state = ranks[rank];
    moving |= state.moving || is_being_received(ranks, rank);
    has_way_out |= state.waits.size() > 1 || state.waits[0].polls != 0 ||
                   is_among(state.waits[0].call, "MPI_Waitany MPI_Waitsome");
    path.push_back(std::to_string(rank));
  }
  constexpr std::size_t shown = 8;
  if (path.size() > shown) *path.erase(path.begin() + shown - 2, path.end() - 2) = "...";
  const std::string arrows = join(path, " -> ") + " -> " + path[0];
  if (moving) return "these ranks wait for each other, but data is still on its way: " + arrows;
  if (has_way_out) return "a cycle, unless another request or thread ends it: " + arrows;
  if (members.size() == 1) return format("deadlock: rank %d waits for itself", members[0]);
  return format("deadlock: %zu ranks wait for each other in a cycle: %s", members.size(), arrows.c_str());
}

Words find_cycles(States ranks) {
  const auto awaited = [&](int rank) {
    const Wait* wait = first_wait(ranks[rank]);
    const int peer = wait && wait->kind != WaitKind::collective ? index_of(wait->peer) : -1;
    return peer < std::ssize(ranks) ? peer : -1;
  };
  Words hints;
  std::vector<int> walk_of(ranks.size(), -1);
  for (int start = 0; start < std::ssize(ranks); ++start) {
    int rank = start;
    for (; rank >= 0 && walk_of[rank] < 0; rank = awaited(rank)) walk_of[rank] = start;
    if (rank < 0 || walk_of[rank] != start) continue;
    std::vector<int> members = {rank};
    for (int next = awaited(rank); next != rank; next = awaited(next)) members.push_back(next);
    hints.push_back(describe_cycle(ranks, members));
  }
  return hints;
}

// Who belongs to a smaller group is not known here, so its absentees are among the ranks that are elsewhere.
Words find_absentees(States ranks) {
  struct Collective {
    const Wait* wait = nullptr;
    std::set<int> present;
    std::set<std::string> calls;
  };
  std::map<std::uint64_t, Collective> by_context;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    for (const Wait& wait : ranks[rank].waits) {
      if (wait.kind != WaitKind::collective) continue;
      Collective& collective = by_context[wait.context];
      if (!collective.wait || is_finalizing(ranks[*collective.present.begin()])) collective.wait = &wait;
      collective.present.insert(rank);
      // A wait for a request does not say which collective that is.
      if (!wait.call.starts_with("MPI_Wait") && wait.polls == 0)
        collective.calls.insert(printable(wait.call));
    }
  }
  Words hints;
  for (const auto& [context, collective] : by_context) {
    const Wait& wait = *collective.wait;
    const std::string object = name_object(wait);
    if (collective.calls.size() > 1) {
      hints.push_back(format("ranks are in different collectives on %s: %s", object.c_str(),
                             join({collective.calls.begin(), collective.calls.end()}, ", ").c_str()));
    }
    const std::int64_t missing = wait.member_count - std::ssize(collective.present);
    if (missing <= 0) continue;
    std::vector<int> elsewhere;
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      const bool is_member = wait.members.empty() || std::ranges::binary_search(wait.members, rank);
      if (is_member && !collective.present.contains(rank)) elsewhere.push_back(rank);
    }
    const std::string who = std::ssize(elsewhere) > missing
                                ? format("%jd of %s", intmax_t{missing}, name_ranks(elsewhere).c_str())
                                : name_ranks(elsewhere);
    hints.push_back(
        format("missing from %s on %s: %s", printable(wait.call).c_str(), object.c_str(), who.c_str()));
  }
  return hints;
}

Words find_finalizers(States ranks) {
  std::vector<int> finalizing;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (is_finalizing(ranks[rank])) finalizing.push_back(rank);
  }
  if (finalizing.empty() || finalizing.size() == ranks.size()) return {};
  return {"already in finalize or past it, and so sending nothing more: " + name_ranks(finalizing)};
}

Words find_movers(States ranks) {
  std::vector<int> moving;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (ranks[rank].moving) moving.push_back(rank);
  }
  if (moving.empty()) return {};
  return {"still sending or receiving: " + name_ranks(moving)};
}

// A message that differs from a waiting receive in just one of source, tag and communicator.
Words find_near_misses(States ranks) {
  Words hints;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    for (const Wait& wait : ranks[rank].waits) {
      for (const line::Unmatched& message : ranks[rank].unmatched) {
        Words differences;
        if (wait.peer != Peer::none && wait.peer != message.peer) differences.emplace_back("source");
        if (wait.tag >= 0 && wait.tag != message.tag) differences.emplace_back("tag");
        if (wait.context != message.context) differences.emplace_back("communicator");
        if (wait.kind != WaitKind::receive || differences.size() != 1) continue;
        hints.push_back(format(
            "rank %d holds an unmatched message from rank %d with tag %d (%ju bytes), which "
            "differs from its receive only in the %s",
            rank, index_of(message.peer), message.tag, uintmax_t{message.bytes}, differences[0].c_str()));
        break;
      }
    }
  }
  return hints;
}

}  // namespace

std::string hang_report(States ranks, bool whole_stacks) {
  std::string text = list_states(ranks, whole_stacks);
  for (const auto find : {find_movers, find_cycles, find_absentees, find_finalizers, find_near_misses}) {
    const Words hints = find(ranks);
    for (const std::string& hint : std::span(hints).first(std::min(hints.size(), most_hints_of_a_kind)))
      text += "  " + hint + "\n";
    if (hints.size() > most_hints_of_a_kind)
      text += format("  and %zu more like that\n", hints.size() - most_hints_of_a_kind);
  }
  return text;
}

}  // namespace weft::launcher
