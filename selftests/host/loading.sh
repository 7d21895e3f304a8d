#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Programs that inherit the library start and work. full/host/old_glibc.sh has real old glibcs.

# shellcheck source=selftests/support/loading.sh
. "$(dirname "$0")/../support/loading.sh"

this_glibc()
{
	compile every_hook cc
	expect_hooks_work active
}

musl()
{
	compile every_hook musl-gcc
	expect_hooks_work inactive
}

# altered_glibc active|inactive STRING...: in a copy of this libc, each string ends in 30 instead.
altered_glibc()
{
	local string

	cp "$(cc -print-file-name=libc.so.6)" "$tmp"
	for string in "${@:2}"; do
		LC_ALL=C grep -qazx "$string" "$tmp/libc.so.6" || fail "libc has no string $string"
		LC_ALL=C sed -zi "s/^$string\$/${string%??}30/" "$tmp/libc.so.6"
	done
	# The program must not ask for a version of these.
	printf 'void %s(void) {}\n' close_range closefrom epoll_pwait2 |
		cc -shared -o "$tmp/libnames.so" -xc -
	compile every_hook cc -Wl,--no-as-needed,-rpath,"$tmp" -L"$tmp" -lnames
	cc -shared -o "$tmp/libnames.so" -xc /dev/null
	expect_hooks_work "$1"
}

# What gnu_get_libc_version() returns is the tail of one of these.
glibc_2_30()
{
	altered_glibc inactive "$(getconf GNU_LIBC_VERSION)" "$(getconf GNU_LIBPTHREAD_VERSION)"
}

# libc comes first, so the library finds nothing behind itself.
behind_libc()
{
	compile every_hook cc
	library="libc.so.6 $library"
	expect_hooks_work active
}

# asan_defaults_of program|library: they still count, and the program starts.
asan_defaults_of()
{
	local status=0 launcher=(env LD_PRELOAD="$library") defaults=$tmp/defaults.c

	echo 'const char *__asan_default_options(void) { return "exitcode=9"; }' >"$defaults"
	if [ "$1" = program ]; then
		launcher=("$splitstack" run --)
		compile suspect cc -fsanitize=address "$defaults"
	else
		cc -shared -o "$tmp/defaults.so" "$defaults"
		launcher=(env LD_PRELOAD="$library $tmp/defaults.so")
		compile suspect cc -fsanitize=address
	fi
	"${launcher[@]}" "$tmp/program" overflow 2>"$tmp/report" || status=$?
	grep -q heap-buffer-overflow "$tmp/report" || fail "$(<"$tmp/report")"
	expect_equal "the status" $status 9
}

run_keeps_asan_options()
{
	expect_equal "ASAN_OPTIONS" \
		"$(ASAN_OPTIONS=exitcode=9 "$splitstack" run "$splitstack" run printenv ASAN_OPTIONS \
			2>/dev/null)" verify_asan_link_order=0:exitcode=9
}

run_cases this_glibc musl behind_libc "altered_glibc active epoll_pwait2 close_range closefrom" \
	glibc_2_30 \
	"asan_defaults_of "{program,library} run_keeps_asan_options
