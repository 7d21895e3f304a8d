#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The compat_* tests again in eager mode, where a session is back at the call after each recall.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# passes PROGRAM [OPTION...]
passes()
{
	SPLITSTACK_EAGER=1 "$build/selftests/compat/$1" "${@:2}" >"$tmp/output" 2>&1 ||
		fail "$(grep -vE '^ok|^# +(RUN|OK) ' "$tmp/output")"
}

run_cases "passes descriptors" \
	--long "passes "{endings,options,processes,readiness,signals}
