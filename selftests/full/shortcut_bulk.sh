#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Long writes wait for a shortcut where one may come, and then stay on it.

# shellcheck source=selftests/support/local_ends.sh
. "$(dirname "$0")/../support/local_ends.sh"

# iperf3_stream LINK [OPTION...]: with its default calls, which packets would leave to the kernel.
iperf3_stream()
{
	local_ends_create "$1"
	iperf3_run 5201 $((256 << 20)) "${@:2}"
	expect_shortcut 50 "$bytes"
}

# stream_with_late_reader MESSAGES: of a thousand, so many pass before the reader can migrate.
stream_with_late_reader()
{
	bytes=$((1000 * 30000))
	as_client /usr/bin/python3 "$fixtures/late_reader.py" "$1" 1000 30000
}

long_writes_wait_for_the_reader()
{
	local_ends_create lo4
	stream_with_late_reader 100
	expect_shortcut 75 "$bytes"
}

# long_writes_return_within MESSAGES
long_writes_return_within()
{
	stream_with_late_reader 1000
	expect_equal "the number of recalls for long calls" "$(counter "$server" bulk)" 1
	expect_at_most "the number of bytes carried" "$(carried "$server")" $(($1 * 30000))
}

long_writes_stop_waiting()
{
	local_ends_create lo4
	long_writes_return_within 320
}

long_writes_do_not_wait_behind_a_firewall()
{
	local_ends_create lo4
	inside "$server" nft 'table ip t { chain c { type filter hook output priority 0; }; }'
	long_writes_return_within 64
}

run_cases \
	"iperf3_stream lo4 --affinity 0,1" \
	"iperf3_stream lo6 --affinity 0,1 --length 8K" \
	"iperf3_stream veth6 --reverse" \
	long_writes_wait_for_the_reader \
	long_writes_stop_waiting \
	long_writes_do_not_wait_behind_a_firewall
