// C functions that call the program's Fortran ones, and the attribute values that pass between the two.
// `Integer` is MPI_Aint, or MPI_Fint in the calls of MPI-1.
#pragma once

#include <array>
#include <mutex>
#include <set>
#include <tuple>

#include "api/fortran/arguments.hpp"

namespace weft::fortran {

// What C has as the extra state: the program's functions, in the order of the call's arguments, and its
// state.
struct Callbacks {
  template <int which, class... Arguments>
  int call(Arguments... arguments) const {
    MPI_Fint ierror = MPI_SUCCESS;
    reinterpret_cast<void (*)(Arguments..., MPI_Fint*)>(functions[which])(arguments..., &ierror);
    return ierror;
  }
  bool operator<(const Callbacks& other) const {
    return std::tie(functions, state) < std::tie(other.functions, other.state);
  }

  std::array<void*, 3> functions;
  MPI_Aint state;
};

// Nothing tells when the last attribute of a key has gone, so equal keys share one record that stays.
inline void* lasting(const Callbacks& callbacks) {
  static std::mutex mutex;
  static auto* const records = new std::set<Callbacks>;
  const std::lock_guard held(mutex);
  return const_cast<Callbacks*>(&*records->insert(callbacks).first);
}

template <class Kind, class Integer>
int copy_attribute(typename Kind::Value owner, int key, void* state, void* value, void* copy, int* keep) {
  const auto& callbacks = *static_cast<const Callbacks*>(state);
  MPI_Fint number = Kind::fortran(owner);
  auto extra_state = static_cast<Integer>(callbacks.state);
  const auto original = static_cast<Integer>(weft_fortran_unbox(value));
  Integer value_in = original, value_out = 0;
  const int code = callbacks.call<0>(&number, &key, &extra_state, &value_in, &value_out, keep);
  // A pointer that C has set stays one.
  *static_cast<void**>(copy) = value_out == original ? value : weft_fortran_box(value_out);
  return code;
}

template <class Kind, class Integer>
int delete_attribute(typename Kind::Value owner, int key, void* value, void* state) {
  const auto& callbacks = *static_cast<const Callbacks*>(state);
  MPI_Fint number = Kind::fortran(owner);
  auto extra_state = static_cast<Integer>(callbacks.state);
  auto value_in = static_cast<Integer>(weft_fortran_unbox(value));
  return callbacks.call<1>(&number, &key, &value_in, &extra_state);
}

template <class Integer>
class AttributeResult {
 public:
  AttributeResult(Integer* value, int key, MPI_Fint* found) : value_(value), key_(key), found_(found) {
    *found = false;
  }
  ~AttributeResult() {
    if (*found_) *value_ = static_cast<Integer>(fortran_value());
  }
  operator void*() { return &pointer_; }

 private:
  MPI_Aint fortran_value() const {
    if (key_ == MPI_WIN_SIZE) return *static_cast<MPI_Aint*>(pointer_);
    for (const int key :
         {MPI_TAG_UB, MPI_IO, MPI_HOST, MPI_WTIME_IS_GLOBAL, MPI_APPNUM, MPI_LASTUSEDCODE, MPI_UNIVERSE_SIZE,
          MPIX_FT, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR, MPI_WIN_MODEL}) {
      if (key == key_) return *static_cast<int*>(pointer_);
    }
    return weft_fortran_unbox(pointer_);
  }

  Integer* value_;
  int key_;
  MPI_Fint* found_;
  void* pointer_ = nullptr;
};

// The standard passes a request's state by value, and its variable may be gone. Yet programs count on a
// callback changing that variable, so a change goes there too if it still holds the old value.
struct RequestCallbacks {
  template <int which, class... Arguments>
  int call(Arguments... arguments) {
    const MPI_Aint before = callbacks.state;
    const int code = callbacks.call<which>(&callbacks.state, arguments...);
    if (callbacks.state != before && *variable == before) *variable = callbacks.state;
    return code;
  }

  Callbacks callbacks;
  MPI_Aint* variable;
};

inline int query_request(void* state, MPI_Status* status) {
  return static_cast<RequestCallbacks*>(state)->call<0>(status);
}
inline int free_request(void* state) {
  return std::unique_ptr<RequestCallbacks>(static_cast<RequestCallbacks*>(state))->call<1>();
}
inline int cancel_request(void* state, int complete) {
  return static_cast<RequestCallbacks*>(state)->call<2>(&complete);
}

template <int which, class Count>
int convert_data(void* userbuf, MPI_Datatype datatype, Count count, void* filebuf, MPI_Offset position,
                 void* state) {
  Callbacks callbacks = *static_cast<const Callbacks*>(state);
  MPI_Fint number = Type::fortran(datatype);
  return callbacks.call<which>(userbuf, &number, &count, filebuf, &position, &callbacks.state);
}

inline int extent_in_file(MPI_Datatype datatype, MPI_Aint* extent, void* state) {
  Callbacks callbacks = *static_cast<const Callbacks*>(state);
  MPI_Fint number = Type::fortran(datatype);
  return callbacks.call<2>(&number, extent, &callbacks.state);
}

// An operation or an error handler takes all by address in C too, and a handle begins with its Fortran
// number.
template <class Function>
Function* as_c_function(void* function) {
  static_assert(std::endian::native == std::endian::little);
  return reinterpret_cast<Function*>(function);
}

}  // namespace weft::fortran
