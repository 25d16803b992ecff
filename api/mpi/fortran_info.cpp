// What the library knows of Fortran: the compiler's types, and the variables that are only addresses.
#include <algorithm>
#include <cstring>
#include <optional>

#include "api/fortran/support.hpp"
#include "api/mpi/comm/comm.hpp"
#include "api/mpi/entry.hpp"

// Each is a common block in mpif.h. Given a definition with initial values, the linker binds a shared
// library's block to it, and does not make another.
#define WEFT_SENTINEL(type, name, count) \
  WEFT_EXPORT type name[count];          \
  [[gnu::section(".data"), gnu::aligned(64)]] type name[count];
WEFT_SENTINEL(MPI_Fint, weft_fortran_bottom_, 1)
WEFT_SENTINEL(MPI_Fint, weft_fortran_in_place_, 1)
WEFT_SENTINEL(MPI_Fint, weft_fortran_buffer_automatic_, 1)
WEFT_SENTINEL(MPI_Fint, weft_fortran_errcodes_ignore_, 1)
WEFT_SENTINEL(MPI_Fint, weft_fortran_unweighted_, 1)
WEFT_SENTINEL(MPI_Fint, weft_fortran_weights_empty_, 1)
WEFT_SENTINEL(char, weft_fortran_argv_null_, 1)
WEFT_SENTINEL(char, weft_fortran_argvs_null_, 1)
WEFT_SENTINEL(MPI_Fint, weft_fortran_status_ignore_, MPI_F_STATUS_SIZE)
WEFT_SENTINEL(MPI_Fint, weft_fortran_statuses_ignore_, MPI_F_STATUS_SIZE)
WEFT_SENTINEL(MPI_F08_status, weft_fortran_f08_status_ignore_, 1)
WEFT_SENTINEL(MPI_F08_status, weft_fortran_f08_statuses_ignore_, 1)

#pragma GCC visibility push(default)
extern "C" {
MPI_Fint* MPI_F_STATUS_IGNORE = weft_fortran_status_ignore_;
MPI_Fint* MPI_F_STATUSES_IGNORE = weft_fortran_statuses_ignore_;
MPI_F08_status* MPI_F08_STATUS_IGNORE = weft_fortran_f08_status_ignore_;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = weft_fortran_f08_statuses_ignore_;
}
#pragma GCC visibility pop

namespace weft::mpi {
namespace {

// The predefined datatypes have these sizes, whatever compiler is registered.
constexpr std::pair<const char*, const char*> fortran_sizes[] = {{"mpi_logical_size", "4"},
                                                                 {"mpi_integer_size", "4"},
                                                                 {"mpi_real_size", "4"},
                                                                 {"mpi_double_precision_size", "8"}};

constinit const Info* fortran_info = nullptr;
constinit std::optional<MPI_Fint> fortran_true;

Info info_of_own_bindings() {
  Info info;
  for (const auto& [key, size] : fortran_sizes) info.set(key, size);
  for (const std::string type :
       {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2", "integer4",
        "integer8", "integer16", "real2", "real4", "real8", "real16", "complex4", "complex8", "complex16",
        "complex32", "double_complex"})
    info.set("mpi_" + type + "_supported", "true");
  return info;
}

void check_logical_size(int size) {
  if (size != sizeof(MPI_Fint))
    fail(MPI_ERR_ARG, "logical_size is %d, but must be 4, that of MPI_LOGICAL", size);
}

}  // namespace

WEFT_MPI(Abi_get_fortran_info, MPI_Info* info) {
  return guarded_anytime([&] { at("info", info) = fortran_info ? add_info(*fortran_info) : MPI_INFO_NULL; });
}

WEFT_MPI(Abi_set_fortran_info, MPI_Info info) {
  return guarded_anytime([&] {
    const Info& given = info_of(info);
    if (fortran_info) fail(MPI_ERR_ABI, "the types of a Fortran compiler have been registered already");
    for (const auto& [key, size] : fortran_sizes) {
      const std::string* value = given.find(key);
      if (value && *value != size) fail(MPI_ERR_ABI, "%s is %s, but must be %s", key, value->c_str(), size);
    }
    fortran_info = new Info(given);
  });
}

WEFT_MPI(Abi_get_fortran_booleans, int logical_size, void* logical_true, void* logical_false, int* is_set) {
  return guarded_anytime([&] {
    at("is_set", is_set) = fortran_true.has_value();
    if (!fortran_true) return;
    check_logical_size(logical_size);
    at("logical_true", static_cast<MPI_Fint*>(logical_true)) = *fortran_true;
    at("logical_false", static_cast<MPI_Fint*>(logical_false)) = 0;
  });
}

WEFT_MPI(Abi_set_fortran_booleans, int logical_size, void* logical_true, void* logical_false) {
  return guarded_anytime([&] {
    check_logical_size(logical_size);
    const MPI_Fint yes = at("logical_true", static_cast<MPI_Fint*>(logical_true));
    const MPI_Fint no = at("logical_false", static_cast<MPI_Fint*>(logical_false));
    if (fortran_true) fail(MPI_ERR_ABI, "the logicals of a Fortran compiler have been registered already");
    if (yes == 0 || no != 0)
      fail(MPI_ERR_ABI, "logical_true is %d and logical_false is %d, but only the latter must be 0", yes, no);
    fortran_true = yes;
  });
}

}  // namespace weft::mpi

namespace weft::fortran {
using namespace mpi;

bool weft_fortran_start() {
  const AnytimeCall held(binding_work);
  if (!fortran_info) fortran_info = new Info(info_of_own_bindings());
  if (!fortran_true) fortran_true = 1;
  // A handle that was made before the bindings were loaded may not fit.
  if (!running_process) handle_mask = UINT32_MAX;
  return handle_mask == UINT32_MAX;
}

int weft_fortran_comm_number(int comm, CommNumber which) {
  const AnytimeCall held(binding_work);
  const Comm* found = comms.find(handle_from<MPI_Comm>(comms.widen(comm)));
  if (!found) return 0;
  if (which == CommNumber::rank) return found->rank;
  if (which == CommNumber::ranks) return found->size();
  if (which == CommNumber::peers) return found->peers->size();
  const Topology* topology = found->topology.get();
  if (!topology) return 0;
  return static_cast<int>((which == CommNumber::sources ? topology->sources : topology->destinations).size());
}

void* weft_fortran_box(std::intptr_t value) {
  thread_local std::shared_ptr<MPI_Aint> latest;
  latest = make_attribute_box(value);
  return latest.get();
}

std::intptr_t weft_fortran_unbox(const void* attribute) {
  const std::shared_ptr<MPI_Aint> box = attribute_box_at(attribute);
  return box ? *box : reinterpret_cast<std::intptr_t>(attribute);
}

}  // namespace weft::fortran
