// What a program can ask of one datatype, and cache on it.
#include "api/mpi/datatype/types.hpp"

#include <algorithm>

#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

// No data lies this low, so a null buffer is MPI_BOTTOM only for a type that starts above it.
constexpr std::int64_t lowest_address = 4096;

const Datatype& layout_of(MPI_Datatype datatype) { return *types.get(datatype).layout; }

template <class Bytes>
void return_extent(MPI_Datatype datatype, Bytes* lb, Bytes* extent) {
  at("lb", lb) = layout_of(datatype).lower_bound();
  at("extent", extent) = layout_of(datatype).extent();
}

template <class Bytes>
void return_true_extent(MPI_Datatype datatype, Bytes* true_lb, Bytes* true_extent) {
  at("true_lb", true_lb) = layout_of(datatype).true_bounds().low;
  at("true_extent", true_extent) = layout_of(datatype).true_bounds().width();
}

// The calls without large counts cannot describe a type that was made with them.
enum class Form { int_counts, large_counts };

const Recipe& recipe_of(MPI_Datatype datatype, Form form) {
  static const Recipe named(MPI_COMBINER_NAMED);
  const Recipe* recipe = types.get(datatype).recipe.get();
  if (recipe && form == Form::int_counts && !recipe->large_counts.empty())
    fail(MPI_ERR_TYPE, "datatype was made by a large-count constructor, so use the _c form of this call");
  return recipe ? *recipe : named;
}

template <class Count>
const Recipe& return_envelope(MPI_Datatype datatype, Form form, Count* num_integers, Count* num_addresses,
                              Count* num_datatypes, int* combiner) {
  const Recipe& recipe = recipe_of(datatype, form);
  at("num_integers", num_integers) = count_or_undefined<Count>(recipe.integers.size());
  at("num_addresses", num_addresses) = recipe.addresses.size();
  at("num_datatypes", num_datatypes) = recipe.types.size();
  at("combiner", combiner) = recipe.combiner;
  return recipe;
}

template <class T>
struct ContentsArray {
  void check(const char* name, const char* room_name, std::size_t needed) const {
    check_range(MPI_ERR_ARG, room_name, room, needed);
    check_array(name, data, needed);
  }

  T* data = nullptr;
  MPI_Count room = 0;
};

void return_contents(MPI_Datatype datatype, Form form, ContentsArray<int> integers,
                     ContentsArray<MPI_Aint> addresses, ContentsArray<MPI_Count> large_counts,
                     ContentsArray<MPI_Datatype> datatypes) {
  const Recipe& recipe = recipe_of(datatype, form);
  if (recipe.combiner == MPI_COMBINER_NAMED)
    fail(MPI_ERR_TYPE, "datatype is %s, which is named and has no contents",
         types.get(datatype).name.c_str());
  integers.check("array_of_integers", "max_integers", recipe.integers.size());
  addresses.check("array_of_addresses", "max_addresses", recipe.addresses.size());
  large_counts.check("array_of_large_counts", "max_large_counts", recipe.large_counts.size());
  datatypes.check("array_of_datatypes", "max_datatypes", recipe.types.size());
  std::copy(recipe.integers.begin(), recipe.integers.end(), integers.data);
  std::copy(recipe.addresses.begin(), recipe.addresses.end(), addresses.data);
  std::copy(recipe.large_counts.begin(), recipe.large_counts.end(), large_counts.data);
  for (const Ref<const Type>& part : recipe.types) *datatypes.data++ = handle_for_part(*part);
}

}  // namespace

// Types may be nested to any depth, so the outermost destructor lets go of them all in a loop.
Recipe::~Recipe() {
  static std::vector<Ref<const Type>>* outermost = nullptr;
  if (types.empty()) return;
  if (outermost) {
    std::move(types.begin(), types.end(), std::back_inserter(*outermost));
    return;
  }
  for (outermost = &types; !types.empty();) {
    const Ref<const Type> last = std::move(types.back());
    types.pop_back();
  }
  outermost = nullptr;
}

void Type::commit() {
  committed = true;
  if (layout->is_contiguous(2) && layout->true_bounds().low == 0 && layout->size() <= UINT32_MAX)
    packed_item_bytes = layout->size();
}

MPI_Datatype add_type(const Ref<Type>& type) { return type->handle = types.add(type); }

MPI_Datatype handle_for_part(const Type& part) {
  if (part.predefined) return part.handle;
  const auto copy = make_ref<Type>(part.layout, part.recipe);
  copy->name = part.name;
  if (part.committed) copy->commit();
  return add_type(copy);
}

std::shared_ptr<void> lease_handle(Type& type) {
  if (!type.lease && !type.predefined && !type.freed)
    type.lease.reset(&type, [](const Type* leased) { types.remove(leased->handle); });
  return type.lease;
}

MPI_Count bytes_of_items(const char* count_name, MPI_Count count, std::size_t item_bytes) {
  check_count(count_name, count);
  MPI_Count bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes))
    fail_range(MPI_ERR_COUNT, count_name, count, 0, no_upper_bound / item_bytes);
  return bytes;
}

Buffer buffer_of_any_type(const void* data, MPI_Count count, MPI_Datatype datatype,
                          const BufferNames& names) {
  check_count(names.count, count);
  if (count == 0 && datatype == MPI_DATATYPE_NULL) return {};  // MPICH allows this, so programs do it
  const Datatype& layout = type_of(datatype, names.datatype);
  if (bytes_of_items(names.count, count, layout.size()) == 0) return Buffer::of(data, 0);
  if (data == MPI_IN_PLACE)
    fail(MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which is not allowed here", names.buffer);
  if (!data && layout.true_bounds().low < lowest_address)
    fail(MPI_ERR_BUFFER, "%s is NULL, but %s is %lld", names.buffer, names.count,
         static_cast<long long>(count));
  return layout.buffer(data, count);
}

WEFT_MPI(Type_commit, MPI_Datatype* datatype) {
  return guarded([&] { types.get(at("datatype", datatype)).commit(); });
}

WEFT_MPI(Type_dup, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded([&] {
    const Type& original = types.get(oldtype, "oldtype");
    at("newtype", newtype) = MPI_DATATYPE_NULL;
    const auto recipe = make_ref<Recipe>(MPI_COMBINER_DUP);
    recipe->types.emplace_back(&original);
    const auto copy = make_ref<Type>(original.layout, recipe);
    if (original.committed) copy->commit();
    add_type(copy);
    try {
      original.attributes.copy_to(bits_of(oldtype), copy->attributes, bits_of(copy->handle));
    } catch (...) {
      types.remove(copy->handle);
      throw;
    }
    *newtype = copy->handle;
  });
}

WEFT_MPI(Type_free, MPI_Datatype* datatype) {
  return guarded([&] {
    Type& type = types.get(at("datatype", datatype));
    if (type.predefined) {
      fail(MPI_ERR_TYPE, "datatype is %s, which is predefined and cannot be freed",
           type.name.empty() ? "a Fortran kind" : type.name.c_str());
    }
    if (type.freed) fail(MPI_ERR_TYPE, "datatype has already been freed");
    type.attributes.clear(bits_of(type.handle));
    type.freed = true;
    *datatype = MPI_DATATYPE_NULL;
    const std::shared_ptr<void> programs_share = std::move(type.lease);
    if (!programs_share) types.remove(type.handle);
  });
}

WEFT_MPI_COUNTED(Type_size, (MPI_Datatype datatype, Count* size), {
  return guarded([&] { at("size", size) = count_or_undefined<Count>(layout_of(datatype).size()); });
})

WEFT_MPI(Type_size_x, MPI_Datatype datatype, MPI_Count* size) {
  return guarded([&] { at("size", size) = layout_of(datatype).size(); });
}

WEFT_MPI_COUNTED(Type_get_extent, (MPI_Datatype datatype, ByteCount* lb, ByteCount* extent),
                 { return guarded([&] { return_extent(datatype, lb, extent); }); })

WEFT_MPI(Type_get_extent_x, MPI_Datatype datatype, MPI_Count* lb, MPI_Count* extent) {
  return guarded([&] { return_extent(datatype, lb, extent); });
}

WEFT_MPI_COUNTED(Type_get_true_extent, (MPI_Datatype datatype, ByteCount* true_lb, ByteCount* true_extent),
                 { return guarded([&] { return_true_extent(datatype, true_lb, true_extent); }); })

WEFT_MPI(Type_get_true_extent_x, MPI_Datatype datatype, MPI_Count* true_lb, MPI_Count* true_extent) {
  return guarded([&] { return_true_extent(datatype, true_lb, true_extent); });
}

WEFT_MPI(Type_get_envelope, MPI_Datatype datatype, int* num_integers, int* num_addresses, int* num_datatypes,
         int* combiner) {
  return guarded([&] {
    return_envelope(datatype, Form::int_counts, num_integers, num_addresses, num_datatypes, combiner);
  });
}

WEFT_MPI(Type_get_envelope_c, MPI_Datatype datatype, MPI_Count* num_integers, MPI_Count* num_addresses,
         MPI_Count* num_large_counts, MPI_Count* num_datatypes, int* combiner) {
  return guarded([&] {
    const Recipe& recipe =
        return_envelope(datatype, Form::large_counts, num_integers, num_addresses, num_datatypes, combiner);
    at("num_large_counts", num_large_counts) = recipe.large_counts.size();
  });
}

WEFT_MPI(Type_get_contents, MPI_Datatype datatype, int max_integers, int max_addresses, int max_datatypes,
         int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[]) {
  return guarded([&] {
    return_contents(datatype, Form::int_counts, {integers, max_integers}, {addresses, max_addresses}, {},
                    {datatypes, max_datatypes});
  });
}

WEFT_MPI(Type_get_contents_c, MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
         MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
         MPI_Count counts[], MPI_Datatype datatypes[]) {
  return guarded([&] {
    return_contents(datatype, Form::large_counts, {integers, max_integers}, {addresses, max_addresses},
                    {counts, max_large_counts}, {datatypes, max_datatypes});
  });
}

WEFT_MPI(Type_set_name, MPI_Datatype datatype, const char* type_name) {
  return guarded([&] { types.get(datatype).name = object_name("type_name", type_name); });
}

WEFT_MPI(Type_get_name, MPI_Datatype datatype, char* type_name, int* resultlen) {
  return guarded([&] {
    const std::string name = datatype == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL" : types.get(datatype).name;
    at("resultlen", resultlen) = copy_text("type_name", type_name, MPI_MAX_OBJECT_NAME, name);
  });
}

WEFT_MPI(Type_create_keyval, MPI_Type_copy_attr_function* copy_fn, MPI_Type_delete_attr_function* delete_fn,
         int* keyval, void* extra_state) {
  return guarded([&] { create_keyval(KeyvalKind::type, copy_fn, delete_fn, keyval, extra_state); });
}

WEFT_MPI(Type_free_keyval, int* keyval) {
  return guarded([&] { free_keyval(KeyvalKind::type, keyval); });
}

WEFT_MPI(Type_set_attr, MPI_Datatype datatype, int keyval, void* attribute_val) {
  return guarded([&] { types.get(datatype).attributes.set(bits_of(datatype), keyval, attribute_val); });
}

WEFT_MPI(Type_get_attr, MPI_Datatype datatype, int keyval, void* attribute_val, int* flag) {
  return guarded([&] { types.get(datatype).attributes.get(keyval, attribute_val, flag); });
}

WEFT_MPI(Type_delete_attr, MPI_Datatype datatype, int keyval) {
  return guarded([&] { types.get(datatype).attributes.remove(bits_of(datatype), keyval); });
}

}  // namespace weft::mpi
