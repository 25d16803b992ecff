#include "coll/team.hpp"

#include "coll/algorithms.hpp"
#include "coll/boards.hpp"
#include "runtime/text.hpp"

namespace weft::coll {
namespace {

// It does on the board what a schedule would, since other members may have to take that way.
bool takes_short_cut(Board& board, const Call& call) {
  const Buffer& send = call.send.first;
  const Buffer& receive = call.receive.first;
  if (send.layout || receive.layout) return false;
  const Operands data{send.base, receive.base, send.size};
  if (call.operation == Operation::reduce) return board.reduce_now(*call.reduction, data, call.root);
  return (call.operation == Operation::scan || call.operation == Operation::exscan) &&
         board.scan_now(*call.reduction, data, call.operation == Operation::exscan);
}

}  // namespace

Team::Team(Collectives& collectives, Ref<const Group> group, Rank rank, ContextId context,
           Ref<const Group> remote)
    : opening_call_(collectives.calls_before_boards),
      collectives_(collectives),
      group_(std::move(group)),
      remote_(std::move(remote)),
      rank_(rank),
      context_(context) {}

Team::~Team() = default;

void Team::run(const Call& call) {
  ++calls_;
  if (short_cut_ && takes_short_cut(*short_cut_, call)) return;
  run_schedule(call);
}

void Team::barrier() {
  ++calls_;
  if (short_cut_) [[likely]]
    return short_cut_->barrier_now();
  run_schedule({});
}

void Team::broadcast(const Buffer& data, Rank root) {
  ++calls_;
  if (short_cut_ && short_cut_->broadcast_now(data, root)) return;
  run_schedule({.operation = Operation::broadcast, .receive = data, .root = root});
}

void Team::allreduce(const Buffer& send, const Buffer& receive, const Reduction& reduction) {
  ++calls_;
  if (short_cut_ && !send.layout && !receive.layout &&
      short_cut_->reduce_now(reduction, {send.base, receive.base, send.size}, everyone)) [[likely]]
    return;
  run_schedule(
      {.operation = Operation::allreduce, .send = send, .receive = receive, .reduction = &reduction});
}

// A call that fails on its arguments has not happened, and that may be so for its root alone. Whether the
// root then tries again or goes on, the calls that follow should match. So a blocking call's tag is its
// operation and no count, and calls with arguments that only the root looks at have no say in when boards are
// opened.
//
// In the checking mode the tag is the call's number, so that calls which differ meet and can be compared.
int Team::take_tag() {
  ++calls_;
  constexpr int first = static_cast<int>(Operation::neighbours) + 1;
  return collectives_.checking() ? calls_started() : first + static_cast<int>(runs_++ % (1U << 30));
}

// A node that cannot have boards now tries again much later, when other teams may have given theirs up.
bool Team::counts_toward_boards(Operation operation) {
  if (boards_ || operation == Operation::reduce || ++calls_without_boards_ != opening_call_ ||
      hierarchy().node().size == 1)
    return false;
  opening_call_ *= 16;
  ++openings_;
  return true;
}

Coroutine Team::open_boards(Schedule& schedule) {
  if (!boards_) co_await Boards::open(schedule, boards_);
  --openings_;
  update_short_cut();
}

void Team::update_short_cut() {
  const bool open = boards_ && !last_in_line_ && !error_ && !remote_ && !collectives_.checking() &&
                    !transport().engine().profile() && hierarchy_->node().size == size() &&
                    boards_->is_compact();
  short_cut_ = open ? &boards_->of(hierarchy_->node()) : nullptr;
}

void Team::run_schedule(const Call& call) {
  Schedule schedule(*this, call,
                    collectives_.checking() ? calls_started() : static_cast<int>(call.operation));
  try {
    perform(schedule).await_resume();
  } catch (const std::exception&) {
    schedule.record_exception();
  }
  if (schedule.has_pending()) schedule.cancel_pending().await_resume();
  if (const std::optional<Error> error = schedule.finish()) throw Error(*error);
}

void Team::revoke(const Error& why) {
  error_ = std::make_unique<Error>(why);
  short_cut_ = nullptr;
  collectives_.alarm();
}

void Team::look_for_loss() {
  losses_seen_ = collectives_.losses();
  const Peer lost = lost_member();
  if (lost != Peer::none && !error_) revoke(transport().failure(lost));
}

Peer Team::lost_member() const {
  for (Rank index = 0; index < member_count(); ++index) {
    if (transport().failed(member(index))) return member(index);
  }
  return Peer::none;
}

Hierarchy& Team::make_hierarchy() {
  hierarchy_ = std::make_unique<Hierarchy>(transport().job(), group_, rank_);
  return *hierarchy_;
}

WaitNote Team::note(int number) const {
  return {
      .kind = WaitNote::Kind::collective,
      .tag = number,
      .context = context_,
      .object = name,
      .member_count = member_count(),
      .group = this,
      .member = [](const void* team, Rank index) { return static_cast<const Team*>(team)->member(index); }};
}

bool Team::own_group_is_first() const {
  const PeerTable& peers = transport().job().peers();
  return !remote_ || peers.name_of(group_->peer(0)) < peers.name_of(remote_->peer(0));
}

Peer Team::member(Rank index) const {
  const bool own_first = own_group_is_first();
  const Group& first = own_first ? *group_ : *remote_;
  return index < first.size() ? first.peer(index)
                              : (own_first ? remote_ : group_)->peer(index - first.size());
}

Rank Team::member_index(Peer peer) const {
  const Rank own = group_->rank_of(peer);
  if (own != Group::absent) return own_group_is_first() ? own : remote_->size() + own;
  return remote_->rank_of(peer) + (own_group_is_first() ? size() : 0);
}

std::string Team::describe(Peer member, const char* noun) const {
  const Rank own = group_->rank_of(member);
  return own != Group::absent ? format("%s %d", noun, own)
                              : format("remote %s %d", noun, remote_->rank_of(member));
}

}  // namespace weft::coll
