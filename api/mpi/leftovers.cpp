#include "api/mpi/leftovers.hpp"

#include "api/mpi/comm/comm.hpp"
#include "api/mpi/request.hpp"
#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

constexpr std::size_t leftovers_named = 8;

void warn_of_leftover(const std::string& text) {
  process().transport.log()(LogLevel::warning, "MPI_Finalize: %s", text.c_str());
}

std::string scope_text(const ErrorScope* scope) {
  if (!scope) return "a freed communicator";
  return scope->name.empty() ? "an unnamed communicator or window" : scope->name;
}

std::string peer_and_tag_text(Peer peer, int tag) {
  return (peer == Peer::none ? "any rank" : format("rank %d", index_of(peer))) +
         (tag < 0 ? " with any tag" : format(" with tag %d", tag));
}

std::string request_text(const Request& request) {
  const WaitNote note = request.note();
  const std::string place = request.scope ? " on " + scope_text(request.scope.get()) : "";
  switch (note.kind) {
    case WaitNote::Kind::receive: return "a receive from " + peer_and_tag_text(note.peer, note.tag) + place;
    case WaitNote::Kind::send: return "a send to " + peer_and_tag_text(note.peer, note.tag) + place;
    case WaitNote::Kind::collective: return "a collective" + place;
    default: return (&request == done_request ? "a send or window operation" : "an operation") + place;
  }
}

const Comm* comm_with_context(ContextId context) {
  const Comm* found = nullptr;
  const auto consider = [&](const Comm& comm) {
    if (comm.context == context - context % subcontexts_per_context) found = &comm;
  };
  consider(comm_of(MPI_COMM_WORLD));
  consider(comm_of(MPI_COMM_SELF));
  comms.for_each(consider);
  return found;
}

}  // namespace

void warn_of_active_requests() {
  std::size_t count = 0;
  requests.for_each([&](const Request& request) {
    if (request.active && ++count <= leftovers_named) {
      warn_of_leftover("a request was never completed or freed: " + request_text(request));
    }
  });
  if (count > leftovers_named) warn_of_leftover(format("%zu requests in all were never completed", count));
}

void warn_of_unreceived_messages() {
  std::size_t count = 0;
  for (const UnmatchedMessage& message : process().pml.unmatched_messages(SIZE_MAX)) {
    // Other subcontexts carry collectives, which OpenSHMEM may still be running.
    if (message.context % subcontexts_per_context != Comm::for_messages || ++count > leftovers_named)
      continue;
    warn_of_leftover(format("a message was never received: %llu bytes from %s on %s",
                            static_cast<unsigned long long>(message.bytes),
                            peer_and_tag_text(message.peer, message.tag).c_str(),
                            scope_text(comm_with_context(message.context)).c_str()));
  }
  if (count > leftovers_named) warn_of_leftover(format("%zu messages in all were never received", count));
}

}  // namespace weft::mpi
