#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Five minutes of each of hostile.c's clients on an ordinary host, with trust_established on
# and then off.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

export SPLITSTACK_HOSTILE_SECONDS=${SPLITSTACK_HOSTILE_SECONDS:-300}
export SPLITSTACK_HOSTILE_SEED=${SPLITSTACK_HOSTILE_SEED:-$((SRANDOM >> 1))}
echo "# seed $SPLITSTACK_HOSTILE_SEED"
run_cases "on_host trusting passes safety/hostile" "on_host ordinary passes safety/hostile"
