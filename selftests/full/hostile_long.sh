#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Half an hour of each of hostile.c's two clients, with a new seed each time.

# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

export SPLITSTACK_HOSTILE_SECONDS=${SPLITSTACK_HOSTILE_SECONDS:-1800}
export SPLITSTACK_HOSTILE_SEED=${SPLITSTACK_HOSTILE_SEED:-$((SRANDOM >> 1))}
echo "# seed $SPLITSTACK_HOSTILE_SEED"
exec "$build/selftests/safety/hostile"
