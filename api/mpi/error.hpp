// MPI's errors, and the way from a throw to the right error handler.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <string>

#include "runtime/error.hpp"
#include "runtime/ref.hpp"

namespace weft::mpi {

enum class ScopeKind : std::uint8_t { comm, window, file, session };

// One of the three predefined handlers, or the program's function for one kind of object.
struct Errhandler : Counted {
  ~Errhandler();

  MPI_Errhandler handle = MPI_ERRHANDLER_NULL;
  std::function<void(std::uintptr_t handle, int& code)> function;
  ScopeKind kind = ScopeKind::comm;
  int times_given = 0;  // to the program, which frees the handle as often
  Ref<Errhandler> until_freed;
};

// The base of the objects that errors are raised on: communicators, windows, files and sessions.
struct ErrorScope : Counted {
  virtual ~ErrorScope() = default;

  std::string name;
  Ref<Errhandler> errhandler;      // null until the program sets one, which is fatal by default
  std::uintptr_t handle_bits = 0;  // set by its HandleTable
};

// An error with an MPI class, or with a code that a callback of the program returned. Errors from the layers
// below get their class from their Errc.
class MpiError : public std::runtime_error {
 public:
  MpiError(int code, const std::string& message) : std::runtime_error(message), code(code) {}

  int code;
  Ref<ErrorScope> scope;  // if set, its handler is called and not that of the call's own object
  Peer lost = Peer::none;
  bool from_program = false;  // `code` is passed on as it is
  bool in_status = false;     // the handler gets `code`, but the call returns MPI_ERR_IN_STATUS
};

// The message leaves out the call, which is added later: "dest is 9, but must be from 0 to 3".
[[noreturn, gnu::cold, gnu::noinline, gnu::format(printf, 2, 3)]] void fail(int error_class,
                                                                            const char* pattern, ...);
using weft::fail;

// For a code that a function of the program has returned.
[[noreturn, gnu::cold]] void fail_in_callback(int code, const std::string& message);

MpiError as_mpi_error(const std::exception& error);
// Throws an error again, for the handler of `scope`.
[[noreturn, gnu::cold, gnu::noinline]] void fail_on(ErrorScope* scope, const std::exception& error);
// The code that the program gets, for which MPI_Error_string then describes this error.
int code_for(const MpiError& error, const char* call);
// The class of such a code; any other number as it is.
int class_of_own_code(int code);
// What went wrong, and the class.
std::string fatal_text(const MpiError& error);
std::string error_text(int code);

// Calls the handler of `scope`, or with null that of errors with no object. Returns the code for the program.
[[gnu::cold, gnu::noinline]] int report(const std::exception& error, ErrorScope* scope, const char* call);

// The value of the attribute MPI_LASTUSEDCODE.
inline constinit int last_used_error_code = MPI_ERR_LASTCODE;

}  // namespace weft::mpi
