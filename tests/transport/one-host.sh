#!/bin/bash
# shellcheck disable=SC2317 # run_tests finds the functions by name
# Shared memory among real processes.
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"
program=$BUILD_DIR/tests/transport/scenes

test_rings_change_hands_among_64_ranks() {
  WEFT_LOG=debug runs -n 64 "$program" take-turns
  has out 'all correct'
  local takers
  takers=$(sed -n 's/.*rank 0: \(rank [0-9]*\) takes a ring/\1/p' err | sort -u | wc -l)
  ((takers > 32)) || fail "only $takers ranks ever had one of rank 0's 16 rings"
  has err 'rank 0: rank [0-9]+ gives its ring back'
}

test_a_sender_that_stops_half_way_holds_up_nobody_else() {
  runs -n 3 "$program" stop-a-sender
  has out 'all correct'
}

test_ranks_that_change_their_user_still_reach_each_other() {
  ((EUID == 0)) || skip "only root can change its user"
  [[ -z ${SANITIZER:-} ]] || skip "a sanitizer cannot read its own process afterwards"
  runs -n 2 "$program" change-user
  has out 'all correct'
  is_empty err
}

run_tests "$@"
