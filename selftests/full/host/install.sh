#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The two ways to install. DKMS compiles the module in a guest, which takes many minutes.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../../support/lib.sh"

read -ra kernels <<<"${RUNNER_KERNELS:-6.12}"

in_guest()
{
	"$checkout/selftests/vm/run" --kernel "$1" --no-module --timeout 7200 -- \
		"$fixtures/installed.sh" "${@:2}"
}

make_packages()
{
	env -u MAKEFLAGS make -C "$checkout" O="$tmp" deb >"$tmp/log" 2>&1 || fail "$(<"$tmp/log")"
}

packages_pass_lintian()
{
	make_packages
	lintian --pedantic --display-info --fail-on error,warning "$tmp"/deb/*.changes
}

from_packages()
{
	make_packages
	in_guest "$1" packages "$tmp/deb"
}

# What is committed, so this also finds a file that was never added.
from_a_clone()
{
	git clone --quiet "file://$checkout" "$tmp/clone"
	env -u MAKEFLAGS -u SPLITSTACK_BUILD make -s -C "$tmp/clone" KVER="$1"
	in_guest "$1" clone "$tmp/clone" "$1"
}

run_cases packages_pass_lintian "from_packages ${kernels[-1]}" "from_a_clone ${kernels[0]}"
