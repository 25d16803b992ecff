// The constructors of derived datatypes.
#include <optional>
#include <unordered_map>

#include "api/mpi/datatype/types.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/numbers.hpp"
#include "datatype/checked.hpp"

namespace weft::mpi {
namespace {

// A type being made. Its recipe keeps the arguments in order, each in the list for its C type.
class Draft {
 public:
  Draft(int combiner, bool large_form, MPI_Datatype* newtype)
      : recipe_(make_ref<Recipe>(combiner)), large_form_(large_form), newtype_(at("newtype", newtype)) {}

  void record(const char* name, const Numbers& numbers, MPI_Count length = 1) {
    if (numbers.is_array()) check_array(name, numbers.array(), length);
    if (!numbers.wide()) return append(recipe_->integers, numbers, length);
    append(large_form_ ? recipe_->large_counts : recipe_->addresses, numbers, length);
  }
  MPI_Count record_count(const char* name, const Numbers& count) {
    check_count(name, count[0]);
    record(name, count);
    return count[0];
  }
  const Datatype& record_type(MPI_Datatype datatype, const char* name = "oldtype") {
    return *recipe_->types.emplace_back(&types.get(datatype, name))->layout;
  }

  void expect_types(std::size_t count) { recipe_->types.reserve(count); }

  void finish(Ref<const Datatype> layout) { newtype_ = add_type(make_ref<Type>(std::move(layout), recipe_)); }

 private:
  template <class T>
  static void append(std::vector<T>& list, const Numbers& numbers, MPI_Count length) {
    const std::size_t added = numbers.is_array() ? length : 1;
    // Enough for the arguments that may follow: one more array, or a few numbers.
    if (list.size() + added > list.capacity()) list.reserve(list.size() + 2 * added + 4);
    if (!numbers.is_array()) return list.push_back(numbers[0]);
    const auto* first = static_cast<const T*>(numbers.array());
    list.insert(list.end(), first, first + added);
  }

  Ref<Recipe> recipe_;
  bool large_form_;
  MPI_Datatype& newtype_;
};

void make_contiguous(Numbers count, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  Draft draft(MPI_COMBINER_CONTIGUOUS, count.wide(), newtype);
  draft.record_count("count", count);
  draft.finish(Datatype::contiguous(draft.record_type(oldtype), count[0], type_rules.of_others));
}

void make_vector(int combiner, Numbers count, Numbers blocklength, Numbers stride, MPI_Datatype oldtype,
                 MPI_Datatype* newtype) {
  Draft draft(combiner, count.wide(), newtype);
  draft.record_count("count", count);
  check_range(MPI_ERR_ARG, "blocklength", blocklength[0], 0);
  draft.record("blocklength", blocklength);
  draft.record("stride", stride);
  const Datatype& item = draft.record_type(oldtype);
  const std::int64_t unit = combiner == MPI_COMBINER_VECTOR ? item.extent() : 1;
  const MPI_Count blocks = blocklength[0] == 0 ? 0 : count[0];
  const std::int64_t stride_bytes = blocks > 1 ? checked.multiply(stride[0], unit) : 0;
  if (blocklength[0] == 1)
    return draft.finish(Datatype::strided(item, blocks, stride_bytes, type_rules.of_others));
  DatatypeBuilder builder(type_rules.of_others);
  builder.add(item, 0, blocklength[0]);
  builder.repeat(blocks, stride_bytes);
  draft.finish(builder.finish());
}

// The indexed forms have one old type; a struct has one for each block.
void make_blocks(int combiner, Numbers count, Numbers lengths, Numbers displacements,
                 const MPI_Datatype* oldtypes, MPI_Datatype* newtype) {
  Draft draft(combiner, count.wide(), newtype);
  const MPI_Count blocks = draft.record_count("count", count);
  if (!lengths.is_array()) check_range(MPI_ERR_ARG, "blocklength", lengths[0], 0);
  draft.record("array_of_blocklengths", lengths, blocks);
  draft.record("array_of_displacements", displacements, blocks);
  check_array("array_of_types", oldtypes, blocks);
  const Datatype* only = combiner == MPI_COMBINER_STRUCT ? nullptr : &draft.record_type(*oldtypes);
  const bool in_items = combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
  // MPICH pads no struct whose members are all of one type. Its markers set the bounds of their own struct
  // alone, and the last of each kind counts.
  const auto is_marker = [&](MPI_Datatype type) {
    return type_rules.of_others == BoundsRule::pieces && (type == MPI_LB || type == MPI_UB);
  };
  const std::span members(oldtypes, only ? 0 : blocks);
  const auto first = std::ranges::find_if_not(members, is_marker);
  const bool is_mixed =
      std::any_of(first, members.end(), [&](auto type) { return type != *first && !is_marker(type); });
  DatatypeBuilder builder(is_mixed ? type_rules.of_mixed_structs : type_rules.of_others);
  builder.expect(blocks);
  if (!only) draft.expect_types(blocks);
  std::optional<MPI_Count> low, high;
  for (MPI_Count i = 0; i < blocks; ++i) {
    const Datatype& item = only ? *only : draft.record_type(oldtypes[i], "an entry of array_of_types");
    check_range(MPI_ERR_ARG, "an entry of array_of_blocklengths", lengths[i], 0);
    if (!only && is_marker(oldtypes[i])) {
      (oldtypes[i] == MPI_LB ? low : high) = displacements[i];
    } else if (lengths[i] != 0) {
      builder.add(item, checked.multiply(displacements[i], in_items ? item.extent() : 1), lengths[i]);
    }
  }
  const Ref<const Datatype> made = builder.finish();
  if (!low && !high) return draft.finish(made);
  const MPI_Count from = low.value_or(made->lower_bound());
  const MPI_Count to = high.value_or(made->lower_bound() + made->extent());
  draft.finish(Datatype::resized(*made, from, checked.add(to, checked.multiply(from, -1))));
}

// What is taken along one dimension of an array: a block of `length` from `first`, and again every `period`,
// as far as the dimension reaches.
struct Selection {
  MPI_Count size;
  MPI_Count first;
  MPI_Count length;
  MPI_Count period;
};

Ref<const Datatype> select_along(const Datatype& item, const Selection& part) {
  const auto bytes = [&](MPI_Count items) { return checked.multiply(items, item.extent()); };
  DatatypeBuilder builder;
  if (part.period >= part.size - part.first) {
    if (part.first < part.size)
      builder.add(item, bytes(part.first), std::min(part.size - part.first, part.length));
  } else {
    const Ref<const Datatype> block = Datatype::contiguous(item, std::min(part.length, part.size));
    const MPI_Count earlier = (part.size - part.first - 1) / part.period;
    const MPI_Count last = part.first + earlier * part.period;
    const bool last_is_whole = part.size - last >= part.length;
    builder.add(*block, bytes(part.first), earlier + last_is_whole, earlier > 0 ? bytes(part.period) : 0);
    if (!last_is_whole) builder.add(item, bytes(last), part.size - last);
  }
  return builder.finish_within({0, bytes(part.size)});
}

// Puts the dimension that varies fastest first.
void apply_order(Draft& draft, std::vector<Selection>& dimensions, int order) {
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
    fail(MPI_ERR_ARG, "order is %d, but must be MPI_ORDER_C or MPI_ORDER_FORTRAN", order);
  draft.record("order", order);
  if (order == MPI_ORDER_C) std::reverse(dimensions.begin(), dimensions.end());
}

// With one block along each dimension, few of them need a type of their own.
Ref<const Datatype> select_box(const Datatype& item, std::span<const Selection> dimensions) {
  std::int64_t offset = 0;
  std::int64_t stride = item.extent();
  for (const Selection& dimension : dimensions) {
    offset = checked.add(offset, checked.multiply(dimension.first, stride));
    stride = checked.multiply(stride, dimension.size);
  }
  DatatypeBuilder builder;
  builder.add(item, offset, dimensions[0].length);
  stride = item.extent() * dimensions[0].size;
  for (const Selection& dimension : dimensions.subspan(1)) {
    if (dimension.length != 1) builder.repeat(dimension.length, stride);
    stride *= dimension.size;
  }
  return builder.finish_within({0, stride});
}

void make_subarray(int ndims, Numbers sizes, Numbers subsizes, Numbers starts, int order,
                   MPI_Datatype oldtype, MPI_Datatype* newtype) {
  Draft draft(MPI_COMBINER_SUBARRAY, sizes.wide(), newtype);
  check_range(MPI_ERR_DIMS, "ndims", ndims, 1);
  draft.record("ndims", ndims);
  draft.record("array_of_sizes", sizes, ndims);
  draft.record("array_of_subsizes", subsizes, ndims);
  draft.record("array_of_starts", starts, ndims);
  std::vector<Selection> dimensions;
  dimensions.reserve(ndims);
  for (int i = 0; i < ndims; ++i) {
    check_range(MPI_ERR_ARG, "an entry of array_of_sizes", sizes[i], 0);
    check_range(MPI_ERR_ARG, "an entry of array_of_subsizes", subsizes[i], 0, sizes[i]);
    check_range(MPI_ERR_ARG, "an entry of array_of_starts", starts[i], 0, sizes[i] - subsizes[i]);
    dimensions.push_back({sizes[i], starts[i], subsizes[i], sizes[i]});
  }
  apply_order(draft, dimensions, order);
  draft.finish(select_box(draft.record_type(oldtype), dimensions));
}

MPI_Count distributed_block_length(MPI_Count size, int distribution, int argument, int processes) {
  if (distribution == MPI_DISTRIBUTE_NONE) return std::max<MPI_Count>(size, 1);
  if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC)
    fail(MPI_ERR_ARG, "an entry of array_of_distribs is %d, but must be an MPI_DISTRIBUTE_ constant",
         distribution);
  const MPI_Count least = distribution == MPI_DISTRIBUTE_BLOCK && size > 0 ? (size - 1) / processes + 1 : 1;
  if (argument == type_rules.default_darg) return least;
  check_range(MPI_ERR_ARG, "an entry of array_of_dargs", argument, least);
  return argument;
}

void make_darray(int size, int rank, int ndims, Numbers gsizes, const int* distribs, const int* dargs,
                 const int* psizes, int order, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  Draft draft(MPI_COMBINER_DARRAY, gsizes.wide(), newtype);
  check_range(MPI_ERR_ARG, "size", size, 1);
  check_rank("rank", rank, size);
  check_range(MPI_ERR_DIMS, "ndims", ndims, 1);
  const int scalars[] = {size, rank, ndims};
  draft.record("size", scalars, std::size(scalars));
  draft.record("array_of_gsizes", gsizes, ndims);
  draft.record("array_of_distribs", distribs, ndims);
  draft.record("array_of_dargs", dargs, ndims);
  draft.record("array_of_psizes", psizes, ndims);
  // The grid of processes is row-major, whatever the order of the array.
  std::vector<Selection> dimensions;
  for (int i = 0, later = size; i < ndims; ++i) {
    check_range(MPI_ERR_ARG, "an entry of array_of_gsizes", gsizes[i], 0);
    check_range(MPI_ERR_ARG, "an entry of array_of_psizes", psizes[i], 1);
    if (later % psizes[i] != 0 || (i == ndims - 1 && later != psizes[i]))
      fail(MPI_ERR_ARG, "size is %d, but must be the product of array_of_psizes", size);
    later /= psizes[i];
    const MPI_Count length = distributed_block_length(gsizes[i], distribs[i], dargs[i], psizes[i]);
    const MPI_Count period = checked.multiply(length, psizes[i]);
    dimensions.push_back({gsizes[i], rank / later % psizes[i] * length, length, period});
  }
  apply_order(draft, dimensions, order);
  Ref<const Datatype> layout = &draft.record_type(oldtype);
  for (const Selection& dimension : dimensions) layout = select_along(*layout, dimension);
  draft.finish(layout);
}

void make_resized(bool large_form, MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent,
                  MPI_Datatype* newtype) {
  Draft draft(MPI_COMBINER_RESIZED, large_form, newtype);
  draft.record("lb", lb);
  draft.record("extent", extent);
  draft.finish(Datatype::resized(draft.record_type(oldtype), lb, extent));
}

// Calls the recipe's constructor again, on other old types.
void follow_recipe(const Recipe& recipe, const MPI_Datatype* old, MPI_Datatype* made) {
  const bool large = !recipe.large_counts.empty();
  const int* integers = recipe.integers.data();
  const MPI_Aint* addresses = recipe.addresses.data();
  const MPI_Count* large_counts = recipe.large_counts.data();
  const auto next = [](auto*& list, MPI_Count n) { return std::exchange(list, list + n); };
  const auto counts = [&](MPI_Count n) { return large ? Numbers(next(large_counts, n)) : next(integers, n); };
  const auto bytes = [&](MPI_Count n) { return large ? counts(n) : next(addresses, n); };
  switch (const int combiner = recipe.combiner) {
    case MPI_COMBINER_CONTIGUOUS: return make_contiguous(counts(1)[0], *old, made);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR: {
      const Numbers shape = counts(2);
      const Numbers stride = combiner == MPI_COMBINER_VECTOR ? counts(1) : bytes(1);
      return make_vector(combiner, shape[0], shape[1], stride[0], *old, made);
    }
    case MPI_COMBINER_RESIZED: {
      const Numbers bounds = bytes(2);
      return make_resized(true, *old, bounds[0], bounds[1], made);
    }
    case MPI_COMBINER_SUBARRAY: {
      const int n = *integers++;
      const Numbers sizes = counts(n), subsizes = counts(n), starts = counts(n);
      return make_subarray(n, sizes, subsizes, starts, *integers, *old, made);
    }
    case MPI_COMBINER_DARRAY: {
      const int* head = next(integers, 3);
      const int n = head[2];
      const Numbers sizes = counts(n);
      const int *distribs = next(integers, n), *dargs = next(integers, n), *psizes = next(integers, n);
      return make_darray(head[0], head[1], n, sizes, distribs, dargs, psizes, *integers, *old, made);
    }
    default: {
      const MPI_Count n = counts(1)[0];
      const bool alike = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
      const Numbers lengths = alike ? counts(1)[0] : counts(n);
      const bool in_items = combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
      return make_blocks(combiner, n, lengths, in_items ? counts(n) : bytes(n), old, made);
    }
  }
}

}  // namespace

// Types share their parts and nest to any depth, so each is rebuilt once, and without recursion.
Ref<const Datatype> rebuild_layout(const Type& type,
                                   const std::function<Ref<const Datatype>(const Type&)>& substitute) {
  struct Rebuilt : std::unordered_map<const Type*, MPI_Datatype> {
    ~Rebuilt() {
      for (const auto& entry : *this) types.remove(entry.second);
    }
  } rebuilt;
  for (std::vector<const Type*> pending{&type}; !pending.empty();) {
    const Type* next = pending.back();
    if (rebuilt.contains(next)) {
      pending.pop_back();
    } else if (next->predefined) {
      rebuilt.emplace(next, add_type(make_ref<Type>(substitute(*next), nullptr)));
    } else {
      std::vector<MPI_Datatype> old;
      for (const Ref<const Type>& part : next->recipe->types) {
        const auto found = rebuilt.find(part.get());
        found == rebuilt.end() ? pending.push_back(part.get()) : old.push_back(found->second);
      }
      if (pending.back() != next) continue;
      MPI_Datatype made = MPI_DATATYPE_NULL;
      if (next->recipe->combiner == MPI_COMBINER_DUP) {
        made = add_type(make_ref<Type>(types.get(old[0]).layout, nullptr));
      } else {
        follow_recipe(*next->recipe, old.data(), &made);
      }
      rebuilt.emplace(next, made);
    }
  }
  return types.get(rebuilt.at(&type)).layout;
}

#define WEFT_TYPE_CONSTRUCTOR(name, parameters, ...)                       \
  WEFT_MPI_COUNTED(name, (WEFT_UNWRAP parameters, MPI_Datatype * newtype), \
                   { return guarded([&] { __VA_ARGS__; }); })

// clang-format off
WEFT_TYPE_CONSTRUCTOR(Type_contiguous, (Count count, MPI_Datatype oldtype),
                      make_contiguous(count, oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_vector, (Count count, Count blocklength, Count stride, MPI_Datatype oldtype),
                      make_vector(MPI_COMBINER_VECTOR, count, blocklength, stride, oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_create_hvector,
                      (Count count, Count blocklength, ByteCount stride, MPI_Datatype oldtype),
                      make_vector(MPI_COMBINER_HVECTOR, count, blocklength, stride, oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_indexed,
                      (Count count, const Count* lengths, const Count* places, MPI_Datatype oldtype),
                      make_blocks(MPI_COMBINER_INDEXED, count, lengths, places, &oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_create_hindexed,
                      (Count count, const Count* lengths, const ByteCount* places, MPI_Datatype oldtype),
                      make_blocks(MPI_COMBINER_HINDEXED, count, lengths, places, &oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_create_indexed_block,
                      (Count count, Count length, const Count* places, MPI_Datatype oldtype),
                      make_blocks(MPI_COMBINER_INDEXED_BLOCK, count, length, places, &oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_create_hindexed_block,
                      (Count count, Count length, const ByteCount* places, MPI_Datatype oldtype),
                      make_blocks(MPI_COMBINER_HINDEXED_BLOCK, count, length, places, &oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_create_struct,
                      (Count count, const Count* lengths, const ByteCount* places, const MPI_Datatype* oldtypes),
                      make_blocks(MPI_COMBINER_STRUCT, count, lengths, places, oldtypes, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_create_subarray,
                      (int ndims, const Count* sizes, const Count* subsizes, const Count* starts, int order,
                       MPI_Datatype oldtype),
                      make_subarray(ndims, sizes, subsizes, starts, order, oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_create_darray,
                      (int size, int rank, int ndims, const Count* gsizes, const int* distribs, const int* dargs,
                       const int* psizes, int order, MPI_Datatype oldtype),
                      make_darray(size, rank, ndims, gsizes, distribs, dargs, psizes, order, oldtype, newtype))

WEFT_TYPE_CONSTRUCTOR(Type_create_resized, (MPI_Datatype oldtype, ByteCount lb, ByteCount extent),
                      make_resized(sizeof(Count) > sizeof(int), oldtype, lb, extent, newtype))
// clang-format on

}  // namespace weft::mpi
