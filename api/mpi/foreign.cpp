#include "api/mpi/foreign.hpp"

#include "api/mpi/comm/comm.hpp"
#include "api/mpi/datatype/types.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/errhandler.hpp"
#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

// The state is released when the last operation that uses the function has ended.
template <class Function>
std::shared_ptr<Closure<Function>> share(const char* name, const Closure<Function>& closure) {
  check_pointer(name, closure.call);
  const auto release = [](Closure<Function>* last) {
    if (last->release) last->release(last->state);
    delete last;
  };
  return {new Closure(closure), release};
}

void call_op_closure(const UserFunction& user, void* in, void* inout, std::size_t count) {
  const auto& closure = *static_cast<OpClosure*>(user.state.get());
  call_back(closure.call, closure.state, in, inout, count, handle_from<MPI_Datatype>(user.type_handle));
}

}  // namespace

void weft_narrow_handles() { handle_mask = UINT32_MAX; }

void weft_follow_type_rules(const TypeRules* rules) { type_rules = *rules; }

int weft_create_op(OpClosure function, int commute, MPI_Op* op, const char* call) {
  const auto body = [&] {
    check_pointer("op", op);
    *op = add_operator({.call = call_op_closure, .state = share("user_fn", function)}, commute);
  };
  return guarded(body, call);
}

int weft_create_errhandler(ScopeKind kind, ErrorClosure function, MPI_Errhandler* handler, const char* call) {
  const auto body = [&] {
    check_pointer("errhandler", handler);
    *handler = add_errhandler(kind, [shared = share("errhandler_fn", function)](auto handle, int& code) {
      shared->call(shared->state, handle, code);
    });
  };
  return guarded_anytime(body, call);
}

int weft_refuse(MPI_Comm comm, const char* call) {
  const AnytimeCall held(call);
  ErrorScope* scope = running_process ? comms.find(comm) : nullptr;
  const char* const cause = "Weft does not provide this function; see migrating.md in its manual";
  // A program that gets the error back may well report it as something else.
  if (Process::current() && !errors_are_fatal(scope))
    Process::current()->job->warn_once(format("%s: %s", call, cause));
  return report(MpiError(MPI_ERR_UNSUPPORTED_OPERATION, cause), scope, call);
}

int weft_class_of_code(int code) {
  const AnytimeCall held("MPI_Error_class");
  return class_of_own_code(code);
}

ArrayLengths weft_array_lengths(MPI_Comm comm, bool of_neighbours) {
  const AnytimeCall held("MPI_Comm_size");
  const Comm* found = comms.find(comm);
  if (!found || (of_neighbours && !found->topology)) return {};
  if (!of_neighbours) return {found->peers->size(), found->peers->size()};
  return {static_cast<int>(found->topology->destinations.size()),
          static_cast<int>(found->topology->sources.size())};
}

}  // namespace weft::mpi
