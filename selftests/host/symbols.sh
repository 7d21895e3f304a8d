#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What the library exports and needs.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

library=$build/libsplitstack.so

exports()
{
	nm --dynamic --defined-only --format=just-symbols "$1" | sort
}

# A released line never changes. New calls get a new version.
calls_keep_their_versions()
{
	expect_equal "version 0.1" \
		"$(exports "$library" | sed -n 's/^splitstack_\(.*\)@@SPLITSTACK_0\.1$/\1/p' | xargs)" \
		"borrow commit flush migrate query reason_text release reserve return set"
}

# Anything else would take a name from the program.
the_rest_are_hooks()
{
	exports "$(cc -print-file-name=libc.so.6)" | sed 's/@.*//' >"$tmp/libc"
	exports "$library" | grep -Ev '^(splitstack_\w+@@?)?SPLITSTACK_[0-9.]+$' >"$tmp/hooks"
	grep -qx recv "$tmp/hooks"
	expect_equal "what libc lacks" "$(comm -13 <(sort -u "$tmp/libc") "$tmp/hooks")" ""
}

needs_only_libc()
{
	expect_equal "the dynamic section" \
		"$(objdump -p "$library" | awk '/NEEDED|SONAME/ && !/ ld-/ { print $2 }' | xargs)" \
		"libc.so.6 libsplitstack.so.0"
}

run_cases calls_keep_their_versions the_rest_are_hooks needs_only_libc
