// What a program can ask about the library, the host and the time.
#include <ctime>

#include "api/mpi/comm/info.hpp"
#include "api/mpi/entry.hpp"
#include "runtime/text.hpp"
#include "runtime/version.hpp"

namespace weft::mpi {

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
        format("Weft %s, MPI %d.%d with the standard ABI", weft::version, MPI_VERSION, MPI_SUBVERSION);
    at("resultlen", resultlen) = copy_text("version", version, MPI_MAX_LIBRARY_VERSION_STRING, text);
  });
}

WEFT_MPI(Abi_get_version, int* abi_major, int* abi_minor) {
  return guarded_anytime([&] {
    at("abi_major", abi_major) = MPI_ABI_VERSION;
    at("abi_minor", abi_minor) = MPI_ABI_SUBVERSION;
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

// Programs ask these before they pass a GPU's memory, which Weft does not take.
WEFT_MPIX(Query_cuda_support, void) { return false; }
WEFT_MPIX(Query_hip_support, void) { return false; }
WEFT_MPIX(Query_rocm_support, void) { return false; }
WEFT_MPIX(Query_ze_support, void) { return false; }

WEFT_MPIX(GPU_query_support, int gpu_type, int* is_supported) {
  return guarded_anytime([&] {
    if (gpu_type < MPIX_GPU_SUPPORT_CUDA || gpu_type > MPIX_GPU_SUPPORT_HIP)
      fail(MPI_ERR_ARG, "gpu_type is %d, which is none of the MPIX_GPU_SUPPORT_ constants", gpu_type);
    at("is_supported", is_supported) = false;
  });
}

// It exists for profilers to replace.
WEFT_MPI(Pcontrol, int /*level*/, ...) { return MPI_SUCCESS; }

}  // namespace weft::mpi
