// Reduction operations.
#include "api/mpi/datatype/types.hpp"
#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

template <class Count>
void call_user_function(const UserFunction& user, void* in, void* inout, std::size_t count) {
  auto length = static_cast<Count>(count);
  auto datatype = handle_from<MPI_Datatype>(user.type_handle);
  using Function = void(void*, void*, Count*, MPI_Datatype*);
  call_back(reinterpret_cast<Function*>(user.function), in, inout, &length, &datatype);
}

template <class Count>
void create_operator(void (*user_fn)(void*, void*, Count*, MPI_Datatype*), int commute, MPI_Op* op) {
  check_pointer("user_fn", user_fn);
  check_pointer("op", op);
  *op = add_operator({call_user_function<Count>, reinterpret_cast<void (*)()>(user_fn)}, commute);
}

[[noreturn, gnu::cold]] void fail_operands(const Operator& op, const Type& type) {
  const char* derived =
      type.layout->element() == Element::mixed ? "a datatype of mixed values" : "this datatype";
  fail(MPI_ERR_OP, "op is %s, which is not defined for %s", op.name,
       type.name.empty() ? derived : type.name.c_str());
}

bool is_predefined_or_its_duplicate(const Type* type) {
  while (!type->predefined && type->recipe->combiner == MPI_COMBINER_DUP) type = type->recipe->types[0].get();
  return type->predefined;
}

Reduction user_reduction(const Operator& op, Type& type) {
  UserFunction user = op.user;
  user.type_handle = bits_of(type.handle);
  user.type_lease = lease_handle(type);
  return {user, op.commutative, *type.layout};
}

void reduce_local(const void* inbuf, void* inoutbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op) {
  const Buffer in = buffer_of(inbuf, count, datatype, {"inbuf", "count", "datatype"});
  const Buffer inout = buffer_of(inoutbuf, count, datatype, {"inoutbuf", "count", "datatype"});
  const Reduction reduction = reduction_of(op, datatype, in.size != 0);
  if (in.size == 0) return;
  if (overlap(in, inout)) fail(MPI_ERR_BUFFER, "inbuf and inoutbuf overlap, but must lie apart");
  if (!in.layout) return reduction.apply(in.base, inout.base, in.size);

  const std::size_t piece_bytes = std::min(in.size, round_up(64 * KiB, reduction.unit_bytes()));
  std::vector<std::byte> packed(2 * piece_bytes);
  for (std::size_t done = 0; done < in.size; done += piece_bytes) {
    const Bytes left(packed.data(), std::min(piece_bytes, in.size - done));
    const Bytes right(packed.data() + piece_bytes, left.size());
    in.read(done, left);
    inout.read(done, right);
    reduction.apply(left.data(), right.data(), left.size());
    inout.write(done, right);
  }
}

}  // namespace

MPI_Op add_operator(UserFunction user, bool commutative) {
  const auto made = make_ref<Operator>();
  made->user = std::move(user);
  made->commutative = commutative;
  return operators.add(made);
}

void start_operators() {
  const auto add = [](MPI_Op handle, const char* name, Op op) {
    const auto made = make_ref<Operator>();
    made->predefined = op;
    made->name = name;
    made->commutative = op != Op::replace && op != Op::no_op;
    operators.add_predefined(handle, made);
  };
  add(MPI_SUM, "MPI_SUM", Op::sum);
  add(MPI_PROD, "MPI_PROD", Op::product);
  add(MPI_MIN, "MPI_MIN", Op::min);
  add(MPI_MAX, "MPI_MAX", Op::max);
  add(MPI_BAND, "MPI_BAND", Op::bit_and);
  add(MPI_BOR, "MPI_BOR", Op::bit_or);
  add(MPI_BXOR, "MPI_BXOR", Op::bit_xor);
  add(MPI_LAND, "MPI_LAND", Op::logical_and);
  add(MPI_LOR, "MPI_LOR", Op::logical_or);
  add(MPI_LXOR, "MPI_LXOR", Op::logical_xor);
  add(MPI_MINLOC, "MPI_MINLOC", Op::min_loc);
  add(MPI_MAXLOC, "MPI_MAXLOC", Op::max_loc);
  add(MPI_REPLACE, "MPI_REPLACE", Op::replace);
  add(MPI_NO_OP, "MPI_NO_OP", Op::no_op);
}

Reduction reduction_of(MPI_Op op, MPI_Datatype datatype, bool moves_data) {
  const Datatype& layout = type_of(datatype);
  const Operator& found = operators.get(op);
  Type& type = types.get(datatype);
  if (!found.name) return user_reduction(found, type);
  if (!found.commutative) fail(MPI_ERR_OP, "op is %s, which is only for one-sided accumulates", found.name);
  if (!moves_data) return {Op::bit_or, Element::byte};
  if (!is_predefined_or_its_duplicate(&type))
    fail(MPI_ERR_OP, "op is %s, but a derived datatype needs an operation from MPI_Op_create", found.name);
  const bool as_number = layout.element() == Element::byte && type_rules.bytes_are_numbers;
  const Element element = as_number ? Element::uint8 : layout.element();
  const Kernel kernel = find_kernel(found.predefined, element);
  if (!kernel) fail_operands(found, type);
  return {kernel, element};
}

Op predefined_op_of(MPI_Op op, MPI_Datatype datatype, bool moves_data) {
  const Datatype& layout = type_of(datatype);
  const Operator& found = operators.get(op);
  if (!found.name) fail(MPI_ERR_OP, "op comes from MPI_Op_create, but must be a predefined operation");
  if (!find_kernel(found.predefined, layout.element()) && layout.size() != 0 && moves_data)
    fail_operands(found, types.get(datatype));
  return found.predefined;
}

WEFT_MPI(Op_create, MPI_User_function* user_fn, int commute, MPI_Op* op) {
  return guarded([&] { create_operator(user_fn, commute, op); });
}

WEFT_MPI(Op_create_c, MPI_User_function_c* user_fn, int commute, MPI_Op* op) {
  return guarded([&] { create_operator(user_fn, commute, op); });
}

WEFT_MPI(Op_free, MPI_Op* op) {
  return guarded([&] {
    if (const char* name = operators.get(at("op", op)).name)
      fail(MPI_ERR_OP, "op is %s, which cannot be freed", name);
    operators.remove(std::exchange(*op, MPI_OP_NULL));
  });
}

WEFT_MPI(Op_commutative, MPI_Op op, int* commute) {
  return guarded([&] { at("commute", commute) = operators.get(op).commutative; });
}

WEFT_MPI_COUNTED(Reduce_local,
                 (const void* inbuf, void* inoutbuf, Count count, MPI_Datatype datatype, MPI_Op op),
                 { return guarded([&] { reduce_local(inbuf, inoutbuf, count, datatype, op); }); })

}  // namespace weft::mpi
