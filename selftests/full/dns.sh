#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Name servers under dnsperf are carried, and cost fewer instructions than on kernel sockets.
# Each answers from a zone of its own, and asks nobody.
#
# The clock counts instructions: those of both ends, and of the kernel between them.
# vm/run: --icount

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

queries=10000

# serve_unbound ADDRESS: on a wildcard, it answers with packet info.
serve_unbound()
{
	cat >"$tmp/unbound.conf" <<-EOF
		server:
		interface: $1
		interface-automatic: $([ "$1" = "$address" ] && echo no || echo yes)
		access-control: 0.0.0.0/0 allow
		access-control: ::/0 allow
		username: ""
		chroot: ""
		directory: "$tmp"
		pidfile: ""
		use-syslog: no
		module-config: "iterator"
		local-zone: "." refuse
		local-zone: "example." static
		local-data: "www.example. A 192.0.2.80"
	EOF
	serve udp 53 unbound -d -c "$tmp/unbound.conf"
}

# serve_nsd ADDRESS
serve_nsd()
{
	cat >"$tmp/example.zone" <<-EOF
		example. 3600 SOA ns.example. root.example. 1 3600 600 86400 60
		example. 3600 NS ns.example.
		www.example. 3600 A 192.0.2.80
	EOF
	cat >"$tmp/nsd.conf" <<-EOF
		server:
		ip-address: $1
		username: ""
		zonesdir: "$tmp"
		database: ""
		pidfile: ""
		zonelistfile: "$tmp/zone.list"
		xfrdfile: ""
		xfrdir: "$tmp"
		rrl-ratelimit: 0
		remote-control:
		control-enable: no
		zone:
		name: example
		zonefile: example.zone
	EOF
	serve udp 53 nsd -d -c "$tmp/nsd.conf"
}

# ask COUNT: sets the instructions for a query in $cost, and adds the payload to $bytes.
ask()
{
	local report

	seq "$1" | sed 's/.*/www.example A/' >"$tmp/queries"
	report=$(as_client dnsperf -s "$address" -d "$tmp/queries" -q 50)
	[[ $report =~ NOERROR\ $1\  ]] || fail "$report"
	[[ $report =~ request\ ([0-9]+),\ response\ ([0-9]+) ]]
	bytes=$((bytes + $1 * (BASH_REMATCH[1] + BASH_REMATCH[2])))
	[[ $report =~ per\ second:\ +([0-9]+) ]]
	cost=$((1000000000 / BASH_REMATCH[1]))
}

# nsd's processes share its socket, which can migrate only after a grace period.
has_migrated()
{
	ask 20
	(($(counter "$server" sessions)))
}

# costs_less SERVER LINK [ADDRESS]: dnsperf stays on kernel sockets.
costs_less()
{
	local stack plain

	for stack in kernel library; do
		netns_destroy
		plain=${cost-}
		ends_create server "$2"
		[ $stack = library ] || server_launcher=(ip netns exec "$server")
		"serve_$1" "${3-$address}"
		disown
		bytes=0
		ask 100
		[ $stack = kernel ] || wait_for 10 has_migrated
		ask $queries
	done
	expect_carried 90 "$bytes"
	echo "instructions for a query: $plain on the kernel, $cost with the library"
	expect_at_most "the cost" "$cost" $((plain - 1))
}

run_cases \
	"costs_less unbound veth4" \
	"costs_less unbound veth6" \
	"costs_less unbound veth4 0.0.0.0" \
	"costs_less unbound veth6 ::" \
	"costs_less nsd veth4" \
	"costs_less nsd veth6"
