#include "io/two_phase.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "coll/run.hpp"
#include "io/coverage.hpp"
#include "io/error.hpp"
#include "transport/transport.hpp"

namespace weft::io {
namespace {

constexpr std::int64_t no_offset = INT64_MAX;
// What bounds a rank's memory in one round, besides the buffer.
constexpr std::size_t most_staged_bytes = 16 * MiB;
constexpr std::size_t most_runs_per_aggregator = 128 * KiB;
constexpr std::size_t fewest_runs_per_rank = 1 * KiB;
constexpr std::size_t largest_stripe_bytes = 16 * MiB;
// An aggregator reads through holes up to this size.
constexpr std::size_t read_hole_bytes = 64 * KiB;
// Where one cache serves all ranks, an exchange only saves system calls, which blocks of this size outweigh.
constexpr std::size_t long_local_block_bytes = 64 * KiB;

// Where a rank's remaining data starts, and how far a round may reach for its sake.
struct Reach {
  void join(const Reach& other) { *this = {std::min(next, other.next), std::min(limit, other.limit)}; }

  std::int64_t next = no_offset;
  std::int64_t limit = no_offset;
};

// What each rank tells all others before an access.
struct Summary {
  Reach reach;
  std::int64_t end = 0;
  std::uint64_t block_bytes = UINT64_MAX;  // zero if it does not ascend
};

// What it tells each other rank in each round.
struct Notice {
  Reach reach;
  std::uint64_t runs = 0;  // in the other's domain
  std::uint32_t in_place = 0;
  std::uint32_t failed = 0;
};

// The blocks that one rank has in one aggregator's domain, as either of the two sees them.
struct Share {
  Rank partner;
  std::size_t first_run;
  std::size_t runs;
  bool in_place;
  std::byte* buffer = nullptr;  // the domain's, if it is mapped here
  std::size_t bytes = 0;
};

// Runs count from the start of their domain.
struct Shares {
  std::span<const Run> runs_of(const Share& share) const {
    return std::span(runs).subspan(share.first_run, share.runs);
  }

  std::vector<Share> list;
  std::vector<Run> runs;
};

struct Round {
  Shares own;
  std::size_t own_bytes = 0;
  // The rest is an aggregator's.
  Shares served;
  std::int64_t domain = 0;
  std::byte* buffer = nullptr;
};

// Messages between ranks and their aggregators. They go towards the file, or come from it.
class Exchange {
 public:
  Exchange(coll::Team& team, Direction direction) : team_(team), to_file_(direction == Direction::write) {}

  void add_own(Rank aggregator, const Buffer& data) { add(to_file_ ? sends_ : receives_, aggregator, data); }
  void add_served(Rank rank, const Buffer& data) { add(to_file_ ? receives_ : sends_, rank, data); }
  void add_served(Rank rank, std::span<const Run> runs, std::byte* buffer) {
    std::map<std::size_t, Ref<const Datatype>> blocks = {{1, Datatype::basic(Element::byte)}};
    DatatypeBuilder builder;
    for (const Run& run : runs) {
      Ref<const Datatype>& block = blocks[run.bytes];
      if (!block) block = Datatype::contiguous(*blocks[1], run.bytes);
      builder.add(*block, run.offset, run.count, run.stride);
    }
    add_served(rank, layouts_.emplace_back(builder.finish())->buffer(buffer, 1));
  }

  void start() {
    run_.emplace(team_, coll::Call{.operation = coll::Operation::neighbours,
                                   .send = coll::Blocks(sends_.data),
                                   .receive = coll::Blocks(receives_.data),
                                   .destinations = sends_.ranks,
                                   .sources = receives_.ranks});
    run_->start();
  }
  void finish() {
    team_.transport().engine().wait([&] { return run_->done(); }, run_->note());
    if (run_->error()) throw Error(*run_->error());
  }

 private:
  struct Messages {
    std::vector<Rank> ranks;
    std::vector<Buffer> data;
  };

  static void add(Messages& messages, Rank rank, const Buffer& data) {
    messages.ranks.push_back(rank);
    messages.data.push_back(data);
  }

  coll::Team& team_;
  bool to_file_;
  Messages sends_;
  Messages receives_;
  std::vector<Ref<const Datatype>> layouts_;
  std::optional<coll::Run> run_;
};

bool lies_in_domain(const Run& run, std::size_t domain_bytes) {
  const auto stride = static_cast<std::size_t>(run.stride);
  return run.bytes != 0 && run.count != 0 && run.count <= domain_bytes && stride <= domain_bytes &&
         run.bytes <= domain_bytes && fits(run.offset, (run.count - 1) * stride + run.bytes, domain_bytes);
}

bool interleave(std::vector<Summary> ranks) {
  std::sort(ranks.begin(), ranks.end(),
            [](const Summary& one, const Summary& other) { return one.reach.next < other.reach.next; });
  const auto overlap = [](const Summary& one, const Summary& next) { return next.reach.next < one.end; };
  return std::adjacent_find(ranks.begin(), ranks.end(), overlap) != ranks.end();
}

bool is_on_one_host(const coll::Team& team) {
  const Job& job = team.transport().job();
  for (Rank rank = 0; rank < team.size(); ++rank) {
    if (job.node_of(team.group().peer(rank)) != job.node_of(job.self())) return false;
  }
  return true;
}

}  // namespace

// One collective access, round by round.
class TwoPhase::Rounds {
 public:
  Rounds(TwoPhase& owner, Access& access, const Bounds& all)
      : owner_(owner), team_(owner.team_), access_(access), left_(access.range) {
    // A short access still uses every aggregator.
    const std::size_t even_share = (all.width() - 1) / owner.aggregators_.size() + 1;
    domain_bytes_ = owner.aggregators_.size() == 1
                        ? owner.largest_domain_bytes_
                        : std::min(round_up(even_share, owner.stripe_bytes_), owner.largest_domain_bytes_);
  }

  static Reach reach_of(const Access& access, const Range& left, std::size_t ranks_per_aggregator) {
    if (left.size() == 0) return {};
    const std::size_t runs = std::max(most_runs_per_aggregator / ranks_per_aggregator, fewest_runs_per_rank);
    std::size_t bytes = std::min(access.view.run_bytes(), SIZE_MAX / runs) * runs;
    if (access.stream.staged()) bytes = std::min(bytes, most_staged_bytes);
    return {access.view.offset_of(left.first),
            bytes < left.size() ? access.view.offset_of(left.first + bytes) : no_offset};
  }

  // The notices of a round also tell that every rank has done with the one before, so a round is written, or
  // its data taken, during the next. An empty round comes last.
  void run(Reach reach) {
    if (access_.direction == Direction::read) stop_at_end_of_file();
    Round previous;
    for (bool more = true; more; ++count_) {
      more = reach.next != no_offset;
      Round current = more ? plan(reach) : Round{};
      if (!swap_notices(current, reach)) break;
      swap_runs(current);
      access_.direction == Direction::write ? work(current, previous) : work(previous, current);
      previous = std::move(current);
    }
    agree(team_, failure_);
  }

 private:
  // Runs a step of this rank's own, away from the engine. After a failure the rank only keeps the others
  // company until they hear of it.
  template <class Step>
  void step_aside(Step step) {
    const WaitNote note = owner_.file_.note();
    const Engine::Away away(team_.transport().engine(), &note);
    if (!failure_) failure_ = attempt(step);
  }

  void stop_at_end_of_file() {
    std::int64_t size = 0;
    if (team_.rank() == 0) step_aside([&] { size = owner_.file_.size(); });
    team_.broadcast(Buffer::of(&size, sizeof size), 0);
    left_ = access_.view.before(size, left_);
  }

  std::int64_t start_of(std::uint64_t domain) const {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(domain * domain_bytes_, no_offset));
  }

  Round plan(const Reach& reach) {
    const View& view = access_.view;
    const std::vector<Aggregator>& aggregators = owner_.aggregators_;
    const std::size_t first = reach.next / domain_bytes_;
    const std::int64_t whole_stripes =
        reach.limit - reach.limit % static_cast<std::int64_t>(owner_.stripe_bytes_);
    const std::int64_t end = std::min(start_of(first + aggregators.size()),
                                      whole_stripes > reach.next ? whole_stripes : reach.limit);
    const std::size_t half = count_ % 2 * owner_.largest_domain_bytes_;
    Round round;
    for (std::size_t domain = first; start_of(domain) < end; ++domain) {
      const Aggregator& aggregator = aggregators[domain % aggregators.size()];
      std::byte* buffer = aggregator.buffer ? aggregator.buffer + half : nullptr;
      const std::int64_t start = start_of(domain);
      if (aggregator.rank == team_.rank()) std::tie(round.domain, round.buffer) = std::tie(start, buffer);
      const std::int64_t stop = std::min(start_of(domain + 1), end);
      if (left_.size() == 0 || view.offset_of(left_.first) >= stop) continue;

      const Range part = view.before(stop, left_);
      std::vector<Run>& runs = round.own.runs;
      const std::size_t first_run = runs.size();
      view.for_each_run(part, [&](const Run& run) {
        runs.push_back({run.offset - start, run.stride, run.count, run.bytes});
      });
      round.own.list.push_back(
          {aggregator.rank, first_run, runs.size() - first_run, buffer != nullptr, buffer, part.size()});
      round.own_bytes += part.size();
      left_.first = part.end;
    }
    return round;
  }

  // Finds the next round's reach. Returns false if any rank has failed.
  bool swap_notices(Round& round, Reach& reach) {
    const Reach own = reach_of(access_, left_, team_.size() / owner_.aggregators_.size());
    std::vector<Notice> out(team_.size(), {.reach = own, .failed = failure_ != nullptr});
    std::vector<Notice> in(team_.size());
    for (const Share& share : round.own.list) {
      out[share.partner].runs = share.runs;
      out[share.partner].in_place = share.in_place;
    }
    team_.run({.operation = coll::Operation::alltoall,
               .send = Buffer::of(out.data(), sizeof(Notice)),
               .receive = Buffer::of(in.data(), sizeof(Notice))});
    reach = {};
    std::size_t runs = 0;
    for (Rank rank = 0; rank < team_.size(); ++rank) {
      const Notice& notice = in[rank];
      if (notice.failed != 0) return false;
      reach.join(notice.reach);
      if (notice.runs == 0) continue;
      if (!round.buffer || notice.runs > domain_bytes_) reject(rank);
      round.served.list.push_back({rank, runs, notice.runs, notice.in_place != 0});
      runs += notice.runs;
    }
    round.served.runs.resize(runs);
    return true;
  }

  void swap_runs(Round& round) {
    const auto buffer_of = [](std::span<const Run> runs) {
      return Buffer::of(runs.data(), runs.size_bytes());
    };
    Exchange exchange(team_, Direction::write);
    for (const Share& share : round.own.list)
      exchange.add_own(share.partner, buffer_of(round.own.runs_of(share)));
    for (const Share& share : round.served.list)
      exchange.add_served(share.partner, buffer_of(round.served.runs_of(share)));
    exchange.start();
    exchange.finish();
    for (const Share& share : round.served.list) {
      for (const Run& run : round.served.runs_of(share)) {
        if (!lies_in_domain(run, domain_bytes_)) reject(share.partner);
      }
    }
  }

  [[noreturn]] void reject(Rank rank) const {
    weft::fail(Errc::protocol, "rank %d names blocks outside this rank's domain of %s: do the calls match?",
               rank, team_.name);
  }

  // Exchanges one round's data while the disk takes or gives another's.
  void work(const Round& exchanged, const Round& at_disk) {
    const bool writing = access_.direction == Direction::write;
    Stream& stream = access_.stream;
    std::byte* data = nullptr;
    if (exchanged.own_bytes != 0)
      step_aside(
          [&] { data = writing ? stream.take(exchanged.own_bytes) : stream.room(exchanged.own_bytes); });
    // No aggregator writes what a failed rank sends, since that rank's next notice comes first.
    std::vector<std::byte> filler(data ? 0 : exchanged.own_bytes);
    if (!data) data = filler.data();

    Exchange exchange(team_, access_.direction);
    for (std::byte* at = data; const Share& share : exchanged.own.list) {
      if (!share.in_place) exchange.add_own(share.partner, Buffer::of(at, share.bytes));
      at += share.bytes;
    }
    for (const Share& share : exchanged.served.list) {
      if (!share.in_place)
        exchange.add_served(share.partner, exchanged.served.runs_of(share), exchanged.buffer);
    }
    exchange.start();
    step_aside([&] {
      copy_in_place(exchanged.own, data);
      if (!at_disk.served.runs.empty()) visit_disk(at_disk);
    });
    exchange.finish();
    if (!writing && exchanged.own_bytes != 0) step_aside([&] { stream.fill(exchanged.own_bytes); });
  }

  void copy_in_place(const Shares& own, std::byte* data) const {
    for (const Share& share : own.list) {
      std::byte* packed = std::exchange(data, data + share.bytes);
      if (!share.in_place) continue;
      for (const Run& run : own.runs_of(share)) {
        std::byte* blocks = share.buffer + run.offset;
        if (access_.direction == Direction::write) {
          copy_strided(blocks, run.stride, packed, run.bytes, run.count, run.bytes);
        } else {
          copy_strided(packed, run.bytes, blocks, run.stride, run.count, run.bytes);
        }
        packed += run.count * run.bytes;
      }
    }
  }

  void visit_disk(const Round& round) const {
    DiskFile& file = owner_.file_;
    const bool writing = access_.direction == Direction::write;
    const Coverage coverage(round.served.runs);
    const DiskFile::Lock lock(file, access_.direction, round.domain + coverage.bounds().low,
                              round.domain + coverage.bounds().high);
    coverage.for_each_stretch(writing ? 0 : read_hole_bytes, [&](std::int64_t offset, std::size_t bytes) {
      const Bytes stretch(round.buffer + offset, bytes);
      if (writing) return file.write(round.domain + offset, stretch);
      if (file.read(round.domain + offset, stretch) != bytes)
        fail(Fault::io, "cannot read %s: it became shorter during the call", file.path().c_str());
    });
  }

  TwoPhase& owner_;
  coll::Team& team_;
  Access& access_;
  Range left_;  // not yet in any round
  std::size_t domain_bytes_;
  std::size_t count_ = 0;
  std::exception_ptr failure_;
};

std::vector<Rank> choose_aggregators(const coll::Team& team, const Hints& hints) {
  std::map<int, int> seen_by_host;
  std::vector<std::pair<int, Rank>> by_turn;
  for (Rank rank = 0; rank < team.size(); ++rank) {
    const int turn = seen_by_host[team.transport().job().node_of(team.group().peer(rank))]++;
    if (hints.aggregators != 0 || turn < hints.aggregators_per_host) by_turn.emplace_back(turn, rank);
  }
  std::sort(by_turn.begin(), by_turn.end());
  if (hints.aggregators != 0) by_turn.resize(std::min<std::size_t>(hints.aggregators, by_turn.size()));
  std::vector<Rank> ranks;
  ranks.reserve(by_turn.size());
  for (const auto& [turn, rank] : by_turn) ranks.push_back(rank);
  return ranks;
}

bool TwoPhase::try_access(Access& access, const Hints& hints) {
  const Choice choice = access.direction == Direction::write ? hints.buffer_writes : hints.buffer_reads;
  if (choice == Choice::disable || team_.size() == 1) return false;

  Summary own;
  if (access.range.size() != 0) {
    const Bounds bounds = access.view.bounds_of(access.range);
    own = {Rounds::reach_of(access, access.range, team_.size()), bounds.high};
    if (static_cast<std::uint64_t>(bounds.width()) != access.range.size())
      own.block_bytes = access.view.block_bytes();
    if (!access.view.ascends(access.range)) own.block_bytes = 0;
  }
  std::vector<Summary> ranks(team_.size());
  team_.allgather(Buffer::of(&own, sizeof own), ranks.data());
  Summary all;
  for (const Summary& rank : ranks) {
    all.reach.join(rank.reach);
    all.end = std::max(all.end, rank.end);
    all.block_bytes = std::min(all.block_bytes, rank.block_bytes);
  }
  if (all.reach.next == no_offset || all.block_bytes == 0) return false;
  if (choice == Choice::automatic) {
    if (all.block_bytes >= static_cast<std::uint64_t>(std::max(hints.buffer_bytes, hints.stripe_bytes)))
      return false;
    if (all.block_bytes >= long_local_block_bytes && !file_.needs_locks && is_on_one_host(team_))
      return false;
    if (!interleave(std::move(ranks))) return false;
  }
  prepare(hints);
  Rounds(*this, access, {all.reach.next, all.end}).run(all.reach);
  return true;
}

void TwoPhase::prepare(const Hints& hints) {
  const auto relevant = [](const Hints& of) {
    return std::tie(of.aggregators, of.aggregators_per_host, of.buffer_bytes, of.stripe_bytes);
  };
  if (!aggregators_.empty() && relevant(hints) == relevant(prepared_for_)) return;
  aggregators_.clear();
  shared_buffer_.reset();
  private_buffer_ = {};
  const std::size_t buffer_bytes = hints.buffer_bytes;
  stripe_bytes_ =
      std::clamp<std::size_t>(hints.stripe_bytes, 1, std::max(buffer_bytes, largest_stripe_bytes));
  largest_domain_bytes_ = std::max(buffer_bytes - buffer_bytes % stripe_bytes_, stripe_bytes_);

  const std::vector<Rank> ranks = choose_aggregators(team_, hints);
  const std::size_t bytes = 2 * largest_domain_bytes_;
  // Sharing only saves a copy, so where a limit such as `ulimit -f` forbids it, messages serve.
  RegionKey own_key;
  std::exception_ptr failure;
  if (std::count(ranks.begin(), ranks.end(), team_.rank()) != 0) {
    attempt([&] { shared_buffer_ = segments_.allocate(bytes); });
    if (shared_buffer_) own_key = segments_.describe({shared_buffer_->data(), bytes});
    if (!shared_buffer_) failure = attempt([&] { private_buffer_ = Mapping(bytes); });
  }
  agree(team_, failure);
  std::vector<RegionKey> keys(team_.size());
  team_.allgather(Buffer::of(&own_key, sizeof own_key), keys.data());
  for (const Rank rank : ranks) {
    Aggregator& aggregator = aggregators_.emplace_back(Aggregator{rank});
    if (rank == team_.rank()) {
      aggregator.buffer = shared_buffer_ ? shared_buffer_->data() : private_buffer_.data();
    } else if (keys[rank].size == bytes) {
      attempt([&] { aggregator.mapping = segments_.map(team_.group().peer(rank), keys[rank]); });
      aggregator.buffer = aggregator.mapping.data;
    }
  }
  prepared_for_ = hints;
}

}  // namespace weft::io
