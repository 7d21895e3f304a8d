#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The capture benchmark measures what it says. No case asserts a speed.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# expect_results FILTER OPTION...
expect_results()
{
	"$splitstack" bench capture --json "${@:2}" >"$tmp/json"
	jq -e ".results | $1" "$tmp/json" >/dev/null || fail "$(<"$tmp/json")"
}

# The default buffer holds a few jumbo datagrams, and the ring more than a trial sends.
a_pause_costs_the_kernel_and_not_the_library()
{
	expect_results 'map(.stack) == ["kernel", "tuned", "library"] and .[0].pause_loss > 0 and
		(.[2] | .lossless_rate > 0 and .pause_loss == 0 and .loss == 0 and .carried == 1)' \
		--sizes 8972 --time 200 --rate 2000
}

a_pause_loses_no_short_datagram()
{
	expect_results 'all(.uncounted == 0) and (.[2] | .pause_loss == 0 and .carried == 1)' \
		--sizes 64 --time 200
}

times_a_datagram()
{
	expect_results 'all(.datagram_ns > 0) and map(.carried) == [0, 1]' --instructions --sizes 64
}

refuses_bad_options()
{
	local option status

	for option in --sizes=7 --sizes=8973 --rate=fast --time=1 --peers extra; do
		status=0
		"$splitstack" bench capture "$option" 2>/dev/null || status=$?
		expect_equal "the status for $option" $status 2
	done
}

run_cases a_pause_costs_the_kernel_and_not_the_library a_pause_loses_no_short_datagram \
	times_a_datagram refuses_bad_options
