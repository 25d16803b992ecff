#!/bin/bash
# Job scripts that were written for other launchers and schedulers. LSF and Grid Engine are imitated.
# shellcheck disable=SC2016,SC2317 # ranks expand their own variables, and run_tests calls the functions
# shellcheck source=tests/launcher/common.sh
. "$SOURCE_DIR/tests/launcher/common.sh"

where=(sh -c 'echo $OMPI_COMM_WORLD_RANK $HOSTNAME')

# remote_shell NAME OPTIONS: a command that insists on these options, and then takes a host and a shell command.
remote_shell() {
  mkdir -p bin
  cat > "bin/$1" << END
#!/bin/sh
for word in ${2:-}; do test "\$1" = "\$word" || exit 9; shift; done
cd / && exec env -i HOSTNAME="\$1" /bin/sh -c "exec \$2"
END
  chmod +x "bin/$1"
  PATH=$PWD/bin:$PATH
}

test_lsf() {
  remote_shell blaunch
  LSB_MCPU_HOSTS='h2 2 h3 1' runs "${where[@]}"
  prints '0 h2' '1 h2' '2 h3'
  printf 'h2\nh3\nh3\n' > slots
  LSB_DJOB_HOSTFILE=slots runs "$scenes"
  prints 'ranks 3, hosts 2, sum 3, program 0'
}

test_grid_engine() {
  remote_shell qrsh '-inherit -V'
  printf 'h2 2 all.q@h2 UNDEFINED\nh3 1 all.q@h3 UNDEFINED\n' > queues
  PE_HOSTFILE=queues runs "${where[@]}"
  prints '0 h2' '1 h2' '2 h3'
}

test_the_kubernetes_operator() {
  remote_shell ssh '-o ConnectionAttempts=10'
  printf 'job-worker-%d.job.default.svc slots=1\n' 0 1 > hosts
  OMPI_MCA_orte_default_hostfile=hosts OMPI_MCA_plm_rsh_args='-o ConnectionAttempts=10' \
    OMPI_MCA_orte_keep_fqdn_hostnames=true runs --allow-run-as-root "${where[@]}"
  prints '0 job-worker-0.job.default.svc' '1 job-worker-1.job.default.svc'
}

test_commands_in_place_of_ssh() {
  remote_shell agent '-p 50000'
  runs -H a,b -mca plm_rsh_agent agent -mca plm_rsh_args '-p 50000' "${where[@]}"
  prints '0 a' '1 b'
  remote_shell rsh
  printf 'a\nb\n' > hosts
  HYDRA_HOST_FILE=hosts runs -launcher rsh -ppn 1 "${where[@]}"
  prints '0 a' '1 b'
}

test_a_daemon_finds_libraries_from_modules() {
  local library
  library=$(ldd "$mpirun" | awk '/libhwloc/ {print $3}')
  mkdir 'a module' unused
  cp "$library" 'a module'
  remote_shell ssh
  # An rpath in the launcher may come first.
  LD_LIBRARY_PATH="$PWD/a module" ldd "$mpirun" | grep -q 'a module' || skip "the launcher has a run path"
  LD_LIBRARY_PATH="$PWD/unused:$PWD/a module/" runs -H a sh -c 'grep -o "a module/libhwloc" /proc/$PPID/maps | uniq'
  prints 'a module/libhwloc'
}

test_gpus_are_a_hosts_own_only_under_a_scheduler() {
  remote_shell ssh
  export CUDA_VISIBLE_DEVICES=2
  runs -H a sh -c 'echo ${CUDA_VISIBLE_DEVICES-none}'
  prints 2
  SLURM_JOB_GPUS=2 runs -H localhost,a sh -c 'echo $OMPI_COMM_WORLD_RANK ${CUDA_VISIBLE_DEVICES-none}'
  prints '0 2' '1 none'
}

test_an_application_file() {
  printf '# the solver\n-n 2 \\\n  %s\n-n 1 %s\n' "$scenes" "$scenes" > programs
  ln -s "$mpirun" mpiexec.hydra
  expect 0 ./mpiexec.hydra -configfile programs
  prints 'ranks 3, hosts 1, sum 3, program 1'
}

test_hydras_variables_for_scripts() {
  runs -n 2 sh -c 'echo $PMI_RANK of $PMI_SIZE; env -u PMIX_NAMESPACE "$scenes"'
  prints {0,1}' of 2' 'ranks 1, hosts 1, sum 0, program '{0,0}
}

test_networks_that_open_mpi_would_choose() {
  runs -launcher fork -H a,b -mca btl self,vader -mca mtl ofi "$scenes"
  prints 'ranks 2, hosts 2, sum 1, program 0'
}

test_what_the_launcher_displays() {
  runs -launcher fork -H a,b --display map,bind true
  has out 'host b: 1 rank'
  has err '\[b\] rank 1 '
  runs --verbose -n 1 "$scenes"
  has err '^weft: info: .* runs 1 rank'
  runs -launcher fork -H a:2,b -print-rank-map -print-all-exitcodes true
  has out 'host a: 2 ranks'
  has out '^Exit codes: \[a\] 0,0 \[b\] 0$'
  ends_with 3 -launcher fork -H a -print-all-exitcodes sh -c 'exit 3'
  prints 'Exit codes: [a] 3'
}

test_tags_and_files_of_output() {
  local both=(-launcher fork -H 'a,b' sh -c 'echo out; echo err >&2')
  runs --output tag,merge "${both[@]}"
  prints '[1,'{0,1}']<stdout>: out' '[1,'{0,1}']<stderr>: err'
  runs --timestamp-output -prepend-pattern '%h/%r%% ' "${both[@]}"
  has out '^\[[-0-9]+ [0-9:]+\] b/1% out$'
  runs -outfile-pattern 'logs/%h.%r' -errfile-pattern errors -l "${both[@]}"
  is_empty out
  is_empty err
  equal "$(< logs/b.1) $(sort errors | xargs)" '[1] out [0] err [1] err'
  runs --output file=100%:nocopy "${both[@]}"
  is_empty out
  equal "$(cat 100%.1.out 100%.0.err | xargs)" 'out err'
  runs -n 1 -outfile large head -c 3000000 /dev/zero
  equal "$(wc -c < large)" 3000000
  refuses "'%x' has a field" -outfile-pattern %x true
}

test_yama_is_told_of_the_launcher_behind_a_wrapper() {
  [[ -z ${SANITIZER:-} ]] || skip "under a sanitizer"
  cc -shared -fPIC -o spy.so -x c - << 'END'
int printf(const char*, ...);
long syscall(long, ...);
#include <linux/prctl.h>
#include <sys/syscall.h>
int prctl(int option, long a, long b, long c, long d) {
  if (option == PR_SET_PTRACER) printf("%ld\n", a);
  return (int)syscall(SYS_prctl, option, a, b, c, d);
}
END
  runs -n 2 sh -c 'echo $PPID; sh -c "LD_PRELOAD=./spy.so $scenes; true"; true'
  equal "$(grep -v ranks out | sort | uniq -c | awk '{print $1}')" 4
}

# From PMIx 5.0.7 that call is a request to the server, and a rank would make one for every host.
test_a_rank_under_pmix_does_not_resolve_each_host() {
  [[ -z ${SANITIZER:-} ]] || skip "under a sanitizer"
  cc -shared -fPIC -o spy.so -x c - <<< 'void PMIx_Resolve_peers(void) { __builtin_trap(); }'
  # The status is left out, since on a starved host PMIx_Finalize gives up before its server has heard of it.
  timeout 60 "$mpirun" -launcher fork -H a:2,b env -u PMIX_WEFT_INVITATION LD_PRELOAD=./spy.so "$scenes" > out 2> err
  prints 'ranks 3, hosts 2, sum 3, program 0'
}

test_memory_binding() {
  [[ -e /proc/self/numa_maps ]] || skip "no NUMA in this kernel"
  runs -n 1 -membind firsttouch head -1 /proc/self/numa_maps
  lacks out interleave
  refuses 'NUMA node 999' -n 1 -membind bind:999 true
  "$mpirun" -n 1 -membind interleave:0 head -1 /proc/self/numa_maps > out 2> err ||
    { has err 'not permitted|not implemented' && skip "memory may not be bound here"; }
  has out 'interleave:0'
}

test_intels_variables_reach_the_kernel() {
  local cpu
  cpu=$(sed -n 's/^Cpus_allowed_list:.*[^0-9]\([0-9]*\)$/\1/p' /proc/self/status)
  I_MPI_PIN_PROCESSOR_LIST=$cpu runs -n 1 grep Cpus_allowed_list /proc/self/status
  prints $'Cpus_allowed_list:\t'"$cpu"
  I_MPI_PIN_DOMAIN=pigeon runs -n 2 true
  says 'warning: I_MPI_PIN_DOMAIN=pigeon is ignored'
}

run_tests "$@"
