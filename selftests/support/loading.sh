# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the tests share that preload the library into programs with another libc.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

library=$build/libsplitstack.so

# compile FIXTURE COMPILER [ARGUMENT...]: make $tmp/program.
compile()
{
	"$2" -D_GNU_SOURCE -I"$checkout" -fPIE -pie -o "$tmp/program" "$fixtures/dynamic/$1.c" "${@:3}"
}

# expect_hooks_work active|inactive: in $tmp/program, built from every_hook.c.
# Only an active library reads its settings, and so complains of a bad one.
expect_hooks_work()
{
	timeout 20 env LD_PRELOAD="$library" SPLITSTACK_SPIN=bad "$tmp/program" 2>"$tmp/errors" ||
		fail "status $?: $(<"$tmp/errors")"
	if [ "$1" = active ]; then
		grep -q SPLITSTACK_SPIN "$tmp/errors" || fail "the library is inactive"
	fi
	[ "$1" = inactive ] || sed -i /SPLITSTACK_SPIN/d "$tmp/errors"
	expect_equal "the standard error" "$(<"$tmp/errors")" ""
}
