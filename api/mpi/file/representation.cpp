#include "api/mpi/file/representation.hpp"

#include <algorithm>
#include <cstring>
#include <list>

#include "api/mpi/file/file.hpp"

namespace weft::mpi {
namespace {

std::list<Representation>& representations() {
  using enum Representation::Kind;
  static auto* const all =
      new std::list<Representation>{{"native", native}, {"internal", native}, {"external32", external32}};
  return *all;
}

const Representation* find_representation(const char* datarep) {
  check_pointer("datarep", datarep);
  for (const Representation& known : representations()) {
    if (known.name == datarep) return &known;
  }
  return nullptr;
}

template <class Function>
void register_representation(Representation::Kind kind, const char* datarep, Function* read, Function* write,
                             MPI_Datarep_extent_function* extent, void* extra_state) {
  if (find_representation(datarep)) fail(MPI_ERR_DUP_DATAREP, "datarep is \"%s\", which exists", datarep);
  check_range(MPI_ERR_ARG, "the length of datarep", std::strlen(datarep), 1, MPI_MAX_DATAREP_STRING - 1);
  check_pointer("dtype_file_extent_fn", extent);
  representations().push_back({datarep, kind, reinterpret_cast<void (*)()>(read),
                               reinterpret_cast<void (*)()>(write), extent, extra_state});
}

}  // namespace

const Representation& Representation::named(const char* datarep) {
  if (const Representation* found = find_representation(datarep)) return *found;
  fail(MPI_ERR_UNSUPPORTED_DATAREP,
       "datarep is \"%s\", but must be \"native\", \"internal\", \"external32\" or a registered name",
       datarep);
}

std::size_t Representation::bytes_of_value(const Type& type) const {
  if (kind == Kind::external32 || type.layout->size() == 0) return type.layout->external_bytes();
  MPI_Aint bytes = 0;
  const int code = call_back(extent, type.handle, &bytes, extra_state);
  if (code != MPI_SUCCESS || bytes <= 0) {
    fail(code == MPI_SUCCESS && bytes == MPI_UNDEFINED ? MPI_ERR_VALUE_TOO_LARGE : MPI_ERR_CONVERSION,
         "the extent function of \"%s\" returned %d, and %jd bytes for %s", name.c_str(), code,
         intmax_t{bytes}, type.name.c_str());
  }
  return bytes;
}

// Values are aligned to bytes there, so a struct gets no padding.
Ref<const Datatype> Representation::layout_in_file(const Type& type) const {
  if (kind == Kind::native) return type.layout;
  return rebuild_layout(type, [&](const Type& value) {
    if (value.layout->size() == 0) return value.layout;
    return Datatype::contiguous(type_of(MPI_BYTE), bytes_of_value(value));
  });
}

io::Conversion Representation::conversion(io::Direction direction, const void* buf, MPI_Count count,
                                          Type& type) const {
  if (kind == Kind::external32) return {type.layout, static_cast<std::size_t>(count)};
  void (*function)() = direction == io::Direction::read ? read : write;
  if (!function) return {};
  const auto convert = [this, function, userbuf = const_cast<void*>(buf), datatype = type.handle,
                        lease = lease_handle(type)](MPI_Offset first, int values, std::byte* in_file) {
    const int code = kind == Kind::registered
                         ? reinterpret_cast<MPI_Datarep_conversion_function*>(function)(
                               userbuf, datatype, values, in_file, first, extra_state)
                         : reinterpret_cast<MPI_Datarep_conversion_function_c*>(function)(
                               userbuf, datatype, values, in_file, first, extra_state);
    if (code != MPI_SUCCESS)
      io::fail(io::Fault::conversion, "the conversion function of \"%s\" returned %d", name.c_str(), code);
  };
  const Ref<const Datatype> signature = rebuild_layout(type, [&](const Type& value) {
    if (value.layout->size() == 0) return value.layout;
    return Datatype::basic(value.layout->element(), bytes_of_value(value));
  });
  return {signature, static_cast<std::size_t>(count), convert};
}

WEFT_MPI(Register_datarep, const char* datarep, MPI_Datarep_conversion_function* read_conversion_fn,
         MPI_Datarep_conversion_function* write_conversion_fn,
         MPI_Datarep_extent_function* dtype_file_extent_fn, void* extra_state) {
  return guarded_by_file(MPI_FILE_NULL, [&] {
    register_representation(Representation::Kind::registered, datarep, read_conversion_fn,
                            write_conversion_fn, dtype_file_extent_fn, extra_state);
  });
}

WEFT_MPI(Register_datarep_c, const char* datarep, MPI_Datarep_conversion_function_c* read_conversion_fn,
         MPI_Datarep_conversion_function_c* write_conversion_fn,
         MPI_Datarep_extent_function* dtype_file_extent_fn, void* extra_state) {
  return guarded_by_file(MPI_FILE_NULL, [&] {
    register_representation(Representation::Kind::registered_large, datarep, read_conversion_fn,
                            write_conversion_fn, dtype_file_extent_fn, extra_state);
  });
}

}  // namespace weft::mpi
