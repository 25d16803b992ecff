#!/bin/bash
# Users' tools with an installed Weft: strict compilers, build systems that have only PATH to go by, debuggers.
source "$SOURCE_DIR/tests/install/common.sh"
prefix=$scratch/prefix
install_moved "$prefix"
PATH=$prefix/bin:$PATH

strict=(-Wall -Wextra -Wundef -pedantic -Werror)
for header in "$prefix"/include/{mpi,mpi-ext,*shmem*,mpp/*}.h; do
  printf '#include <%s>\nint main(void) { return 0; }\n' "${header#"$prefix/include/"}" > alone.c
  mpicc -std=c99 "${strict[@]}" -fsyntax-only alone.c
  head -n 1 alone.c >> headers.h
done
# Macros are only checked where they are used, so the examples follow the headers.
for compiler in gcc clang; do
  for standard in c99 c11 c2x; do
    WEFT_CC=$compiler mpicc -std=$standard "${strict[@]}" -include headers.h -fsyntax-only "$examples"/*.c
  done
done
for compiler in g++ clang++; do
  for standard in c++11 c++14 c++17 c++20; do
    WEFT_CXX=$compiler mpicxx -std=$standard "${strict[@]}" -include headers.h -fsyntax-only -x c++ \
      "$examples/hash_table.c"
  done
done
for page in "$prefix"/share/man/man1/*; do
  warnings=$(groff -man -t -ww -z "$page" 2>&1)
  [[ -z $warnings ]] || fail "$warnings"
done

mkdir project
cp "$SOURCE_DIR"/tests/install/project/* "$examples"/{heat.c,jacobi.f90} project
# Another MPI later in PATH must get no language. Without OPENMPI_PREFIX, wrappers that fail stand for it.
mkdir -p other/bin
for name in mpi{cc,cxx,fort,f77,f90,f95,exec}; do ln -s /bin/false "other/bin/$name"; done
PATH=$PATH:${OPENMPI_PREFIX:-$scratch/other}/bin cmake -S project -B with-cmake > found
for language in C CXX Fortran; do prints 0 "Found MPI_$language: $prefix/lib" cat found; done
cmake --build with-cmake
prints 0 'on 2 ranks.*: ok' mpirun -n 2 with-cmake/heat
prints 0 'on 2 ranks.*: ok' mpirun -n 2 with-cmake/jacobi
meson setup with-meson project
meson compile -C with-meson
prints 0 'on 2 ranks.*: ok' mpirun -n 2 with-meson/heat
prints 0 'on 2 ranks.*: ok' mpirun -n 2 with-meson/jacobi
(cd project && autoconf && ./configure --quiet)

mpicc -g -O1 "$examples/hash_table.c" -o hash_table
oshcc -g -O1 "$examples/histogram.c" -o histogram
prints 0 'in insert|insert \(' mpirun -n 2 gdb -batch -ex 'tbreak insert' -ex run -ex backtrace -ex continue ./hash_table
cat > padded.c << 'C'
#include <mpi.h>
#include <stdio.h>
int main(void) {
  struct { double value; int rank; } own, best;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &own.rank);
  own.value = own.rank;
  MPI_Allreduce(&own, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
  printf("largest on rank %d\n", best.rank);
  return MPI_Finalize();
}
C
mpicc padded.c -o padded
valgrind=(valgrind -q --error-exitcode=9 --leak-check=full)
WEFT_TRANSPORTS=tcp prints 0 'largest on rank 1' mpirun -n 2 "${valgrind[@]}" ./padded
for transport in shm tcp; do
  for example in hash_table histogram; do
    export WEFT_TRANSPORTS=$transport
    prints 0 ': ok$' mpirun -n 2 "${valgrind[@]}" "./$example"
    mpicc -fsanitize=address "$examples/$example.c" -o sanitized
    prints 0 ': ok$' mpirun -n 2 ./sanitized
  done
done
