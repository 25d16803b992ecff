// What converting the arguments of a function cannot do.
#pragma once

#include "api/abi/layer.hpp"

// One of MPI_COMM_DUP_FN and its like.
#define WEFT_PREDEFINED_CALLBACK(name, function)                                                            \
  extern "C" [[gnu::visibility("default")]] int name(Handle, int, void*, void* in, void** out, int* keep) { \
    return function(in, out, keep);                                                                         \
  }

namespace weft::abi {

inline int copy_value(void* in, void** out, int* keep) { return *out = in, *keep = true, MPI_SUCCESS; }
inline int copy_nothing(void*, void**, int* keep) { return *keep = false, MPI_SUCCESS; }
inline int do_nothing(void*, void**, int*) { return MPI_SUCCESS; }

int copy_status(const Status* from, Status* to);
bool is_root(int root, MPI_Comm comm);

namespace special {

// The entry points call these in place of Weft's own, with converted arguments but the program's callbacks.
// clang-format off
#define WEFT_SPECIAL_FUNCTIONS(X)                                                                          \
  X(MPI_Abi_get_version) X(MPI_Get_library_version) X(MPI_Comm_split_type) X(MPI_Type_get_contents)        \
  X(MPI_Type_get_contents_c) X(MPI_Comm_spawn) X(MPI_Comm_spawn_multiple)                                  \
  X(MPI_Attr_get) X(MPI_Comm_get_attr) X(MPI_Win_get_attr)                                                 \
  X(MPI_Keyval_create) X(MPI_Comm_create_keyval) X(MPI_Type_create_keyval) X(MPI_Win_create_keyval)        \
  X(MPI_Errhandler_create) X(MPI_Comm_create_errhandler) X(MPI_File_create_errhandler)                     \
  X(MPI_Session_create_errhandler) X(MPI_Win_create_errhandler) X(MPI_Op_create) X(MPI_Op_create_c)        \
  X(MPI_Grequest_start) X(MPI_Register_datarep) X(MPI_Register_datarep_c)
// clang-format on
#define WEFT_DECLARE_SPECIAL(name) decltype(::P##name) name;
WEFT_SPECIAL_FUNCTIONS(WEFT_DECLARE_SPECIAL)

}  // namespace special
}  // namespace weft::abi
