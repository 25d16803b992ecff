#!/bin/bash
# shellcheck disable=SC2317 # run_tests finds the functions by name
# Runs in the lab's guest: faults between two Soft-RoCE devices, and other libraries' ways to ask for RDMA.
# shellcheck source=tests/network/faults.sh
. "$SOURCE_DIR/tests/network/faults.sh"
# shellcheck disable=SC2016
hosts=(-n 2 -x WEFT_TRANSPORTS=rdma sh -c 'WEFT_DEVICES=rxe$((OMPI_COMM_WORLD_RANK + 1)) exec "$@"' -)

# add_cable SUBNET END END: joins two new devices.
add_cable() {
  ip link add "cable$2" mtu 4200 type veth peer name "cable$3" mtu 4200
  for i in "$2" "$3"; do
    echo 1 > "/proc/sys/net/ipv4/conf/cable$i/accept_local"
    ip address add "$1.$i/24" dev "cable$i"
    ip link set "cable$i" up
    rdma link add "rxe$i" type rxe netdev "cable$i"
  done
}
add_cable 10.78.0 1 2

# An outage drops packets as they arrive. Taking the interface down is no outage to Soft-RoCE: rxe_notify then
# fails every queue pair of the device, and rxe_requester fails one whose packet the IP stack refuses.
drop() {
  nft -f - <<< "table ip fault { chain in { type filter hook input priority 0;
    udp dport 4791 ${2:-} numgen random mod 100 <= $(($1 - 1)) counter drop; }; }"
}
throttle() { tc qdisc add dev cable1 root netem delay 20ms rate 20mbit; }
heal() {
  nft flush ruleset
  ip link set cable1 up
  tc qdisc del dev cable1 root 2> /dev/null || true
  for i in 1 2; do eventually grep -q ACTIVE "/sys/class/infiniband/rxe$i/ports/1/state"; done
}

count_packets() {
  echo 0 > "/sys/class/infiniband/$1/ports/1/hw_counters/lifespan"
  cat "/sys/class/infiniband/$1/ports/1/hw_counters/sent_pkts"
}

test_one_percent_of_loss_costs_only_time() {
  heal && drop 1
  WEFT_RDMA_RETRY_TIME=2 runs "${hosts[@]}" "$workload" 3
  has out 'all correct'
  is_empty err
  has <(nft list ruleset) 'counter packets [1-9]'
}

count_connections() { rdma resource show qp | grep -c 'type RC'; }

test_datagrams_alone_survive_five_percent_of_loss() {
  heal && drop 5
  UCX_TLS=ud start "${hosts[@]}" "$workload" 0
  equal "$(count_connections)" 0
  finishes_correctly
}

test_four_ranks_share_a_pool_of_one_connection() {
  heal
  WEFT_TRANSPORTS=rdma WEFT_DEVICES=rxe0 WEFT_RDMA_CONNECTIONS=1 start -n 4 "$workload" 0
  # The kernel's list is no snapshot: it may show a connection and the one that replaced it.
  local fewest
  fewest=$(for _ in 1 2 3 4 5; do count_connections || true; done | sort -n | head -1)
  ((fewest <= 4)) || fail "there are $fewest connections for 4 ranks"
  finishes_correctly
}

test_puts_and_gets_need_no_running_target() {
  heal
  runs "${hosts[@]}" "$workload" stopped-target
  has out 'all correct'
}

test_spawned_jobs_join_over_the_card() {
  WEFT_TRANSPORTS=rdma WEFT_DEVICES=rxe0 runs -n 2 "$BUILD_DIR/tests/dynamic/dynamic-scenes" spawn 2
  has out '4 together'
}

has_sent_over() { (($(count_packets "$1") > $2)); }

test_two_cables_share_long_messages_and_the_second_may_be_cut() {
  heal && add_cable 10.79.0 3 4
  # shellcheck disable=SC2016
  start -n 2 -x WEFT_TRANSPORTS=rdma sh -c 'r=$OMPI_COMM_WORLD_RANK; WEFT_DEVICES=rxe$((r + 1)),rxe$((r + 3)) exec "$@"' - "$workload" 0
  eventually has_sent_over rxe3 500
  drop 100 'ip daddr 10.79.0.0/24'
  eventually grep -q warning err
  touch stop
  finishes_with 0
  rdma link delete rxe3 && rdma link delete rxe4
  has out 'all correct'
  says 'one of several links between two hosts has failed'
}

test_a_port_that_loses_its_carrier_fails_nobody_by_that_alone() {
  heal
  WEFT_LOG=debug WEFT_TRANSPORTS=rdma WEFT_DEVICES=rxe2 start -n 2 "$workload" 0
  ip link set cable1 down
  eventually grep -q 'RDMA event: port error' err
  heal
  eventually grep -q 'RDMA event: port active' err
  touch stop
  finishes_with 0
  has out 'all correct'
}

test_an_interface_that_is_taken_down_is_named() {
  heal
  WEFT_RDMA_RETRY_TIME=2 start "${hosts[@]}" "$workload" 0
  ip link set cable1 down
  finishes_with 1
  says 'lost rank .*rxe[12]:1'
}

test_a_card_with_no_driver_gets_one_line() {
  heal
  # shellcheck disable=SC2016
  WEFT_TRANSPORTS=rdma,tcp runs -n 2 unshare -m sh -c 'mount -t tmpfs none /etc/libibverbs.d && exec "$@"' - "$workload"
  says 'using TCP.*rxe0: libibverbs has no driver'
}

# goes_by DEVICE ARGUMENT...: the two hosts are both this guest.
goes_by() {
  local before
  before=$(count_packets "$1")
  printf '#!/bin/sh\nshift\nexec sh -c "$*"\n' > ssh && chmod +x ssh
  printf 'one\ntwo\n' > host2
  PBS_NODEFILE=host2 WEFT_SSH=$PWD/ssh runs "${@:2}" "$workload"
  has out 'all correct'
  (($(count_packets "$1") > before + 100)) || fail "the card carried nothing"
}

test_command_lines_for_other_libraries_choose_the_card() {
  goes_by rxe0 -np 2 -mca btl_openib_warn_default_gid_prefix 0 --bind-to core --display-map -mca pml ucx \
    -x UCX_NET_DEVICES=rxe0:1 -x UCX_TLS=ud,sm --map-by node -mca opal_pmix_base_async_modex 0 \
    -mca btl_openib_if_include rxe0:1
  heal
  # Of the three devices, those on the cable are the fastest.
  goes_by rxe1 -hostfile host2 -ppn 1 -genv FI_PROVIDER=verbs
}

test_a_low_memlock_limit_means_fewer_buffers_or_tcp() {
  local limited=(setpriv --bounding-set -ipc_lock prlimit)
  WEFT_TRANSPORTS=rdma runs -n 2 "${limited[@]}" --memlock=$((8 << 20)) "$workload"
  is_empty err
  WEFT_TRANSPORTS=rdma,tcp runs -n 2 "${limited[@]}" --memlock=$((64 << 10)) "$workload"
  says 'using TCP.*ulimit -l'
}

run_tests "$@"
