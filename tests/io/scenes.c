/* scenes SCENE: jobs that are watched from outside. The ranks write interleaved ints to the file "data". */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char* scene = "";
static int is(const char* name) { return strcmp(scene, name) == 0; }

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int fd, const void* data, size_t bytes, off_t offset) {
  while (is("stuck-disk")) pause();
  return syscall(SYS_pwrite64, fd, data, bytes, offset);
}

static long peak_mib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

int main(int argc, char** argv) {
  int rank = 0, ranks = 0, length = 0;
  MPI_Init(&argc, &argv);
  scene = argv[1];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);

  /* Each rank writes 1 KiB blocks, the same one again and again. */
  MPI_Datatype block = MPI_DATATYPE_NULL, filetype = MPI_DATATYPE_NULL, repeated = MPI_DATATYPE_NULL;
  static int values[256];
  MPI_Type_contiguous(256, MPI_INT, &block);
  MPI_Type_create_resized(block, 0, 1024L * ranks, &filetype);
  MPI_Type_create_resized(block, 0, 0, &repeated);
  MPI_Type_commit(&filetype);
  MPI_Type_commit(&repeated);
  MPI_File_set_view(file, 1024L * rank, MPI_INT, filetype, "native", MPI_INFO_NULL);
  if (rank == 0) puts("ready");
  fflush(stdout);
  while (is("absent") && rank == 1) pause();

  if (is("size-limit")) {
    const struct rlimit limit = {1 << 20, 1 << 20};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  const long before_mib = peak_mib();
  const int code = MPI_File_write_all(file, values, argc > 2 ? (int)strtol(argv[2], NULL, 10) : 4, repeated,
                                      MPI_STATUS_IGNORE);
  char text[MPI_MAX_ERROR_STRING];
  MPI_Error_string(code, text, &length);
  printf("%ld MiB more; %s\n", peak_mib() - before_mib, text);
  MPI_File_close(&file);
  MPI_Finalize();
  return 0;
}
