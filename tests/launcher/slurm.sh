#!/bin/bash
# Jobs under a real Slurm, and under prterun if it is installed. Run it inside "with-slurm 3".
# shellcheck disable=SC2016,SC2317 # ranks expand their own variables, and run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"

where='echo $OMPI_COMM_WORLD_RANK $(hostname) $SLURMD_NODENAME'

test_the_allocation_gives_the_slots() {
  expect 0 salloc -Q -N 3 --ntasks-per-node 2 "$mpirun" sh -c "$where"
  prints '0 h1 h1' '1 h1 h1' '2 h2 h2' '3 h2 h2' '4 h3 h3' '5 h3 h3'
  WEFT_SSH=false expect 0 salloc -Q -N 3 -n 7 "$mpirun" "$scenes"
  prints 'ranks 7, hosts 3, sum 21, program 0'
}

test_a_batch_script() {
  printf '#!/bin/sh\n"$scenes"\n%s "$scenes"\n' "$mpirun" > script
  expect 0 sbatch --wait -N 2 --ntasks-per-node 2 -o printed script
  equal "$(< printed)" $'ranks 1, hosts 1, sum 0, program 0\nranks 4, hosts 2, sum 6, program 0'
}

# batch_with_gpus 'SBATCH OPTIONS' MPIRUN-OPTIONS...: leaves each rank's host and GPUs in the file out.
batch_with_gpus() {
  printf '#!/bin/sh\n%s %s sh -c '\''echo $(hostname) $CUDA_VISIBLE_DEVICES'\''\n' "$mpirun" "${*:2}" > script
  # shellcheck disable=SC2086 # several options
  timeout 60 sbatch -Q --wait -N 2 $1 -o out script > /dev/null || fail "sbatch $1 failed"
}

test_gpus() {
  batch_with_gpus '--gpus=4 --ntasks-per-node=1'
  prints 'h1 0,1' 'h2 0,1'
  batch_with_gpus --gpus=4 -N 1
  prints 'h1 0,1' 'h2 0,1'
  batch_with_gpus '--gpus-per-task=1 --ntasks-per-node=2'
  prints 'h1 0,1' 'h1 0,1' 'h2 0,1' 'h2 0,1'
  batch_with_gpus '--gpus-per-task=1 -n 3'
  prints 'h1 0,1' 'h1 0,1' 'h2 0'
  batch_with_gpus --gres=gpu:1 -N 1
  prints 'h1 0' 'h2 0'
  expect 0 salloc -Q -N 2 --gpus=4 "$mpirun" -n 1 sh -c 'echo $CUDA_VISIBLE_DEVICES'
  has out '^0(,1)?$'
  expect 0 salloc -Q -N 2 --gpus-per-task=1 -n 4 "$mpirun" "$scenes"
  prints 'ranks 4, hosts 2, sum 6, program 0'
}

test_cpus_per_task() {
  HWLOC_SYNTHETIC='package:1 core:8 pu:1' expect 0 salloc -Q -N 1 -n 2 -c 2 "$mpirun" --report-bindings true
  has err 'rank 1 bound to package 0, core 2-3'
}

test_streams_pass_through_srun() {
  head -c 3000000 /dev/urandom > data
  expect 0 salloc -Q -N 3 "$mpirun" cat < data
  cmp data out || fail "the bytes changed"
  expect 0 salloc -Q -N 3 "$mpirun" sh -c 'printf "%50000s\n" "" | tr " " $OMPI_COMM_WORLD_RANK'
  equal "$(tr -s 0-9 < out | sort | xargs)" '0 1 2'
}

test_failures_and_clean_up() {
  expect 3 salloc -Q -N 3 "$mpirun" "$scenes" exit 3
  says 'rank 2 on h3'
  expect 0 salloc -Q -N 2 sh -c '"$0" sh -c "setsid sleep 600 & $scenes idle" > printed &
    until grep -qs ready printed; do sleep 0.1; done
    kill -KILL $!
    while squeue -hs | grep -q mpirun; do sleep 0.1; done' "$mpirun"
  eventually nothing_is_left
}

test_srun_with_pmix() {
  expect 0 srun --mpi=pmix -N 3 -n 6 -m cyclic "$scenes" late
  prints 'ranks 6, hosts 3, sum 15, program 0'
  expect 0 srun --mpi=pmix -N 2 -n 4 "$scenes" write-to-all 2
  equal "$(grep -c '4 PEs wrote' out)" 2
  timeout 60 srun --mpi=pmix -N 2 -n 4 "$scenes" abort 7 > out 2> err && fail "the abort was lost"
  has err 'rank 3 on h2'
}

test_srun_with_a_program_built_for_mpich() {
  local layers=$BUILD_DIR/api/abi/lib/weft
  [[ -e $layers/libweft_loader.so ]] || skip 'no foreign ABIs'
  cc -w "$SOURCE_DIR/tests/abi/tour.c" -I"$BUILD_DIR/api/abi/mpich" "$layers/mpich/libmpi.so.12" \
    -Wl,--allow-shlib-undefined -o tour
  LD_AUDIT=$layers/libweft_loader.so expect 0 srun --mpi=pmix -N 2 -n 3 ./tour
  prints '3 ranks on Weft'
}

test_srun_without_pmix() {
  expect 1 srun --mpi=none -n 2 "$scenes"
  has err 'srun --mpi=pmix'
  expect 0 srun --mpi=none -n 1 "$scenes"
}

test_prterun() {
  local prterun=${PRTERUN:-prterun}
  command -v "$prterun" > /dev/null || skip "no prterun; set PRTERUN"
  expect 0 "$prterun" --allow-run-as-root -H h1:2,h2:2 -x scenes -n 3 "$scenes" : -n 1 "$scenes"
  prints 'ranks 4, hosts 2, sum 6, program 1'
  expect 0 "$prterun" --allow-run-as-root --map-by :oversubscribe -n 3 "$scenes" write-to-all 2
  expect 7 "$prterun" --allow-run-as-root -n 2 "$scenes" abort 7
}

run_tests "$@"
