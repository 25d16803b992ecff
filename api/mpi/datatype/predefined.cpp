// The named datatypes, and the calls that choose among them.
#include <cfloat>
#include <map>
#include <tuple>

#include "api/mpi/datatype/types.hpp"
#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

struct NamedValue {
  MPI_Datatype handle;
  const char* name;
  Element element;
  std::uint8_t external_bytes = 0;  // where external32 differs
};

struct NamedPair {
  MPI_Datatype handle;
  const char* name;
  Element element;
  MPI_Datatype value;
  MPI_Datatype index = MPI_INT;
};

#define NAMED(handle, ...) \
  { handle, #handle, __VA_ARGS__ }

// Fortran's types have the sizes that gfortran gives them.
std::vector<NamedValue> named_values() {
  using enum Element;
  // clang-format off
  return {
    NAMED(MPI_BYTE, byte), NAMED(MPI_PACKED, opaque), NAMED(MPI_WCHAR, wide_char, 2),
    NAMED(MPI_CHAR, element_of<char>()), NAMED(MPI_SIGNED_CHAR, int8), NAMED(MPI_UNSIGNED_CHAR, uint8),
    NAMED(MPI_SHORT, int16), NAMED(MPI_UNSIGNED_SHORT, uint16), NAMED(MPI_INT, int32),
    NAMED(MPI_UNSIGNED, uint32), NAMED(MPI_LONG, element_of<long>(), 4),
    NAMED(MPI_UNSIGNED_LONG, element_of<unsigned long>(), 4), NAMED(MPI_LONG_LONG_INT, int64),
    NAMED(MPI_UNSIGNED_LONG_LONG, uint64), NAMED(MPI_INT8_T, int8), NAMED(MPI_UINT8_T, uint8),
    NAMED(MPI_INT16_T, int16), NAMED(MPI_UINT16_T, uint16), NAMED(MPI_INT32_T, int32),
    NAMED(MPI_UINT32_T, uint32), NAMED(MPI_INT64_T, int64), NAMED(MPI_UINT64_T, uint64),
    NAMED(MPI_AINT, int64), NAMED(MPI_COUNT, int64), NAMED(MPI_OFFSET, int64),
    NAMED(MPI_C_BOOL, logical8), NAMED(MPI_CXX_BOOL, logical8),
    NAMED(MPI_FLOAT, float32), NAMED(MPI_DOUBLE, float64), NAMED(MPI_LONG_DOUBLE, long_double),
    NAMED(MPI_C_COMPLEX, complex_float32), NAMED(MPI_CXX_FLOAT_COMPLEX, complex_float32),
    NAMED(MPI_C_DOUBLE_COMPLEX, complex_float64), NAMED(MPI_CXX_DOUBLE_COMPLEX, complex_float64),
    NAMED(MPI_C_LONG_DOUBLE_COMPLEX, complex_long_double),
    NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX, complex_long_double),
    NAMED(MPI_CHARACTER, element_of<char>()), NAMED(MPI_INTEGER, int32), NAMED(MPI_LOGICAL, logical32),
    NAMED(MPI_REAL, float32), NAMED(MPI_DOUBLE_PRECISION, float64), NAMED(MPI_COMPLEX, complex_float32),
    NAMED(MPI_DOUBLE_COMPLEX, complex_float64),
    NAMED(MPI_INTEGER1, int8), NAMED(MPI_INTEGER2, int16), NAMED(MPI_INTEGER4, int32),
    NAMED(MPI_INTEGER8, int64), NAMED(MPI_INTEGER16, int128),
    NAMED(MPI_LOGICAL1, logical8), NAMED(MPI_LOGICAL2, logical16), NAMED(MPI_LOGICAL4, logical32),
    NAMED(MPI_LOGICAL8, logical64), NAMED(MPI_LOGICAL16, logical128),
    NAMED(MPI_REAL2, float16), NAMED(MPI_REAL4, float32), NAMED(MPI_REAL8, float64), NAMED(MPI_REAL16, float128),
    NAMED(MPI_COMPLEX4, complex_float16), NAMED(MPI_COMPLEX8, complex_float32),
    NAMED(MPI_COMPLEX16, complex_float64), NAMED(MPI_COMPLEX32, complex_float128),
    NAMED(MPIX_C_FLOAT16, float16), NAMED(MPIX_BFLOAT16, bfloat16),
    NAMED(MPIX_C_SHORT_FLOAT_COMPLEX, complex_float16), NAMED(MPIX_CXX_SHORT_FLOAT_COMPLEX, complex_float16),
  };
  // clang-format on
}

std::vector<NamedPair> named_pairs() {
  using enum Element;
  return {
      NAMED(MPI_SHORT_INT, short_int, MPI_SHORT),
      NAMED(MPI_2INT, int_int, MPI_INT),
      NAMED(MPI_LONG_INT, long_int, MPI_LONG),
      NAMED(MPI_FLOAT_INT, float_int, MPI_FLOAT),
      NAMED(MPI_DOUBLE_INT, double_int, MPI_DOUBLE),
      NAMED(MPI_LONG_DOUBLE_INT, long_double_int, MPI_LONG_DOUBLE),
      NAMED(MPI_2INTEGER, int_int, MPI_INTEGER, MPI_INTEGER),
      NAMED(MPI_2REAL, float_float, MPI_REAL, MPI_REAL),
      NAMED(MPI_2DOUBLE_PRECISION, double_double, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION),
  };
}

#undef NAMED

Ref<Type> predefined_type(Ref<const Datatype> layout, Ref<const Recipe> recipe) {
  auto type = make_ref<Type>(std::move(layout), std::move(recipe));
  type->predefined = true;
  type->commit();
  return type;
}

void add_named_type(MPI_Datatype handle, const char* name, Ref<const Datatype> layout) {
  const Ref<Type> type = predefined_type(std::move(layout), nullptr);
  type->name = name;
  type->handle = handle;
  types.add_predefined(handle, type);
}

// A kind of Fortran number, by its decimal precision and exponent range.
struct FortranKind {
  int precision;
  int range;
  MPI_Datatype type;
};

// The same arguments always give the same handle, which the program does not free.
MPI_Datatype fortran_type(int combiner, int precision, int range, std::initializer_list<FortranKind> kinds) {
  static auto* const made = new std::map<std::tuple<int, int, int>, MPI_Datatype>;
  if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
    fail(MPI_ERR_ARG, "the precision and the range cannot both be MPI_UNDEFINED");
  const std::tuple key(combiner, precision, range);
  if (const auto found = made->find(key); found != made->end()) return found->second;
  for (const FortranKind& kind : kinds) {
    if (precision > kind.precision || range > kind.range) continue;
    const auto recipe = make_ref<Recipe>(combiner);
    if (combiner != MPI_COMBINER_F90_INTEGER) recipe->integers.push_back(precision);
    recipe->integers.push_back(range);
    return (*made)[key] = add_type(predefined_type(types.get(kind.type).layout, recipe));
  }
  const FortranKind& widest = *std::prev(kinds.end());
  if (precision > widest.precision) fail_range(MPI_ERR_ARG, "p", precision, 0, widest.precision);
  fail_range(MPI_ERR_ARG, "r", range, 0, widest.range);
}

MPI_Datatype fortran_floating_type(int combiner, int precision, int range, const MPI_Datatype (&choices)[4]) {
  return fortran_type(combiner, precision, range,
                      {{FLT_DIG, -FLT_MIN_10_EXP, choices[0]},
                       {DBL_DIG, -DBL_MIN_10_EXP, choices[1]},
                       {LDBL_DIG, -LDBL_MIN_10_EXP, choices[2]},
                       {33, 4931, choices[3]}});
}

std::vector<MPI_Datatype> sized_types(int typeclass) {
  switch (typeclass) {
    case MPI_TYPECLASS_INTEGER:
      return {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16};
    case MPI_TYPECLASS_REAL: return {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16};
    case MPI_TYPECLASS_COMPLEX: return {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32};
    case MPIX_TYPECLASS_LOGICAL:
      return {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8, MPI_LOGICAL16};
    default: fail(MPI_ERR_ARG, "typeclass is %d, but must be an MPI_TYPECLASS_ constant", typeclass);
  }
}

}  // namespace

void start_types() {
  for (const NamedValue& value : named_values())
    add_named_type(value.handle, value.name, Datatype::basic(value.element, value.external_bytes));
  for (const NamedPair& pair : named_pairs()) {
    const Datatype& value = type_of(pair.value);
    const Datatype& index = type_of(pair.index);
    DatatypeBuilder builder;
    builder.add(value, 0);
    builder.add(index, round_up(value.size(), index.size()));
    add_named_type(pair.handle, pair.name, builder.finish(pair.element));
  }
  add_named_type(MPI_LB, "MPI_LB", Datatype::marker(false));
  add_named_type(MPI_UB, "MPI_UB", Datatype::marker(true));
  add_named_type(MPI_2COMPLEX, "MPI_2COMPLEX", Datatype::contiguous(type_of(MPI_COMPLEX), 2));
  add_named_type(MPI_2DOUBLE_COMPLEX, "MPI_2DOUBLE_COMPLEX",
                 Datatype::contiguous(type_of(MPI_DOUBLE_COMPLEX), 2));
  start_operators();
}

WEFT_MPI(Type_get_value_index, MPI_Datatype value_type, MPI_Datatype index_type, MPI_Datatype* pair_type) {
  return guarded([&] {
    const Element value = types.get(value_type, "value_type").layout->element();
    const Element index = types.get(index_type, "index_type").layout->element();
    at("pair_type", pair_type) = MPI_DATATYPE_NULL;
    if (!types.is_predefined(value_type) || !types.is_predefined(index_type)) return;
    // The very types are best; failing that, a pair with the same representation serves.
    for (const NamedPair& pair : named_pairs()) {
      const bool alike = type_of(pair.value).element() == value && type_of(pair.index).element() == index;
      const bool same = pair.value == value_type && pair.index == index_type;
      if (same || (alike && is_integer(index) && *pair_type == MPI_DATATYPE_NULL)) *pair_type = pair.handle;
    }
  });
}

WEFT_MPI(Type_match_size, int typeclass, int size, MPI_Datatype* datatype) {
  return guarded([&] {
    for (MPI_Datatype candidate : sized_types(typeclass)) {
      if (static_cast<int>(type_of(candidate).size()) != size) continue;
      at("datatype", datatype) = candidate;
      return;
    }
    fail(MPI_ERR_ARG, "size is %d, which no type of this class has", size);
  });
}

WEFT_MPI(Type_create_f90_integer, int r, MPI_Datatype* newtype) {
  return guarded([&] {
    at("newtype", newtype) = fortran_type(MPI_COMBINER_F90_INTEGER, MPI_UNDEFINED, r,
                                          {{0, 2, MPI_INTEGER1},
                                           {0, 4, MPI_INTEGER2},
                                           {0, 9, MPI_INTEGER4},
                                           {0, 18, MPI_INTEGER8},
                                           {0, 38, MPI_INTEGER16}});
  });
}

WEFT_MPI(Type_create_f90_real, int p, int r, MPI_Datatype* newtype) {
  return guarded([&] {
    at("newtype", newtype) = fortran_floating_type(MPI_COMBINER_F90_REAL, p, r,
                                                   {MPI_REAL4, MPI_REAL8, MPI_LONG_DOUBLE, MPI_REAL16});
  });
}

WEFT_MPI(Type_create_f90_complex, int p, int r, MPI_Datatype* newtype) {
  return guarded([&] {
    at("newtype", newtype) =
        fortran_floating_type(MPI_COMBINER_F90_COMPLEX, p, r,
                              {MPI_COMPLEX8, MPI_COMPLEX16, MPI_C_LONG_DOUBLE_COMPLEX, MPI_COMPLEX32});
  });
}

}  // namespace weft::mpi
