// What a program can ask about the library, the host and the time.
#include <ctime>

#include "api/mpi/comm/info.hpp"
#include "api/mpi/entry.hpp"
#include "runtime/text.hpp"
#include "runtime/version.hpp"

namespace weft::mpi {
namespace {

#ifdef MPI_ABI_VERSION
constexpr int abi_version[] = {MPI_ABI_VERSION, MPI_ABI_SUBVERSION};
constexpr const char* abi_name = "the standard ABI";
#else
constexpr int abi_version[] = {-1, -1};
constexpr const char* abi_name = "MPICH's ABI";
#endif

}  // namespace

WEFT_MPI_RETURNING(double, Wtime, void) { return static_cast<double>(monotonic_ns()) * 1e-9; }

WEFT_MPI_RETURNING(double, Wtick, void) {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  return static_cast<double>(resolution.tv_nsec) * 1e-9;
}

WEFT_MPI(Get_processor_name, char* name, int* resultlen) {
  return guarded([&] {
    const Job& job = *process().job;
    at("resultlen", resultlen) = copy_text("name", name, MPI_MAX_PROCESSOR_NAME, job.host_of(job.self()));
  });
}

WEFT_MPI(Get_version, int* version, int* subversion) {
  return guarded_anytime([&] {
    at("version", version) = MPI_VERSION;
    at("subversion", subversion) = MPI_SUBVERSION;
  });
}

WEFT_MPI(Get_library_version, char* version, int* resultlen) {
  return guarded_anytime([&] {
    const std::string text =
        format("Weft %s, MPI %d.%d with %s", weft::version, MPI_VERSION, MPI_SUBVERSION, abi_name);
    at("resultlen", resultlen) = copy_text("version", version, MPI_MAX_LIBRARY_VERSION_STRING, text);
  });
}

WEFT_MPI(Abi_get_version, int* abi_major, int* abi_minor) {
  return guarded_anytime([&] {
    at("abi_major", abi_major) = abi_version[0];
    at("abi_minor", abi_minor) = abi_version[1];
  });
}

WEFT_MPI(Abi_get_info, MPI_Info* info) {
  return guarded_anytime([&] {
    Info sizes;
    sizes.set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
    sizes.set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
    sizes.set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
    at("info", info) = add_info(sizes);
  });
}

// No Fortran compiler is ever registered, and these two say so in the standard's way.
WEFT_MPI(Abi_get_fortran_info, MPI_Info* info) {
  return guarded_anytime([&] { at("info", info) = MPI_INFO_NULL; });
}

WEFT_MPI(Abi_get_fortran_booleans, int /*logical_size*/, void* /*logical_true*/, void* /*logical_false*/,
         int* is_set) {
  return guarded_anytime([&] { at("is_set", is_set) = false; });
}

#ifdef MPI_ABI_VERSION
// Programs ask these before they pass a GPU's memory, which Weft does not take.
#define WEFT_NO_GPU(name)                                                                     \
  WEFT_EXPORT int MPIX_Query_##name(void) __attribute__((weak, alias("PMPIX_Query_" #name))); \
  WEFT_EXPORT int PMPIX_Query_##name(void) { return false; }
WEFT_NO_GPU(cuda_support)
WEFT_NO_GPU(hip_support)
WEFT_NO_GPU(rocm_support)
WEFT_NO_GPU(ze_support)

WEFT_EXPORT int MPIX_GPU_query_support(int, int*) __attribute__((weak, alias("PMPIX_GPU_query_support")));
WEFT_EXPORT int PMPIX_GPU_query_support(int gpu_type, int* is_supported) {
  return guarded_anytime([&] {
    if (gpu_type < MPIX_GPU_SUPPORT_CUDA || gpu_type > MPIX_GPU_SUPPORT_HIP)
      fail(MPI_ERR_ARG, "gpu_type is %d, which is none of the MPIX_GPU_SUPPORT_ constants", gpu_type);
    at("is_supported", is_supported) = false;
  });
}
#endif

// It exists for profilers to replace.
WEFT_MPI(Pcontrol, int /*level*/, ...) { return MPI_SUCCESS; }

}  // namespace weft::mpi
