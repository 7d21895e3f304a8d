#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What unmodified programs put on the wire, as tshark judges it.

# shellcheck source=selftests/support/workloads.sh
. "$(dirname "$0")/../support/workloads.sh"

# link_like_a_wire NAMESPACE
link_like_a_wire()
{
	# With offload, a packet crosses veth before anyone has finished its checksum.
	inside "$1" ethtool --offload veth0 tx off rx off >/dev/null
	# veth queues a packet on the CPU that sent it, so two CPUs reorder a stream,
	# and tshark takes a late packet for a repeated one. Use one queue.
	echo 1 | inside "$1" tee /sys/class/net/veth0/queues/rx-0/rps_cpus >/dev/null
	# A kernel socket probes for loss after two round trips and 2 ms, which is less than
	# an emulated reader may take to be scheduled: iperf3's control connection does it
	# before either end has migrated. acknowledge.c tests that the library invites no probe.
	inside "$1" sysctl -qw net.ipv4.tcp_early_retrans=0
}

capture_start()
{
	link_like_a_wire "$client"
	link_like_a_wire "$server"
	spawn "$server" tcpdump -i veth0 -B 65536 -s 1600 -Z root -U --immediate-mode \
		-w "$tmp/capture" tcp or udp 2>"$tmp/tcpdump"
	capture_pid=$!
	wait_for 60 grep -qs listening "$tmp/tcpdump"
}

# tcpdump lags, and forgets at a signal what it has not read. So mark the end.
capture_stop()
{
	inside "$client" bash -c "echo end-of-capture >/dev/udp/$server_ip4/9"
	wait_for 60 grep -qa end-of-capture "$tmp/capture"
	kill -INT "$capture_pid"
	wait "$capture_pid"
	grep -q '^0 packets dropped by kernel' "$tmp/tcpdump" || fail "$(<"$tmp/tcpdump")"
}

# One line for each packet. A checksum's status is 1 if it was verified and good.
capture_dissect()
{
	tshark -n -r "$tmp/capture" -o tcp.desegment_tcp_streams:FALSE \
		-o ip.check_checksum:TRUE -o tcp.check_checksum:TRUE -o udp.check_checksum:TRUE \
		-d tcp.port==1-65535,data -d udp.port==1-65535,data -T fields -E separator=, \
		-e frame.number -e ip.checksum.status -e tcp.checksum.status -e udp.checksum.status \
		-e tcp.analysis.retransmission -e tcp.analysis.spurious_retransmission \
		-e tcp.options.sack.dsack_le -e frame.time_relative -e tcp.srcport -e tcp.dstport \
		-e tcp.seq -e tcp.len -e tcp.checksum -e tcp.checksum_calculated \
		>"$tmp/packets" 2>"$tmp/tshark" || fail "$(<"$tmp/tshark")"
}

# expect_no_packet WHAT CONDITION, in awk
expect_no_packet()
{
	awk -F , "$2" "$tmp/packets" >"$tmp/found"
	[ ! -s "$tmp/found" ] || fail "$(wc -l <"$tmp/found") packets $1: $(head "$tmp/found")"
}

# exchange ENDS LINK WORKLOAD...
exchange()
{
	ends_choose "$1" "$2"
	"${@:3}"
	[ "$1" = server ] || client_bytes=$((client_bytes + bytes))
	[ "$1" = client ] || server_bytes=$((server_bytes + bytes))
}

# One capture holds every run, since tshark takes long to start.
# shellcheck disable=SC2016 # the fields are awk's
capture_is_clean()
{
	local client_bytes=0 server_bytes=0

	netns_create
	capture_start
	exchange both veth4 sockperf_run tcp 7001
	exchange both veth4 sockperf_run udp 7002
	exchange both veth6 iperf3_run 7003 20000 --udp --length 101 --bitrate 200K
	exchange both veth6 redis_run 300
	exchange both veth4 socat_run up 7004 2000001
	exchange client veth6 socat_run up 7005 2000001
	exchange client veth4 socat_run down 7006 2000001
	capture_stop
	expect_carried_in "$client" 50 $client_bytes
	expect_carried_in "$server" 50 $server_bytes

	capture_dissect
	expect_at_least "the number of packets" "$(wc -l <"$tmp/packets")" 2500
	# Linux writes a sum of zero as 0xffff. That is the same number to every
	# receiver (RFC 1624, section 5), but tshark calls it bad in TCP.
	expect_no_packet "have a bad checksum" \
		'($2 != "" && $2 != 1) || ($3 $4 != 1 && $13 $14 != "0xffff0x0000")'
	# The link loses nothing, so no retransmission is needed.
	expect_no_packet "repeat data, or report a repeat" '$5 $6 $7 != ""'
}

run_cases "as_packets capture_is_clean"
