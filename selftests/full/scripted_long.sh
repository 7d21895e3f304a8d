#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Many more of tcp/scripted.c's random scripts.
# vm/run: --icount

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

SPLITSTACK_TEST_SEEDS=${SPLITSTACK_TEST_SEEDS:-1000} exec "$build/selftests/tcp/scripted" -f seeds
