#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A few seeds of the endurance test; full/endurance_long.sh has a thousand.
# vm/run: --icount

# shellcheck source=selftests/support/endurance/seeds.sh
. "$(dirname "$0")/../support/endurance/seeds.sh"

# Among them are seeds that have found each kind of fault. A change to plan.c gives
# them other meanings, so choose again after one.
#   a reset under tcp_mem pressure  11 56
#   a stall after a pause           13 24 53
#   a missing edge                  60
#   a kill in a cgroup              7 8 57
#   a buffer that grew too little   274
#   packets that took too much room 775
#   a queue that was not compacted  48
#   a charge that was kept too long 76
#   a window that was not announced 571
run_cases "seeds 1-20 24 48 53 56 57 60 76 274 571 775" "on_host trusting seeds 1-20" \
	"seeds -a 1-20" --long "on_host ordinary seeds 1-20"
