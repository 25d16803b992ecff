#!/bin/bash
# Ports, published names and MPI_Comm_join, between jobs that were started apart.
# shellcheck disable=SC2016,SC2317 # ranks expand their own variables, and run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"
dynamic=$BUILD_DIR/tests/dynamic/dynamic-scenes

# start_server CLIENTS MPIRUN-ARGUMENT...: leaves its port in $port, and what it prints in the file served.
start_server() {
  export HOME=$PWD
  start "${@:2}" "$dynamic" serve "$1"
  port=$(sed -n 's/^ready //p' out)
  mv out served
  mv err server-errors
}

test_two_runs_of_mpirun() {
  touch accept
  start_server 3 -n 2
  equal "$(stat -c %a .weft/names .weft/names/* | xargs)" '700 600'
  runs -n 2 "$dynamic" call -
  runs -launcher fork -H a,b "$dynamic" call "$port"
  expect 0 "$dynamic" call -
  finishes_with 0
  equal "$(grep together served | xargs)" \
    '4 together, 4 share memory 4 together, 2 share memory 3 together, 3 share memory'
  is_empty server-errors
  runs -n 1 "$dynamic" call -
  has out "nobody has published 'a/service'"
}

test_a_port_needs_its_secret() {
  local fields
  start_server 1 -n 1
  IFS=/ read -ra fields <<< "$port"
  runs -n 2 "$dynamic" call "${port/${fields[5]}/1}"
  equal "$(grep -c 'no port of that name is open' out)" 2
  runs -n 1 "$dynamic" call "$port" timeout=0.05
  has out 'nobody has accepted'
  kill -STOP "$(pgrep -P "$(pgrep -P "$(pgrep -P "$job")")")"
  WEFT_PEER_TIMEOUT=0.3 expect 0 "$dynamic" call "$port"
  has out 'has not answered within 0.3 s'
  kill -CONT "$(pgrep -P "$(pgrep -P "$(pgrep -P "$job")")")"
  touch accept
  runs -n 1 "$dynamic" call "$port"
  finishes_with 0
  has served '2 together'
  runs -n 1 "$dynamic" call "$port"
  has out 'no port of that name is open'
}

test_the_death_of_the_other_run_is_no_hang() {
  touch accept
  export DIE=1
  for transport in shm tcp; do
    rm -f die
    WEFT_TRANSPORTS=$transport start_server 1 -n 1
    WEFT_TRANSPORTS=$transport ends_with 137 -n 1 "$dynamic" call -
    finishes_with 1
    has server-errors 'MPI_Recv: lost rank 0 of job'
  done
}

test_names_can_be_moved() {
  touch accept
  export WEFT_NAMES_DIRECTORY=$PWD/elsewhere
  start_server 1 -n 1
  chmod 777 elsewhere
  runs -n 1 "$dynamic" call -
  has out 'other users can write'
  chmod 700 elsewhere
  runs -n 1 "$dynamic" call -
  finishes_with 0
  [[ ! -e .weft ]] || fail "the names were not moved"
}

test_join() {
  expect 0 sh -c '"$0" join | cat' "$dynamic"
  prints '2 together, 2 share memory'
}

test_mistakes() {
  HOME=$PWD runs -n 2 "$dynamic" mistakes
  equal "$(grep -c '^error' out)" 18
}

run_tests "$@"
