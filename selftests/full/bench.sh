#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every stack of "splitstack bench" echoes its payload, and the breakdown finds the layers.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# expect_results JQ_CONDITION OPTION...
expect_results()
{
	"$splitstack" bench --json --test round-trip "${@:2}" >"$tmp/json" 2>"$tmp/errors" ||
		fail "$(<"$tmp/errors")"
	jq -e ".results | $1" "$tmp/json" >/dev/null || fail "$(<"$tmp/json")"
}

peers_echo_bursts()
{
	expect_results '
		def stacks: [to_entries[] | select(.value.median_ns? > 0) | .key];
		map(stacks) == [["kernel", "library", "io-uring", "batched"],
				["kernel", "library", "io-uring", "af-xdp", "batched"]] and
		all(.burst == 4 and .library.carried > 0.9 and .batched.carried > 0.9 and
		    .["io-uring"].carried == 0)' \
		--instructions --peers --sizes 1472 --burst 4 --count 200
}

peers_sleep()
{
	expect_results '.[0] | [.["busy-poll", "io-uring", "af-xdp", "one-packet", "direct"]] |
		all(.samples + .lost == 20) and map(.carried > 0.9) == [false, false, false, true, true]' \
		--stacks busy-poll,io-uring,af-xdp,one-packet,direct --mode sleeping \
		--protocol udp --sizes 100 --count 20
}

local_stacks_echo()
{
	expect_results '.[0] | .shortcut.carried > 0.9 and all(.["af-unix"], .memory; .ratio > 0)' \
		--shortcut --instructions --sizes 100 --count 200
	expect_results 'all(.copying.carried > 0.9 and .["zero-copy"].carried > 0.9)' \
		--stacks copying,zero-copy --instructions --sizes 1000 --count 200
}

# link_is_settled [OPTION]: a late change of routes would end the shortcut for a moment.
link_is_settled()
{
	for _ in 1 2 3; do
		expect_results '.[0].shortcut.carried == 1' "$@" \
			--stacks shortcut --instructions --protocol tcp --sizes 1 --count 20000
	done
}

sends_are_timed()
{
	expect_results '.[0] | .test == "send" and .outboard.samples == 200 and .outboard.carried > 0' \
		--test send --stacks outboard --count 200
}

breakdown_adds_up()
{
	# shellcheck disable=SC2016 # for jq
	expect_results '.[0] | all(.kernel, .library; .median_ns as $total | .breakdown |
		all(.send, .receive; .transport_ns > 0 and .ip_ns > 0) and .receive.wake_up_ns > 0 and
		([.user_ns, .send[], .receive[]] | add | . <= $total and . > $total - 11))' \
		--breakdown --protocol tcp --sizes 1 --count 600
}

long_messages_echo()
{
	expect_results '[.[] | select(.protocol == "tcp").size][-3:] == [16384, 65536, 262144] and
		([.[] | select(.protocol == "udp").size] | max) == 1472 and all(.carried > 0.9)' \
		--mode sleeping --count 20
	expect_results 'map(has("io-uring")) == [true, false] and
		all(.carried > 0.9 and .memory.ratio > 0)' \
		--instructions --stacks library,io-uring,memory --protocol tcp --sizes 32768,262144 \
		--count 20
}

# expect_refusal WORDS OPTION...
expect_refusal()
{
	local status=0

	"$splitstack" bench "${@:2}" 2>"$tmp/errors" || status=$?
	expect_equal "the status" $status 2
	grep -qF -- "$1" "$tmp/errors" || fail "$(<"$tmp/errors")"
}

refuses_bad_options()
{
	expect_refusal "no stack 'dpdk'" --stacks library,dpdk
	expect_refusal "lower --burst or --sizes" --burst 64 --sizes 1,513
	expect_refusal "takes --sizes of 32768 at most" --protocol udp --sizes 65536
	expect_refusal "--peers cannot be used with --client" --peers --client 127.0.0.1
	expect_refusal "cannot run over loopback" --shortcut --peers
	expect_refusal "--mode spinning cannot" --breakdown --mode spinning
}

run_cases peers_echo_bursts peers_sleep local_stacks_echo link_is_settled "link_is_settled --ipv6" \
	long_messages_echo sends_are_timed breakdown_adds_up refuses_bad_options
