#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What the library exports and needs.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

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
	expect_equal "what libc lacks" "$(comm -13 <(sort -u "$tmp/libc") "$tmp/hooks")" \
		__asan_default_options
}

needs_only_libc()
{
	expect_equal "the dynamic section" \
		"$(objdump -p "$library" | awk '/NEEDED|SONAME/ && !/ ld-/ { print $2 }' | xargs)" \
		"libc.so.6 libsplitstack.so.0"
}

# Or else a libc that lacks one would refuse to start the program.
imports_are_weak_and_have_no_version()
{
	nm --dynamic --undefined-only "$library" >"$tmp/imports"
	grep -q ' w mmap$' "$tmp/imports"
	expect_equal "the others" "$(awk '$1 != "w" || /@/' "$tmp/imports")" ""
}

# Print the address, and the name with its version, of libc's definitions of the imports.
definitions()
{
	nm --dynamic --defined-only "$(cc -print-file-name=libc.so.6)" |
		awk 'NR == FNR { wanted[$1]; next } { split($3, name, "@") } name[1] in wanted' \
			<(nm --dynamic --undefined-only --format=just-symbols "$library") - |
		cut -d ' ' -f 1,3
}

# Such an import gets the oldest version, which must be the function that the headers describe.
imports_have_one_meaning()
{
	definitions | sed 's/@.*//' | sort -u >"$tmp/meanings"
	grep -q ' memmove$' "$tmp/meanings"
	expect_equal "those with several" "$(cut -d ' ' -f 2 "$tmp/meanings" | sort | uniq -d)" ""
}

# The library is active from that version on; see GLIBC_NEEDED.
imports_are_in_glibc_2_34()
{
	expect_equal "the newest version" \
		"$(definitions | sed -n 's/.*@@GLIBC_2/2/p' | sort -V | tail -n 1)" 2.34
}

run_cases calls_keep_their_versions the_rest_are_hooks needs_only_libc \
	imports_are_weak_and_have_no_version imports_have_one_meaning imports_are_in_glibc_2_34
