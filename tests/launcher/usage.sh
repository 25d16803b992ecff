#!/bin/bash
# The command line, environment and placement of jobs on one host.
# shellcheck disable=SC2016,SC2317 # ranks expand their own variables, and run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"

test_version_and_help() {
  ln -s "$mpirun" oshrun
  expect 0 ./oshrun -V
  has out '^oshrun \(Weft\) [0-9]'
  runs -h
  has out '--map-by POLICY'
}

test_the_manual_is_current() {
  expect 0 "$BUILD_DIR/tests/launcher/pages" check "$SOURCE_DIR"
}

# completes WORD...: prints what bash offers for the last.
completes() {
  COMP_WORDS=("$mpirun" "$@") COMP_CWORD=$#
  _weft_mpirun "$mpirun" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  echo "${COMPREPLY[*]}"
}

test_completion() {
  # shellcheck source=launcher/completion.bash
  . "$SOURCE_DIR/launcher/completion.bash"
  equal "$(completes -n 2 --display-m)" --display-map
  equal "$(completes -np)" '-np -npernode -npersocket'
  equal "$(completes --bind-to hw)" hwthread
}

test_bad_input_gets_one_message() {
  refuses 'unknown option --bind-too; did you mean --bind-to' --bind-too core true
  refuses "'-3'" -np -3 true
  refuses "'1048577'" -n 1048577 true
  refuses 'no program' -n 2
  refuses 'hostfile missing: No such file' -f missing true
  printf 'localhost\nlocalhost slot=2\n' > hosts
  refuses "hosts:2: 'slot=2'" -hostfile hosts true
  refuses 'directory .*/nowhere' -wdir nowhere true
  refuses 'rank 2' -n 2 --stdin 2 true
  refuses 'WEFT_LOG=loud' -n 4 -x WEFT_LOG=loud "$scenes"
  refuses 'UCX_TLS=pigeon' -n 4 -x UCX_TLS=pigeon "$scenes"
  refuses '/dev/null/page' --profile /dev/null/page "$scenes"
}

test_missing_and_unusable_programs() {
  ends_with 127 -n 4 no-such-program
  says 'no-such-program'
  touch plain
  ends_with 126 -n 4 ./plain
  says 'plain.*Permission denied'
  printf '#!/no/such/shell\n' > orphan
  printf 'x\0y' > garbage
  chmod +x orphan garbage
  ends_with 127 -n 2 ./orphan
  says 'its interpreter, /no/such/shell'
  ends_with 126 -n 2 ./garbage
  ends_with 127 -n 1 sleep 60 : -n 1 ./absent
  leaves_nothing
}

test_ranks_know_their_place() {
  local show='echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE $MPI_LOCALRANKID'
  runs -launcher fork -H a:2,b --allow-run-as-root sh -c "$show"
  prints '0/3 0/2 0' '1/3 1/2 1' '2/3 0/1 0'
  runs -launcher fork -H a:2,b:2,10.0.0.1:2 --map-by node "$scenes"
  prints 'ranks 6, hosts 3, sum 15, program 0'
  runs -n 2 "$scenes" : -np=3 "$scenes"
  prints 'ranks 5, hosts 1, sum 10, program 1'
}

test_environment_and_directory() {
  mkdir inner
  A=inherited B=kept runs -x C=c=c -genv D d -genv=E=e -n 1 -env F f -wdir inner sh -c 'echo $A $B $C $D $E $F; pwd' \
    : -n 1 -x A=own sh -c 'echo $A $C $D ${F-none} $PWD'
  prints 'inherited kept c=c d e f' "$PWD/inner" "own c=c d none $PWD"
  A=a B=b runs -n 1 -genvlist A sh -c 'echo ${A-none} ${B-none}'
  prints 'a none'
  runs -n 1 printf '<%s>\n' '' 'a b' '$x' -n
  prints '<>' '<a b>' '<$x>' '<-n>'
}

test_programs_in_the_current_directory() {
  mkdir inner
  printf '#!/bin/sh\necho here\n' > local-script
  chmod +x local-script
  runs -n 1 local-script : -n 1 -wdir inner ./local-script
  prints here here
  echo 'echo "$1"' > local-script
  runs -n 2 local-script 'no #! line'
  prints 'no #! line' 'no #! line'
}

test_settings_of_other_libraries() {
  UCX_TLS=pigeon UCX_NET_DEVICES=absent0 FI_PROVIDER=verbs runs -launcher fork -H a:2,b "$scenes"
  is_empty err
  ends_with 1 -launcher fork -H a,b -x UCX_NET_DEVICES=absent0 "$scenes"
  says absent0
  runs -n 2 -mca btl self,vader -mca coll '^hcoll' "$scenes"
  is_empty err
  WEFT_LOG=info runs -n 1 -mca coll '^hcoll' true
  has err 'coll=\^hcoll'
}

test_one_warning_for_the_job() {
  WEFT_TRANSPORT=shm runs -n 4 "$scenes"
  says 'WEFT_TRANSPORT is not a setting; did you mean WEFT_TRANSPORTS'
  WEFT_TRANSPORT=shm runs -q -n 4 "$scenes"
  is_empty err
}

test_ranks_divide_the_allowed_cpus() {
  local cpus
  cpus=$(nproc)
  runs -n "$cpus" grep Cpus_allowed_list /proc/self/status
  equal "$(grep -E ':\s[0-9]+$' out | sort -u | wc -l)" "$cpus"
  runs -n $((cpus + 1)) nproc
  equal "$(sort -u out)" "$cpus"
  runs -n "$cpus" --bind-to none nproc
  equal "$(sort -u out)" "$cpus"
  local first
  first=$(sed -n 's/^Cpus_allowed_list:\s\([0-9]*\).*/\1/p' /proc/self/status)
  expect 0 taskset -c "$first" "$mpirun" grep Cpus_allowed_list /proc/self/status
  prints $'Cpus_allowed_list:\t'"$first"
}

test_a_binding_that_cannot_be_met_is_one_warning() {
  runs -launcher fork -H a,b -n $((2 * $(nproc) + 2)) --bind-to core true
  says 'warning: cannot bind'
}

test_map_and_bindings_are_shown() {
  HWLOC_SYNTHETIC='package:2 core:2 pu:2' runs -n 2 --map-by socket --bind-to core --display-map --report-bindings true
  has out 'rank 1: true, bound to package 1, core 2, CPU 4-5'
  has err 'rank 0 bound to package 0, core 0, CPU 0-1'
}

test_any_pmix_client() {
  for mode in collect direct; do
    runs -launcher fork -H a:2,b "$pmix_client" "$mode"
    prints '0/3 local 0/2 squares 5' '1/3 local 1/2 squares 5' '2/3 local 0/1 squares 5'
  done
  ends_with 5 -n 2 "$pmix_client" abort
  says 'rank 1 .*giving up'
  # Rank 0 may exit too, when PMIx tells it, and be collected first.
  for _ in 1 2 3 4 5; do
    ends_with 1 -n 2 "$pmix_client" vanish
    says 'rank 1 .*without finalizing'
    ends_with 3 -n 2 "$pmix_client" fail
  done
}

test_without_a_launcher() {
  expect 0 env SLURM_JOB_ID=1 SLURM_NTASKS=4 "$scenes"
  prints 'ranks 1, hosts 1, sum 0, program 0'
  expect 1 env PMI_SIZE=2 "$scenes"
  says 'no PMIx.*mpirun'
  expect 1 env SLURM_STEP_NUM_TASKS=2 "$scenes"
  says 'srun --mpi=pmix'
  PMI_SIZE=2 runs -n 3 "$scenes"
}

test_initializing_again() {
  runs -n 3 "$scenes" write-to-all 2
  prints '3 PEs wrote to each other' '3 PEs wrote to each other'
  runs -n 2 sh -c '"$scenes" && "$scenes"'
  equal "$(grep -c 'sum 1' out)" 2
}

test_profile() {
  runs -n 2 --profile run.html "$scenes"
  has run.html MPI_Allreduce
}

test_two_jobs_at_once() {
  start -n 2 "$scenes" busy
  mkdir other
  (cd other && runs -n 2 "$scenes" && ends_with 3 -n 2 "$scenes" exit 3) || exit
  touch stop
  finishes_with 0
}

test_debuggers_as_the_program() {
  [[ -z ${SANITIZER:-} ]] || skip "under a sanitizer"
  command -v gdb > /dev/null || skip "no gdb"
  runs -n 2 gdb -nx -batch -readnever -ex run "$scenes"
  has out 'ranks 2, hosts 1'
}

run_tests "$@"
