// The program's functions get their arguments in the program's ABI.
#include <array>
#include <mutex>
#include <set>

#include "api/abi/arguments.hpp"
#include "api/abi/special.hpp"
#include "api/mpi/error.hpp"

namespace weft::abi {
namespace {

using mpi::ScopeKind;

template <class Function>
void* erased(Function* function) {
  return reinterpret_cast<void*>(function);
}

// Up to three functions, and their extra state.
using Callbacks = std::array<void*, 4>;

template <class... Arguments>
int call(void* callbacks, int which, Arguments... arguments) {
  return error_in(
      reinterpret_cast<int (*)(Arguments...)>(static_cast<void**>(callbacks)[which])(arguments...));
}

void* state_in(void* callbacks) { return static_cast<Callbacks*>(callbacks)->back(); }

// Weft does not say when it has done with a key, so each distinct set is kept for good.
void* kept(const Callbacks& callbacks) {
  static std::mutex mutex;
  static auto* const all = new std::set<Callbacks>;
  const std::lock_guard lock(mutex);
  return const_cast<Callbacks*>(&*all->insert(callbacks).first);
}

template <class Own>
Handle to_program(Own handle) {
  return (Handle)handle_out(bits_of(handle));
}

template <class Own>
int copy_attribute(Own owner, int key, void* callbacks, void* value, void* copy, int* keep) {
  return call(callbacks, 0, to_program(owner), key, state_in(callbacks), value, copy, keep);
}

template <class Own>
int delete_attribute(Own owner, int key, void* value, void* callbacks) {
  return call(callbacks, 1, to_program(owner), key, value, state_in(callbacks));
}

template <class Count>
void call_operation(void* function, void* in, void* inout, MPI_Count count, MPI_Datatype datatype) {
  auto length = static_cast<Count>(count);
  Handle type = to_program(datatype);
  reinterpret_cast<void (*)(void*, void*, Count*, Handle*)>(function)(in, inout, &length, &type);
}

// The bits of a handle serve as an int too, on a little-endian machine.
void call_error_handler(void* function, std::uintptr_t own, int& code) {
  Bits handle = handle_out(own);
  const int given = error_out(code);
  int left = given;
  reinterpret_cast<void (*)(void*, int*, ...)>(function)(&handle, &left, "", nullptr);
  if (left != given) code = error_in(left);
}

int query_request(void* callbacks, MPI_Status* own) {
  Status status{};
  status_out(*own, status);
  const int code = call(callbacks, 0, state_in(callbacks), &status);
  *own = {rank_in(status.source), tag_in(status.tag), error_in(status.error)};
  mpi::set_status_outcome(*own, status.bytes(), status.cancelled());
  return code;
}

int free_request(void* callbacks) {
  const int code = static_cast<void**>(callbacks)[1] ? call(callbacks, 1, state_in(callbacks)) : MPI_SUCCESS;
  delete static_cast<Callbacks*>(callbacks);
  return code;
}

int cancel_request(void* callbacks, int complete) {
  return call(callbacks, 2, state_in(callbacks), complete);
}

template <int which, class Count>
int convert_data(void* memory, MPI_Datatype type, Count count, void* file, MPI_Offset at, void* callbacks) {
  return call(callbacks, which, memory, to_program(type), count, file, at, state_in(callbacks));
}

int extent_in_file(MPI_Datatype type, MPI_Aint* extent, void* callbacks) {
  return call(callbacks, 2, to_program(type), extent, state_in(callbacks));
}

// MPICH's forms with extra state have a function, and then one that releases the state.
void release_state(void* callbacks) {
  const auto release = reinterpret_cast<void (*)(void*)>(static_cast<void**>(callbacks)[1]);
  if (release) release(state_in(callbacks));
  delete static_cast<Callbacks*>(callbacks);
}

void call_operation_x(void* callbacks, void* in, void* inout, MPI_Count count, MPI_Datatype datatype) {
  using Function = void(void*, void*, MPI_Count, Handle, void*);
  reinterpret_cast<Function*> (*static_cast<void**>(callbacks))(in, inout, count, to_program(datatype),
                                                                state_in(callbacks));
}

void call_error_handler_x(void* callbacks, std::uintptr_t own, int& code) {
  using Function = void(Bits, int, void*);
  reinterpret_cast<Function*> (*static_cast<void**>(callbacks))(handle_out(own), error_out(code),
                                                                state_in(callbacks));
}

}  // namespace

#define WEFT_KEYVAL_MAKER(name, Own, Copy, Delete)                                                           \
  WEFT_CALLS(name);                                                                                          \
  int special::name(Copy* on_copy, Delete* on_delete, int* key, void* state) {                               \
    return weft_##name(on_copy ? copy_attribute<Own> : nullptr, on_delete ? delete_attribute<Own> : nullptr, \
                       key, kept({erased(on_copy), erased(on_delete), nullptr, state}));                     \
  }
WEFT_KEYVAL_MAKER(MPI_Keyval_create, MPI_Comm, MPI_Copy_function, MPI_Delete_function)
WEFT_KEYVAL_MAKER(MPI_Comm_create_keyval, MPI_Comm, MPI_Comm_copy_attr_function,
                  MPI_Comm_delete_attr_function)
WEFT_KEYVAL_MAKER(MPI_Type_create_keyval, MPI_Datatype, MPI_Type_copy_attr_function,
                  MPI_Type_delete_attr_function)
WEFT_KEYVAL_MAKER(MPI_Win_create_keyval, MPI_Win, MPI_Win_copy_attr_function, MPI_Win_delete_attr_function)

#define WEFT_HANDLER_MAKERS(Scope, kind)                                                                     \
  int special::MPI_##Scope##_create_errhandler(MPI_##Scope##_errhandler_function* function,                  \
                                               MPI_Errhandler* handler) {                                    \
    return mpi::weft_create_errhandler(ScopeKind::kind,                                                      \
                                       {function ? call_error_handler : nullptr, erased(function)}, handler, \
                                       "PMPI_" #Scope "_create_errhandler");                                 \
  }                                                                                                          \
  WEFT_FOREIGN(int, MPIX_##Scope##_create_errhandler_x, void* function, void* release, void* state,          \
               Handle* handler) {                                                                            \
    const mpi::ErrorClosure closure{function ? call_error_handler_x : nullptr,                               \
                                    new Callbacks{function, release, nullptr, state}, release_state};        \
    return error_out(mpi::weft_create_errhandler(ScopeKind::kind, closure,                                   \
                                                 Out(handler, to_program<MPI_Errhandler>),                   \
                                                 "PMPIX_" #Scope "_create_errhandler_x"));                   \
  }
WEFT_HANDLER_MAKERS(Comm, comm)
WEFT_HANDLER_MAKERS(File, file)
WEFT_HANDLER_MAKERS(Session, session)
WEFT_HANDLER_MAKERS(Win, window)

int special::MPI_Errhandler_create(MPI_Comm_errhandler_function* function, MPI_Errhandler* handler) {
  return special::MPI_Comm_create_errhandler(function, handler);
}

int special::MPI_Op_create(MPI_User_function* function, int commute, MPI_Op* op) {
  return mpi::weft_create_op({function ? call_operation<int> : nullptr, erased(function)}, commute, op,
                             "PMPI_Op_create");
}

int special::MPI_Op_create_c(MPI_User_function_c* function, int commute, MPI_Op* op) {
  return mpi::weft_create_op({function ? call_operation<MPI_Count> : nullptr, erased(function)}, commute, op,
                             "PMPI_Op_create_c");
}

WEFT_FOREIGN(int, MPIX_Op_create_x, void* function, void* release, int commute, void* state, Handle* op) {
  const mpi::OpClosure closure{function ? call_operation_x : nullptr,
                               new Callbacks{function, release, nullptr, state}, release_state};
  return error_out(mpi::weft_create_op(closure, commute, Out(op, to_program<MPI_Op>), "PMPIX_Op_create_x"));
}

WEFT_CALLS(MPI_Grequest_start);
int special::MPI_Grequest_start(MPI_Grequest_query_function* on_query, MPI_Grequest_free_function* on_free,
                                MPI_Grequest_cancel_function* on_cancel, void* state, MPI_Request* request) {
  auto* callbacks = new Callbacks{erased(on_query), erased(on_free), erased(on_cancel), state};
  const int code = weft_MPI_Grequest_start(on_query ? query_request : nullptr, free_request,
                                           on_cancel ? cancel_request : nullptr, callbacks, request);
  if (code != MPI_SUCCESS) delete callbacks;
  return code;
}

#define WEFT_DATAREP_MAKER(name, Conversion, Count)                                                 \
  WEFT_CALLS(name);                                                                                 \
  int special::name(const char* datarep, Conversion* read, Conversion* write,                       \
                    MPI_Datarep_extent_function* extent, void* state) {                             \
    return weft_##name(datarep, read ? convert_data<0, Count> : nullptr,                            \
                       write ? convert_data<1, Count> : nullptr, extent ? extent_in_file : nullptr, \
                       kept({erased(read), erased(write), erased(extent), state}));                 \
  }
WEFT_DATAREP_MAKER(MPI_Register_datarep, MPI_Datarep_conversion_function, int)
WEFT_DATAREP_MAKER(MPI_Register_datarep_c, MPI_Datarep_conversion_function_c, MPI_Count)

}  // namespace weft::abi
