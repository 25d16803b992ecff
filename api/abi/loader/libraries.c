/* Answers each request for another MPI's library with Weft's layer for that ABI. */
#include "api/abi/loader/loader.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum abi { none, standard, mpich, open_mpi };

static const struct library {
  const char* soname;
  enum abi abi;
  const char* ours; /* from the loader's folder */
  bool is_last_resort;
} libraries[] = {
    {"libmpi_abi.so.1", standard, "../libmpi_abi.so.1", false},
    {"libmpi.so.12", mpich, "mpich/libmpi.so.12", false},
    {"libmpich.so.12", mpich, "mpich/libmpi.so.12", false},
    {"libmpifort.so.12", mpich, "mpich/libmpifort.so.12", false},
    {"libmpichfort.so.12", mpich, "mpich/libmpifort.so.12", false},
    {"libmpi.so.40", open_mpi, "openmpi/libmpi.so.40", false},
    {"liboshmem.so.40", open_mpi, "openmpi/liboshmem.so.40", false},
    {"libmpi_mpifh.so.40", open_mpi, "openmpi/libmpi_mpifh.so.40", false},
    {"libmpi_usempi.so.40", open_mpi, "openmpi/libmpi_usempi_ignore_tkr.so.40", false},
    {"libmpi_usempi_ignore_tkr.so.40", open_mpi, "openmpi/libmpi_usempi_ignore_tkr.so.40", false},
    {"libmpi_usempif08.so.40", open_mpi, "openmpi/libmpi_usempif08.so.40", false},
    /* A program's own C++ bindings work on top of Weft. */
    {"libmpicxx.so.12", mpich, "mpich/libmpi.so.12", true},
    {"libmpichcxx.so.12", mpich, "mpich/libmpi.so.12", true},
    {"libmpi_cxx.so.40", open_mpi, "openmpi/libmpi_cxx.so.40", true},
};

static const char* const gpu_run_times[] = {"libcuda.so*", "libcudart*.so*", "libamdhip64*.so*",
                                            "libhsa-runtime64*.so*", "libze_loader.so*"};

static bool is_starting = true;
static enum abi chosen;
static bool has_two_abis, has_spoken;
static bool has_gpu_run_time;

static const struct library* library_named(const char* soname) {
  for (size_t i = 0; soname && i < sizeof libraries / sizeof *libraries; ++i) {
    if (strcmp(libraries[i].soname, soname) == 0) return &libraries[i];
  }
  return NULL;
}

static bool matches(const char* pattern, const char* text) { return text && fnmatch(pattern, text, 0) == 0; }

static void tell_of_own_library(const char* reason, const char* library, bool joins) {
  const bool is_alone = atoi(getenv("OMPI_COMM_WORLD_SIZE") ?: getenv("SLURM_STEP_NUM_TASKS") ?: "1") <= 1;
  if (has_spoken) return;
  has_spoken = true;
  notify(
      !joins && !is_alone, "%s %s%s, so it cannot run on Weft; %s", program_invocation_name, reason, library,
      joins || is_alone ? "it runs on its own library" : "each rank would be a job of its own. Rebuild it");
}

static void tell_of_two_abis(bool joins) {
  tell_of_own_library("loads libraries of two MPI ABIs", "", joins);
}

static void warn_of_gpu(void) {
  if (chosen <= standard || !has_gpu_run_time || left_alone) return;
  notify(false,
         "%s has loaded a GPU run time, and Weft takes no GPU buffers; if it passes any to MPI, set "
         "WEFT_FOREIGN_BINARIES=0 to leave it on its own library",
         program_invocation_name);
}

/* The first library's functions would get the calls that are meant for the second. */
static bool choose(enum abi abi) {
  if (chosen == none) {
    chosen = abi;
    warn_of_gpu();
  } else if (abi != chosen && !has_two_abis) {
    if (is_starting && !left_alone) restart(true);
    has_two_abis = true;
    if (abi == standard) tell_of_two_abis(true);
  }
  return abi == chosen && !left_alone;
}

EXPORTED unsigned la_version(unsigned version) {
  start_process();
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED void la_activity(uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  if (flag == LA_ACT_CONSISTENT) is_starting = false;
}

static bool is_turned_off(void) { return matches("0", getenv("WEFT_FOREIGN_BINARIES")); }

/* Called with the name that is asked for, and then with each path that ld.so tries for it. */
EXPORTED char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  static char path[PATH_MAX];
  const char* file = basename(name);
  if (is_turned_off() || !(matches("lib*mpi*", file) || matches("liboshmem*", file))) return (char*)name;
  const struct library* library = library_named(file);
  const struct image image = file != name ? open_image(name) : (struct image){0};
  if (image.bytes) library = library_named(dynamic_name(image, DT_SONAME, ""));
  close_image(image);
  const bool is_missing = flag == LA_SER_DEFAULT && !image.bytes;
  if (!library || (library->is_last_resort && !is_missing)) return (char*)name;
  if (library->abi != standard && !choose(library->abi)) {
    if (is_missing) tell_of_two_abis(false);
    return (char*)name;
  }
  snprintf(path, sizeof path, "%.*s%s", (int)(basename(loader_path) - loader_path), loader_path,
           library->ours);
  return access(path, R_OK) == 0 ? path : (char*)name;
}

/* A library that has no PMIx client in it or behind it cannot find the other ranks. */
static bool has_pmix(struct image image) {
  return use_of_symbol(image, "PMIx_Init") == imported || use_of_symbol(image, "pmix_globals") == defined;
}

static void look_for_mpi(struct image image, const char* file, bool is_program) {
  const char* soname = dynamic_name(image, DT_SONAME, "");
  const struct library* known = library_named(soname);
  if (known) {
    const bool is_base =
        matches("libmpi.so.*", soname) || matches("libmpich.so.*", soname) || known->abi == standard;
    if (is_base && (left_alone || (has_two_abis && known->abi != chosen))) tell_of_two_abis(has_pmix(image));
    return;
  }
  if (dynamic_name(image, DT_NEEDED, "libmpi_abi.so.1")) choose(standard);
  if (matches("libmpi.so.*", soname) || matches("libmpich.so.*", soname) ||
      ((is_program || matches("*mpi*", file)) && use_of_symbol(image, "PMPI_Init") == defined)) {
    tell_of_own_library(
        is_program ? "is linked statically with an MPI library" : "loads an unknown MPI library, ",
        is_program ? "" : file, has_pmix(image));
  }
}

EXPORTED unsigned la_objopen(struct link_map* map, Lmid_t name_space, uintptr_t* cookie) {
  (void)cookie;
  const bool is_program = map->l_name[0] == '\0';
  const char* file = basename(map->l_name);
  const struct image image = open_image(is_program ? "/proc/self/exe" : map->l_name);
  if (is_starting && !is_program) make_room_for_thread_storage(map, thread_storage_bytes(image));
  if (!is_turned_off()) look_for_mpi(image, file, is_program);
  close_image(image);
  for (size_t i = 0; !has_gpu_run_time && i < sizeof gpu_run_times / sizeof *gpu_run_times; ++i) {
    if (!matches(gpu_run_times[i], file)) continue;
    has_gpu_run_time = true;
    warn_of_gpu();
  }
  return LA_FLG_BINDFROM | (name_space == LM_ID_BASE && matches("libc.so.*", file) ? LA_FLG_BINDTO : 0);
}
