#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The tests of policy, death, streams and bad networks, with an outboard thread for each process.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

has_thread()
{
	pgrep '^outboard/' >/dev/null
}

# holds PROGRAM [OPTION...]
holds()
{
	local program

	wait_for 60 eval '! has_thread'
	SPLITSTACK_OUTBOARD=1 "$build/selftests/$1" "${@:2}" >"$tmp/output" 2>&1 &
	program=$!
	wait_for 120 has_thread
	wait $program || fail "$(<"$tmp/output")"
}

# A session with an outboard thread takes no shortcut.
run_cases \
	"holds path/policy" \
	"holds safety/process -t signals_at_random_moments -t parent_and_child_both_write" \
	"holds tcp/stream -T survives_shortcuts -T rings_grow_on_a_shortcut" \
	"holds tcp/badnet -v everything -v shrinking_mtu -v own_link_flaps -v neighbour_changes"
