// What a program can ask of one communicator, and cache on it.
#include "api/mpi/comm/comm.hpp"

#include "api/mpi/dynamic/dynamic.hpp"
#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

// No assertion would make matching faster, so these are only kept and reported.
constexpr const char* comm_assertions[] = {"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                           "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
                                           "mpi_assert_strict_persistent_collective_ordering"};

void add_predefined_comm(MPI_Comm handle, const char* name, Ref<const Group> group, ContextId context) {
  const auto comm = make_ref<Comm>(std::move(group), nullptr);
  comm->open(context);
  comm->rename(name);
  comms.add_predefined(handle, comm);
}

// Programs keep the pointer, so each value has a place of its own.
const int* predefined_attribute(int key) {
  static const int upper_tag = tag_upper_bound;
  static const int host = MPI_PROC_NULL;
  static const int io = MPI_ANY_SOURCE;
  static const int clock_is_global = 0;
  static const int app_number = process().job->app_number();
  static const int universe_size = process().job->universe_size();
  static const int survives_losses = process().job->survives_losses();
  switch (key) {
    case MPI_TAG_UB: return &upper_tag;
    case MPI_HOST: return &host;
    case MPI_IO: return &io;
    case MPI_WTIME_IS_GLOBAL: return &clock_is_global;
    case MPI_APPNUM: return &app_number;
    case MPI_UNIVERSE_SIZE: return &universe_size;
    case MPIX_FT: return &survives_losses;
    case MPI_LASTUSEDCODE: return &last_used_error_code;
    default: return nullptr;
  }
}

int get_comm_attribute(MPI_Comm comm, int key, void* attribute_val, int* flag, CallName call = {}) {
  const auto body = [&](Comm& found) {
    if (const int* value = predefined_attribute(key))
      return return_attribute(true, value, attribute_val, flag);
    found.attributes.get(key, attribute_val, flag);
  };
  return guarded(comms, comm, body, call);
}

enum class Parting { alone, together };

int free_comm(MPI_Comm* comm, Parting parting, CallName call = {}) {
  if (!comm) return guarded([] { fail_null("comm"); }, call);
  const auto body = [&](Comm& found) {
    if (comms.is_predefined(*comm)) {
      fail(MPI_ERR_COMM, "comm is %s, which cannot be freed",
           *comm == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
    }
    found.attributes.clear(found.handle_bits);
    const Ref<Comm> parted = comms.remove(std::exchange(*comm, MPI_COMM_NULL));
    try {
      if (parting == Parting::together) parted->team().barrier();
    } catch (const std::exception& error) {
      fail_on(parted.get(), error);
    }
  };
  return guarded(comms, *comm, body, call);
}

}  // namespace

Comm::Comm(Ref<const Group> local, Ref<const Group> remote) : is_inter(remote) {
  regroup(std::move(local), std::move(remote));
}

Comm::~Comm() {
  if (membership_) Process::current()->recovery.leave(*membership_);
}

void Comm::regroup(Ref<const Group> local, Ref<const Group> remote) {
  group = std::move(local);
  peers = is_inter ? std::move(remote) : Ref(group);
  rank = group->rank_of(process().job->self());
}

void Comm::open(ContextId agreed) {
  context = agreed;
  reachable_ranks = peers->size();
  const Ref<const Group> remote = is_inter ? peers : nullptr;
  team_.emplace(process().collectives, group, rank, context + for_team, remote);
  rename(name);
  coll::Recovery& recovery = process().recovery;
  membership_ = is_inter && !is_first_group() ? &recovery.join(context, remote, group)
                                              : &recovery.join(context, group, remote);
  membership_->on_revoked = [this] { end_all_operations(); };
  if (membership_->revoked()) end_all_operations();
}

void Comm::end_all_operations() {
  Pml& pml = Process::current()->pml;
  reachable_ranks = 0;
  team_->revoke(revocation());
  for (const ContextId other : attached_contexts_) pml.revoke(other);
  for (ContextId part = 0; part < subcontexts_per_context; ++part) pml.revoke(context + part);
}

void Comm::attach_context(ContextId other) {
  attached_contexts_.insert(other);
  if (is_revoked()) process().pml.revoke(other);
}

void Comm::rename(std::string text) {
  name = std::move(text);
  if (team_) team_->name = name.empty() ? nullptr : name.c_str();
}

void Comm::take_hints(const Info& info) {
  for (const char* key : comm_assertions) {
    if (info.find(key)) hints.set(key, info.is_true(key) ? "true" : "false");
  }
  if (const std::string* kinds = info.find("mpi_assert_memory_alloc_kinds"))
    hints.set("mpi_assert_memory_alloc_kinds", *kinds);
}

bool Comm::is_first_group() const {
  const PeerTable& table = process().job->peers();
  return peers->size() == 0 || table.name_of(group->peer(0)) <= table.name_of(peers->peer(0));
}

void Comm::require_intra() const {
  if (is_inter) fail(MPI_ERR_COMM, "comm is an intercommunicator, but must be an intracommunicator");
}

void Comm::require_inter() const {
  if (!is_inter) fail(MPI_ERR_COMM, "comm is an intracommunicator, but must be an intercommunicator");
}

const Topology& Comm::require_topology() const {
  if (!topology) fail(MPI_ERR_TOPOLOGY, "comm has no topology");
  return *topology;
}

void start_comms(Process& process) {
  groups.add_predefined(MPI_GROUP_EMPTY, make_ref<Group>(Peer{}, 1, 0));
  add_predefined_comm(MPI_COMM_WORLD, "MPI_COMM_WORLD", process.world, mpi_world_context);
  add_predefined_comm(MPI_COMM_SELF, "MPI_COMM_SELF", make_ref<Group>(process.job->self(), 1, 1),
                      mpi_self_context);
}

void finish_comms() {
  for (MPI_Comm comm : {MPI_COMM_SELF, MPI_COMM_WORLD}) comm_of(comm).attributes.clear(bits_of(comm));
}

WEFT_MPI(Comm_rank, MPI_Comm comm, int* rank) {
  return guarded(comms, comm, [&](Comm& found) { at("rank", rank) = found.rank; });
}

WEFT_MPI(Comm_size, MPI_Comm comm, int* size) {
  return guarded(comms, comm, [&](Comm& found) { at("size", size) = found.size(); });
}

WEFT_MPI(Comm_group, MPI_Comm comm, MPI_Group* group) {
  return guarded(comms, comm,
                 [&](Comm& found) { at("group", group) = add_group(found.group, found.session.get()); });
}

WEFT_MPI(Comm_test_inter, MPI_Comm comm, int* flag) {
  return guarded(comms, comm, [&](Comm& found) { at("flag", flag) = found.is_inter; });
}

WEFT_MPI(Comm_remote_size, MPI_Comm comm, int* size) {
  return guarded(comms, comm, [&](Comm& found) {
    found.require_inter();
    at("size", size) = found.peers->size();
  });
}

WEFT_MPI(Comm_remote_group, MPI_Comm comm, MPI_Group* group) {
  return guarded(comms, comm, [&](Comm& found) {
    found.require_inter();
    at("group", group) = add_group(found.peers, found.session.get());
  });
}

WEFT_MPI(Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int* result) {
  return guarded(comms, comm1, [&](Comm& one) {
    const Comm& other = comms.get(comm2, "comm2");
    const int local = compare_groups(*one.group, *other.group);
    const int remote = compare_groups(*one.peers, *other.peers);
    at("result", result) = &one == &other                                  ? MPI_IDENT
                           : local == MPI_UNEQUAL || remote == MPI_UNEQUAL ? MPI_UNEQUAL
                           : local == MPI_IDENT && remote == MPI_IDENT     ? MPI_CONGRUENT
                                                                           : MPI_SIMILAR;
  });
}

WEFT_MPI(Comm_free, MPI_Comm* comm) { return free_comm(comm, Parting::alone); }
WEFT_MPI(Comm_disconnect, MPI_Comm* comm) { return free_comm(comm, Parting::together); }

WEFT_MPI(Comm_get_parent, MPI_Comm* parent) {
  return guarded([&] { at("parent", parent) = parent_comm(); });
}

WEFT_MPI(Comm_set_name, MPI_Comm comm, const char* comm_name) {
  return guarded(comms, comm, [&](Comm& found) { found.rename(object_name("comm_name", comm_name)); });
}

WEFT_MPI(Comm_get_name, MPI_Comm comm, char* comm_name, int* resultlen) {
  const auto give = [&](const std::string& name) {
    at("resultlen", resultlen) = copy_text("comm_name", comm_name, MPI_MAX_OBJECT_NAME, name);
  };
  if (comm == MPI_COMM_NULL) return guarded([&] { give("MPI_COMM_NULL"); });
  return guarded(comms, comm, [&](Comm& found) { give(found.name); });
}

WEFT_MPI(Comm_set_info, MPI_Comm comm, MPI_Info info) {
  return guarded(comms, comm, [&](Comm& found) { found.take_hints(hints_of(info)); });
}

WEFT_MPI(Comm_get_info, MPI_Comm comm, MPI_Info* info_used) {
  return guarded(comms, comm, [&](Comm& found) {
    Info used;
    for (const char* key : comm_assertions) used.set(key, "false");
    used.set("mpi_memory_alloc_kinds", memory_kinds);
    for (const auto& [key, value] : found.hints.entries) used.set(key, value);
    at("info_used", info_used) = add_info(used);
  });
}

// Each of these has a name from MPI-1 as well.
#define WEFT_COMM_ATTRIBUTE_CALLS(create, free, put, get, erase)                                           \
  WEFT_MPI(create, MPI_Comm_copy_attr_function* copy_fn, MPI_Comm_delete_attr_function* delete_fn,         \
           int* keyval, void* extra_state) {                                                               \
    return guarded([&] { create_keyval(KeyvalKind::comm, copy_fn, delete_fn, keyval, extra_state); });     \
  }                                                                                                        \
  WEFT_MPI(free, int* keyval) {                                                                            \
    return guarded([&] { free_keyval(KeyvalKind::comm, keyval); });                                        \
  }                                                                                                        \
  WEFT_MPI(put, MPI_Comm comm, int keyval, void* value) {                                                  \
    return guarded(comms, comm, [&](Comm& found) { found.attributes.set(bits_of(comm), keyval, value); }); \
  }                                                                                                        \
  WEFT_MPI(get, MPI_Comm comm, int keyval, void* attribute_val, int* flag) {                               \
    return get_comm_attribute(comm, keyval, attribute_val, flag);                                          \
  }                                                                                                        \
  WEFT_MPI(erase, MPI_Comm comm, int keyval) {                                                             \
    return guarded(comms, comm, [&](Comm& found) { found.attributes.remove(bits_of(comm), keyval); });     \
  }

WEFT_COMM_ATTRIBUTE_CALLS(Comm_create_keyval, Comm_free_keyval, Comm_set_attr, Comm_get_attr,
                          Comm_delete_attr)
WEFT_COMM_ATTRIBUTE_CALLS(Keyval_create, Keyval_free, Attr_put, Attr_get, Attr_delete)

}  // namespace weft::mpi
