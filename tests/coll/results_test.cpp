// Every algorithm, in every form, against a serial result.
#include <list>
#include <numeric>

#include "runtime/text.hpp"
#include "tests/coll/simulated.hpp"

namespace weft::test {
namespace {

using coll::Blocks;
using coll::Operation;
using Word = std::uint32_t;
using Words = std::vector<Word>;

// Composes two maps x -> ax + b, which is associative and not commutative.
Word compose(Word left, Word right) {
  const Word scale = left | 1;
  return ((scale & 0xffff) * (right >> 16) + (left >> 16)) << 16 | ((scale * (right | 1)) & 0xffff);
}

// A reduction whose items are three words, so that slices must respect an odd unit.
Reduction composition() {
  const auto call = [](const UserFunction&, void* in, void* inout, std::size_t count) {
    for (std::size_t i = 0; i < 3 * count; ++i)
      static_cast<Word*>(inout)[i] = compose(static_cast<Word*>(in)[i], static_cast<Word*>(inout)[i]);
  };
  return {{.call = call}, false, *Datatype::contiguous(*Datatype::basic(Element::uint32), 3)};
}

// Blocks of words in a program's memory, dense or with a gap after each word.
class Area {
 public:
  static constexpr Word untouched = 0xdeadbeef;

  Area(const std::vector<std::size_t>& sizes, bool gaps)
      : step_(gaps ? 2 : 1),
        layout_(Datatype::resized(*Datatype::basic(Element::uint32), 0, step_ * sizeof(Word))),
        words_(std::accumulate(sizes.begin(), sizes.end(), std::size_t{1}) * step_, untouched),
        expected_(words_) {
    std::size_t start = 0;
    for (const std::size_t size : sizes) {
      starts_.push_back(start);
      list_.push_back(layout_->buffer(&words_[start], size));
      start += size * step_;
    }
    starts_.push_back(start);
  }

  Blocks blocks(bool irregular) const {
    return irregular ? Blocks(list_) : Blocks(list_[0], starts_[1] * sizeof(Word));
  }
  Buffer block(Rank index) const { return list_[index]; }
  void fill(Rank index, const Words& values) {
    put(words_, index, values);
    expect(index, values);
  }
  void expect(Rank index, const Words& values) { put(expected_, index, values); }
  bool is_as_expected() const { return words_ == expected_; }

 private:
  void put(Words& where, Rank index, const Words& values) const {
    Word* word = &where[starts_[index]];
    for (const Word value : values) *std::exchange(word, word + step_) = value;
  }

  std::size_t step_;
  Ref<const Datatype> layout_;
  Words words_;
  Words expected_;
  std::vector<std::size_t> starts_;
  std::vector<Buffer> list_;
};

// One random call as one member makes it. All members draw the same numbers.
class Trial {
 public:
  Trial(coll::Team& team, std::mt19937_64& random, std::size_t most_words)
      : own_(team.group()),
        peers_(team.remote() ? *team.remote() : own_),
        rank_(team.rank()),
        salt_(random()) {
    const bool across = team.remote() != nullptr;
    const auto last = across ? Operation::reduce_scatter : Operation::exscan;
    call.operation = static_cast<Operation>(1 + random() % static_cast<int>(last));
    words_ = 3 * (random() % (1 + (most_words / 3 >> random() % 12)));
    call.irregular = random() % 3 == 0;
    in_place_ = random() % 3 == 0 && !across;
    composes_ = random() % 2 == 0;
    reduction_ = composes_ ? composition() : Reduction(Op::sum, Element::uint32);
    call.reduction = &reduction_;

    const bool comes_first = own_.peer(0) <= peers_.peer(0);
    const Group& rooted = (random() % 2 == 0) == comes_first ? own_ : peers_;
    root_ = rooted.peer(static_cast<Rank>(random() % rooted.size()));
    first_ = (comes_first ? own_ : peers_).peer(0);
    call.root = &rooted == &peers_ ? peers_.rank_of(root_) : is_root() ? coll::root_here : coll::root_beside;
    prepare();
  }

  // Gives the buffers their first contents.
  void prepare() {
    switch (call.operation) {
      case Operation::announce: return prepare_broadcast(first_, true);
      case Operation::broadcast: return prepare_broadcast(root_, call.root != coll::root_beside);
      case Operation::gather: return prepare_gather(call.root >= 0, is_root());
      case Operation::allgather: return prepare_gather(true, true);
      case Operation::scatter: return prepare_scatter();
      case Operation::alltoall: return prepare_alltoall();
      case Operation::reduce_scatter: return prepare_reduce_scatter();
      default: return prepare_reduction();
    }
  }

  void check() const {
    for (const Area& area : areas_) {
      EXPECT_TRUE(area.is_as_expected()) << format(
          "operation %d, rank %d, root %d, %zu words, irregular %d, in place %d, composes %d",
          static_cast<int>(call.operation), rank_, call.root, words_, call.irregular, in_place_, composes_);
    }
  }

  coll::Call call;

 private:
  Peer self() const { return own_.peer(rank_); }
  bool is_root() const { return root_ == self(); }
  std::uint64_t mix(Peer one, Peer other) const {
    return (salt_ + index_of(one) * 1009 + index_of(other)) * 0x9e3779b97f4a7c15 >> 20;
  }
  // The same in both directions, as working in place needs.
  std::size_t size_between(Peer one, Peer other) const {
    return call.irregular ? words_ * (mix(std::min(one, other), std::max(one, other)) % 3) : words_;
  }
  std::size_t size_of(Peer owner) const { return size_between(owner, owner); }
  Words data(Peer from, Peer to, std::size_t size, std::size_t first = 0) const {
    Words words(size);
    const auto base = static_cast<Word>(mix(from, to));
    for (std::size_t i = 0; i < size; ++i) words[i] = (base + static_cast<Word>(first + i) * 0x10002) | 1;
    return words;
  }
  Words reduced(int count, std::size_t size, std::size_t first = 0) const {
    Words result = data(peers_.peer(0), Peer::none, size, first);
    for (Rank member = 1; member < count; ++member) {
      const Words next = data(peers_.peer(member), Peer::none, size, first);
      for (std::size_t i = 0; i < size; ++i)
        result[i] = composes_ ? compose(result[i], next[i]) : result[i] + next[i];
    }
    return result;
  }

  // Ranks differ in their layouts.
  Area& add_area(const std::vector<std::size_t>& sizes) {
    return areas_.emplace_back(sizes, mix(self(), Peer{static_cast<int>(areas_.size())}) % 4 == 0);
  }
  template <class Size>
  Area& add_blocks(const Group& group, const Size& size) {
    std::vector<std::size_t> sizes(group.size());
    for (Rank member = 0; member < group.size(); ++member) sizes[member] = size(group.peer(member));
    return add_area(sizes);
  }
  Buffer add_input(const Words& words) {
    add_area({words.size()}).fill(0, words);
    return areas_.back().block(0);
  }
  Buffer add_output(const Words& words) {
    add_area({words.size()}).expect(0, words);
    return areas_.back().block(0);
  }

  void prepare_broadcast(Peer source, bool takes_part) {
    const Words words = data(source, Peer::none, words_);
    if (takes_part) call.receive = source == self() ? add_input(words) : add_output(words);
  }

  void prepare_gather(bool gives, bool collects) {
    const auto block = [&](Peer owner) { return data(owner, Peer::none, size_of(owner)); };
    if (gives) call.send = add_input(block(self()));
    if (!collects) return;
    Area& all = add_blocks(peers_, [&](Peer owner) { return size_of(owner); });
    for (Rank member = 0; member < peers_.size(); ++member) all.expect(member, block(peers_.peer(member)));
    call.receive = all.blocks(call.irregular);
    if (!in_place_) return;
    all.fill(rank_, block(self()));
    call.send = call.receive[rank_];
  }

  void prepare_scatter() {
    const auto block = [&](Peer owner) { return data(root_, owner, size_of(owner)); };
    if (call.root >= 0 && !(in_place_ && is_root())) call.receive = add_output(block(self()));
    if (!is_root()) return;
    Area& all = add_blocks(peers_, [&](Peer owner) { return size_of(owner); });
    for (Rank member = 0; member < peers_.size(); ++member) all.fill(member, block(peers_.peer(member)));
    call.send = all.blocks(call.irregular);
    if (in_place_) call.receive = call.send[rank_];
  }

  void prepare_alltoall() {
    const auto size = [&](Peer other) { return size_between(self(), other); };
    Area& out = add_blocks(peers_, size);
    Area& in = in_place_ ? out : add_blocks(peers_, size);
    for (Rank member = 0; member < peers_.size(); ++member) {
      const Peer other = peers_.peer(member);
      out.fill(member, data(self(), other, size(other)));
      in.expect(member, data(other, self(), size(other)));
    }
    call.send = out.blocks(call.irregular);
    call.receive = in.blocks(call.irregular);
    call.in_place = in_place_;
  }

  void prepare_reduction() {
    const Operation operation = call.operation;
    const int operands = operation == Operation::scan     ? rank_ + 1
                         : operation == Operation::exscan ? rank_
                                                          : peers_.size();
    if (operation != Operation::reduce || call.root >= 0)
      call.send = add_input(data(self(), Peer::none, words_));
    if (operands == 0 || (operation == Operation::reduce && !is_root())) return;
    if (in_place_) areas_.back().expect(0, reduced(operands, words_));
    call.receive = in_place_ ? call.send : add_output(reduced(operands, words_));
  }

  // Two groups must reduce the same total.
  void prepare_reduce_scatter() {
    call.irregular &= &own_ == &peers_;
    const auto size = [&](Peer owner) { return size_of(owner) * (&own_ == &peers_ ? 1 : peers_.size()); };
    Area& operand = add_blocks(own_, size);
    std::size_t start = 0;
    for (Rank member = 0; member < own_.size(); start += size(own_.peer(member++))) {
      operand.fill(member, data(self(), Peer::none, size(own_.peer(member)), start));
      if (member != rank_) continue;
      const Words result = reduced(peers_.size(), size(self()), start);
      call.receive = add_output(result);
    }
    call.send = operand.blocks(call.irregular);
  }

  const Group& own_;
  const Group& peers_;
  Rank rank_;
  std::uint64_t salt_;
  std::size_t words_;
  bool in_place_;
  bool composes_;
  Peer root_;
  Peer first_;
  Reduction reduction_;
  std::list<Area> areas_;
};

// Blocking calls, with others under way around them. Persistent ones start in an order of each rank's own.
void play(SimRank& me, coll::Team& team, std::mt19937_64& random, std::size_t most_words) {
  std::list<Trial> trials;
  std::list<coll::Run> runs;
  for (int count = 0; count < 3; ++count)
    runs.emplace_back(team, trials.emplace_back(team, random, most_words).call);
  if (me.rank % 2 == 0) runs.reverse();
  for (coll::Run& run : runs) run.start();
  for (int count = 0; count < 8; ++count) {
    while (random() % 3 == 0) {
      const coll::Call& call = trials.emplace_back(team, random, most_words).call;
      runs.emplace_back(team, call, coll::Start::in_order).start();
    }
    Trial trial(team, random, most_words);
    team.run(trial.call);
    trial.check();
  }
  for (const coll::Run& run : runs) finish(me, run);
  for (const Trial& trial : trials) trial.check();
}

// A team of the job's ranks in a random order, or of two groups of them.
void play_seed(int ranks, std::uint64_t seed, bool two_groups, std::size_t most_words) {
  std::mt19937_64 shared(seed * 100 + ranks);
  HeapBoardMemory::Shelf shelf;
  const bool has_boards = shared() % 3 != 0;
  const std::vector<coll::Rule> rules = random_rules(shared);
  std::vector<Peer> order(ranks);
  for (int rank = 0; rank < ranks; ++rank) order[rank] = Peer{rank};
  if (shared() % 3 == 0) std::shuffle(order.begin(), order.end(), shared);
  const auto cut = order.begin() + (two_groups ? 1 + shared() % (ranks - 1) : ranks);

  Sim sim({.ranks = ranks,
           .seed = seed,
           .node_of = uneven_nodes(ranks, shared),
           .settings = {.check = shared() % 5 == 0}});
  sim.run([&](SimRank& me) {
    coll::Collectives& collectives = make_collectives(me, has_boards ? &shelf : nullptr);
    collectives.rules = coll::Rules(rules);
    collectives.calls_before_boards = 1 + seed % 4;
    collectives.board_stock.locality = coll::Locality{seed % 3 == 0 ? 0 : me.rank / 2, me.rank / 8, 0};
    Ref<const Group> own = make_ref<Group>(std::vector(order.begin(), cut));
    Ref<const Group> remote = two_groups ? make_ref<Group>(std::vector(cut, order.end())) : nullptr;
    if (own->rank_of(me.job->self()) == Group::absent) std::swap(own, remote);
    coll::Team team(collectives, own, own->rank_of(me.job->self()), mpi_world_context, remote);
    std::mt19937_64 random = shared;
    play(me, team, random, most_words);
  });
}

TEST(Results, MatchSerialOnesAtEverySize) {
  for (const std::uint64_t seed : seeds(170)) play_seed(1 + static_cast<int>(seed % 17), seed, false, 600);
}

TEST(Results, MatchSerialOnesForDataThatWrapsTheBoard) {
  for (const std::uint64_t seed : seeds(16)) play_seed(2 + static_cast<int>(seed % 4), seed, false, 120'000);
}

TEST(Results, MatchSerialOnesForAReductionOfSeveralSegments) {
  Sim sim({.ranks = 3, .rough = false});
  sim.run([&](SimRank& me) {
    coll::Team team(make_collectives(me), me.world, me.rank, mpi_world_context);
    Words words(900'001);
    std::iota(words.begin(), words.end(), me.rank);
    const Buffer data = Buffer::of(words.data(), words.size() * sizeof(Word));
    team.allreduce(data, data, {Op::sum, Element::uint32});
    Word expected = 0;
    EXPECT_TRUE(std::all_of(words.begin(), words.end(), [&](Word word) { return word == (expected += 3); }));
  });
}

TEST(Results, MatchSerialOnesBetweenTwoGroups) {
  for (const std::uint64_t seed : seeds(64)) play_seed(2 + static_cast<int>(seed % 16), seed, true, 300);
}

TEST(Results, NoRankLeavesABarrierBeforeAllHaveEntered) {
  for (const std::uint64_t seed : seeds(34)) {
    std::mt19937_64 random(seed);
    const int ranks = 1 + static_cast<int>(seed % 17);
    HeapBoardMemory::Shelf shelf;
    int arrivals = 0;
    Sim sim({.ranks = ranks, .seed = seed, .node_of = uneven_nodes(ranks, random)});
    sim.run([&](SimRank& me) {
      coll::Collectives& collectives = make_collectives(me, seed % 3 != 0 ? &shelf : nullptr);
      const bool two_groups = ranks > 1 && seed % 2 == 0;
      const auto half = [&](int first) { return make_ref<Group>(Peer{first}, 2, (ranks + 1 - first) / 2); };
      const Ref<const Group> own = two_groups ? Ref<const Group>(half(me.rank % 2)) : me.world;
      coll::Team team(collectives, own, own->rank_of(me.job->self()), mpi_world_context,
                      two_groups ? half(1 - me.rank % 2) : nullptr);
      for (int round = 1; round <= 12; ++round) {
        me.compute(sim.random(4) == 0 ? 100 : 0);
        ++arrivals;
        round % 4 == 0 ? run_without_blocking(me, team, {}) : team.barrier();
        EXPECT_GE(arrivals, round * ranks);
      }
    });
  }
}

}  // namespace
}  // namespace weft::test
