#!/bin/bash
# What only a whole OpenSHMEM job shows: how it starts and ends, its settings and limits, and its bad input.
set -u
program=$BUILD_DIR/tests/shmem/programs
fixed_program=$BUILD_DIR/tests/shmem/programs_fixed
output=$(mktemp)
trap 'rm -f "$output" "$output.html"' EXIT
failures=0

complain() {
  echo "FAILED: $1"
  cat "$output"
  failures=$((failures + 1))
}

# expect STATUS PATTERN MPIRUN_ARGUMENT...: exactly one line matches the pattern, or there is no output at all.
expect() {
  local status=$1 pattern=$2
  shift 2
  timeout -k 5 60 "$BUILD_DIR/launcher/mpirun" "$@" < /dev/null > "$output" 2>&1
  local actual=$?
  if [ "$actual" != "$status" ]; then
    complain "$* ended with $actual, not $status"
  elif [ -z "$pattern" ] && [ -s "$output" ]; then
    complain "$* was not silent"
  elif [ -n "$pattern" ] && [ "$(grep -cE -- "$pattern" "$output")" != 1 ]; then
    complain "$* did not say once: $pattern"
  fi
}

also() {
  [ "$(grep -cE -- "$1" "$output")" = 1 ] || complain "the same job did not say once: $1"
}

# limited ULIMIT_FLAG VALUE STATUS PATTERN: the limit is on the PEs alone.
limited() {
  expect "$3" "$4" -n 2 bash -c "ulimit $1 $2 && exec '$program' largest"
}

for transport in ${TEST_TRANSPORTS:-shm tcp}; do
  export WEFT_TRANSPORTS=$transport
  for name in generic repeated start_pes; do expect 0 '' -n 3 "$program" $name; done
  for order in mm ms sm ss; do expect 0 '' -n 2 "$program" with_mpi $order; done
  if [ -z "${SANITIZER:-}" ]; then
    expect 0 '' -n 2 "$program" static_data
    expect 0 '' -n 2 "$fixed_program" static_data
  fi
  expect 1 'shmem_long_p: .* PE [01], which runs another executable' \
    -n 1 "$program" two_executables : -n 1 "$fixed_program" two_executables
  expect 1 'shmem_set_lock: this PE already holds lock 0x' -n 2 "$program" misuse relock
  expect 1 'shmem_clear_lock: this PE does not hold lock 0x' -n 2 "$program" misuse unheld
done
unset WEFT_TRANSPORTS

# Two hosts mix mapped PEs with others, and a profile sends every call down the slow path.
expect 0 PASSED -launcher fork -H a:2,b:2 "$BUILD_DIR/tests/shmem/api.ranks"
expect 0 PASSED -n 2 --profile "$output.html" "$BUILD_DIR/tests/shmem/api.ranks"
grep -q shmem_long_atomic_set "$output.html" || complain "the profile leaves out calls on mapped memory"

WEFT_SHARE_STATIC_DATA=0 expect 0 'PE 0: static data .* on private pages' -n 2 -x SHMEM_DEBUG=1 "$program" fence
WEFT_SHARE_STATIC_DATA=maybe expect 1 'WEFT_SHARE_STATIC_DATA.*maybe' -n 2 "$program" fence
expect 0 '' -n 1 "$program" threading 3 : -n 2 "$program" threading 0

for status in 0 7; do
  expect $status 'unflushed by 2' -n 3 "$program" global_exit $status "$output.log"
  also 'unflushed by 0'
  mv "$output.log" "$output"
  for pe in 0 1 2; do also "logged by $pe"; done
done

while read -r name pattern; do
  expect 1 "$pattern" -n 2 "$program" misuse "$name"
done << 'END'
stack shmem_long_p: dest 0x[0-9a-f]+ is not symmetric
stack_get shmem_getmem: source 0x[0-9a-f]+ is not symmetric
stack_wait shmem_long_wait_until: ivar 0x[0-9a-f]+ is not symmetric
stack_reduce shmem_long_sum_reduce: dest 0x[0-9a-f]+ is not symmetric
stack_work shmem_barrier: pSync 0x[0-9a-f]+ is not symmetric
constant shmem_long_atomic_inc: dest 0x[0-9a-f]+ is constant
overrun shmem_long_put: dest .* past the end of the allocated heap
stride shmem_long_iput: dest .* past the end of the allocated heap
high_pe shmem_long_atomic_fetch_add: PE 77 is out of range
low_pe shmem_long_g: PE -3 is out of range
quiet_pe shmem_pe_quiet: PE 2 is out of range
null shmem_putmem: source is null
misaligned shmem_long_atomic_set: dest 0x[0-9a-f]+ is not aligned to 8
cmp shmem_long_test: cmp 99
sig_op shmem_putmem_signal: sig_op 99
context shmem_ctx_long_p: context .* destroyed
team shmem_team_sync: team .* destroyed
world shmem_team_destroy: SHMEM_TEAM_WORLD cannot be destroyed
root shmem_long_broadcast: PE_root 77
overlap shmem_long_sum_reduce: .* overlap in part
active_set shmem_barrier: .*logPE_stride 1 and PE_size 2
free shmem_free: 0x[0-9a-f]+ is not a block
END
expect 1 'shmem_long_p: called before shmem_init' -n 3 "$program" early
expect 1 'shmem_barrier_all: called after shmem_finalize' -n 3 "$program" late
WEFT_CHECK=1 expect 1 'shmem_malloc: .*PE 0 allocates 100 bytes, but PE 1 allocates 101' -n 3 "$program" misuse unequal
WEFT_CHECK=1 expect 0 '' -n 3 "$program" generic
expect 0 'alignment 3 is not a power of two' -n 2 "$program" nulls

SHMEM_SYMMETRIC_SIZE=4m expect 0 '^largest 4194304$' -n 3 "$program" largest
also 'shmem_malloc returns NULL: .*SHMEM_SYMMETRIC_SIZE'
SMA_SYMMETRIC_SIZE=.5G expect 0 '^largest 536870912$' -n 2 "$program" largest
SHMEM_SYMMETRIC_HEAP_SIZE=3.9M expect 0 '^largest 2097152$' -n 2 "$program" largest
also 'returns NULL: .*SHMEM_SYMMETRIC_HEAP_SIZE'
expect 0 '^largest 1048576$' -n 1 env SHMEM_SYMMETRIC_SIZE=8M "$program" largest : \
  -n 1 env SHMEM_SYMMETRIC_SIZE=1M "$program" largest
SHMEM_SYMMETRIC_SIZE=lots expect 1 'shmem_init: .*SHMEM_SYMMETRIC_SIZE.*lots' -n 3 "$program"
SHMEM_SYMMETRIC_SIZE=9000T expect 1 'shmem_init: .*SHMEM_SYMMETRIC_SIZE=9000T' -n 2 "$program"
SHMEM_VERSION=1 expect 0 '^Weft .*OpenSHMEM 1.6$' -n 3 "$program"
SMA_INFO=1 expect 0 '^SHMEM_SYMMETRIC_SIZE ' -n 3 "$program"
SHMEM_DEBUG=1 expect 0 'PE 1: symmetric heap of' -n 2 "$program"

if [ -z "${SANITIZER:-}" ]; then
  expect 0 '' -n 2 "$program" heap_cost
  limited -v 4000000 0 '^largest (268435456|536870912)$'
  limited -f 100000 0 '^largest 67108864$'
  # Under this limit the static data stays private while the heap is shared, which a fence must bridge.
  expect 0 '' -n 2 bash -c "ulimit -f 100000 && exec '$program' fence"
  SHMEM_SYMMETRIC_SIZE=8G limited -v 4000000 1 'SHMEM_SYMMETRIC_SIZE=8G: .*ulimit -v'
fi
[ "$failures" = 0 ]
