// Datatypes and operations, as the other chapters see them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "api/mpi/comm/attributes.hpp"
#include "api/mpi/foreign.hpp"
#include "datatype/datatype.hpp"
#include "datatype/reduction.hpp"

namespace weft::mpi {

// A number of bytes, in the two forms of a call that WEFT_MPI_COUNTED defines.
namespace int_counts {
using ByteCount = MPI_Aint;
}
namespace large_counts {
using ByteCount = MPI_Count;
}

struct Type;

// A constructor's arguments, as MPI_Type_get_contents gives them back.
struct Recipe : Counted {
  explicit Recipe(int combiner) : combiner(combiner) {}
  ~Recipe();

  int combiner;
  std::vector<int> integers;
  std::vector<MPI_Aint> addresses;
  std::vector<MPI_Count> large_counts;
  std::vector<Ref<const Type>> types;
};

// What an MPI_Datatype stands for. An operation in flight holds the layout, which outlives MPI_Type_free.
struct Type : Counted {
  Type(Ref<const Datatype> layout, Ref<const Recipe> recipe)
      : layout(std::move(layout)), recipe(std::move(recipe)) {}

  void commit();

  std::uint32_t packed_item_bytes = 0;  // set if it is committed and any number of items is a plain array
  bool committed = false;
  bool predefined = false;  // named, or one of the Fortran kinds
  Ref<const Datatype> layout;
  Ref<const Recipe> recipe;  // null for a named one
  MPI_Datatype handle = MPI_DATATYPE_NULL;
  // A user operation is passed the handle, so one that has had the type shares the handle with the program.
  std::shared_ptr<void> lease;
  bool freed = false;
  std::string name;
  Attributes attributes{KeyvalKind::type};
};

inline constinit HandleTable<Type, MPI_Datatype> types{
    {MPI_ERR_TYPE, "datatype", "datatype", "MPI_DATATYPE_NULL"}};

inline constinit TypeRules type_rules;

MPI_Datatype add_type(const Ref<Type>& type);
// For a call that gives a type back. The program frees a derived one, so that is a new object.
MPI_Datatype handle_for_part(const Type& part);
// Keeps the handle valid for a function of the program's that will be passed it, even if it is freed.
std::shared_ptr<void> lease_handle(Type& type);
// The layout that `type` would have if each predefined type in it had the one that `substitute` gives.
Ref<const Datatype> rebuild_layout(const Type& type,
                                   const std::function<Ref<const Datatype>(const Type&)>& substitute);

// A type that data is moved with, which must be committed. `argument` names it in errors.
inline const Datatype& type_of(MPI_Datatype datatype, const char* argument = "datatype") {
  const Type& type = types.get(datatype, argument);
  if (!type.committed) [[unlikely]]
    fail(MPI_ERR_TYPE, "%s has not been committed: call MPI_Type_commit first", argument);
  return *type.layout;
}

// What a call names the three arguments that describe its data.
struct BufferNames {
  const char* buffer;
  const char* count;
  const char* datatype;
};
inline constexpr BufferNames plain_names{"buf", "count", "datatype"};
inline constexpr BufferNames send_names{"sendbuf", "sendcount", "sendtype"};
inline constexpr BufferNames receive_names{"recvbuf", "recvcount", "recvtype"};

// The bytes of `count` items of that size, checked.
MPI_Count bytes_of_items(const char* count_name, MPI_Count count, std::size_t item_bytes);

Buffer buffer_of_any_type(const void* data, MPI_Count count, MPI_Datatype datatype, const BufferNames& names);

// Checks all three arguments. MPI_IN_PLACE is an error here, and so is null unless it works as MPI_BOTTOM. To
// use the result after the call has returned, hold Ref<const Datatype>(buffer.layout).
[[gnu::always_inline]] inline Buffer buffer_of(const void* data, MPI_Count count, MPI_Datatype datatype,
                                               const BufferNames& names = plain_names) {
  const Type* type = types.find(datatype);
  if (type && type->packed_item_bytes != 0 && static_cast<std::uint64_t>(count) <= INT_MAX && data &&
      data != MPI_IN_PLACE) [[likely]]
    return Buffer::of(data, static_cast<std::size_t>(count) * type->packed_item_bytes);
  return buffer_of_any_type(data, count, datatype, names);
}

// What an MPI_Op stands for.
struct Operator : Counted {
  Op predefined = Op::no_op;
  const char* name = nullptr;  // null for the program's own
  UserFunction user;
  bool commutative = true;
};

inline constinit HandleTable<Operator, MPI_Op> operators{{MPI_ERR_OP, "op", "operation", "MPI_OP_NULL"}};

MPI_Op add_operator(UserFunction user, bool commutative);

// For collectives: the program's operation on any committed type, or a predefined one on a type it allows.
// Where no data moves, these two let any operation pass with any type, as other libraries do for some.
Reduction reduction_of(MPI_Op op, MPI_Datatype datatype, bool moves_data = true);
// For accumulates: a predefined operation, MPI_REPLACE and MPI_NO_OP included, on a committed type whose
// values are all of one kind that it allows.
Op predefined_op_of(MPI_Op op, MPI_Datatype datatype, bool moves_data = true);

// For initialization: start_types() makes the predefined datatypes, and then the operations.
void start_types();
void start_operators();

}  // namespace weft::mpi
