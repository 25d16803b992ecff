#!/bin/bash
# With several ranks on a host, and several hosts, an aggregator serves some ranks in place and others by messages,
# and the shared pointer is reached both through memory and through its owner's handlers.
set -e
run() { timeout -k 5 "${TEST_SECONDS:-120}" "$BUILD_DIR/launcher/mpirun" -launcher fork -H "$@" < /dev/null; }
run a:4,b:3,c:2 "$BUILD_DIR/tests/io/api.ranks"
run a:2,b:1 "$BUILD_DIR/tests/io/faults"
