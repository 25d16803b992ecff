#!/bin/bash
# Jobs that outlive ranks. RECOVERY_JOBS is how many lose them at random, and RECOVERY_HOSTS where those run.
# shellcheck disable=SC2317 # run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"
scenes=$BUILD_DIR/tests/recovery/scenes

# survives LOSSES ARGUMENT...: each loss is one warning, and nothing else is said.
survives() {
  runs --with-ft ulfm "${@:2}"
  equal "$(grep -c '^weft: warning' err)" "$1"
  lacks err '^weft: error'
}

test_each_call() {
  for transport in shm tcp; do
    export WEFT_TRANSPORTS=$transport
    survives 1 -n 4 "$scenes" any-source
    prints 'unflushed last words'
    survives 1 -n 4 "$scenes" agreement
    survives 1 -n 4 "$scenes" window
    survives 2 -n 4 "$scenes" replacement
    survives 0 -n 4 "$scenes" revocation
  done
}

test_without_the_flag() {
  runs -n 4 "$scenes" revocation
  ends_with 137 -n 4 "$scenes" unsurvivable
  has err 'only its own communicator failed'
}

test_the_example() {
  survives 1 -n 4 "$BUILD_DIR/tests/recovery/example"
  prints '78498 primes below a million, with 3 ranks at the end'
}

test_random_deaths() {
  for ((seed = 1; seed <= ${RECOVERY_JOBS:-4}; ++seed)); do
    runs --with-ft ulfm -n 8 ${RECOVERY_HOSTS:+-H "$RECOVERY_HOSTS"} "$scenes" random "$seed"
    equal "$(cat out)" "the right answer without $(grep -c '^weft: warning' err)"
  done
}

run_tests "$@"
