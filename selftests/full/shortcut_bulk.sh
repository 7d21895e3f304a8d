#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Long writes take a shortcut once the reader can, and are served until then.

# shellcheck source=selftests/support/local_ends.sh
. "$(dirname "$0")/../support/local_ends.sh"

# iperf3_stream LINK [OPTION...]
iperf3_stream()
{
	local_ends_create "$1"
	iperf3_run 5201 $((256 << 20)) "${@:2}"
	expect_shortcut 50 "$bytes"
}

# stream_with_late_reader MESSAGES: of a thousand, so many pass before a shortcut can begin.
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

long_writes_are_served_without_a_reader()
{
	local_ends_create lo4
	stream_with_late_reader 1000
	expect_equal "the number of returns for large rings" "$(counter "$server" returns)" 0
	expect_carried_in "$server" 90 $((2 * bytes))
}

run_cases \
	"iperf3_stream lo4 --affinity 0,1" \
	"iperf3_stream lo6 --affinity 0,1 --length 8K" \
	"iperf3_stream veth6 --reverse" \
	long_writes_wait_for_the_reader \
	long_writes_are_served_without_a_reader
