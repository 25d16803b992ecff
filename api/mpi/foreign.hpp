// What the layers for other libraries' ABIs, in api/abi/, need of the library beyond MPI's own functions.
#pragma once

#include <mpi.h>

#include <cstdint>

#include "datatype/bounds_rule.hpp"

// Those libraries' own datatypes, on numbers that the standard ABI leaves free.
#define MPI_LB ((MPI_Datatype)0x3f0)
#define MPI_UB ((MPI_Datatype)0x3f1)
#define MPI_2COMPLEX ((MPI_Datatype)0x3f2)
#define MPI_2DOUBLE_COMPLEX ((MPI_Datatype)0x3f3)
#define MPIX_BFLOAT16 ((MPI_Datatype)0x3f4)
#define MPIX_C_FLOAT16 ((MPI_Datatype)0x3f5)
#define MPIX_C_SHORT_FLOAT_COMPLEX ((MPI_Datatype)0x3f6)
#define MPIX_CXX_SHORT_FLOAT_COMPLEX ((MPI_Datatype)0x3f7)

namespace weft::mpi {

// What cannot be had by converting arguments.
struct TypeRules {
  BoundsRule of_mixed_structs = BoundsRule::values;
  BoundsRule of_others = BoundsRule::values;
  int default_darg = MPI_DISTRIBUTE_DFLT_DARG;  // the standard ABI's is a valid block length in the others
  bool bytes_are_numbers = false;               // for reductions
};

enum class ScopeKind : std::uint8_t;

// A function of the program's, with what it is to be passed. `release` may be null.
template <class Function>
struct Closure {
  Function* call;
  void* state;
  void (*release)(void* state);
};
using OpClosure = Closure<void(void* state, void* in, void* inout, MPI_Count count, MPI_Datatype datatype)>;
using ErrorClosure = Closure<void(void* state, std::uintptr_t handle, int& code)>;

// How many entries the send and the receive arrays of a collective have.
struct ArrayLengths {
  int send = 0;
  int receive = 0;
};

#pragma GCC visibility push(default)
extern "C" {
// These two come before any other call.
void weft_narrow_handles();
void weft_follow_type_rules(const TypeRules* rules);

// For errors, `call` is the PMPI_ name here, and the plain name in weft_refuse().
int weft_create_op(OpClosure function, int commute, MPI_Op* op, const char* call);
int weft_create_errhandler(ScopeKind kind, ErrorClosure function, MPI_Errhandler* handler, const char* call);
// Raises MPI_ERR_UNSUPPORTED_OPERATION.
int weft_refuse(MPI_Comm comm, const char* call);
// The class of a code that a call has returned, and any other number as it is.
int weft_class_of_code(int code);
// Both are 0 where the call itself will fail.
ArrayLengths weft_array_lengths(MPI_Comm comm, bool of_neighbours);
}
#pragma GCC visibility pop

}  // namespace weft::mpi
