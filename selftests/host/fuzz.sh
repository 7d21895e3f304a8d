#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A short, repeatable run of the targets in selftests/fuzz.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

segment_parser_survives()
{
	cd "$tmp" || return
	"$build/selftests/fuzz/segment" -seed=1 -runs="${SPLITSTACK_FUZZ_RUNS:-300000}" \
		-max_len=80 -len_control=0 -use_value_profile=1 >log 2>&1 ||
		fail "$(tail -n 40 log)"
	grep -q 'main path with timestamps' log
	grep -q 'main path without timestamps' log
}

run_cases segment_parser_survives
