#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A thousand seeds of the endurance test, or SPLITSTACK_TEST_SEEDS of them, from
# SPLITSTACK_TEST_SEED on. Arguments, such as -v, go to endurance/driver.c.
# Each fifth block runs again on an ordinary host, with trust_established off and on,
# and under an attachment.
# vm/run: --icount

# shellcheck source=selftests/support/endurance/seeds.sh
. "$(dirname "$0")/../support/endurance/seeds.sh"

block=50
first=${SPLITSTACK_TEST_SEED:-1}
end=$((first + ${SPLITSTACK_TEST_SEEDS:-1000}))

cases=()
for ((seed = first; seed < end; seed += block)); do
	run="seeds ${*:+$* }$seed-$((seed + block < end ? seed + block - 1 : end - 1))"
	cases+=("$run")
	(((seed - first) % (5 * block))) ||
		cases+=("on_host ordinary $run" "on_host trusting $run" "${run/seeds/seeds -a}")
done
run_cases "${cases[@]}"
