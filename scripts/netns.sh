# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # the variables are for those who source this
# Two throwaway network namespaces joined by veth, for the tests, the demo and
# the benchmarks.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=${SPLITSTACK_BUILD:-$checkout/build}
splitstack=$build/splitstack

client_ip4=192.0.2.1
server_ip4=192.0.2.2
client_ip6=2001:db8::1
server_ip6=2001:db8::2

# netns_configure NAMESPACE IPV4 IPV6
netns_configure()
{
	# The link-local address would otherwise add its route a second or two into the traffic.
	ip netns exec "$1" sh -c 'echo 0 >/proc/sys/net/ipv6/conf/veth0/accept_dad'
	ip -n "$1" -batch - <<-EOF
		link set lo up
		address add $2/24 dev veth0
		address add $3/64 dev veth0 nodad
		link set veth0 up
	EOF
}

# netns_ready NAMESPACE: IPv6 starts on a link only once it is reported up.
netns_ready()
{
	[[ $(ip -n "$1" -6 address show dev veth0) == *"state UP"*"scope link"* ]]
}

# Make the namespaces $client and $server. Each calls its end of the link veth0.
# A shell that needs several pairs at once gives each a $netns_tag.
netns_create()
{
	client=client-$BASHPID${netns_tag-}
	server=server-$BASHPID${netns_tag-}
	ip netns add "$client"
	ip netns add "$server"
	ip link add veth0 netns "$client" type veth peer name veth0 netns "$server"
	netns_configure "$client" "$client_ip4" "$client_ip6"
	netns_configure "$server" "$server_ip4" "$server_ip6"
	wait_for 10 netns_ready "$client"
	wait_for 10 netns_ready "$server"
}

# netns_furnish NAMESPACE HOST PORT[-PORT]: give a namespace what a kind of host has.
#   bare       nothing
#   listeners  a DHCP client's and an LLDP daemon's packet sockets on veth0, and fq_codel
#   ordinary   those, and a stateful firewall that opens only these ports
netns_furnish()
{
	[ "$2" != bare ] || return 0
	inside "$1" "$build/bench-listeners" veth0
	tc -n "$1" qdisc add dev veth0 root fq_codel
	[ "$2" = listeners ] ||
		inside "$1" nft --define "ports=$3" --file "$checkout/scripts/ordinary.nft"
}

# trust_established 0|1: set the module's parameter, for the whole guest.
trust_established()
{
	echo "$1" >/sys/module/splitstack/parameters/trust_established
}

# Remove the namespaces, and whatever still runs in them.
netns_destroy()
{
	local namespace

	for namespace in ${client-} ${server-}; do
		ip netns pids "$namespace" | xargs -r kill -KILL 2>/dev/null || true
		ip netns delete "$namespace"
	done
	unset client server
}

# inside NAMESPACE COMMAND...
inside()
{
	ip netns exec "$@"
}

# spawn NAMESPACE COMMAND...: run in the background; $! is the command itself.
spawn()
{
	ip netns exec "$@" &
}

# wait_for SECONDS COMMAND...: repeat a command until it succeeds.
wait_for()
{
	local limit=$1 deadline=$((SECONDS + $1))

	shift
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "still failing after $limit s: $*" >&2
			return 1
		fi
		sleep 0.05
	done
}

# listening NAMESPACE tcp|udp PORT
listening()
{
	[ -n "$(ss -N "$1" -Hln "--$2" "sport = :$3")" ]
}

# wait_for_port NAMESPACE tcp|udp PORT
wait_for_port()
{
	wait_for 30 listening "$@"
}

# counter NAMESPACE NAME: print one of the counters of "splitstack stat".
counter()
{
	local json pattern="\"$2\": *([0-9]+)"

	# The totals come first in the object, and jq is slow to start in a guest.
	json=$(inside "$1" "$splitstack" stat --json) || return
	if ! [[ $json =~ $pattern ]]; then
		echo "no counter '$2' in $json" >&2
		return 1
	fi
	echo "${BASH_REMATCH[1]}"
}
