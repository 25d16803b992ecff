#!/bin/bash
# The table, the header and the exported symbols agree on MPI's functions and constants.
set -euo pipefail
export LC_ALL=C
header=$SOURCE_DIR/include/mpi-ext.h
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for language in 'gcc -xc -std=c99' 'g++ -xc++ -std=c++11'; do
  $language -Wall -Wextra -Wundef -pedantic -Werror -fsyntax-only "$header"
done

table() { python3 -B "$SOURCE_DIR/api/table/c_checks.py" "$1"; }
table functions | sort > "$scratch/functions"
table source | g++ -xc++ -std=c++17 -I"$SOURCE_DIR/include" -o "$scratch/check" -
"$scratch/check"
gcc -E -P "$header" | grep -oE '\bPMPIX?_\w+' | cut -c2- | sort | diff "$scratch/functions" -
gcc -E -dM "$SOURCE_DIR/include/mpi.h" | awk '$2 ~ /^MPIX?_/ { print $2 }' | sort | diff <(table constants | sort) -

# exported NM_TYPE PREFIX
exported() { nm -D --defined-only "$BUILD_DIR/.libs/libmpi_abi.so.1" | sed -n "s/.* $1 $2\(MPIX\?_\w*\)$/\1/p" | sort; }
exported W '' | diff "$scratch/functions" -
exported T P | diff "$scratch/functions" -
