// How a C entry point is written, inside namespace weft::mpi:
//
//   WEFT_MPI(Comm_rank, MPI_Comm comm, int* rank) {
//     return guarded(comms, comm, [&](Comm& found) { at("rank", rank) = found.rank; });
//   }
//
// Weft never calls an entry point itself, so a profiler sees each of the program's calls once.
#pragma once

#include <optional>

#include "api/mpi/check.hpp"
#include "api/mpi/handle.hpp"
#include "api/mpi/state.hpp"

// Opens the definition of PMPI_name, and makes MPI_name a weak alias of it. The layers for other libraries'
// binaries define both themselves, and call it by the third name.
#define WEFT_ENTRY(Result, name, ...)                                            \
  WEFT_EXPORT Result name(__VA_ARGS__) __attribute__((weak, alias("P" #name)));  \
  WEFT_EXPORT Result weft_##name(__VA_ARGS__) __attribute__((alias("P" #name))); \
  WEFT_EXPORT Result P##name(__VA_ARGS__)
#define WEFT_MPI_RETURNING(Result, name, ...) WEFT_ENTRY(Result, MPI_##name, __VA_ARGS__)
#define WEFT_MPI(name, ...) WEFT_ENTRY(int, MPI_##name, __VA_ARGS__)
#define WEFT_MPIX(name, ...) WEFT_ENTRY(int, MPIX_##name, __VA_ARGS__)

// Defines MPI_name and MPI_name_c, in which Count and Displacement are int, or MPI_Count and MPI_Aint. The
// body is compiled twice, so a long one belongs in a function of its own.
//
//   WEFT_MPI_COUNTED(Type_size, (MPI_Datatype datatype, Count* size), { return guarded([&] { ... }); })
#define WEFT_MPI_COUNTED(name, parameters, ...)          \
  namespace int_counts {                                 \
  WEFT_MPI(name, WEFT_UNWRAP parameters) __VA_ARGS__     \
  }                                                      \
  namespace large_counts {                               \
  WEFT_MPI(name##_c, WEFT_UNWRAP parameters) __VA_ARGS__ \
  }
#define WEFT_UNWRAP(...) __VA_ARGS__

// Before the definition of a call that must be fast: inlines into it all that is not marked otherwise.
#define WEFT_MPI_FAST(name) extern "C" [[gnu::flatten]] decltype(::PMPI_##name) PMPI_##name;

// Defines the conversions between one kind of handle and an int, under both their names.
#define WEFT_MPI_CONVERSIONS(name, Handle, table)                                     \
  WEFT_MPI(name##_toint, Handle handle) { return static_cast<int>(bits_of(handle)); } \
  WEFT_MPI(name##_c2f, Handle handle) { return static_cast<int>(bits_of(handle)); }   \
  WEFT_MPI_RETURNING(Handle, name##_fromint, int number) {                            \
    return handle_from<Handle>(widen(table, number));                                 \
  }                                                                                   \
  WEFT_MPI_RETURNING(Handle, name##_f2c, int number) { return handle_from<Handle>(widen(table, number)); }

namespace weft::mpi {

namespace int_counts {
using Count = int;
using Displacement = int;
}  // namespace int_counts
namespace large_counts {
using Count = MPI_Count;
using Displacement = MPI_Aint;
}  // namespace large_counts

// The entry point's name. A function that calls guarded() for several of them takes `CallName call = {}` as
// its last parameter and passes it on.
struct CallName {
  CallName(const char* profiling_name = __builtin_FUNCTION()) : text(profiling_name + 1) {}
  const char* text;
};

[[gnu::always_inline]] inline Engine& engine_for(CallName call) {
  Process* running = running_process;
  if (!running) [[unlikely]]
    running = &start_lazily(call.text);
  return running->engine;
}

// Runs `body(object)` with the engine held. What it throws goes to the handler of that communicator or
// window.
template <class Table, class Handle, class Body>
[[gnu::always_inline]] inline int guarded(const Table& table, Handle handle, Body&& body,
                                          CallName call = {}) {
  const Engine::Call held(engine_for(call), call.text);
  try {
    if constexpr (std::is_same_v<Handle, MPI_Comm>) before_communicating();
    body(table.get(handle));
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    return report(error, table.find(handle), call.text);
  }
}

// The same for a call with no communicator or window.
template <class Body>
[[gnu::always_inline]] inline int guarded(Body&& body, CallName call = {}) {
  const Engine::Call held(engine_for(call), call.text);
  try {
    body();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    return report(error, nullptr, call.text);
  }
}

// Holds the engine, or a lock while there is none.
class AnytimeCall {
 public:
  explicit AnytimeCall(const char* call);
  ~AnytimeCall();

 private:
  std::optional<Engine::Call> held_;
};

inline HandleBits widen(const HandleSlots& table, int number, CallName call = {}) {
  const AnytimeCall held(call.text);
  return table.widen(number);
}

// Like guarded(), for a call that is also allowed before MPI_Init and after MPI_Finalize. It must not use
// process().
template <class Body>
int guarded_anytime(Body&& body, CallName call = {}) {
  const AnytimeCall held(call.text);
  try {
    body();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    return report(error, nullptr, call.text);
  }
}

}  // namespace weft::mpi
