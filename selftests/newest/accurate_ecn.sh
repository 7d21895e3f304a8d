#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A connection with Accurate ECN stays in the kernel; one with RFC 3168's migrates.

# shellcheck source=selftests/support/workloads.sh
. "$(dirname "$0")/../support/workloads.sh"

# transfer TCP_ECN
transfer()
{
	ends_create both veth4
	inside "$client" sysctl -qw net.ipv4.tcp_ecn="$1"
	inside "$server" sysctl -qw net.ipv4.tcp_ecn="$1"
	redis_run 1000
}

classic_migrates()
{
	transfer 1
	expect_carried 90 "$bytes"
}

accurate_stays()
{
	transfer 3
	for namespace in "$client" "$server"; do
		expect_equal "the number of migrations" "$(counter "$namespace" migrations)" 0
		expect_at_least "the number of refusals" "$(counter "$namespace" refusals)" 1
	done
}

run_cases classic_migrates accurate_stays
