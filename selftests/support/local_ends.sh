# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Workloads whose two ends must take a shortcut.

# shellcheck source=selftests/support/workloads.sh
. "$(dirname "${BASH_SOURCE[0]}")/workloads.sh"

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

# expect_shortcut PERCENT BYTES
expect_shortcut()
{
	local taken

	taken=$(shortcut_bytes)
	echo "$((100 * taken / $2))% of $2 bytes took a shortcut"
	((100 * taken > $1 * $2 && 10 * taken < 11 * $2)) || fail "that is not over $1%"
}
