// Sessions and their process sets. All sessions and MPI_Init share the one runtime.
#include "api/mpi/session.hpp"

#include <strings.h>

#include <array>

#include "api/mpi/buffered.hpp"
#include "api/mpi/comm/comm.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/errhandler.hpp"
#include "runtime/job/words.hpp"

namespace weft::mpi {
namespace {

struct ProcessSet {
  const char* name;
  Ref<const Group> (*members)();
};

Ref<const Group> ranks_of_this_host() {
  const auto peers = process().job->local_peers();
  return make_ref<Group>(std::vector(peers.begin(), peers.end()));
}

constexpr std::array<ProcessSet, 3> process_sets = {{
    {"mpi://WORLD", [] { return process().world; }},
    {"mpi://SELF", [] { return comm_of(MPI_COMM_SELF).group; }},
    {"mpix://SHARED", ranks_of_this_host},
}};

Ref<const Group> members_of_set(const char* name) {
  check_pointer("pset_name", name);
  if (Ref<const Group> set = find_process_set(name)) return set;
  fail(MPI_ERR_ARG, "pset_name is \"%s\", but must be one that MPI_Session_get_nth_pset gives", name);
}

// Every call is safe from any thread, so a session is given the level that it asks for.
std::string thread_level_for(const Info& hints) {
  const std::string* level = hints.find("thread_level");
  if (!level) return "MPI_THREAD_MULTIPLE";
  if (!is_among(*level, "MPI_THREAD_SINGLE MPI_THREAD_FUNNELED MPI_THREAD_SERIALIZED MPI_THREAD_MULTIPLE")) {
    fail(MPI_ERR_INFO_VALUE,
         "thread_level is \"%s\", but must be MPI_THREAD_SINGLE, _FUNNELED, _SERIALIZED or _MULTIPLE",
         level->c_str());
  }
  return *level;
}

void make_session(MPI_Info info, MPI_Errhandler errhandler, MPI_Session* handle) {
  const auto session = make_ref<Session>();
  session->handle_bits = bits_of(MPI_SESSION_NULL);
  if (errhandler != MPI_ERRHANDLER_NULL) set_errhandler(*session, ScopeKind::session, errhandler);
  try {
    at("session", handle) = MPI_SESSION_NULL;
    session->thread_level = thread_level_for(hints_of(info));
    *handle = sessions.add(session);
  } catch (const std::exception& error) {
    fail_on(session.get(), error);
  }
}

}  // namespace

Ref<const Group> find_process_set(const char* name) {
  for (const ProcessSet& set : process_sets) {
    if (strcasecmp(set.name, name) == 0) return set.members();
  }
  return nullptr;
}

WEFT_MPI(Session_init, MPI_Info info, MPI_Errhandler errhandler, MPI_Session* session) {
  enter_session(CallName().text);
  const int result = guarded([&] { make_session(info, errhandler, session); });
  if (result != MPI_SUCCESS) leave_session();
  return result;
}

WEFT_MPI(Session_finalize, MPI_Session* session) {
  if (!session) return guarded([] { fail_null("session"); });
  const int result = guarded(sessions, *session, [&](Session& found) {
    const Ref<Session> ended = sessions.remove(std::exchange(*session, MPI_SESSION_NULL));
    flush_buffer(found.send_buffer);
    finish_requests(&found);
  });
  if (result == MPI_SUCCESS) leave_session();
  return result;
}

WEFT_MPI(Session_get_info, MPI_Session session, MPI_Info* info_used) {
  return guarded(sessions, session, [&](Session& found) {
    Info used;
    used.set("thread_level", found.thread_level);
    used.set("mpi_memory_alloc_kinds", memory_kinds);
    at("info_used", info_used) = add_info(used);
  });
}

WEFT_MPI(Session_get_num_psets, MPI_Session session, MPI_Info info, int* npset_names) {
  return guarded(sessions, session, [&](Session&) {
    hints_of(info);
    at("npset_names", npset_names) = process_sets.size();
  });
}

WEFT_MPI(Session_get_nth_pset, MPI_Session session, MPI_Info info, int n, int* pset_len, char* pset_name) {
  return guarded(sessions, session, [&](Session&) {
    hints_of(info);
    check_range(MPI_ERR_ARG, "n", n, 0, process_sets.size() - 1);
    check_range(MPI_ERR_ARG, "pset_len", at("pset_len", pset_len), 0);
    const std::string name = process_sets[n].name;
    if (*pset_len > 0) copy_text("pset_name", pset_name, *pset_len, name);
    *pset_len = static_cast<int>(name.size()) + 1;
  });
}

WEFT_MPI(Session_get_pset_info, MPI_Session session, const char* pset_name, MPI_Info* info) {
  return guarded(sessions, session, [&](Session&) {
    Info facts;
    facts.set("mpi_size", std::to_string(members_of_set(pset_name)->size()));
    at("info", info) = add_info(facts);
  });
}

WEFT_MPI(Group_from_session_pset, MPI_Session session, const char* pset_name, MPI_Group* newgroup) {
  return guarded(sessions, session, [&](Session& found) {
    at("newgroup", newgroup) = MPI_GROUP_NULL;
    *newgroup = add_group(members_of_set(pset_name), &found);
  });
}

WEFT_MPI(Session_create_errhandler, MPI_Session_errhandler_function* function, MPI_Errhandler* errhandler) {
  return guarded_anytime(
      [&] { at("errhandler", errhandler) = create_errhandler(ScopeKind::session, function); });
}

WEFT_MPI(Session_set_errhandler, MPI_Session session, MPI_Errhandler errhandler) {
  return guarded(sessions, session,
                 [&](Session& found) { set_errhandler(found, ScopeKind::session, errhandler); });
}

WEFT_MPI(Session_get_errhandler, MPI_Session session, MPI_Errhandler* errhandler) {
  return guarded(sessions, session,
                 [&](Session& found) { at("errhandler", errhandler) = get_errhandler(found); });
}

WEFT_MPI(Session_call_errhandler, MPI_Session session, int errorcode) {
  return guarded(sessions, session, [&](Session& found) { call_errhandler(found, errorcode); });
}

WEFT_MPI_CONVERSIONS(Session, MPI_Session, sessions)

}  // namespace weft::mpi
