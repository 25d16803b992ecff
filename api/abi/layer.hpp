// A layer exports MPI's functions with another library's types and values, and converts them for Weft's. The
// sources here are compiled once for MPICH, and once with WEFT_ABI_OPENMPI. In them every MPI_ name has its
// meaning in Weft's mpi.h; "in" is the way from the program, and "out" the way back.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include "api/mpi/foreign.hpp"

// Opens the definition of PMPI_X and MPI_X, whose C names are taken by mpi.h.
#define WEFT_FOREIGN_AS(speed, Result, name, ...)                                              \
  [[gnu::visibility("default"), speed]] Result entry_##name(__VA_ARGS__) asm("P" #name);       \
  [[gnu::visibility("default"), gnu::weak, gnu::alias("P" #name), speed]] Result alias_##name( \
      __VA_ARGS__) asm(#name);                                                                 \
  Result entry_##name(__VA_ARGS__)
#define WEFT_FAST gnu::flatten
#define WEFT_SMALL gnu::cold
#define WEFT_FOREIGN(...) WEFT_FOREIGN_AS(WEFT_SMALL, __VA_ARGS__)

// Defines a variable, which the layer calls exported_NAME.
#define WEFT_VARIABLE(Type, name, ...) \
  [[gnu::visibility("default")]] std::type_identity_t<Type> exported_##name asm(#name) = __VA_ARGS__

// Declares Weft's own function by the name that no layer has.
#define WEFT_CALLS(name) extern "C" [[gnu::visibility("default")]] decltype(::P##name) weft_##name

namespace weft::abi {

#ifdef WEFT_ABI_OPENMPI
inline constexpr bool is_open_mpi = true;
using Handle = void*;

struct Status {
  static constexpr std::uintptr_t ignored = 0;

  std::uint64_t bytes() const { return byte_count; }
  bool cancelled() const { return was_cancelled; }
  void set_outcome(std::uint64_t bytes, bool cancelled) { byte_count = bytes, was_cancelled = cancelled; }

  int source, tag, error, was_cancelled;
  // Fortran's statuses are aligned only as its integers are.
  std::uint64_t byte_count [[gnu::packed, gnu::aligned(4)]];
};
#else
inline constexpr bool is_open_mpi = false;
using Handle = int;

struct Status {
  static constexpr std::uintptr_t ignored = 1;

  std::uint64_t bytes() const { return std::uint64_t{high_and_cancelled >> 1} << 32 | low; }
  bool cancelled() const { return high_and_cancelled & 1; }
  void set_outcome(std::uint64_t bytes, bool cancelled) {
    low = bytes;
    high_and_cancelled = bytes >> 32 << 1 | cancelled;
  }

  std::uint32_t low, high_and_cancelled;
  int source, tag, error;
};
#endif

using Bits = std::uintptr_t;

inline Bits bits_of(const void* handle) { return reinterpret_cast<Bits>(handle); }
inline Bits bits_of(int handle) { return static_cast<std::uint32_t>(handle); }

// A handle that the program has made is the same in every ABI: 32 bits, the top two of them set.
inline bool is_made(Bits handle) { return handle >> 30 == 3; }

// Weft's handles for the program's predefined ones. No two keys share a place, so a look-up has no loop.
class HandleMap {
 public:
  // In MPICH a null message has the bits of a null request, and a null file has none. So some keys hold
  // Weft's null handle of their kind.
  static Bits key(Bits foreign, Bits null) { return foreign ^ null << 48; }

  Bits find(Bits key, Bits otherwise) const {
    const Bits entry = entry_at_[place(key)];
    return keys_[entry] == key ? own_[entry] : otherwise;
  }
  void add(Bits key, Bits own);

 private:
  Bits place(Bits key) const { return key * multiplier_ >> 52; }

  Bits multiplier_, count_;
  Bits keys_[256], own_[256];
  std::uint8_t entry_at_[1 << 12];  // entry 0 is for no key
};

inline constinit HandleMap own_handles{};

// By Weft's own handle.
struct Predefined {
  Bits foreign;
  int number;  // in Fortran
  bool known;
};
inline constinit Predefined predefined[0x400]{};

inline Bits key_of_handle(Bits foreign, Bits null) {
  const bool is_ambiguous = null == bits_of(MPI_MESSAGE_NULL) || null == bits_of(MPI_FILE_NULL);
  return HandleMap::key(foreign, is_ambiguous ? null : 0);
}

// What is not found passes: it has been made, or is for Weft to refuse.
template <class Own>
Own handle_in(Bits foreign, Own null) {
  if (std::is_same_v<Own, MPI_Request>)
    return foreign == predefined[bits_of(null)].foreign ? null : (Own)foreign;
  return (Own)own_handles.find(key_of_handle(foreign, bits_of(null)), foreign);
}

inline Bits handle_out(Bits own) {
  return own < std::size(predefined) && predefined[own].known ? predefined[own].foreign : own;
}

void add_handle(Bits own, Bits null, Bits foreign, int number);
int number_of_handle(Bits own);
Bits handle_of_number(int number, const void* null);

// Error codes that are no class of the standard's.
int other_code_in(int code);
int other_code_out(int code);

// These are generated.
void add_predefined_handles();
extern const int default_darg, last_code;
int error_in(int), error_out(int), rank_in(int), rank_out(int), tag_in(int), tag_out(int), keyval_out(int);
int flavor_out(int), model_out(int), order_out(int), distribution_out(int);

}  // namespace weft::abi
