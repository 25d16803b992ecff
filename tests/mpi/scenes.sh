#!/bin/bash
# How whole MPI programs end: their exit status, and that each message appears exactly once.
set -u
failures=0

# expect STATUS PROGRAM SCENE [TEXT...]: with no text, the job must be silent.
expect() {
  local wanted=$1 program=$2 scene=$3 status=0 right=yes output text
  shift 3
  output=$(timeout -k 5 120 "$BUILD_DIR/launcher/mpirun" -n 2 "$BUILD_DIR/tests/mpi/$program" ${scene:+"$scene"} \
    2>&1 < /dev/null) || status=$?
  [ "$status" = "$wanted" ] || right=no
  [ $# != 0 ] || [ -z "$output" ] || right=no
  for text; do [ "$(grep -cF -- "$text" <<< "$output")" = 1 ] || right=no; done
  if [ $right = no ]; then
    printf '%s %s: wanted status %s and "%s", got status %s and:\n%s\n' \
      "$program" "$scene" "$wanted" "$*" "$status" "$output"
    failures=$((failures + 1))
  fi
}

for transport in shm tcp; do
  export WEFT_TRANSPORTS=$transport
  expect 0 scenes tour "toured Weft"
  expect 0 scenes freed-sends
  expect 0 scenes flood
  expect 0 scenes leftovers
  WEFT_CHECK=1 expect 0 scenes leftovers \
    "never received: 4 bytes from rank 0 with tag 41 on MPI_COMM_WORLD" \
    "a receive from rank 0 with tag 42 on MPI_COMM_WORLD"
  WEFT_CHECK=1 expect 0 scenes freed-sends
  expect 0 scenes sessions-in-turn
  expect 0 scenes sessions-around-init
  expect 0 scenes session-after-finalize
  expect 0 beside_shmem ""
  expect 0 beside_shmem init
done
unset WEFT_TRANSPORTS

expect 0 scenes work-arrays
MARK=$(mktemp -u) expect 0 scenes session-alone
WEFT_INITIAL_ERRHANDLER=mpi_errors_return expect 0 scenes initial-handler
expect 0 scenes settings-by-tool
expect 0 scenes at-exit "finalized in callback: 0"
expect 7 scenes abort "MPI_Abort"
expect 1 scenes bad-rank "MPI_Send: dest is 9, but must be from 0 to 1, or MPI_PROC_NULL (MPI_ERR_RANK)"
expect 1 scenes truncation "sent 8 bytes with tag 0, but count and datatype leave room for 4 (MPI_ERR_TRUNCATE)"
expect 1 scenes before-init "MPI_Comm_rank: called before MPI_Init"
expect 1 scenes after-finalize "MPI_Barrier: called after MPI_Finalize"
[ $failures = 0 ]
