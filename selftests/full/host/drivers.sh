#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Streams over the drivers of real network cards.

[ -n "${VM_SWITCH-}" ] || exec "$(dirname "$0")/../../vm/switch" "$0"

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../../support/lib.sh"

read -ra kernels <<<"${RUNNER_KERNELS:-6.12}"
support=$checkout/selftests/support
declare -A queues=([e1000e]=1 [vmxnet3]=2 [virtio-net]=2)

# guest CARD COUNT ARGUMENT...
guest()
{
	local cards=()

	while ((${#cards[@]} < $2)); do
		cards+=("--card=$1")
	done
	"$checkout/selftests/vm/run" --kernel "${kernels[-1]}" --timeout 1200 "${cards[@]}" "${@:3}"
}

# end CARD server|client
end()
{
	# shellcheck disable=SC2016 # the guest's shell expands these
	guest "$1" 2 -- unshare --net sh -ec 'modprobe "$0"; "$1" stacked link0; shift; exec "$@"' \
		"$1" "$support/take_cards" \
		"$splitstack" run -- "$fixtures/changing_link.py" "$2" "${queues[$1]}"
}

# two_guests CARD
two_guests()
{
	end "$1" server &
	end "$1" client
	wait $!
}

# over_cards CARD LINK ARGUMENT... -- COMMAND...: for a test that has both ends in one process.
over_cards()
{
	local count=2

	[ "$2" != stacked ] || count=4
	SPLITSTACK_TEST_CARDS="modprobe $1; $support/take_cards $2" guest "$1" $count "${@:3}" \
		>"$tmp/output" 2>&1 || fail "$(<"$tmp/output")"
	grep -E '^# Totals|seeds failed|carried as packets' "$tmp/output"
}

# These three take CARD LINK. No shortcut passes a card.
stream()
{
	SPLITSTACK_TEST_MIGRATIONS=4000 over_cards "$@" -- "$build/selftests/tcp/stream" \
		-T survives_shortcuts -T rings_grow_on_a_shortcut -V ipv4_loopback -V ipv6_loopback
}

policy()
{
	over_cards "$@" -- "$build/selftests/path/policy"
}

endurance()
{
	over_cards "$@" --icount -- "$build/selftests/support/endurance/"{driver,workload} \
		"$build/libsplitstack.so" 1-20
}

# Each test meets each card and each kind of link, and each card each kind of link.
run_cases "two_guests "{e1000e,vmxnet3,virtio-net} \
	"stream "{"e1000e offloads","vmxnet3 plain","virtio-net stacked"} \
	"policy "{"e1000e plain","vmxnet3 stacked","virtio-net offloads"} \
	"endurance "{"e1000e stacked","vmxnet3 offloads","virtio-net plain"}
