// The checking mode: before each collective, the members compare what they were asked to do.
#include <string_view>

#include "coll/algorithms.hpp"
#include "runtime/text.hpp"
#include "transport/transport.hpp"

namespace weft::coll {
namespace {

constexpr std::uint64_t unknown_size = UINT64_MAX;

struct Fingerprint {
  char call[48] = {};
  char reduction[48] = {};
  std::uint64_t bytes = unknown_size;
  Rank root = Group::absent;  // as Team::member counts; absent also for a member that does not know it
  std::uint32_t padding = 0;
};

// Kinds of element that share a kernel, as signed and unsigned sums do, go by the first of their names.
std::string name_of(const Reduction& reduction) {
#define WEFT_ELEMENT_TEXT(name, bytes) #name,
  static constexpr const char* element_names[] = {WEFT_ELEMENTS(WEFT_ELEMENT_TEXT)};
#undef WEFT_ELEMENT_TEXT
  static constexpr const char* op_names[] = {"sum",  "prod", "min", "max",  "band",   "bor",
                                             "bxor", "land", "lor", "lxor", "minloc", "maxloc"};
  if (reduction.runs_user_code())
    return reduction.commutative() ? "a commutative user function" : "a non-commutative user function";
  for (std::size_t element = 0; element < element_kinds; ++element) {
    for (std::size_t op = 0; op < std::size(op_names); ++op) {
      if (find_kernel(static_cast<Op>(op), static_cast<Element>(element)) == reduction.kernel())
        return format("%s of %s", op_names[op], element_names[element]);
    }
  }
  return "";
}

Peer root_of(const Team& team, const Call& call) {
  if (call.operation != Operation::broadcast && call.operation != Operation::gather &&
      call.operation != Operation::scatter && call.operation != Operation::reduce)
    return Peer::none;
  if (call.root < 0) return call.root == root_here ? team.transport().self() : Peer::none;
  return (team.remote() ? *team.remote() : team.group()).peer(call.root);
}

// The size that all members must agree on. Where only pairs must, the messages themselves are checked.
std::uint64_t agreed_size(const Team& team, const Call& call, bool is_root) {
  if (call.root == root_beside) return unknown_size;
  if (call.operation == Operation::reduce_scatter) return total_bytes(call.send, team.size());
  if (call.irregular) return unknown_size;
  switch (call.operation) {
    case Operation::barrier:
    case Operation::neighbours: return unknown_size;
    case Operation::announce:
    case Operation::broadcast: return call.receive.first.size;
    case Operation::gather:
    case Operation::reduce: return (is_root ? call.receive : call.send).first.size;
    case Operation::scatter: return (is_root ? call.send : call.receive).first.size;
    case Operation::allgather:
    case Operation::alltoall: return team.remote() ? unknown_size : call.receive.first.size;
    default: return call.send.first.size;
  }
}

Fingerprint fingerprint_of(const Schedule& schedule) {
  const Team& team = schedule.team();
  const Call& call = schedule.call();
  Fingerprint print;
  std::string_view name = schedule.call_name();
  if (name.ends_with("_c")) name.remove_suffix(2);  // the large-count form of a call matches the plain one
  name.copy(print.call, sizeof print.call - 1);
  if (call.reduction) name_of(*call.reduction).copy(print.reduction, sizeof print.reduction - 1);
  if (team.remote() && call.own_group) return print;
  const Peer root = root_of(team, call);
  if (root != Peer::none) print.root = team.member_index(root);
  print.bytes = agreed_size(team, call, root == team.transport().self());
  return print;
}

// Throws if two members say different things. One whose text is empty has no say.
template <class Text>
void require_agreement(const Team& team, const Members& all, const Fingerprint* prints, const char* subject,
                       const Text& text_of) {
  std::string expected;
  Rank witness = 0;
  for (Rank member = 0; member < all.size; ++member) {
    const std::string text = text_of(prints[member]);
    if (expected.empty()) {
      expected = text;
      witness = member;
    } else if (!text.empty() && text != expected) {
      fail(Errc::mismatch, "the ranks%s%s differ in the %s of a collective: %s has %s, but %s has %s",
           team.name && *team.name ? " of " : "", team.name ? team.name : "", subject,
           team.describe(all.peer(witness)).c_str(), expected.c_str(),
           team.describe(all.peer(member)).c_str(), text.c_str());
    }
  }
}

Ref<const Group> both_groups(const Team& team) {
  std::vector<Peer> peers(team.member_count());
  for (Rank index = 0; index < team.member_count(); ++index) peers[index] = team.member(index);
  return make_ref<Group>(std::move(peers));
}

void compare_fingerprints(const Team& team, const Members& all, const Fingerprint* prints) {
  require_agreement(team, all, prints, "call", [](const Fingerprint& print) { return print.call; });
  require_agreement(team, all, prints, "root", [&](const Fingerprint& print) {
    return print.root < 0 || print.root >= all.size ? "" : team.describe(all.peer(print.root), "root");
  });
  require_agreement(team, all, prints, "operation", [](const Fingerprint& print) { return print.reduction; });
  require_agreement(team, all, prints, "size", [](const Fingerprint& print) {
    return print.bytes == unknown_size ? "" : format("%zu bytes", static_cast<std::size_t>(print.bytes));
  });
}

}  // namespace

Coroutine compare_calls(Schedule& schedule) {
  const Team& team = schedule.team();
  const Ref<const Group> group = team.remote() ? both_groups(team) : &team.group();
  const Members all{group.get(), group->rank_of(team.transport().self()), group->size(), Spread::flat};
  auto* prints = reinterpret_cast<Fingerprint*>(schedule.scratch(all.size * sizeof(Fingerprint)));
  prints[all.rank] = fingerprint_of(schedule);
  const Blocks blocks(Buffer::of(prints, sizeof(Fingerprint)));
  co_await allgather(schedule, all, blocks[all.rank], blocks);
  compare_fingerprints(team, all, prints);
}

}  // namespace weft::coll
