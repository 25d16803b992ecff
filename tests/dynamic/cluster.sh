#!/bin/bash
# Spawn, connect and lost hosts under a real ssh and Slurm. Run it inside "with-slurm 3".
# shellcheck disable=SC2016,SC2317 # ranks expand their own variables, and run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"
dynamic=$BUILD_DIR/tests/dynamic/dynamic-scenes

test_children_start_daemons() {
  runs -H h1,h2,h3 -n 1 "$dynamic" spawn 2
  has out 'child 1/2 on h3'
  WEFT_SSH=false expect 0 salloc -Q -N 3 "$mpirun" -n 1 "$dynamic" spawn 2
  has out 'child 1/2 on h3'
  has out '3 together, 1 share memory'
}

test_runs_on_different_hosts_connect() {
  touch accept
  HOME=$PWD start -H h1:2 "$dynamic" serve 2
  mv out served
  HOME=$PWD runs -H h2,h3 "$dynamic" call -
  HOME=$PWD expect 0 srun --mpi=pmix -N 2 -n 2 "$dynamic" call -
  finishes_with 0
  equal "$(grep -c '4 together' served)" 2
}

test_srun_cannot_spawn() {
  timeout 60 srun --mpi=pmix -n 1 "$dynamic" spawn 1 > out 2> err && fail "the error was lost"
  has err 'launcher cannot spawn'
}

test_prterun_spawns() {
  local prterun=${PRTERUN:-prterun}
  command -v "$prterun" > /dev/null || skip "no prterun; set PRTERUN"
  expect 0 "$prterun" --allow-run-as-root -H h1:2,h2:2 -n 1 "$dynamic" spawn 3
  has out '4 together, 2 share memory'
}

test_a_job_outlives_a_host_of_its_allocation() {
  WEFT_PEER_TIMEOUT=2 salloc -Q -N 3 "$mpirun" --with-ft ulfm "$dynamic" outlive 0 > out 2> err &
  job=$!
  eventually grep -qs ready out
  kill -KILL "$(($(ps -o ppid= -p "$(last_rank_pid)")))"
  finishes_with 0
  says 'warning: lost host h3'
  has out '2 together'
}

test_a_job_outlives_a_host_that_is_cut_off() {
  WEFT_PEER_TIMEOUT=2 start --with-ft ulfm -H h1,h2,h3 "$dynamic" outlive 0
  ip link set h3 down
  trap 'ip link set h3 up' EXIT
  finishes_with 0
  says 'warning: lost host h3'
  eventually nothing_is_left
}

run_tests "$@"
