#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Unloading the module, and deleting a namespace under traffic, leave nothing behind.
# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

cycles=${SPLITSTACK_TEST_CYCLES:-3}
module=$build/$(uname -r)/splitstack.ko

load()
{
	[ -d /sys/module/splitstack ] || insmod "$module"
}

unloaded()
{
	rmmod splitstack 2>/dev/null
}

# carried NAMESPACE
carried()
{
	(($(counter "$1" tx_bytes) > 0 && $(counter "$1" rx_bytes) > 0))
}

# Endless traffic through an echo server, with both ends migrated.
start_traffic()
{
	spawn "$server" "$splitstack" run -- socat TCP4-LISTEN:7,reuseaddr PIPE 2>/dev/null
	traffic=($!)
	wait_for_port "$server" tcp 7
	spawn "$client" "$splitstack" run -- \
		socat -b 1000 /dev/zero!!/dev/null "TCP4:$server_ip4:7,linger=0" 2>/dev/null
	traffic+=($!)
	wait_for 60 carried "$client"
	wait_for 60 carried "$server"
}

stop_traffic()
{
	disown "${traffic[@]}"
	kill -KILL "${traffic[@]}" 2>/dev/null || true
}

# What the module has mapped. Once it is unloaded, the caller shows as a bare address.
mappings()
{
	grep -cE '\[splitstack\]|^[^ ]+ +[0-9]+ 0x[0-9a-f]+ .*vmap' /proc/vmallocinfo || true
}

# The kernel counts TCP sockets across all namespaces.
tcp_sockets()
{
	awk '$1 == "TCP:" { print $9 }' /proc/net/sockstat
}

nothing_is_left()
{
	(($(mappings) <= mappings_before && $(tcp_sockets) <= sockets_before))
}

note_baseline()
{
	mappings_before=$(mappings)
	sockets_before=$(tcp_sockets)
}

# In kB.
kernel_memory()
{
	echo 2 >/proc/sys/vm/drop_caches
	awk '/^(SUnreclaim|VmallocUsed|Percpu):/ { sum += $2 } END { print sum }' /proc/meminfo
}

cycle()
{
	load
	"$build/selftests/memory/limits" -t defaults >"$tmp/log" 2>&1 || fail "$(cat "$tmp/log")"
	wait_for 60 unloaded
}

# Caches move the total by a megabyte or two, so only many cycles can show a small leak.
load_and_unload()
{
	local before grown i

	wait_for 60 unloaded
	note_baseline
	cycle
	before=$(kernel_memory)
	for ((i = 1; i < cycles; i++)); do
		cycle
	done
	wait_for 60 nothing_is_left
	grown=$(($(kernel_memory) - before))
	echo "the kernel's memory grew by $grown kB in $cycles cycles"
	((grown < 4096)) || fail "memory leaks"
}

has_no_witness()
{
	[[ $(ip -o link) != *witness* ]]
}

# A veth pair vanishes when the namespace of either end is freed.
delete_namespaces()
{
	local i namespace

	load
	note_baseline
	for ((i = 0; i < 1 + cycles / 50; i++)); do
		netns_create
		ip link add witness0 type veth peer name witness netns "$client"
		ip link add witness1 type veth peer name witness netns "$server"
		start_traffic
		! unloaded || fail "the module was unloaded while in use"
		for namespace in "$client" "$server"; do
			ip netns delete "$namespace"
		done
		unset client server
		stop_traffic
		wait_for 120 has_no_witness
		wait_for 60 nothing_is_left
	done
	wait_for 60 unloaded
}

trap load EXIT
run_cases load_and_unload delete_namespaces
