#!/bin/bash
# shellcheck disable=SC2317 # run_tests finds the functions by name
# TCP between four hosts in network namespaces. ssh keeps to p2p2, so the ranks must see for themselves what
# happens to data0. Every host also has the same docker0 address, and an interface that drops all packets.
[[ -d /run/lab ]] || exec "$SOURCE_DIR/tests/launcher/with-hosts" 4 bash "$0" "$@"
# shellcheck source=tests/network/faults.sh
. "$SOURCE_DIR/tests/network/faults.sh"
everywhere=(-H 'h1,h2,h3,h4')
hosts=(-H 'h1:2,h2:2,h3:2,h4:2' -x WEFT_DEVICES=10.78.0.0/24)

ip link add fabric up type bridge
for i in 1 2 3 4; do
  ip link add "data$i" master fabric up type veth peer name data0 netns "h$i"
  ip link add "void$i" up type veth peer name void0 netns "h$i"
  ip -n "h$i" -batch - <<< "link add docker0 up type bridge
    address add 172.17.0.1/16 dev docker0
    address add 10.79.0.$i/24 dev void0
    address add 10.78.0.$i/24 dev data0
    address add fd78::$i/64 dev data0 nodad
    link set void0 up
    link set data0 up"
done

filter() { on h4 nft -f - <<< "table inet fault { chain in { type filter hook input priority 0; $1; }; }"; }
drop() {
  filter "iifname data0 numgen random mod 100 <= $(($1 - 1)) drop"
  on h4 nft -f - <<< "table inet fault { chain out { type filter hook output priority 0;
    oifname data0 numgen random mod 100 <= $(($1 - 1)) drop; }; }"
}
throttle() { tc qdisc add dev data4 root tbf rate 8mbit burst 16k latency 800ms; }
heal() {
  on h4 nft flush ruleset
  tc qdisc del dev data4 root 2> /dev/null
  ip -n h4 link set data0 up
  ip -n h4 address replace fd78::4/64 dev data0 nodad
}

test_a_lossy_link_costs_only_time() {
  heal && drop 5
  WEFT_PEER_TIMEOUT=3 runs "${hosts[@]}" "$workload" 3
  has out 'all correct'
  is_empty err
}

test_an_interface_that_is_down_for_a_while_costs_only_time() {
  heal
  WEFT_PEER_TIMEOUT=4 start "${hosts[@]}" "$workload" 0
  ip -n h4 link set data0 down && sleep 3
  heal
  finishes_correctly
}

test_an_outage_before_the_first_message_costs_only_time() {
  heal && drop 100
  (sleep 4 && heal) &
  WEFT_PEER_TIMEOUT=5 runs "${hosts[@]}" "$workload" 1
  wait
  is_empty err
}

test_a_host_lost_while_all_is_quiet_is_noticed() {
  heal
  WEFT_PEER_TIMEOUT=2 start "${hosts[@]}" "$workload" 0
  touch pause && sleep 1
  ip link set data4 down
  sleep 7
  ip link set data4 up
  rm pause
  finishes_with 1
  says 'has not answered at 10.78.0.'
}

test_a_host_that_cannot_be_reached_is_named_with_what_was_tried() {
  heal
  WEFT_PEER_TIMEOUT=1 WEFT_DEVICES=void0 ends_with 1 -H h1,h2 "$workload" 1
  says 'on h[12]: cannot connect to its port [0-9]+ at 10.79.0.[12] '
}

test_a_working_address_is_found_among_useless_ones() {
  heal
  WEFT_LOG=debug WEFT_DEVICES=^p2p2 runs "${everywhere[@]}" "$workload" 1
  has err 'connected to rank 3 at (10.78.0.4|fd78::4)'
  lacks err 'connected to rank . at (172|10.77|10.79)'
  runs "${everywhere[@]}" "$workload" 1
  is_empty err
}

test_ipv6_alone_is_enough() {
  heal
  WEFT_LOG=debug WEFT_DEVICES=fd78::/64 runs "${everywhere[@]}" "$workload" 1
  has err 'connected to rank 3 at fd78::4'
  lacks err 'connected to rank . at 10'
}

bytes_sent_on() { ip netns exec h4 cat "/sys/class/net/$1/statistics/tx_bytes"; }
has_sent_more() { (($(bytes_sent_on "$1") > $2 + 4000000)); }

test_two_links_share_long_messages_and_the_second_may_be_cut() {
  heal
  local first second
  first=$(bytes_sent_on p2p2) second=$(bytes_sent_on data0)
  WEFT_DEVICES=p2p2,data0 start -H h1,h4 "$workload" 0
  eventually has_sent_more p2p2 "$first"
  eventually has_sent_more data0 "$second"
  drop 100
  eventually grep -q warning err
  touch stop
  finishes_with 0
  has out 'all correct'
  says 'one of several links between two hosts has failed'
}

test_a_port_range_gets_through_a_firewall() {
  heal
  filter 'iifname data0 tcp flags syn tcp dport != 5000-5001 drop'
  WEFT_PORT_RANGE=5000:5001 WEFT_PEER_TIMEOUT=3 runs "${hosts[@]}" "$workload" 1
  WEFT_PORT_RANGE=5000:5000 ends_with 1 "${hosts[@]}" "$workload" 1
  says 'widen WEFT_PORT_RANGE'
}

run_tests "$@"
