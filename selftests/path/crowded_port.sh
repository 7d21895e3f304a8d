#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Sessions that share a port's number do not make each other's packets dearer.
# vm/run: --icount

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

costs_no_more_instructions()
{
	local alone addresses namespaces

	netns_create
	"$splitstack" run -- python3 "$fixtures/crowded_port.py" "$client" "$server" \
		"$server_ip4" >"$tmp/costs"
	read -r alone addresses namespaces <"$tmp/costs"
	expect_at_least "the sessions that migrated" "$(counter "$server" migrations)" 500
	expect_at_least "the datagrams on the direct path" "$(counter "$server" rx_direct)" 500
	expect_at_most "the cost beside other addresses" "$addresses" $((alone * 103 / 100))
	expect_at_most "the cost beside another namespace" "$namespaces" $((alone * 103 / 100))
}

run_cases costs_no_more_instructions
