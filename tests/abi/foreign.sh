#!/bin/bash
# Programs built for other libraries, and the loader that puts them on Weft. Here the headers are the generated ones,
# and a program's own library is an empty one; compare-with-peer has the real ones.
# shellcheck disable=SC2016,SC2317 # ranks expand their own variables, and run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"

layers=$BUILD_DIR/api/abi/lib/weft
[[ -e $layers/libweft_loader.so ]] || exit 77
declare -A soname=([mpich]=libmpi.so.12 [openmpi]=libmpi.so.40)
built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT

# library PATH [CODE [FLAG...]]
library() { cc -shared -fPIC -o "$1" "-Wl,-soname,${1##*/}" -x c - -x none "${@:3}" <<< "${2:-}"; }

# build ABI FLAG...: its run path leads to a library that can do nothing.
build() {
  cc -w "${@:2}" -I"$BUILD_DIR/api/abi/$1" "$layers/$1/${soname[$1]}" -Wl,--allow-shlib-undefined \
    -Wl,--disable-new-dtags,-rpath,"$built"
}

cat > "$built/sum.c" << 'END'
#include <mpi.h>
#include <stdio.h>
int main(void) {
  int rank, sum = 1;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("sum %d\n", sum);
  return MPI_Finalize();
}
END
for abi in mpich openmpi; do
  library "$built/${soname[$abi]}"
  build $abi "$built/sum.c" -o "$built/$abi"
  build $abi "$built/sum.c" -shared -fPIC -Dmain=run -o "$built/lib$abi-user.so"
done
cc -o "$built/opener" -x c - -ldl << 'END'
#include <dlfcn.h>
int main(int count, char** paths) {
  void* last = 0;
  for (int i = 1; i < count; ++i) last = dlopen(paths[i], RTLD_NOW);
  return last && dlsym(last, "run") ? ((int (*)(void))dlsym(last, "run"))() : 3;
}
END
cc -o "$built/plain" -x c - <<< 'int main(void) {}'

sums() {
  runs "${@:2}"
  prints "sum $1"
  is_empty err
}

test_three_abis_in_one_job() {
  local tour=$SOURCE_DIR/tests/abi/tour.c
  build mpich "$tour" -o a
  build openmpi "$tour" -o b
  cc -w "$tour" -I"$SOURCE_DIR/include" "$BUILD_DIR/.libs/libmpi_abi.so" -Wl,-rpath,"$BUILD_DIR/.libs" -o c
  runs -n 1 ./a : -n 1 ./b : -n 1 ./c
  prints '3 ranks on Weft'
}

test_extensions() {
  build mpich "$SOURCE_DIR/tests/abi/extensions.c" -o prog
  runs -n 2 ./prog
  equal "$(sort -u out)" 'refused 1, GPU 0, half 4200, brain 4010, sum 102, state 0'
  says 'warning: MPIX_Send_enqueue: Weft does not provide'
  refuses 'MPIX_Send_enqueue: .*MPI_ERR_UNSUPPORTED_OPERATION' -n 2 ./prog fatal
}

test_every_way_of_loading() {
  cc -o indirect -x c - -x none "$built/libmpich-user.so" -Wl,--allow-shlib-undefined <<< 'int run(void); int main(void) { return run(); }'
  ln -s "$built/libmpi.so.40" libmpi.so
  sums 5 -n 1 ./indirect : -n 1 sh -c "$built/openmpi" : -n 1 "$built/opener" "$built/libopenmpi-user.so" : \
    -n 1 "$built/opener" ./libmpi.so "$built/libopenmpi-user.so" : -n 1 "$built/mpich"
  sums 2 -launcher fork -H a,b --mpich-abi "$built/mpich"
}

test_a_profiler_sees_each_call_once() {
  build mpich -shared -fPIC -o profiler.so -x c - -x none << 'END'
#include <mpi.h>
int puts(const char*);
int MPI_Comm_rank(MPI_Comm comm, int* rank) { return puts("seen"), PMPI_Comm_rank(comm, rank); }
END
  runs -n 2 sh -c "LD_PRELOAD=./profiler.so $built/mpich"
  prints seen seen 'sum 2'
}

test_a_profiler_finds_mpichs_addresses_for_fortran() {
  cc -o finder -x c - -x none "$layers/mpich/libmpifort.so.12" -Wl,--allow-shlib-undefined << 'END'
extern int mpipriv1_[7], *MPIR_F_MPI_BOTTOM, *MPIR_F_MPI_IN_PLACE;
void mpirinitf_(void);
int main(void) { return mpirinitf_(), MPIR_F_MPI_BOTTOM != mpipriv1_ || MPIR_F_MPI_IN_PLACE != mpipriv1_ + 1; }
END
  runs -n 1 ./finder
}

test_turned_off_or_not_needed() {
  WEFT_FOREIGN_BINARIES=0 ends_with 127 -n 1 "$built/mpich"
  has err 'undefined symbol: MPI_'
  ends_with 127 -n 1 env WEFT_FOREIGN_BINARIES=0 "$built/mpich"
  WEFT_FOREIGN_BINARIES=No ends_with 127 -n 1 "$built/mpich"
  ends_with 127 -n 1 env WEFT_FOREIGN_BINARIES=off "$built/mpich"
  sums 1 -n 1 env WEFT_FOREIGN_BINARIES=on "$built/mpich"
  cp "$built/openmpi" ompi_info
  ends_with 127 -n 1 ./ompi_info
  library libshow.so '#include <stdlib.h>
    __attribute__((constructor)) void show(void) { exit(getenv("LD_AUDIT") != 0); }'
  cc -w "$built/sum.c" -I"$SOURCE_DIR/include" -Wl,--no-as-needed ./libshow.so "$BUILD_DIR/.libs/libmpi_abi.so" \
    -Wl,-rpath,"$BUILD_DIR/.libs:$PWD" -o own
  runs -n 1 ./own
}

# As a sanitizer's or jemalloc's, a library's thread-local storage must have a fixed place.
storage_library() {
  library libstorage.so '__thread char big[1 << 20] __attribute__((tls_model("initial-exec")));
    char* get(void) { return big; }'
}

test_large_thread_storage() {
  storage_library
  printf '#!/bin/sh\nenv | grep -e TUNABLES -e RESTARTED; exec "$@"\n' > script
  chmod +x script
  sums 2 -n 2 env LD_PRELOAD=./libstorage.so ./script "$built/openmpi"
  # Other processes keep their small stacks.
  cc -pthread -o small -x c - << 'END'
#include <pthread.h>
void* idle(void* argument) { return argument; }
int main(void) {
  pthread_t thread;
  pthread_attr_t small;
  return pthread_attr_init(&small) || pthread_attr_setstacksize(&small, 1 << 17) || pthread_create(&thread, &small, idle, 0);
}
END
  runs -n 1 env LD_PRELOAD=./libstorage.so env -u LD_PRELOAD ./small
}

# As ThreadSanitizer's, this allocator cannot be called before its constructor.
test_an_allocator_is_not_called_early() {
  cc -o early -x c - << 'END'
#include <stdlib.h>
void* __libc_calloc(size_t, size_t);
static int is_ready;
void* calloc(size_t count, size_t size) { return is_ready ? __libc_calloc(count, size) : (__builtin_trap(), NULL); }
int main(void) { return is_ready = 1, system("true"); }
END
  runs -n 1 ./early
}

# Valgrind loses track of the heap in a process that has two. tests/install/toolchains.sh runs the real one.
test_no_second_libc() {
  runs -n 1 grep -c 'r-xp.*/libc[.-]' /proc/self/maps
  prints 1
}

test_a_container_that_lacks_weft() {
  unshare -rm true 2> /dev/null || skip 'it needs a mount namespace'
  storage_library
  runs -n 1 unshare -rm sh -c "mount -t tmpfs none $layers && LD_PRELOAD=./libstorage.so $built/plain"
  is_empty err
}

test_gpu_run_time() {
  library libcudart.so.12
  runs -n 1 "$built/mpich" : -n 2 "$built/opener" "$built/libmpich-user.so" ./libcudart.so.12 "$built/libmpich-user.so"
  says 'warning: .*GPU.*WEFT_FOREIGN_BINARIES=0'
  runs -n 1 -x LD_PRELOAD=./libcudart.so.12 "$built/plain"
  is_empty err
}

test_programs_that_cannot_be_taken_over() {
  local main='int main(void) {}' init='int PMPI_Init(void) { return 0; }'
  cc -o linked -x c - <<< "$init $main"
  cc -static -o static -x c - <<< "$init $main"
  refuses 'linked is linked statically.*job of its own' -n 3 sh -c ./linked
  refuses 'static is linked statically.*job of its own' -n 3 ./static
  runs -n 1 ./static
  says 'warning: .*runs on its own library'

  library libmpi.so.99 "$init"
  refuses 'unknown MPI library, libmpi.so.99.*job of its own' -n 3 -x LD_PRELOAD=./libmpi.so.99 "$built/plain"
  library libmpi.so.99 "$init int PMIx_Init(void); int join(void) { return PMIx_Init(); }"
  runs -n 3 -x LD_PRELOAD=./libmpi.so.99 "$built/plain"
  says 'warning: .*libmpi.so.99.*runs on its own library'

  cc -o both -x c - -x none -Wl,--no-as-needed "$built"/libmpi.so.{12,40} -Wl,-rpath,"$built" <<< "$main"
  refuses 'two MPI ABIs.*job of its own' -n 3 ./both
  refuses 'two MPI ABIs' -n 3 "$built/opener" "$built"/lib{mpich,openmpi}-user.so
}

run_tests "$@"
