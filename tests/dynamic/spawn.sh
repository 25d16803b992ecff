#!/bin/bash
# MPI_Comm_spawn, and the launcher's side of a job that outlives a rank.
# shellcheck disable=SC2016,SC2317 # ranks expand their own variables, and run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"
dynamic=$BUILD_DIR/tests/dynamic/dynamic-scenes

children_are_on() { equal "$(sort out | sed -n 's/^child .* on \(.*\) in .*/\1/p' | xargs)" "$1"; }

test_children_share_memory_with_their_parents() {
  runs -n 2 "$dynamic" spawn 2
  has out '4 together, 4 share memory'
  has out "child 1/2 on .* in ${PWD##*/}, program 0"
  is_empty err
  WEFT_TRANSPORTS=tcp runs --tag-output -n 1 "$dynamic" spawn 1
  has out '^\[2,0\]<stdout>: child 0/1'
  leaves_nothing
}

test_children_fill_free_slots() {
  runs -launcher fork -H a:2,b:1,c:2 -n 1 "$dynamic" spawn 5
  children_are_on 'a b c c b'
  has out '6 together, 2 share memory'
  refuses 'do not fit in 1 free slots' --nooversubscribe -H localhost:2 -n 1 "$dynamic" spawn 2
}

test_the_universe() {
  runs -launcher fork -H a:2,b:5 -n 1 "$dynamic" universe 7
  runs -usize 12 -n 1 "$dynamic" universe 12 12
  runs -H localhost:2 -n 1 "$dynamic" universe 2 3
  expect 0 "$dynamic" universe "$(OMP_NUM_THREADS='' nproc)"
}

test_keys() {
  mkdir there bin
  ln -s "$dynamic" bin/found
  printf 'x slots=1\ny slots=2\n' > hosts
  runs -launcher fork -H a -n 1 "$dynamic" spawn 3 hostfile=hosts
  children_are_on 'x y y'
  runs -launcher fork -H a:9 -n 2 "$dynamic" multiple found host=z wdir=there path=none:bin \
    mpi_initial_errhandler=mpi_errors_return
  equal "$(grep 'errors return' out)" 'errors return in 0'
  has out "child 0/3 on z in there, program 0, a 'b' \\\$c"
  has out "child 2/3 on a in ${PWD##*/}, program 1"
}

# cannot_spawn PATTERN PROGRAM [KEY=VALUE]: both parents get the error, nothing is left, and the next spawn works.
cannot_spawn() {
  rm -f stop
  start -n 2 "$dynamic" multiple "${@:2}"
  equal "$(pgrep -fc "^$dynamic child" -P "$(pgrep -P "$(pgrep -P "$job" | paste -sd,)" | paste -sd,)")" 0
  touch stop
  finishes_with 0
  equal "$(grep -c "cannot spawn $2.*$1" out)" 2
  has out '3 together'
  lacks err '^weft'
}

test_a_program_that_cannot_be_spawned() {
  cannot_spawn 'No such file' ./missing
  cannot_spawn 'exited without calling MPI_Init' true
  cannot_spawn 'exited with status 1' false
  cannot_spawn 'directory' "$dynamic" wdir=/nowhere
  WEFT_SSH=false cannot_spawn 'cannot start on host far' "$dynamic" host=far
  leaves_nothing
}

test_groups_that_only_their_leaders_know() {
  runs -n 2 "$dynamic" bridge
  prints '4 together, 4 share memory'
}

test_children_outlive_their_parents() {
  runs -n 1 "$dynamic" generations 3
  prints 'generation '{0,1,2,3}
}

test_children_count_in_the_status() {
  ends_with 5 -n 1 "$dynamic" child-ends 5
  says 'rank 1 of spawned job 1 on .* exited with status 5'
  [[ -z ${SANITIZER:-} ]] || return 0
  ulimit -c 0
  ends_with 139 -n 1 "$dynamic" child-ends -11
  says 'rank 1 of spawned job 1 .*SIGSEGV'
  has err 'child_ends|main'
  leaves_nothing
}

reports_a_cycle() { grep -q 'cycle: 0 -> 2 -> 0' err || { kill -QUIT "$job" && false; }; }

test_children_are_in_the_hang_report() {
  start -n 1 "$dynamic" child-ends 0
  eventually reports_a_cycle
  has err 'spawned job 1 .* ranks 1-2'
  has err 'rank 2: in MPI_Recv from rank 0, tag 4, on MPI_COMM_PARENT'
  kill "$job"
  finishes_with 143
  leaves_nothing
}

test_a_program_with_no_launcher() {
  expect 0 "$dynamic" spawn 2
  has out '3 together, 3 share memory'
  has out 'child 1/2'
  expect 0 "$dynamic" generations 2
  prints 'generation '{0,1,2}
  expect 5 "$dynamic" child-ends 5
  leaves_nothing
  "$dynamic" child-ends 0 > out 2> err &
  job=$!
  eventually grep -q ready out
  kill -KILL "$job"
  finishes_with 137
  eventually nothing_is_left
}

# Without its invitation a rank knows only PMIx, as under another launcher.
test_spawning_through_pmix() {
  runs -launcher fork -H a,b,c env -u PMIX_WEFT_INVITATION "$dynamic" spawn 2
  has out '5 together'
}

# A leak of one descriptor, or of 16 KiB, for each spawn would show.
test_spawning_again_and_again() {
  runs -n 1 "$dynamic" again 5 "${SPAWNS:-40}"
  awk -v memory="${SANITIZER:+0}" '$1 in files && ($2 > files[$1] + 20 || (memory == "" && $3 > kib[$1] + 640)) { exit 1 }
    { files[$1] = $2; kib[$1] = $3 }' out || fail "something grows"
}

test_a_dead_rank_is_one_warning() {
  for how in -9 3; do
    runs --with-ft ulfm -launcher fork -H a:2,b:2 "$dynamic" outlive "$how"
    says '^weft: warning: rank 3 on b'
    equal "$(grep -c 'goes on' out)" 3
    has out '2 together'
  done
  FINAL_STATUS=4 ends_with 4 -disable-auto-cleanup -n 2 "$dynamic" outlive -9
  ends_with 137 --with-ft ulfm -n 1 "$dynamic" outlive -9
  says '^weft: error: rank 0'
  runs --with-ft ulfm -n 2 "$dynamic" outlive 1 : -n 1 sh -c 'kill -9 $$'
  equal "$(grep -c 'goes on' out)" 2
}

test_of_two_that_lose_each_other_one_is_killed() {
  WEFT_TRANSPORTS=tcp "$mpirun" --with-ft ulfm -n 2 "$dynamic" quarrel > out 2> err &
  job=$!
  eventually grep -qs 'had lost contact' err
  touch stop
  finishes_with 0
  says 'warning: rank . .* was killed, since rank . had lost contact'
  prints 'still here'
}

test_a_lost_host_is_one_warning() {
  start --with-ft ulfm -launcher fork -H a:2,b "$dynamic" outlive 0
  kill -KILL "$(last_rank_pid)"
  finishes_with 0
  says '^weft: warning: lost host b'
  has out 'child 0/1 on a'
  leaves_nothing
}

run_tests "$@"
