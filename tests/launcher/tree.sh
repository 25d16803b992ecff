#!/bin/bash
# The tree of daemons, and how a rank joins its job.
# shellcheck disable=SC2016,SC2317 # ranks expand their own variables, and run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"

# The daemons that this ssh starts inherit $FROM, which says who ran it.
logging_ssh() {
  printf '#!/bin/sh\necho "${FROM:-mpirun} $1" >> "${0%%/*}/logins"\n%s\necho $$ > "${0%%/*}/$1.pid"\nFROM=$1 exec sh -c "exec $2"\n' \
    "${1:-}" > ssh
  chmod +x ssh
  export WEFT_SSH=$PWD/ssh
  seq -f 'h%g' 34 > hosts
}

test_the_loss_of_an_inner_host_names_only_that_one() {
  local inner
  logging_ssh
  start -f hosts -ppn 1 "$scenes" idle
  equal "$(grep -c ^mpirun logins) $(wc -l < logins)" '32 34'
  inner=$(grep -v ^mpirun logins | sed 's/ .*//;q')
  kill -KILL "$(< "$inner.pid")"
  finishes_with 1
  says "lost host $inner: "
  equal "$(grep -oE '\<h[0-9]+' err | sort -u)" "$inner"
  eventually nothing_is_left
}

test_hosts_that_may_not_reach_each_other() {
  logging_ssh 'test -z "$FROM" || { echo "Permission denied" >&2; exit 255; }'
  runs -f hosts -ppn 1 "$scenes"
  prints 'ranks 34, hosts 34, sum 561, program 0'
  equal "$(grep -c ^mpirun logins)" 34
  is_empty err
}

test_streams_and_fences_pass_through_the_tree() {
  seq -f 'h%g' 34 > hosts
  seq 50000 > data
  runs -launcher fork -f hosts -ppn 1 --stdin 33 sh -c 'cat; exec "$pmix_client" direct > /dev/null' < data
  cmp data out || fail "the bytes changed"
}

test_the_tree_is_flat_when_the_job_outlives_hosts() {
  logging_ssh
  runs --with-ft ulfm -f hosts -ppn 1 true
  equal "$(grep -c ^mpirun logins)" 34
}

test_children_end_when_their_daemon_is_killed() {
  local victim
  for victim in '$PPID' '$(ps -o ppid= -p $PPID)'; do
    start -n 1 sh -c "(setsid env -i sleep 600 &); sleep 600 & echo ready $victim; wait"
    kill -KILL "$(last_rank_pid)"
    finishes_with 1
    says 'lost host'
    eventually nothing_is_left
  done
}

test_a_script_that_runs_several_programs() {
  WEFT_TRANSPORTS=tcp runs -launcher fork -H a:2,b sh -c '"$scenes" && "$scenes" late && "$scenes"'
  equal "$(grep -c 'ranks 3, hosts 2, sum 3' out)" 3
}

test_a_rank_that_knows_only_pmix() {
  runs -launcher fork -H a:2,b,c --map-by node env -u PMIX_WEFT_INVITATION "$scenes" late
  prints 'ranks 4, hosts 3, sum 6, program 0'
}

# Root's own id would be the same inside.
other_id=--map-root-user
((EUID != 0)) || other_id=--map-user=1234

test_a_rank_in_a_user_namespace() {
  unshare --user "$other_id" true 2> /dev/null || skip "no user namespaces"
  runs -n 3 unshare --user "$other_id" "$scenes"
  prints 'ranks 3, hosts 1, sum 3, program 0'
  runs -n 1 "$scenes" : -n 2 unshare --user "$other_id" --pid --fork "$scenes"
  has out 'ranks 3, hosts 1, sum 3'
  ends_with 1 -n 1 unshare --user "$other_id" --net "$scenes"
  has err 'another network namespace'
}

test_a_process_that_cannot_join_is_told_why() {
  start -n 1 sh -c 'env | grep ^PMIX_ > variables; exec "$scenes" idle'
  mv out printed
  mapfile -t variables < variables
  expect 1 env "${variables[@]}" "$scenes"
  says 'has joined as rank 0'
  touch stop
  finishes_with 0
  expect 1 env "${variables[@]}" "$scenes"
  says 'its daemon is gone'
}

test_another_user_joins_only_if_mpirun_started_it() {
  ((EUID == 0)) || skip "only root can play another user"
  # It keeps the right to read the build tree.
  local nobody=(setpriv --reuid 65534 --inh-caps +dac_read_search --ambient-caps +dac_read_search)
  runs -n 2 "${nobody[@]}" "$scenes"
  start -n 1 sh -c 'env | grep ^PMIX_ > variables; echo ready; until test -e stop; do sleep 0.02; done'
  mapfile -t variables < variables
  expect 1 env "${variables[@]}" "${nobody[@]}" "$scenes"
  says 'runs as user 65534'
  touch stop
  finishes_with 0
}

run_tests "$@"
