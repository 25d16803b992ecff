#!/bin/bash
# With several ranks on each of three hosts, an aggregator serves some ranks in place and others by messages, and
# the shared pointer is reached both through memory and through its owner's handlers.
set -e
for program in api faults; do
  timeout -k 5 "${TEST_SECONDS:-120}" "$BUILD_DIR/launcher/mpirun" -launcher fork -H a:4,b:3,c:2 \
    "$BUILD_DIR/tests/io/$program.ranks" < /dev/null
done
