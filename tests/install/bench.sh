#!/bin/bash
# weft-bench runs every row, checks its data and refuses a bad command line. Nothing here is timed.
source "$SOURCE_DIR/tests/install/common.sh"
install_moved "$scratch/prefix"
PATH=$scratch/prefix/bin:$PATH
brief=(weft-bench --batches 1 --batch-ms 0)

mpirun -n 1 weft-bench --help | sed '1,/^Rows:/d' | awk '{print $1}' > listed
for transport in shm tcp; do
  WEFT_TRANSPORTS=$transport mpirun -n 3 "${brief[@]}" --csv --sizes 0,8k '*' > figures.csv 2> progress
  tail -n +2 figures.csv | cut -d, -f1 | uniq | diff - listed || fail "not every row ran over $transport"
done
grep -q '^\[1/[0-9]*\] pingpong' progress || fail "no progress was shown"
mpirun -n 2 "${brief[@]}" --sizes 8 --directory missing > table || fail "a file row ran unasked"
prints 1 'missing/weft-bench.*No such file.*--directory' mpirun -n 2 "${brief[@]}" --directory missing file-read:8
prints 0 '^pingpong +4096 ' mpirun -n 2 "${brief[@]}" pingpong:8,1k-4k

# A library that loses the data gets no figure.
cat > lossy.c << 'C'
#include <mpi.h>
int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return PMPI_Bcast(data, count - 1, type, root, comm);
}
C
mpicc -shared -fPIC lossy.c -o lossy.so
prints 1 'bcast of 64 bytes gave wrong data' mpirun -n 2 env LD_PRELOAD="$PWD/lossy.so" "${brief[@]}" bcast:64

prints 2 'at least two ranks' weft-bench
prints 2 "no row 'ping'" mpirun -n 2 weft-bench ping
prints 2 "not '8x'" weft-bench pingpong:8x
prints 2 "not '4'" weft-bench pingpong:8-4
prints 2 'allreduce cannot run at a size of 3' weft-bench allreduce:3
prints 2 '--batches needs a value' weft-bench --batches
