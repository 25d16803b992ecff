#pragma once

#include <string>

#include "api/mpi/datatype/types.hpp"
#include "io/stream.hpp"

namespace weft::mpi {

// How a file holds values: one of the standard's ways, or one that the program has registered. It lasts as
// long as the process.
struct Representation {
  enum class Kind : std::uint8_t { native, external32, registered, registered_large };

  // Throws MPI_ERR_UNSUPPORTED_DATAREP.
  static const Representation& named(const char* datarep);

  // The type as it lies in such a file.
  Ref<const Datatype> layout_in_file(const Type& type) const;
  io::Conversion conversion(io::Direction direction, const void* buf, MPI_Count count, Type& type) const;
  // The size in the file of a predefined type.
  std::size_t bytes_of_value(const Type& type) const;

  std::string name;
  Kind kind = Kind::native;
  void (*read)() = nullptr;
  void (*write)() = nullptr;
  MPI_Datarep_extent_function* extent = nullptr;
  void* extra_state = nullptr;
};

}  // namespace weft::mpi
