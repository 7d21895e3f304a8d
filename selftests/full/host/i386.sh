#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A 32-bit process, with the library built for it, works with the 64-bit module.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../../support/lib.sh"

# gcc-multilib would supply this path, but cannot be installed beside a cross-compiler.
compiler="gcc -m32 -idirafter /usr/include/x86_64-linux-gnu"

# passes PROGRAM
passes()
{
	local program=$build/i386/selftests/$1

	MAKEFLAGS='' make -s -C "$checkout" O="$build/i386" CC="$compiler" WERROR=1 \
		"${program#"$checkout"/}" >/dev/null
	[[ $(readelf -h "$program") == *ELF32* ]] || fail "$1 is not a 32-bit program"
	"$checkout/selftests/vm/run" -- "$program" >"$tmp/log" 2>&1 || fail "$(<"$tmp/log")"
	grep Totals "$tmp/log"
}

run_cases "passes "{tcp/stream,udp/datagrams,udp/capture_control,api/zerocopy,shortcut/calls}
