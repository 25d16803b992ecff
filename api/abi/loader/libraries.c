/* Answers each request for another MPI's library with Weft's layer for that ABI. */
#include "api/abi/loader/loader.h"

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

static enum abi chosen;
static bool has_two_abis, has_spoken;
static bool has_gpu_run_time;

static const struct library* library_named(const char* soname) {
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; ++i) {
    if (is_among(soname, libraries[i].soname)) return &libraries[i];
  }
  return NULL;
}

static void tell_of_own_library(const char* reason, const char* library, bool joins) {
  const bool is_alone =
      number_in(variable("OMPI_COMM_WORLD_SIZE=") ?: variable("SLURM_STEP_NUM_TASKS=")) <= 1;
  if (has_spoken) return;
  has_spoken = true;
  NOTIFY(
      !joins && !is_alone, " ", reason, library, ", so it cannot run on Weft; ",
      joins || is_alone ? "it runs on its own library" : "each rank would be a job of its own. Rebuild it");
}

static void tell_of_two_abis(bool joins) {
  tell_of_own_library("loads libraries of two MPI ABIs", "", joins);
}

static void warn_of_gpu(void) {
  if (chosen <= standard || !has_gpu_run_time || left_alone) return;
  NOTIFY(false,
         " has loaded a GPU run time, and Weft takes no GPU buffers; if it passes any to MPI, set "
         "WEFT_FOREIGN_BINARIES=0 to leave it on its own library");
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

EXPORTED unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

EXPORTED void la_activity(uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  if (flag == LA_ACT_CONSISTENT) is_starting = false;
}

/* By any of the words for no that a setting takes. A tool that describes a library needs its insides. */
static bool is_turned_off(void) {
  return is_among(variable("WEFT_FOREIGN_BINARIES="), "0 n* N* f* F* d* D* of* Of* OF*") ||
         is_among(file_name(program_name), "ompi_info oshmem_info mpichversion mpivars impi_info");
}

/* Called with the name that is asked for, and then with each path that ld.so tries for it. */
EXPORTED char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  static char path[PATH_MAX];
  const char* file = file_name(name);
  if (!is_among(file, "lib*mpi* liboshmem*") || is_turned_off()) return (char*)name;
  const struct library* library = library_named(file);
  const struct image image = file != name ? open_image(name) : (struct image){0};
  if (image.bytes) library = library_named(dynamic_name(image, DT_SONAME, "*"));
  close_image(image);
  const bool is_missing = flag == LA_SER_DEFAULT && !image.bytes;
  if (!library || (library->is_last_resort && !is_missing)) return (char*)name;
  if (library->abi != standard && !choose(library->abi)) {
    if (is_missing) tell_of_two_abis(false);
    return (char*)name;
  }
  append(path, path + sizeof path, loader_path);
  append((char*)file_name(path), path + sizeof path, library->ours);
  return is_readable(path) ? path : (char*)name;
}

/* A library that has no PMIx client in it or behind it cannot find the other ranks. */
static bool has_pmix(struct image image) {
  return use_of_symbol(image, "PMIx_Init") == imported || use_of_symbol(image, "pmix_globals") == defined;
}

static void look_for_mpi(struct image image, const char* file, bool is_program) {
  const char* soname = dynamic_name(image, DT_SONAME, "*");
  const struct library* known = library_named(soname);
  if (known) {
    const bool is_base = is_among(soname, "libmpi.so.* libmpich.so.*") || known->abi == standard;
    if (is_base && (left_alone || (has_two_abis && known->abi != chosen))) tell_of_two_abis(has_pmix(image));
    return;
  }
  if (dynamic_name(image, DT_NEEDED, "libmpi_abi.so.1")) choose(standard);
  if (is_among(soname, "libmpi.so.* libmpich.so.*") ||
      ((is_program || is_among(file, "*mpi*")) && use_of_symbol(image, "PMPI_Init") == defined)) {
    tell_of_own_library(
        is_program ? "is linked statically with an MPI library" : "loads an unknown MPI library, ",
        is_program ? "" : file, has_pmix(image));
  }
}

EXPORTED unsigned la_objopen(struct link_map* map, Lmid_t name_space, uintptr_t* cookie) {
  (void)cookie;
  const bool is_program = map->l_name[0] == '\0';
  const char* file = file_name(map->l_name);
  const struct image image = open_image(is_program ? "/proc/self/exe" : map->l_name);
  const unsigned flags = prepare_for(map, image, name_space == LM_ID_BASE);
  if (!is_turned_off()) look_for_mpi(image, file, is_program);
  close_image(image);
  if (!has_gpu_run_time &&
      is_among(file, "libcuda.so* libcudart*.so* libamdhip64*.so* libhsa-runtime64*.so* libze_loader.so*")) {
    has_gpu_run_time = true;
    warn_of_gpu();
  }
  return flags;
}
