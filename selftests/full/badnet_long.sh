#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every case of badnet.c in eager mode and as packets, with longer conversations.
# Virtual time skips the waits for delays and timeouts.
# vm/run: --icount

# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

SPLITSTACK_TEST_ROUNDS=100 exec "$splitstack" run --eager --no-shortcut -- \
	"$build/selftests/tcp/badnet"
