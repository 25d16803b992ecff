// What the calls of the tools interface share. They work whether or not MPI is running, and return their
// errors without calling a handler.
#pragma once

#include <span>
#include <string_view>

#include "api/mpi/entry.hpp"

namespace weft::mpi {

inline constinit int tools_initialized = 0;

template <class Body>
int guarded_tool(Body&& body, CallName call = {}) {
  const AnytimeCall held(call.text);
  if (tools_initialized == 0) return MPI_T_ERR_NOT_INITIALIZED;
  try {
    body();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    const int code = as_mpi_error(error).code;
    if (code == MPI_ERR_NO_MEM) return MPI_T_ERR_MEMORY;
    return code >= MPI_T_ERR_CANNOT_INIT ? code : MPI_T_ERR_INVALID;
  }
}

// A result that the caller may decline with null.
template <class T>
void give(T* out, std::type_identity_t<T> value) {
  if (out) *out = value;
}
// The same for a text, of which as much is given as fits. `length` then counts all of it, and the terminator.
void give(char* out, int* length, std::string_view text);

template <class Row>
const Row& row_at(std::span<const Row> rows, int index) {
  check_range(MPI_T_ERR_INVALID_INDEX, "index", index, 0, std::ssize(rows) - 1);
  return rows[index];
}

template <class Row>
int index_named(std::span<const Row> rows, const char* name) {
  check_pointer("name", name);
  for (const Row& row : rows) {
    if (std::string_view(row.name) == name) return static_cast<int>(&row - rows.data());
  }
  fail(MPI_T_ERR_INVALID_NAME, "nothing is named %s", name);
}

// The performance variables of the matching queues come first, and then those of the profile.
int queue_variable_count();
int performance_variable_count();

}  // namespace weft::mpi
