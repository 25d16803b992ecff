#!/bin/bash
# What a job says of itself: its log, and the places in the program that reports and profiles name.
# shellcheck disable=SC2317 # run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"

# place TEXT: a pattern for the line of scenes.c that has this text.
place() { echo "at [^ ]*scenes.c:$(grep -nF -- "$1" "$SOURCE_DIR/tests/launcher/scenes.c" | cut -d: -f1) "; }

# reports PATTERN...: asks the job for reports until they have had every pattern.
reports() {
  local pattern
  kill -QUIT "$job"
  sleep 0.5
  for pattern; do grep -qE -- "$pattern" err || return; done
}

test_the_log_describes_the_job_once() {
  runs -v -launcher fork -H a:2,b "$scenes"
  has err '^weft: info: Weft [0-9.]+ runs 3 ranks on 2 hosts: a \(2\), b \(1\)$'
  has err "ABI: the standard's"
  has err 'ranks on a reach each other by shm$'
  has err 'ranks on [ab] reach [ab] by tcp on [a-z]'
  equal "$(sort err | uniq -d)" ''
  WEFT_LOG=info expect 0 "$scenes"
  has err 'runs 1 rank on 1 host'
}

test_a_crash_names_its_line() {
  [[ -z ${SANITIZER:-} ]] || skip "the sanitizer reports crashes"
  ends_with 139 -n 2 "$scenes" crash
  has err "#0 store_through_null $(place '*nowhere = 1')"
}

test_a_hang_names_its_call_site() {
  start -n 2 "$scenes" ring
  eventually reports "^    called from receive $(place 'return MPI_Recv')"
  kill "$job"
  finishes_with 143
  start -n 2 --get-stack-traces "$scenes" ring
  eventually reports "#1 ring $(place 'receive((rank + 1) % size, 7)')" '#2 main '
}

test_ranks_that_poll_are_reported() {
  start -n 3 "$scenes" poll
  eventually reports 'rank 0: polling with MPI_Test from rank 1, tag 7, on MPI_COMM_WORLD$' "$(place 'MPI_Test(')" \
    'rank 1: polling with MPI_Iprobe from rank 2, tag 7' "$(place 'MPI_Iprobe(')" 'rank 2: running.*last was MPI_Test'
}

test_a_profile_names_call_sites() {
  runs -n 2 --profile page.html "$scenes" late
  has page.html "MPI_Finalize from <code>main $(place 'return MPI_Finalize')"
  lacks page.html 'cut short|did not finalize'
}

test_a_profile_outlives_an_abort() {
  ends_with 7 -n 2 --profile page.html "$scenes" abort 7
  has page.html 'cut short: 2 of them'
  has page.html MPI_Barrier
}

test_a_profile_outlives_an_interrupt_or_a_timeout() {
  local hung
  hung="MPI_Recv from <code>receive $(place 'return MPI_Recv')"
  set -m # or the job would ignore SIGINT
  start -n 2 --profile page.html "$scenes" ring
  eventually reports deadlock
  kill -INT "$job"
  finishes_with 130
  has page.html "$hung"
  # The ranks may need longer than that to start.
  for limit in 0.5 4 30; do
    ends_with 110 -n 2 --timeout "$limit" --profile timed.html "$scenes" ring
    ! grep -q deadlock err || break
  done
  has timed.html "$hung"
}

run_tests "$@"
