#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Search every state of the models in selftests/model. Each must hold as it is,
# and must fail with a fault put in, or the search would prove nothing.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# search MODEL OPTIMISATION [SPIN OPTION...]
search()
{
	cd "$tmp" || return
	spin "${@:3}" -a "$checkout/selftests/model/$1.pml"
	# Partial-order reduction is unsound with the "provided" that stops the program.
	cc "$2" -w -DSAFETY -DNOREDUCE -o pan pan.c
	# Processes may end up blocked; the models assert what must hold by then.
	./pan -E -n -w22 >result
}

# holds MODEL [SPIN OPTION]
holds()
{
	search "$1" -O1 "${@:2}"
	grep -q 'errors: 0$' result || fail "$(cat result)"
	! grep -E 'too small|not completed' result || fail "the search was cut short"
	grep 'states, stored' result
}

# breaks MODEL FAULT [SPIN OPTION]
breaks()
{
	search "$1" -O0 "-DFAULT_$2" "${@:3}"
	grep 'assertion violated' result || fail "the fault went unnoticed"
}

run_cases "holds send" "holds receive" "holds shortcut" "holds serve" \
	"holds serve -DSENDING" "breaks serve RING_LEFT_OPEN -DSENDING" \
	"breaks serve QUEUE_IGNORED" "breaks serve RING_OVERTAKES" \
	"breaks send PLAIN_STORE" "breaks send NO_BARRIER" "breaks send EMPTY_GROWTH" \
	"breaks receive LATE_FREEZE" \
	"breaks shortcut READER_NOT_FROZEN" "breaks shortcut SILENT_IMPORT" \
	"breaks shortcut LATE_REQUEST" "breaks shortcut RING_FIRST"
