#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A million random calls over the eight kinds of pair with default settings, as many
# in eager mode as packets, as many under an attachment, and 200,000 in eager mode on shortcuts.
# The seeds lie beyond the quick run's; SPLITSTACK_SEED picks others.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# million_calls [OPTION]
# A tester often waits for the slower of its two runners, so several share the CPUs.
million_calls()
{
	local kind job testers=() status=0

	for kind in tcp4 tcp6 udp4 udp6; do
		"$build/selftests/compat/differential" "$@" -k $kind -s "${SPLITSTACK_SEED:-1000}" \
			-n 125000 -f 3 >"$tmp/$kind" 2>&1 &
		testers+=($!)
	done
	for job in "${testers[@]}"; do
		wait "$job" || status=1
	done
	cat "$tmp"/*
	expect_equal "the testers' status" $status 0
	expect_at_least "the number of calls" \
		"$(awk '/calls agreed/ { sum += $2 } END { print sum }' "$tmp"/*)" 1000000
	echo "Linux $(uname -r), $SECONDS s"
}

calls_on_shortcuts()
{
	"$build/selftests/compat/differential" -j -s "${SPLITSTACK_SEED:-1000}" -n 50000 -f 3
}

run_cases million_calls "million_calls -e" "million_calls -a" calls_on_shortcuts
