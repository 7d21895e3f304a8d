#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Many more random segments than packets.c sends by default.
# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

SPLITSTACK_TEST_PACKETS=3000 exec "$build/selftests/tcp/packets" -t random
