#include "api/mpi/errhandler.hpp"

#include <unistd.h>

#include "api/mpi/comm/comm.hpp"
#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

// A handler keeps its slot while any object uses it, so that it always has the same handle.
constinit HandleTable<Errhandler, MPI_Errhandler, Errhandler*> errhandlers{
    {MPI_ERR_ERRHANDLER, "errhandler", "error handler", "MPI_ERRHANDLER_NULL"}};

bool is_predefined_errhandler(MPI_Errhandler handle) {
  return handle == MPI_ERRORS_ARE_FATAL || handle == MPI_ERRORS_ABORT || handle == MPI_ERRORS_RETURN;
}

Errhandler& made_errhandler(MPI_Errhandler handle) {
  Errhandler& handler = errhandlers.get(handle);
  if (handler.times_given == 0) fail(MPI_ERR_ERRHANDLER, "errhandler has been freed");
  return handler;
}

MPI_Errhandler give_errhandler(Errhandler& handler) {
  if (handler.function && handler.times_given++ == 0) handler.until_freed = &handler;
  return handler.handle;
}

// MPI 4.0 moved errors with no object from MPI_COMM_WORLD to MPI_COMM_SELF. A program from before then, which
// sets no handler on the latter, still gets them where it expects.
ErrorScope* scope_or_default(ErrorScope* scope) {
  if (scope || !running_process) return scope;
  Comm* self = comms.find(MPI_COMM_SELF);
  return self && self->errhandler ? self : comms.find(MPI_COMM_WORLD);
}

MPI_Errhandler default_errhandler(const ErrorScope* scope) {
  if (scope && !dynamic_cast<const Comm*>(scope)) return MPI_ERRORS_ARE_FATAL;
  const std::string name = initial_errhandler_name();
  if (name == "mpi_errors_return") return MPI_ERRORS_RETURN;
  return name == "mpi_errors_abort" ? MPI_ERRORS_ABORT : MPI_ERRORS_ARE_FATAL;
}

int raise_error(const MpiError& error, ErrorScope* scope, const char* call) {
  if (errors_are_fatal(scope)) {
    Process::abort(call, Error(error.lost == Peer::none ? Errc::invalid : Errc::peer_failed,
                               fatal_text(error), error.lost));
  }
  const Ref<Errhandler> handler = scope ? scope->errhandler : nullptr;
  const int code = code_for(error, call);
  if (!handler || !handler->function) return code;
  const std::uintptr_t handle = scope->handle_bits;
  const Engine::Away away(process().engine);
  int changed = code;
  handler->function(handle, changed);
  // As under ROMIO, a file's handler decides what the call returns.
  return handler->kind == ScopeKind::file ? changed : code;
}

}  // namespace

Errhandler::~Errhandler() {
  if (function) errhandlers.remove(handle);
}

std::string initial_errhandler_name() {
  if (const Process* started = Process::current()) return started->settings.initial_errhandler;
  try {
    return read_settings(environ, [](const std::string&) {}).initial_errhandler;
  } catch (const Error&) {
    return Settings().initial_errhandler;  // MPI_Init will name the bad setting
  }
}

bool errors_are_fatal(ErrorScope* scope) {
  scope = scope_or_default(scope);
  const Errhandler* handler = scope ? scope->errhandler.get() : nullptr;
  if (!handler) return default_errhandler(scope) != MPI_ERRORS_RETURN;
  return !handler->function && handler->handle != MPI_ERRORS_RETURN;
}

int report(const std::exception& error, ErrorScope* scope, const char* call) {
  const MpiError raised = as_mpi_error(error);
  const int code = raise_error(raised, scope_or_default(raised.scope ? raised.scope.get() : scope), call);
  return raised.in_status ? MPI_ERR_IN_STATUS : code;
}

MPI_Errhandler add_errhandler(ScopeKind kind,
                              std::function<void(std::uintptr_t handle, int& code)> function) {
  const auto handler = make_ref<Errhandler>();
  handler->handle = errhandlers.add(handler.get());
  handler->function = std::move(function);
  handler->kind = kind;
  return give_errhandler(*handler);
}

void set_errhandler(ErrorScope& scope, ScopeKind kind, MPI_Errhandler errhandler) {
  if (is_predefined_errhandler(errhandler)) {
    scope.errhandler = make_ref<Errhandler>();
    scope.errhandler->handle = errhandler;
    return;
  }
  Errhandler& handler = made_errhandler(errhandler);
  if (handler.kind != kind) {
    constexpr const char* plurals[] = {"communicators", "windows", "files", "sessions"};
    fail(MPI_ERR_ERRHANDLER, "errhandler was made for %s", plurals[static_cast<int>(handler.kind)]);
  }
  scope.errhandler = &handler;
}

MPI_Errhandler get_errhandler(const ErrorScope& scope) {
  return scope.errhandler ? give_errhandler(*scope.errhandler) : default_errhandler(&scope);
}

void call_errhandler(ErrorScope& scope, int errorcode) {
  const std::string text = error_text(errorcode);
  MpiError error(errorcode, "the program raised an error" + (text.empty() ? "" : ": " + text));
  error.from_program = true;
  raise_error(error, &scope, process().engine.call_name());
}

WEFT_MPI(Comm_create_errhandler, MPI_Comm_errhandler_function* function, MPI_Errhandler* errhandler) {
  return guarded([&] { at("errhandler", errhandler) = create_errhandler(ScopeKind::comm, function); });
}

WEFT_MPI(Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler errhandler) {
  return guarded(comms, comm, [&](Comm& found) { set_errhandler(found, ScopeKind::comm, errhandler); });
}

WEFT_MPI(Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler* errhandler) {
  return guarded(comms, comm, [&](Comm& found) { at("errhandler", errhandler) = get_errhandler(found); });
}

WEFT_MPI(Comm_call_errhandler, MPI_Comm comm, int errorcode) {
  return guarded(comms, comm, [&](Comm& found) { call_errhandler(found, errorcode); });
}

WEFT_MPI(Errhandler_free, MPI_Errhandler* errhandler) {
  return guarded_anytime([&] {
    if (!is_predefined_errhandler(at("errhandler", errhandler))) {
      Errhandler& handler = made_errhandler(*errhandler);
      if (--handler.times_given == 0) handler.until_freed = nullptr;
    }
    *errhandler = MPI_ERRHANDLER_NULL;
  });
}

WEFT_MPI_CONVERSIONS(Errhandler, MPI_Errhandler, errhandlers)

}  // namespace weft::mpi
