#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian's dhclient, systemd-networkd and nftables service leave the direct path and the
# shortcut on, as far as the rules allow. Their host is $server; $client is its network.

# shellcheck source=selftests/support/local_ends.sh
. "$(dirname "$0")/../support/local_ends.sh"

requests=1000

has_lease()
{
	[[ $(ip -n "$server" -4 address show dev veth0) == *"inet $server_ip4/24"*dynamic* ]]
}

# has_packet_socket PROTOCOL, as four hexadecimal digits
has_packet_socket()
{
	inside "$server" cat /proc/net/packet | awk -v protocol="$1" '
		$4 == protocol && $5 && $6 { found = 1 } END { exit !found }'
}

dhcp_serve()
{
	ip -n "$server" -4 address flush dev veth0
	spawn "$client" dnsmasq --no-daemon --conf-file=/dev/null --port=0 --no-ping \
		--dhcp-range="$server_ip4,$server_ip4,1h" --dhcp-leasefile="$tmp/leases" \
		>>"$tmp/server.log" 2>&1
	wait_for_port "$client" udp 67
}

start_dhclient()
{
	dhcp_serve
	spawn "$server" dhclient -d -cf /dev/null -lf "$tmp/lease" --no-pid veth0 \
		>>"$tmp/server.log" 2>&1
	wait_for 120 has_lease
	has_packet_socket 0003
}

# With a read-only /sys, it does not wait for udev to announce the device.
start_networkd()
{
	dhcp_serve
	mkdir -p "$tmp/systemd/network"
	cat >"$tmp/systemd/network/veth0.network" <<-EOF
		[Match]
		Name=veth0
		[Network]
		DHCP=ipv4
		LLDP=yes
		EmitLLDP=yes
		LinkLocalAddressing=no
	EOF
	mkdir -p /run/systemd
	spawn "$server" sh -ec "
		mount --bind '$tmp/systemd' /run/systemd
		mount -o remount,bind,ro /sys
		SYSTEMD_LOG_TARGET=console exec /lib/systemd/systemd-networkd" >>"$tmp/server.log" 2>&1
	wait_for 120 has_lease
	wait_for 120 has_packet_socket 88cc
}

# nftables_service Start|Reload: run the command of its unit.
nftables_service()
{
	local command

	read -ra command < <(sed -n "s/^Exec$1=//p" /lib/systemd/system/nftables.service)
	inside "$server" "${command[@]}"
}

# The ruleset that the package installs has chains, but no rules.
start_nftables()
{
	nftables_service Start
	inside "$server" nft list chain inet filter input >/dev/null
}

# Its example for a workstation drops all but what is established, and the ports that it names.
start_workstation()
{
	cp /etc/nftables.conf "$tmp/nftables.conf"
	sed 's/#tcp dport { 22,/tcp dport { 6379, 22,/' \
		/usr/share/doc/nftables/examples/workstation.nft >/etc/nftables.conf
	nftables_service Start
	cp "$tmp/nftables.conf" /etc/nftables.conf
	inside "$server" nft list chain inet filter input | grep 'dport.*6379' >/dev/null
}

# host_create LINK PART...
host_create()
{
	local part

	local_ends_create "$1"
	for part in "${@:2}"; do
		"start_$part"
	done
}

# expect_direct tx|rx PERCENT: over that share of the server's packets took the direct path.
expect_direct()
{
	local packets direct

	packets=$(counter "$server" "$1_packets")
	direct=$(counter "$server" "$1_direct")
	echo "$1: $direct of $packets packets took the direct path"
	((100 * direct > $2 * packets)) || fail "that is not over $2%"
}

# sends_directly PART...
sends_directly()
{
	host_create veth4 "$@"
	as_packets redis_run $requests
	expect_carried 90 "$bytes"
	expect_direct tx 90
}

# stays_direct PART...: both ways. Trusted rules still see ten packets a second.
stays_direct()
{
	sends_directly "$@"
	expect_direct rx $((${is_trusting-0} ? 50 : 90))
}

# receives_through_the_rules PART...: input hooks run only in IP.
receives_through_the_rules()
{
	sends_directly "$@"
	expect_equal "the number of packets that skipped them" "$(counter "$server" rx_direct)" 0
}

# takes_the_shortcut PART...: over loopback.
takes_the_shortcut()
{
	host_create lo4 "$@"
	redis_run $requests
	expect_carried 90 "$bytes"
	expect_shortcut 75 "$bytes"
}

# keeps_to_packets PART...: rules must see every packet, unless the administrator trusts.
keeps_to_packets()
{
	host_create lo4 "$@"
	redis_run $requests
	expect_carried 90 "$bytes"
	expect_equal "the number of shortcuts" "$(counter "$server" shortcuts)" 0
}

run_cases \
	"stays_direct dhclient" \
	"takes_the_shortcut dhclient" \
	"stays_direct networkd" \
	"takes_the_shortcut networkd" \
	"receives_through_the_rules nftables" \
	"keeps_to_packets nftables" \
	"receives_through_the_rules dhclient workstation" \
	"keeps_to_packets dhclient workstation" \
	"trusting stays_direct dhclient workstation" \
	"trusting takes_the_shortcut dhclient workstation"
