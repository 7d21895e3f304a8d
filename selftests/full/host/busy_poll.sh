#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Two guests, joined only to each other by virtio-net. A migrated session polls the
# card's queue while it waits, if and only if busy polling is allowed. So does
# an outboard thread.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../../support/lib.sh"

read -ra kernels <<<"${RUNNER_KERNELS:-6.12}"

# polls_the_card KERNEL
polls_the_card()
{
	local guest=("$checkout/selftests/vm/run" --kernel "$1" --link "$tmp/link" --timeout 1200)
	local server_pid

	"${guest[@]}" --cpus 1 --no-module -- "$fixtures/busy_poll.py" server &
	server_pid=$!
	wait_for 120 test -S "$tmp/link"
	"${guest[@]}" -- "$splitstack" run --spin 0 -- "$fixtures/busy_poll.py" client
	wait $server_pid
}

run_cases "${kernels[@]/#/polls_the_card }"
