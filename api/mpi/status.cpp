// The fields of a status. Its counts need a datatype, and are in datatype/.
#include "api/mpi/status.hpp"

#include "api/mpi/entry.hpp"

namespace weft::mpi {

#define WEFT_STATUS_FIELD(name, field)                                   \
  WEFT_MPI(Status_get_##name, const MPI_Status* status, int* value) {    \
    return guarded([&] { at(#name, value) = status_at(status).field; }); \
  }                                                                      \
  WEFT_MPI(Status_set_##name, MPI_Status* status, int value) {           \
    return guarded([&] { status_at(status).field = value; });            \
  }

WEFT_STATUS_FIELD(source, MPI_SOURCE)
WEFT_STATUS_FIELD(tag, MPI_TAG)
WEFT_STATUS_FIELD(error, MPI_ERROR)

WEFT_MPI(Test_cancelled, const MPI_Status* status, int* flag) {
  return guarded([&] { at("flag", flag) = status_cancelled(status_at(status)); });
}

WEFT_MPI(Status_set_cancelled, MPI_Status* status, int flag) {
  return guarded([&] {
    MPI_Status& found = status_at(status);
    set_status_outcome(found, status_bytes(found), flag != 0);
  });
}

static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint));

WEFT_MPI(Status_c2f, const MPI_Status* c_status, MPI_Fint* f_status) {
  return guarded([&] { std::memcpy(&at("f_status", f_status), &status_at(c_status), sizeof(MPI_Status)); });
}

WEFT_MPI(Status_f2c, const MPI_Fint* f_status, MPI_Status* c_status) {
  return guarded([&] { std::memcpy(&status_at(c_status), &at("f_status", f_status), sizeof(MPI_Status)); });
}

WEFT_MPI(Status_c2f08, const MPI_Status* c_status, MPI_F08_status* f08_status) {
  return guarded([&] { at("f08_status", f08_status) = status_at(c_status); });
}

WEFT_MPI(Status_f082c, const MPI_F08_status* f08_status, MPI_Status* c_status) {
  return guarded([&] { status_at(c_status) = at("f08_status", f08_status); });
}

WEFT_MPI(Status_f082f, const MPI_F08_status* f08_status, MPI_Fint* f_status) {
  return guarded(
      [&] { std::memcpy(&at("f_status", f_status), &at("f08_status", f08_status), sizeof(MPI_Status)); });
}

WEFT_MPI(Status_f2f08, const MPI_Fint* f_status, MPI_F08_status* f08_status) {
  return guarded(
      [&] { std::memcpy(&at("f08_status", f08_status), &at("f_status", f_status), sizeof(MPI_Status)); });
}

}  // namespace weft::mpi
