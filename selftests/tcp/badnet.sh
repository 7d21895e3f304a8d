#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Some cases of badnet.c. full/badnet_long.sh runs them all in eager mode.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# survives PATH [OPTION...], of "splitstack run"
survives()
{
	"$splitstack" run "${@:2}" -- "$build/selftests/tcp/badnet" -v "$1" 2>&1 |
		grep -vE '^(TAP|1\.\.|ok|# +(Starting|RUN|OK|PASSED|Totals))'
}

# By default a session soon backs off from a lossy path, and few recalls would be tried.
run_cases \
	"survives "{reordering,ecn_marks,shrinking_mtu,own_link_flaps} \
	"survives "{loss_1_in_10,everything,own_link_flaps}" --eager --no-shortcut"
