#include "api/mpi/dynamic/meeting.hpp"

#include "api/mpi/check.hpp"
#include "api/mpi/comm/create.hpp"
#include "datatype/reduction.hpp"

namespace weft::mpi {
namespace {

constexpr WaitNote meeting_note{};

// What a root tells the other, and then its own group.
struct MeetingTerms {
  int error_class = MPI_SUCCESS;
  ContextId context = 0;
  std::string text;  // the introductions, or else the error's
  WEFT_FIELDS(error_class, context, text)
};

MeetingTerms negotiate(const std::string& introductions, const Trade& trade) try {
  const MeetingTerms mine{MPI_SUCCESS, process().pml.make_context(), introductions};
  auto theirs = wire::decode<MeetingTerms>(trade(wire::encode(mine)));
  theirs.context = std::min(theirs.context, mine.context);
  return theirs;
} catch (const std::exception& error) {
  const MpiError known = as_mpi_error(error);
  return {known.code, 0, known.what()};
}

// Makes the members reachable from other jobs, and returns their introductions at the root.
std::string introduce_members(Comm& comm, Rank root) {
  Process& self = process();
  self.open_to_guests();
  static constinit bool drops_records = false;
  if (!std::exchange(drops_records, true))
    self.transport.on_failure([job = self.job](Peer peer) { job->drop_record(peer); });

  std::string mine = wire::encode(self.job->introduction_of(self.job->self()));
  const std::uint64_t size = mine.size();
  std::uint64_t longest = 0;
  comm.team().allreduce(Buffer::of(&size, sizeof size), Buffer::of(&longest, sizeof longest),
                        Reduction(Op::max, element_of<std::uint64_t>()));
  mine.resize(longest);
  std::string all(comm.rank == root ? longest * comm.size() : 0, '\0');
  comm.team().run({.operation = coll::Operation::gather,
                   .send = Buffer::of(mine.data(), longest),
                   .receive = Buffer::of(all.data(), longest),
                   .root = root});
  std::vector<Introduction> members;
  for (std::size_t at = 0; at < all.size(); at += longest)
    members.push_back(wire::decode<Introduction>(std::string_view(all).substr(at)));
  return wire::encode(members);
}

std::vector<Peer> meet_members(std::string_view introductions) {
  std::vector<Peer> members;
  for (const Introduction& member : wire::decode<std::vector<Introduction>>(introductions))
    members.push_back(process().job->introduce(member));
  return members;
}

void broadcast_text(Comm& comm, std::string& text, Rank root) {
  std::uint64_t size = text.size();
  comm.team().broadcast(Buffer::of(&size, sizeof size), root);
  text.resize(size);
  comm.team().broadcast(Buffer::of(text.data(), size), root);
}

}  // namespace

Ref<Comm> meet_group(Comm& comm, Rank root, const Trade& trade) {
  comm.require_intra();
  check_range(MPI_ERR_ROOT, "root", root, 0, comm.size() - 1);
  const Ref<Comm> in_use(&comm);  // another thread may free it meanwhile
  std::string text = introduce_members(comm, root);
  if (comm.rank == root) text = wire::encode(negotiate(text, trade));
  broadcast_text(comm, text, root);
  const auto terms = wire::decode<MeetingTerms>(text);
  if (terms.error_class != MPI_SUCCESS) throw MpiError(terms.error_class, terms.text);
  const auto remote = make_ref<Group>(meet_members(terms.text));
  for (const Peer member : members_of(*remote)) {
    if (comm.group->rank_of(member) != Group::absent)
      fail(MPI_ERR_COMM, "a process is in both groups, but they must be disjoint");
  }
  return derive_comm(comm, terms.context, comm.group, remote);
}

// The port speaks first, so that a caller can leave at any time before that.
std::optional<std::string> trade_with_caller(Port& port, const std::string& mine,
                                             const std::function<bool()>& give_up) {
  Engine& engine = process().engine;
  while (true) {
    tcp::Socket caller;
    engine.wait([&] { return caller || (caller = port.take_caller()) || give_up(); }, meeting_note);
    if (!caller) return {};
    const Engine::Away away(engine, &meeting_note);
    if (!send_text(caller.fd(), mine)) continue;
    if (auto theirs = receive_text(caller.fd())) return theirs;
  }
}

std::string trade_with_port(const std::string& name, const std::string& mine, double patience_s) {
  const double timeout_s = process().settings.peer_timeout_s;
  const Engine::Away away(process().engine, &meeting_note);
  const tcp::Socket port = call_port(name, timeout_s);
  if (!speaks_within(port.fd(), patience_s))
    fail(MPI_ERR_PORT, "nobody has accepted at the port within %g s; the info key timeout can allow longer",
         patience_s);
  const std::optional<std::string> theirs = receive_text(port.fd());
  if (!theirs || !send_text(port.fd(), mine)) fail(MPI_ERR_PORT, "the port was closed before it accepted");
  return *theirs;
}

}  // namespace weft::mpi
