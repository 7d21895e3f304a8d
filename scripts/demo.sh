#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Time an unmodified sockperf client and server with and without splitstack.
# "make demo" runs this in a guest.
set -euo pipefail

# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/netns.sh"

rounds=3
message_size=64
first_port=11111
port=$first_port

bytes_carried()
{
	local namespace name value total=0

	for namespace in "$client" "$server"; do
		for name in tx_bytes rx_bytes; do
			value=$(counter "$namespace" "$name") || return
			total=$((total + value))
		done
	done
	echo $total
}

# ping_pong TCP|UDP sleeping|spinning kernel|splitstack
# Add a line to $tmp/STACK: the median round trip, and the bytes of both ends' calls.
ping_pong()
{
	local launcher=() options=(--ip "$server_ip4" --port $((++port))) server_pid

	[ "$1" = UDP ] || options+=(--tcp)
	[ "$2" = sleeping ] || options+=(--nonblocked)
	# The library's own spin would not be sleeping, and the two ends stand for two hosts.
	[ "$3" = kernel ] || launcher=("$splitstack" run --spin 0 --no-shortcut --)

	spawn "$server" taskset -c 0 "${launcher[@]}" sockperf server "${options[@]}" >/dev/null
	server_pid=$!
	wait_for_port "$server" "${1,,}" $port
	inside "$client" taskset -c 1 "${launcher[@]}" sockperf ping-pong "${options[@]}" \
		--time 1 --msg-size $message_size --full-rtt >"$tmp/output"
	kill $server_pid
	wait $server_pid 2>/dev/null || true

	awk -F '[=;]' -v size=$message_size '
		/\[Total Run\]/ { bytes = 2 * size * ($6 + $8) }
		/percentile 50.000/ { median = $2 + 0 }
		END { if (!median) exit 1; print median, bytes }' "$tmp/output" >>"$tmp/$3" && return
	cat "$tmp/output" >&2
	echo "demo: sockperf measured nothing ($*)" >&2
	return 1
}

median()
{
	sort -n "$1" | awk -v middle=$(((rounds + 1) / 2)) 'NR == middle { print $1 }'
}

# compare TCP|UDP sleeping|spinning: print a row of the table.
compare()
{
	local before after round

	rm -f "$tmp/kernel" "$tmp/splitstack"
	before=$(bytes_carried)
	# Emulated time drifts, so the two take turns.
	for ((round = 0; round < rounds; round++)); do
		ping_pong "$1" "$2" kernel
		ping_pong "$1" "$2" splitstack
	done
	after=$(bytes_carried)
	awk -v name="$1, $2" -v plain="$(median "$tmp/kernel")" \
		-v fast="$(median "$tmp/splitstack")" -v carried=$((after - before)) '
		{ bytes += $2 }
		END {
			printf "%-14s %9.1f us %9.1f us %7.2fx %8.1f%%\n",
				name, plain, fast, plain / fast, 100 * carried / bytes
		}' "$tmp/splitstack"
}

# table HOST TITLE PROTOCOL...
table()
{
	local namespace protocol

	netns_create
	for namespace in "$client" "$server"; do
		netns_furnish "$namespace" "$1" $first_port-$((first_port + 99))
	done
	printf '\n%s\n\n' "$2"
	printf '%-14s %12s %12s %8s %9s\n' "" kernel splitstack ratio carried
	for protocol in "${@:3}"; do
		compare "$protocol" sleeping
		compare "$protocol" spinning
	done
	netns_destroy
}

if [ ! -c /dev/splitstack ]; then
	echo "demo: the module is not loaded; 'make demo' runs this in a guest" >&2
	exit 1
fi
tmp=$(mktemp -d)
trap 'netns_destroy; rm -rf "$tmp"' EXIT

cat <<EOF

Unmodified sockperf, $message_size-byte ping-pong across a veth pair, Linux $(uname -r).
Median round trip, from $rounds runs each way, taken in turns.
EOF
table ordinary "An ordinary host: a stateful firewall, DHCP and LLDP sockets, and fq_codel." TCP UDP
table bare "A host with none of those." TCP
cat <<EOF

ratio:   the kernel's time over splitstack's; above 1, splitstack is faster
carried: the share of the bytes that the library moved, from "splitstack stat"

These times are emulated (QEMU without KVM). Emulation overprices kernel entry
and wake-ups, so the ratios on real hardware will differ. Times of a millisecond
or more mean that the host did not have two idle cores for the guest.
EOF
