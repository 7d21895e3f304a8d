# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the short and the long endurance test share.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

# seeds [-a | -k] [-v] SEED|FIRST-LAST...: driver.c explains the options.
seeds()
{
	local programs=$build/selftests/support/endurance options=()

	while [[ $1 == -* ]]; do
		options+=("$1")
		shift
	done
	# Each seed says whether its workload may take shortcuts.
	SPLITSTACK_SHORTCUT=1 "$programs/driver" "${options[@]}" "$programs/workload" \
		"$build/libsplitstack.so" "$@"
}
