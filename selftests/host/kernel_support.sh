#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A kernel's headers decide whether the module builds for it. Its version does not.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=scripts/common.sh
. "$checkout/scripts/common.sh"

unset MAKEFLAGS
cd "$checkout" || exit

# Set $own and $common to the two halves of a guest's headers, as trees of links.
headers_copy()
{
	scripts/fetch-kernel 6.12
	cp -as "$(realpath "$cache/kernels/6.12/usr")" "$tmp"
	own=$(echo "$tmp"/usr/src/linux-headers-*-amd64)
	common=$(echo "$tmp"/usr/src/linux-headers-*-common)
	edit "$own/Makefile" ""
	edit "$common/Makefile" ""
}

# edit FILE SCRIPT: sed replaces the link, and leaves the cache alone.
edit()
{
	sed -i "$2" "$1"
}

build()
{
	scripts/build-module "$tmp/build" "$own" -s CONFIG_DEBUG_INFO_BTF_MODULES=
}

# expect_refusal LACKING: make adds only its own lines, on giving up.
expect_refusal()
{
	expect_run 2 build
	said=$(grep -v '^make.*Error 2$' <<<"$said")
	expect_said "splitstack cannot be built for this kernel, which lacks $1\. "
	expect_equal "the number of lines" "$(wc -l <<<"$said")" 1
	make -s -C "$own" M="$(echo "$tmp"/build/*)" clean
}

missing_interfaces_are_named()
{
	headers_copy
	rm "$common/include/linux/cleanup.h"
	edit "$common/include/net/tcp.h" /tcp_read_done/d
	expect_refusal "DEFINE_FREE tcp_read_done"
}

missing_option_is_named()
{
	headers_copy
	edit "$own/include/config/auto.conf" /^CONFIG_NETFILTER=/d
	expect_refusal CONFIG_NETFILTER
}

old_version_with_backports_builds()
{
	local release=5.14.0-backports

	headers_copy
	edit "$common/Makefile" 's/^VERSION =.*/VERSION = 5/; s/^PATCHLEVEL =.*/PATCHLEVEL = 14/'
	edit "$own/include/config/kernel.release" "s/.*/$release/"
	edit "$own/include/generated/utsrelease.h" "s/\".*\"/\"$release\"/"
	edit "$own/include/generated/uapi/linux/version.h" "
		s/VERSION_CODE .*/VERSION_CODE $((5 << 16 | 14 << 8))/
		s/VERSION_MAJOR .*/VERSION_MAJOR 5/
		s/VERSION_PATCHLEVEL .*/VERSION_PATCHLEVEL 14/"
	build
	expect_run 0 modinfo -F vermagic "$tmp/build/$release/splitstack.ko"
	expect_said "^$release "
}

run_cases missing_interfaces_are_named missing_option_is_named \
	--long old_version_with_backports_builds
