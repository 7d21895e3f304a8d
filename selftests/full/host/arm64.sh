#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Everything cross-compiles for arm64 without a warning, and the main tests pass there.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../../support/lib.sh"
# shellcheck source=scripts/common.sh
. "$checkout/scripts/common.sh"

unset MAKEFLAGS
cd "$checkout" || exit
export SPLITSTACK_BUILD=$build/arm64

# cross TARGET...
cross()
{
	make -s CC="aarch64-linux-gnu-gcc-12 --sysroot=$cache/kernels/arm64/userland" WERROR=1 "$@" \
		>/dev/null
}

builds()
{
	scripts/fetch-kernel arm64
	scripts/build-module "$SPLITSTACK_BUILD" arm64 -s KCFLAGS=-Werror
	cross "${SPLITSTACK_BUILD#"$checkout"/}"/{libsplitstack.so,splitstack}
	expect_equal "the guest's machine" "$(selftests/vm/run --kernel arm64 -- uname -m)" aarch64
}

# passes TEST
passes()
{
	cross "${SPLITSTACK_BUILD#"$checkout"/}/selftests/$1"
	scripts/check --kernel arm64 "$1" >"$tmp/log" 2>&1 || fail "$(<"$tmp/log")"
	tail -n 1 "$tmp/log"
}

run_cases builds "passes "{tcp/{stream,served},udp/datagrams,api/zerocopy,control/device,path/direct}
