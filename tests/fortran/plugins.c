/* A program in C that loads Fortran only after it has started, and finds the sentinels working in each
 * library. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int index = 1; index < argc; ++index) {
    void* library = dlopen(argv[index], RTLD_NOW | RTLD_LOCAL);
    int total = 5;
    if (library) ((void (*)(int*))dlsym(library, "sum_in_place"))(&total);
    if (library && total == 5 * ranks) continue;
    fprintf(stderr, "FAILED: %s: %s\n", argv[index], library ? "a wrong sum" : dlerror());
    return 1;
  }
  return MPI_Finalize();
}
