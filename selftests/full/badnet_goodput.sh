#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Goodput over bad paths, and shares of a bottleneck, as ratios to the kernel's in
# the same boot. The bounds are the documented figures, widened for a short run's noise.
#
# Arguments choose cases, such as "goodput cubic turns loss_1" or "fairness bbr bulk 64 apart".
# Virtual time keeps the host's load from bending the figures.
# vm/run: --icount

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

seconds=${SPLITSTACK_TEST_SECONDS:-15}
rate=4mbit
declare -A paths=(
	[delay_1ms]="delay 1ms"
	[delay_100ms]="delay 100ms"
	[loss_0.1]="delay 20ms loss 0.1%"
	[loss_1]="delay 20ms loss 1%"
	[loss_10]="delay 20ms loss 10%"
	[reorder]="delay 20ms reorder 2%"
	[duplicate]="delay 20ms duplicate 2%"
	[corrupt]="delay 20ms corrupt 1%"
	[ecn]="delay 20ms loss 2% ecn"
	[mtu_shrinks]="delay 20ms"
	[link_flaps]="delay 20ms"
	[neighbour_changes]="delay 20ms"
)

# disturb PATH: what happens to it five times during a measurement.
disturb()
{
	local step

	ip -n "$client" route replace 10.0.0.2 dev veth0
	for step in {1..5}; do
		sleep $((seconds / 6))
		case $1 in
		mtu_shrinks)
			ip -n "$client" route replace 10.0.0.2 dev veth0 mtu $((1500 - 100 * step)) ;;
		link_flaps) printf 'link set veth0 %s\n' down up | ip -n "$server" -batch - ;;
		neighbour_changes) ip -n "$server" link set veth0 address "02:00:00:00:00:0$step" ;;
		esac
	done
}

# path_create NETEM...: the queue is at the receiver, out of the sender's sight.
path_create()
{
	netns_create
	ip -n "$client" -batch - <<-EOF
		address add 10.0.0.1/24 dev veth0
		link set veth0 gso_max_segs 1
	EOF
	ip -n "$server" -batch - <<-EOF
		address add 10.0.0.2/24 dev veth0
		link add ifb0 up type ifb
	EOF
	inside "$client" sysctl -qw net.ipv4.tcp_ecn=1 net.ipv4.tcp_no_metrics_save=1
	inside "$server" sysctl -qw net.ipv4.conf.veth0.arp_notify=1
	tc -n "$server" -batch - <<-EOF
		qdisc add dev ifb0 root netem rate $rate $*
		qdisc add dev veth0 clsact
		filter add dev veth0 ingress protocol ip matchall action mirred egress redirect dev ifb0
	EOF
}

# Gives each flow up to 4 ms of its own on the way to the queue. Flows that start together time out
# in the same ticks, and the order of their timers would else decide which of them find room.
path_spread()
{
	local band

	{
		echo "qdisc add dev veth0 root handle 1: prio bands 16"
		for band in {1..16}; do
			printf 'qdisc add dev veth0 parent 1:%x netem delay %dus\n' "$band" $((250 * band))
		done
		echo "filter add dev veth0 parent 1: handle 1 flow hash keys proto-src divisor 16 baseclass 1:1"
	} | tc -n "$client" -batch -
}

# measure EAGER ALGORITHM SHAPE PLAIN_FLOWS MIGRATED_FLOWS START [PATH]
measure()
{
	disturb "${7-}" &
	SPLITSTACK_EAGER=$1 "$build/selftests/tcp/badnet" --meter "$client" "$server" "$2" "$3" \
		"$seconds" "$4" "$5" "$6" | sed '/^#/d' >"$tmp/figures"
	wait $!
	read -r plain migrated sent read <"$tmp/figures"
}

# report EAGER KERNEL_KBITS LEAST_PERCENT [MOST_PERCENT]
report()
{
	local modes=(default eager)

	printf '%-7s %d.%02d: %d kbit/s beside %d; the library sent %d%% and read %d%%\n' \
		"${modes[$1]}" $((migrated / $2)) $((100 * migrated / $2 % 100)) "$migrated" "$2" \
		"$sent" "$read"
	expect_at_least "the goodput, in percent of the kernel's," $((100 * migrated / $2)) "$3"
	[ -z "${4-}" ] ||
		expect_at_most "the goodput, in percent of the kernel's," $((100 * migrated / $2)) "$4"
	# By default a session backs off from loss.
	[ "$1" = 0 ] || expect_at_least "the percentage that the library read" "$read" 40
}

# goodput ALGORITHM SHAPE PATH
goodput()
{
	local eager kernel least=85

	[ "$1 $3" != "bbr loss_10" ] || least=75
	path_create "limit 60 ${paths[$3]}"
	measure 0 "$1" "$2" 1 0 apart "$3"
	kernel=$plain
	for eager in 0 1; do
		measure $eager "$1" "$2" 0 1 apart "$3"
		report $eager "$kernel" $least
		[ "$3" != delay_1ms ] || expect_at_least "the percentage read on a good path" "$read" 80
	done
}

# fairness ALGORITHM SHAPE FLOWS START: half of the flows are the kernel's.
fairness()
{
	# In one run even two groups of kernel flows can be a fifth apart, so take many.
	local eager delay delays=(3 5 7 11 13 17 20 23 29 31 37 47) kernel ours all_sent all_read

	# Two flows take long to settle on their shares.
	[ "$3" != 2 ] || delays=(13 20 31) seconds=$((seconds > 90 ? seconds : 90))
	path_create
	[ "$4" != together ] || path_spread
	for eager in 0 1; do
		kernel=0 ours=0 all_sent=0 all_read=0
		for delay in "${delays[@]}"; do
			tc -n "$server" qdisc change dev ifb0 root netem rate $rate \
				limit $((20 + 4 * $3)) delay "${delay}ms"
			measure $eager "$1" "$2" $(($3 / 2)) $(($3 / 2)) "$4"
			kernel=$((kernel + plain)) ours=$((ours + migrated))
			all_sent=$((all_sent + sent)) all_read=$((all_read + read))
		done
		migrated=$((ours / ${#delays[@]}))
		sent=$((all_sent / ${#delays[@]})) read=$((all_read / ${#delays[@]}))
		report $eager $((kernel / ${#delays[@]})) 85 115
		# By default a lone bulk sender may stay in the kernel after its first losses.
		expect_at_least "the percentage that the library sent" $sent $(($3 > 2 ? 10 : eager))
	done
}

cases=()
for traffic in {cubic,bbr}\ {bulk,turns}; do
	for path in $(printf '%s\n' "${!paths[@]}" | sort); do
		cases+=("goodput $traffic $path")
	done
	cases+=("fairness $traffic "{"2 apart","64 apart","64 together"})
done
[ $# -eq 0 ] || cases=("$@")
run_cases "${cases[@]}"
