#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The hostile client and the tests of policy, on an ordinary host with trust_established
# on and off.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# The cases left out need connections that conntrack has never seen.
policy()
{
	passes path/policy -F conntrack -T nat
}

run_cases \
	"on_host trusting passes safety/hostile" \
	--long \
	"on_host ordinary passes safety/hostile" \
	"on_host trusting policy" \
	"on_host ordinary policy" \
	"trusting passes path/policy -t nat"
