// Results that hold constants where no parameter shows it, and what each library has beyond the standard.
#include "api/abi/special.hpp"

#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <numeric>
#include <string>
#include <utility>

#include "api/abi/arguments.hpp"

namespace weft::abi {

// clang-format off
WEFT_CALLS(MPI_Attr_get); WEFT_CALLS(MPI_Comm_get_attr); WEFT_CALLS(MPI_Win_get_attr); WEFT_CALLS(MPI_Comm_rank);
WEFT_CALLS(MPI_Comm_size); WEFT_CALLS(MPI_Comm_spawn); WEFT_CALLS(MPI_Comm_spawn_multiple); WEFT_CALLS(MPI_Comm_split_type);
WEFT_CALLS(MPI_Info_create); WEFT_CALLS(MPI_Info_set); WEFT_CALLS(MPI_Info_free); WEFT_CALLS(MPI_Abi_get_version);
WEFT_CALLS(MPI_Get_library_version); WEFT_CALLS(MPI_Type_get_contents); WEFT_CALLS(MPI_Type_get_contents_c);
WEFT_CALLS(MPI_Type_get_envelope_c); WEFT_CALLS(MPI_Status_c2f); WEFT_CALLS(MPI_Request_get_status);
// clang-format on

namespace {
constinit HandleMap own_by_number{};

[[gnu::constructor]] void start_layer() {
  using enum BoundsRule;
  const mpi::TypeRules rules{is_open_mpi ? aligned_pieces : padded_pieces,
                             is_open_mpi ? aligned_pieces : pieces, default_darg, is_open_mpi};
  mpi::weft_narrow_handles();
  mpi::weft_follow_type_rules(&rules);
  add_predefined_handles();
}

// A predefined attribute is the address of an int that must outlast the call, and some are small constants.
int convert_attribute(int code, int key, void* attribute, const int* found) {
  static constexpr int small[] = {-2, -1, 0, 1, 2, 3, 4};
  static int last_used_code;
  if (code != MPI_SUCCESS || !*found) return code;
  const int*& value = *static_cast<const int**>(attribute);
  if ((key == MPI_HOST || key == MPI_IO) && *value < 0) value = &small[2 + rank_out(*value)];
  if (key == MPI_WIN_CREATE_FLAVOR) value = &small[2 + flavor_out(*value)];
  if (key == MPI_WIN_MODEL) value = &small[2 + model_out(*value)];
  if (key == MPI_LASTUSEDCODE) value = &(last_used_code = error_out(*value));
  return code;
}

int convert_contents(int code, MPI_Datatype datatype, int* integers) {
  if (code != MPI_SUCCESS) return code;
  MPI_Count count = 0, other = 0;
  int combiner = 0;
  weft_MPI_Type_get_envelope_c(datatype, &count, &other, &other, &other, &combiner);
  if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY) return code;
  int* order = integers + count - 1;
  *order = order_out(*order);
  if (combiner == MPI_COMBINER_DARRAY) {
    int* distributions = order - 3 * integers[2];
    std::transform(distributions, distributions + integers[2], distributions, distribution_out);
  }
  return code;
}

// Success is 0 in every ABI.
int convert_spawn_errors(int code, const int* counts, int programs, int root, MPI_Comm comm, int* codes) {
  if (code != MPI_SUCCESS && codes && counts && is_root(root, comm)) {
    const int count = std::accumulate(counts, counts + std::max(programs, 0), 0);
    std::fill_n(codes, std::max(count, 0), error_out(code));
  }
  return code;
}

}  // namespace

// With about 130 keys, one multiplier in eight gives each a place of its own.
void HandleMap::add(Bits key, Bits own) {
  if (find(key, 0) != 0) return;
  keys_[++count_] = key;
  own_[count_] = own;
  for (Bits entry = count_; entry <= count_; ++entry) {
    if (std::exchange(entry_at_[place(keys_[entry])], entry) == 0) continue;
    multiplier_ = multiplier_ * 0x5851f42d4c957f2d + 0x9e3779b97f4a7c15;
    std::ranges::fill(entry_at_, 0);
    entry = 0;
  }
}

void add_handle(Bits own, Bits null, Bits foreign, int number) {
  own_handles.add(key_of_handle(foreign, null), own);
  if (predefined[own].known) return;
  predefined[own] = {foreign, number, true};
  if (is_open_mpi) own_by_number.add(HandleMap::key(bits_of(number), null), own);
}

int number_of_handle(Bits own) {
  return own < std::size(predefined) && predefined[own].known ? predefined[own].number
                                                              : static_cast<int>(own);
}

Bits handle_of_number(int number, const void* null) {
  const Bits bits = bits_of(number);
  if (!is_open_mpi || is_made(bits)) return bits;
  return handle_out(own_by_number.find(HandleMap::key(bits, bits_of(null)), 0));
}

// Those that the program adds lie above its MPI_ERR_LASTCODE.
int other_code_in(int code) {
  return !is_open_mpi && code > last_code ? code - last_code + MPI_ERR_LASTCODE : code;
}

// Open MPI returns only classes, so its programs compare codes with them.
int other_code_out(int code) {
  if (!is_open_mpi)
    return code > MPI_ERR_LASTCODE && code < 1 << 29 ? code - MPI_ERR_LASTCODE + last_code : code;
  const int error_class = mpi::weft_class_of_code(code);
  return error_class == code ? code : error_out(error_class);
}

// A status has one layout in C and in both of Fortran's bindings.
int copy_status(const Status* from, Status* to) {
  if (!is_real(from) || !is_real(to)) return error_out(weft_MPI_Status_c2f(MPI_STATUS_IGNORE, nullptr));
  *to = *from;
  return MPI_SUCCESS;
}

bool is_root(int root, MPI_Comm comm) {
  int rank = MPI_UNDEFINED;
  if (mpi::weft_array_lengths(comm, false).send != 0) weft_MPI_Comm_rank(comm, &rank);
  return rank == root;
}

int special::MPI_Abi_get_version(int* major, int* minor) {
  const int code = weft_MPI_Abi_get_version(major, minor);
  if (code == MPI_SUCCESS) *major = *minor = -1;
  return code;
}

// PETSc stops if it finds the words "Open MPI" with no version that it knows.
int special::MPI_Get_library_version(char* version, int* length) {
  const int code = weft_MPI_Get_library_version(version, length);
  if (char* abi = code == MPI_SUCCESS ? std::strstr(version, "the standard ABI") : nullptr)
    *length = stpcpy(abi, is_open_mpi ? "the ABI of libmpi.so.40" : "MPICH's ABI") - version;
  return code;
}

int special::MPI_Attr_get(MPI_Comm comm, int key, void* value, int* found) {
  return convert_attribute(weft_MPI_Attr_get(comm, key, value, found), key, value, found);
}

int special::MPI_Comm_get_attr(MPI_Comm comm, int key, void* value, int* found) {
  return convert_attribute(weft_MPI_Comm_get_attr(comm, key, value, found), key, value, found);
}

int special::MPI_Win_get_attr(MPI_Win win, int key, void* value, int* found) {
  return convert_attribute(weft_MPI_Win_get_attr(win, key, value, found), key, value, found);
}

int special::MPI_Type_get_contents(MPI_Datatype type, int max_integers, int max_addresses, int max_types,
                                   int* integers, MPI_Aint* addresses, MPI_Datatype* types) {
  const int code =
      weft_MPI_Type_get_contents(type, max_integers, max_addresses, max_types, integers, addresses, types);
  return convert_contents(code, type, integers);
}

int special::MPI_Type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses,
                                     MPI_Count max_counts, MPI_Count max_types, int* integers,
                                     MPI_Aint* addresses, MPI_Count* counts, MPI_Datatype* types) {
  const int code = weft_MPI_Type_get_contents_c(type, max_integers, max_addresses, max_counts, max_types,
                                                integers, addresses, counts, types);
  return convert_contents(code, type, integers);
}

int special::MPI_Comm_spawn(const char* command, char** argv, int count, MPI_Info info, int root,
                            MPI_Comm comm, MPI_Comm* children, int* codes) {
  const int code = weft_MPI_Comm_spawn(command, argv, count, info, root, comm, children, codes);
  return convert_spawn_errors(code, &count, 1, root, comm, codes);
}

int special::MPI_Comm_spawn_multiple(int programs, char** commands, char*** argvs, const int* counts,
                                     const MPI_Info* infos, int root, MPI_Comm comm, MPI_Comm* children,
                                     int* codes) {
  const int code =
      weft_MPI_Comm_spawn_multiple(programs, commands, argvs, counts, infos, root, comm, children, codes);
  return convert_spawn_errors(code, counts, programs, root, comm, codes);
}

// Open MPI's own kinds of split are numbered from 1. For MPICH's one, no neighbourhood is known but the host.
int special::MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* part) {
  constexpr const char* resources[] = {"PU", "Core", "L1Cache", "L2Cache", "L3Cache", "Package", "NUMANode"};
  constexpr int mpich_neighbourhood = 5, last_of_open_mpi = 11;
  if (is_open_mpi ? type < 1 || type > last_of_open_mpi : type != mpich_neighbourhood)
    return weft_MPI_Comm_split_type(comm, type, key, info, part);
  if (!is_open_mpi || type > std::ssize(resources))
    return weft_MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, key, info, part);
  weft_MPI_Info_create(&info);
  weft_MPI_Info_set(info, "mpi_hw_resource_type", resources[type - 1]);
  const int code = weft_MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_GUIDED, key, info, part);
  weft_MPI_Info_free(&info);
  return code;
}

// The libraries for Fortran set these to their own.
Status no_status, no_statuses;
WEFT_VARIABLE(Status*, MPI_F_STATUS_IGNORE, &no_status);
WEFT_VARIABLE(Status*, MPI_F_STATUSES_IGNORE, &no_statuses);
WEFT_VARIABLE(Status*, MPI_F08_STATUS_IGNORE, &no_status);
WEFT_VARIABLE(Status*, MPI_F08_STATUSES_IGNORE, &no_statuses);

#ifdef WEFT_ABI_OPENMPI

// Open MPI's own libmpi_cxx.so.40 binds these, for calls that are refused.
WEFT_VARIABLE(int, ompi_errcode_intern_lastused, 0);
WEFT_VARIABLE(Bits[32], ompi_errcodes_intern, {});
WEFT_VARIABLE(Bits[32], ompi_registered_datareps, {});

WEFT_FOREIGN(int, OMPI_Affinity_str, int /*format*/, char* at_launch, char* now, char* on_host) {
  constexpr int room = 1024;
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof(cpus), &cpus);
  std::string list = "CPUs";
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) list += " " + std::to_string(cpu);
  }
  for (char* text : {at_launch, now}) std::snprintf(text, room, "%s", list.c_str());
  std::snprintf(on_host, room, "%ld CPUs", sysconf(_SC_NPROCESSORS_ONLN));
  return MPI_SUCCESS;
}

#else

// These are variables in MPICH, so they can simply have Weft's values.
WEFT_VARIABLE(int*, MPI_UNWEIGHTED, MPI_UNWEIGHTED);
WEFT_VARIABLE(int*, MPI_WEIGHTS_EMPTY, MPI_WEIGHTS_EMPTY);
WEFT_VARIABLE(MPI_T_pvar_handle, MPI_T_PVAR_ALL_HANDLES, MPI_T_PVAR_ALL_HANDLES);

WEFT_FOREIGN(int, MPIX_Comm_test_threadcomm, Handle comm, int* flag) {
  const int code = weft_MPI_Comm_size(handle_in(bits_of(comm), MPI_COMM_NULL), flag);
  if (code == MPI_SUCCESS) *flag = false;
  return error_out(code);
}

WEFT_FOREIGN(int, MPIX_Request_is_complete, Handle request) {
  int done = false;
  weft_MPI_Request_get_status(handle_in(bits_of(request), MPI_REQUEST_NULL), &done, MPI_STATUS_IGNORE);
  return done;
}

#endif

}  // namespace weft::abi
