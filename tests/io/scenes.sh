#!/bin/bash
# shellcheck disable=SC2317 # run_tests finds the functions by name
# Files in the hang report and the profile, and under limits.
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"
scenes=$BUILD_DIR/tests/io/scenes

reports() { grep -qE -- "$1" err || { kill -QUIT "$job" && false; }; }

hangs() {
  start -n 2 "$scenes" "$1"
  eventually reports "$2"
  kill "$job"
  finishes_with 143
}

test_the_hang_report_names_file_calls() {
  hangs absent 'missing from MPI_File_write_all on data: rank 1'
  hangs stuck-disk 'rank 0: in MPI_File_write_all on data, at the disk, for'
}

test_the_profile_counts_file_calls() {
  runs -n 2 --profile page.html "$scenes" plain
  has page.html '<td>MPI_File_write_all<td>2<'
}

test_a_limit_on_sizes_stops_only_a_write_past_it() {
  runs -n 2 "$scenes" size-limit
  equal "$(grep -c MPI_SUCCESS out)" 2
  runs -n 2 "$scenes" size-limit 1000
  equal "$(grep -c 'MPI_ERR_IO.*cannot write data: File too large' out)" 2
}

test_memory_does_not_grow_with_a_collective_write() {
  runs -n 2 "$scenes" plain $((200 * 1024))
  equal "$(awk '/MPI_SUCCESS/ && $1 <= 128' out | wc -l)" 2
}

run_tests "$@"
