// What the Fortran bindings of every ABI need from the library, beyond MPI's C interface. Handles are given
// as Weft's own Fortran numbers. None of these complains of a bad argument that the call itself will report.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace weft::fortran {

// What the profile calls the time that is spent here.
inline constexpr const char* binding_work = "Fortran binding";

// A call in progress, and the object whose handler hears of its errors.
struct Call {
  enum Scope : int { none, comm, win, file };

  const char* name;
  Scope scope = none;
  int handle = 0;
};

// The elements of an array, in Fortran's order. A stride is in bytes, and may be negative.
struct Section {
  struct Dimension {
    std::int64_t extent;
    std::int64_t stride;
  };

  void* base;
  std::int64_t element_bytes;
  int rank;
  Dimension dimensions[15];
};

// The datatypes and copies that stand in for the sections of one call.
struct StandIns;

enum class CommNumber : int { rank, ranks, peers, sources, destinations };

extern "C" {

// Registers the compiler's types. Returns whether every handle from now on equals its Fortran number.
bool weft_fortran_start();

// Zero if the communicator, or its topology, does not exist.
int weft_fortran_comm_number(int comm, CommNumber which);

// Where C finds an attribute that Fortran sets. It lasts while an object has that attribute, and until this
// thread asks for another.
void* weft_fortran_box(std::intptr_t value);
// The value in a box. Any other attribute is its own value.
std::intptr_t weft_fortran_unbox(const void* attribute);

// These return an error code, having raised it. `made` starts as null.
// Replaces the datatype with one of which an item holds `count` of the old, laid over the section as if that
// were contiguous. With several partitions the datatype stays, and weft_fortran_finish() tells the request.
int weft_fortran_describe(const Call& call, StandIns*& made, const char* argument, const Section& section,
                          int partitions, std::int64_t count, int& datatype);
// Makes a contiguous copy.
int weft_fortran_copy(const Call& call, StandIns*& made, const Section& section, bool written, void*& copy);
int weft_fortran_refuse_section(const Call& call, const char* argument);

// Ends the stand-ins, now or else with the request, and writes back what has changed in the copies.
void weft_fortran_finish(StandIns* made, int request);
}

}  // namespace weft::fortran
#pragma GCC visibility pop
