#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# sockperf, iperf3, socat and redis with default settings, against themselves and
# against plain kernel peers. A case names the ends that have the library.

# shellcheck source=selftests/support/workloads.sh
. "$(dirname "$0")/../support/workloads.sh"

# sockperf_ping_pong ENDS LINK tcp|udp
sockperf_ping_pong()
{
	ends_create "$1" "$2"
	sockperf_run "$3" 11111
	expect_carried 90 "$bytes"
}

# iperf3_stream ENDS LINK [OPTION...]
iperf3_stream()
{
	ends_create "$1" "$2"
	iperf3_run 5201 $((32 << 20)) --length 8K "${@:3}"
	expect_carried 50 "$bytes"
}

# iperf3_long_calls MEGABYTES: its default calls, of 128 KiB, are served with one copy.
iperf3_long_calls()
{
	ends_create client veth4
	iperf3_run 5201 $(($1 << 20))
	expect_equal "the number of recalls for a call" "$(counter "$client" call)" 0
	expect_carried 50 "$bytes"
}

# iperf3_datagrams ENDS LINK: too few to overflow a queue, however late the reader.
iperf3_datagrams()
{
	ends_create "$1" "$2"
	iperf3_run 5201 20000 --udp --length 100 --bitrate 200K
	grep -q ' 0/[1-9].*receiver' "$tmp/report" || fail "$(<"$tmp/report")"
	expect_carried 50 "$bytes"
}

# socat_transfer ENDS LINK up|down
socat_transfer()
{
	ends_create "$1" "$2"
	socat_run "$3" 7000 $((32 << 20))
	expect_carried 50 "$bytes"
}

# redis_requests ENDS LINK
redis_requests()
{
	ends_create "$1" "$2"
	redis_run 1000
	expect_carried 90 "$bytes"
}

run_cases \
	"sockperf_ping_pong client lo4 tcp" \
	"sockperf_ping_pong both veth4 udp" \
	"iperf3_stream both veth4" \
	"as_packets iperf3_stream both veth4" \
	"iperf3_long_calls 96" \
	"socat_transfer server veth4 up" \
	"redis_requests client veth4" \
	--long \
	"as_packets iperf3_long_calls 32" \
	{,"as_packets "}"sockperf_ping_pong both veth4 tcp" \
	"sockperf_ping_pong server veth4 tcp" \
	"sockperf_ping_pong client veth4 udp" \
	"sockperf_ping_pong server lo4 udp" \
	"iperf3_stream client veth6 --reverse" \
	"iperf3_stream server lo4 --parallel 2" \
	"iperf3_datagrams both veth6" \
	{,"as_packets "}"socat_transfer both veth4 up" \
	{,"as_packets "}"socat_transfer both lo6 down" \
	"socat_transfer client veth6 up" \
	{,"as_packets "}"redis_requests both lo4" \
	"redis_requests server veth6"
