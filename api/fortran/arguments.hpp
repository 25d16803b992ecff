// Fortran's arguments as C wants them, for the generated entry points of any ABI. Those that are results are
// temporaries of the call's expression, and give Fortran its values as they end.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "api/fortran/support.hpp"

// Open MPI's ABI has no automatic buffer, and MPICH's no key for recovery.
#ifndef MPI_BUFFER_AUTOMATIC
#define MPI_BUFFER_AUTOMATIC nullptr
#endif
#ifndef MPIX_FT
#define MPIX_FT MPI_TAG_UB
#endif

namespace weft::fortran {

// The length of a CHARACTER argument follows all the others. Older compilers pass only 32 bits of it.
using Length = unsigned;

// What the generator defines for each ABI.
enum class Sentinel {
  bottom,
  in_place,
  buffer_automatic,
  status_ignore,
  errcodes_ignore,
  unweighted,
  weights_empty,
  argv_null,
  argvs_null,
  conversion_fn_null
};
inline bool is(Sentinel sentinel, const void* address);
void* automatic_buffer();
int own_comm(MPI_Fint comm);  // Weft's number for the handle
int own_datatype(MPI_Fint datatype);
inline int c_keyval(MPI_Fint keyval);
extern const bool handles_are_numbers;

#define WEFT_HANDLE_KIND(Kind, Type, null_handle)                                               \
  struct Kind {                                                                                 \
    using Value = Type;                                                                         \
    static Value null() { return null_handle; }                                                 \
    static Value c(MPI_Fint number) {                                                           \
      const auto bits = static_cast<std::uintptr_t>(static_cast<unsigned>(number));             \
      return is_number<Value>() ? (Value)bits : PMPI_##Kind##_f2c(number);                      \
    }                                                                                           \
    static MPI_Fint fortran(Value handle) {                                                     \
      return is_number<Value>() ? (MPI_Fint)(std::uintptr_t)handle : PMPI_##Kind##_c2f(handle); \
    }                                                                                           \
  };
template <class Handle>
bool is_number() {
  return std::is_integral_v<Handle> || handles_are_numbers;
}
WEFT_HANDLE_KIND(Comm, MPI_Comm, MPI_COMM_NULL)
WEFT_HANDLE_KIND(Errhandler, MPI_Errhandler, MPI_ERRHANDLER_NULL)
WEFT_HANDLE_KIND(File, MPI_File, MPI_FILE_NULL)
WEFT_HANDLE_KIND(Group, MPI_Group, MPI_GROUP_NULL)
WEFT_HANDLE_KIND(Info, MPI_Info, MPI_INFO_NULL)
WEFT_HANDLE_KIND(Message, MPI_Message, MPI_MESSAGE_NULL)
WEFT_HANDLE_KIND(Op, MPI_Op, MPI_OP_NULL)
WEFT_HANDLE_KIND(Request, MPI_Request, MPI_REQUEST_NULL)
WEFT_HANDLE_KIND(Session, MPI_Session, MPI_SESSION_NULL)
WEFT_HANDLE_KIND(Type, MPI_Datatype, MPI_DATATYPE_NULL)
WEFT_HANDLE_KIND(Win, MPI_Win, MPI_WIN_NULL)

// MPI-1 keeps an address in a default INTEGER, where only differences survive.
struct OldAint {
  using Value = MPI_Aint;
  static Value null() { return 0; }
  static Value c(MPI_Fint number) { return number; }
  static MPI_Fint fortran(Value value) { return static_cast<MPI_Fint>(value); }
};

enum Direction { in, out, inout };

template <class Kind, Direction direction>
class Converted {
 public:
  explicit Converted(MPI_Fint* number)
      : number_(number), value_(direction == out ? Kind::null() : Kind::c(*number)) {}
  ~Converted() {
    const MPI_Fint now = Kind::fortran(value_);
    if (direction == out || now != *number_) *number_ = now;  // MPI_Cancel may be given a constant
  }
  operator typename Kind::Value *() { return &value_; }

 private:
  MPI_Fint* number_;
  typename Kind::Value value_;
};

template <class Kind, Direction direction>
class ConvertedArray {
 public:
  using Value = typename Kind::Value;

  [[gnu::noinline]] ConvertedArray(MPI_Fint* numbers, MPI_Count count) : numbers_(numbers), count_(count) {
    if (count > std::ssize(few_)) many_.reset(values_ = new Value[count]);
    for (MPI_Count i = 0; i < count; ++i) values_[i] = direction == out ? Kind::null() : Kind::c(numbers[i]);
  }
  [[gnu::noinline]] ~ConvertedArray() {
    for (MPI_Count i = 0; direction != in && i < count_; ++i) numbers_[i] = Kind::fortran(values_[i]);
  }
  operator Value*() { return values_; }

 private:
  MPI_Fint* numbers_;
  MPI_Count count_;
  Value few_[64];
  Value* values_ = few_;
  std::unique_ptr<Value[]> many_;
};

// Places in an array of requests, of which the call sets `count`, or MPI_UNDEFINED.
class Indices {
 public:
  Indices(MPI_Fint* indices, MPI_Fint* count) : indices_(indices), count_(count) { *count = MPI_UNDEFINED; }
  explicit Indices(MPI_Fint* index) : indices_(index) { *index = MPI_UNDEFINED; }
  ~Indices() {
    std::for_each_n(indices_, std::max(count_ ? *count_ : *indices_ >= 0, 0), [](int& index) { ++index; });
  }
  operator int*() { return indices_; }

 private:
  MPI_Fint* indices_;
  MPI_Fint* count_ = nullptr;
};

[[gnu::noinline]] inline void* c_buffer(void* address) {
  if (is(Sentinel::in_place, address)) return MPI_IN_PLACE;
  if (is(Sentinel::bottom, address)) return MPI_BOTTOM;
  return is(Sentinel::buffer_automatic, address) ? MPI_BUFFER_AUTOMATIC : address;
}

// A status has one layout in all the languages of an ABI.
[[gnu::noinline]] inline MPI_Status* c_status(void* status) {
  return is(Sentinel::status_ignore, status) ? MPI_STATUS_IGNORE : static_cast<MPI_Status*>(status);
}

inline int* c_errcodes(int* codes) {
  return is(Sentinel::errcodes_ignore, codes) ? MPI_ERRCODES_IGNORE : codes;
}

inline int* c_weights(int* weights) {
  if (is(Sentinel::unweighted, weights)) return MPI_UNWEIGHTED;
  return is(Sentinel::weights_empty, weights) ? MPI_WEIGHTS_EMPTY : weights;
}

// The address of a buffer that is detached. Only mpi_f08 has a place for it.
class Detached {
 public:
  explicit Detached(void** place = nullptr) : place_(place) {}
  ~Detached() {
    if (place_) *place_ = address_ == MPI_BUFFER_AUTOMATIC ? automatic_buffer() : address_;
  }
  operator void*() { return &address_; }

 private:
  void** place_;
  void* address_ = nullptr;
};

inline int comm_number(const MPI_Fint* comm, CommNumber which) {
  return weft_fortran_comm_number(own_comm(*comm), which);
}

}  // namespace weft::fortran
