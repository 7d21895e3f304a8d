#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The module and the library cross-compile for arm64, without a warning.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../../support/lib.sh"
# shellcheck source=scripts/common.sh
. "$checkout/scripts/common.sh"

unset MAKEFLAGS
cd "$checkout" || exit

# The guest's 6.12 has all of the headers but the architecture's own package.
fetch_headers()
{
	local options=(-o APT::Architecture=arm64 -o APT::Architectures=arm64)
	local guest=$cache/kernels/6.12 common

	common=$(realpath "$guest"/usr/src/linux-headers-*-common)
	headers=$(basename "$common" -common)-arm64
	stage=$tmp
	private_apt "${options[@]}" update
	(cd "$tmp" && private_apt "${options[@]}" download "$headers")
	dpkg-deb -x "$tmp"/*.deb "$tmp/root"
	ln -s "$guest/usr/lib" "$tmp/root/usr"
	headers=$tmp/root/usr/src/$headers
	echo "include $common/Makefile" >"$headers/Makefile"
}

# expect_arm64 FILE
expect_arm64()
{
	[[ $(readelf -h "$1") == *AArch64* ]] || fail "${1##*/} is not for arm64"
}

module_builds()
{
	fetch_headers
	scripts/build-module "$tmp/build" "$headers" -s KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES=
	expect_arm64 "$tmp"/build/*/splitstack.ko
}

library_builds()
{
	make -s O="$tmp" CC=aarch64-linux-gnu-gcc-12 WERROR=1 "$tmp/libsplitstack.so" >/dev/null
	expect_arm64 "$tmp/libsplitstack.so"
}

run_cases module_builds library_builds
