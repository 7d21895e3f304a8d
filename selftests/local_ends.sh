# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Workloads whose two ends may take a shortcut. Source this last: lib.sh turns it off.

# shellcheck source=selftests/workloads.sh
. "$(dirname "${BASH_SOURCE[0]}")/workloads.sh"

unset SPLITSTACK_SHORTCUT

# local_ends_create LINK
local_ends_create()
{
	local namespace

	ends_create both "$1"
	# One that came of age in mid-stream would change the routes.
	for namespace in "$client" "$server"; do
		ip -n "$namespace" -6 address flush scope link
	done
}

# shortcut_bytes: print what has been read from shortcuts, at both ends.
shortcut_bytes()
{
	echo $(($(counter "$client" rx_shortcut) + $(counter "$server" rx_shortcut)))
}

# expect_shortcut PERCENT BYTES
expect_shortcut()
{
	local taken

	taken=$(shortcut_bytes)
	echo "$((100 * taken / $2))% of $2 bytes took a shortcut"
	((100 * taken > $1 * $2 && 10 * taken < 11 * $2)) || fail "that is not over $1%"
}
