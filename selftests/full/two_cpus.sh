#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A migrated bulk sender does not reorder its own stream, which would recall it.
# This needs a host with two idle cores.

# shellcheck source=selftests/support/workloads.sh
. "$(dirname "$0")/../support/workloads.sh"

# stream_stays_migrated LINK
stream_stays_migrated()
{
	ends_create both "$1"
	iperf3_run 5201 $((32 << 20)) --length 8K
	expect_carried 50 "$bytes"
}

run_cases "as_packets stream_stays_migrated "{veth4,lo4}
