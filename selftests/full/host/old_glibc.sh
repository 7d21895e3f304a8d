#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Programs with an older glibc start and work. The first run needs micromamba.

# shellcheck source=selftests/support/loading.sh
. "$(dirname "$0")/../../support/loading.sh"

# glibc VERSION active|inactive [LIBRARY...]
glibc()
{
	local root

	root=$("$checkout/scripts/fetch-glibc" "$1")
	# The kernel's headers are the host's.
	compile every_hook cc --sysroot="$root" -B"$root/usr/lib64" -L"$root/usr/lib64" \
		-idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu \
		-Wl,--dynamic-linker="$root/lib64/ld-linux-x86-64.so.2" \
		-Wl,--disable-new-dtags,-rpath,"$root/lib64",--no-as-needed "${@:3}"
	[[ $(LD_TRACE_LOADED_OBJECTS=1 "$tmp/program") == *"$root/lib64/libc.so.6"* ]] ||
		fail "the program has another libc"
	expect_hooks_work "$2"
}

# Before 2.34, only a program with libdl has dlsym(). 2.34 has no epoll_pwait2().
run_cases "glibc "{2.17,2.28}" inactive"{," -ldl -lpthread"} "glibc 2.34 active"
