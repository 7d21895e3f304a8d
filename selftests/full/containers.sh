#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Containers under podman, on its default bridge and with its firewall rules, with
# trust_established off and on. $server is their host, and $client another machine.
# Their root is a nearly empty directory with the guest's /usr in it, so no image is fetched.
#
# The last cases leave br_netfilter loaded, so this has a guest of its own.
# vm/run: --memory 2G

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

requests=1000
published=8000
gateway=10.88.0.1
store_ip4=10.88.0.2
user_ip4=10.88.0.3
state=/run/podman-test

# "ip netns exec" would hide the cgroups, and keep podman's mounts from its next run.
engine()
{
	nsenter --net="/run/netns/$server" podman --root $state/storage --runroot $state/run \
		--tmpdir $state/tmp --network-config-dir $state/networks --storage-driver vfs \
		--cgroup-manager cgroupfs --events-backend none --network-backend netavark "$@"
}

# container_start NAME OPTION... -- COMMAND...: its network namespace gets the same name.
container_start()
{
	local name=$1 root=$state/$1 options=() directory

	shift
	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	mkdir -p "$root"
	for directory in bin lib lib64; do
		ln -s usr/$directory "$root/$directory"
	done
	engine run --detach --name "$name" --network bridge --log-driver none --cgroups disabled \
		--ulimit host --device /dev/splitstack --volume /usr:/usr:ro \
		--volume "$build:$build:ro" --volume "$tmp:/work" \
		--env LD_PRELOAD="$build/libsplitstack.so" "${options[@]}" \
		--rootfs "$root" "${@:2}" >/dev/null
	ip netns attach "$name" "$(engine inspect --format '{{.State.Pid}}' "$name")"
}

containers_destroy()
{
	local name

	engine rm --all --force --time 0 >/dev/null
	for name in store user; do
		[ ! -e /run/netns/$name ] || ip netns delete $name
	done
	rm -rf $state
}

store_start()
{
	netns_create
	case_undo=containers_destroy
	container_start store --ip $store_ip4 --publish $published:6379 -- \
		redis-server --protected-mode no --save "" --unixsocket /work/redis.sock
	wait_for 120 test -S "$tmp/redis.sock"
}

# talk FIRST LAST: the one connection, whose commands come from a pipe, counts on.
talk()
{
	printf 'incr counter\n%.0s' $(seq "$1" "$2") >&"$commands"
	wait_for 300 grep -qx "$2" "$tmp/replies"
}

# user_start container|host|outside ADDRESS PORT: $user is the client's namespace.
user_start()
{
	local command="exec redis-cli -h $2 -p $3 <commands >replies"

	mkfifo "$tmp/commands"
	exec {commands}<>"$tmp/commands"
	: >"$tmp/replies"
	case $1 in
	container) user=user ;;
	host) user=$server ;;
	outside) user=$client ;;
	esac
	if [ "$1" = container ]; then
		container_start user --ip $user_ip4 --workdir /work -- sh -c "$command"
	else
		spawn "$user" env --chdir "$tmp" "$splitstack" run -- sh -c "$command"
	fi
}

# expect_phase FIRST LAST packets|shortcut: the library carries those requests, in that way.
expect_phase()
{
	local request=$'*2\r\n$4\r\nincr\r\n$7\r\ncounter\r\n' bytes read written taken

	bytes=$((${#request} * ($2 - $1 + 1)))
	read=$(counter store rx_bytes)
	written=$(counter "$user" tx_bytes)
	taken=$(counter store rx_shortcut)
	talk "$1" "$2"
	read=$(($(counter store rx_bytes) - read))
	written=$(($(counter "$user" tx_bytes) - written))
	taken=$(($(counter store rx_shortcut) - taken))
	echo "of $bytes bytes, $written were sent and $read read by the library; $taken by shortcut"
	expect_at_least "what the client's library sent" $written $((bytes * 3 / 4))
	expect_at_least "what the server's library read" $read $((bytes * 3 / 4))
	if [ "$3" = shortcut ]; then
		expect_at_least "what took a shortcut" $taken $((bytes / 2))
	else
		expect_equal "what took a shortcut" $taken 0
	fi
}

# reaches_the_store FROM ADDRESS PORT SEEN_AS packets|shortcut: on one connection, which
# outlives a recall and a change of the rules. SEEN_AS is its address after NAT.
reaches_the_store()
{
	local peers

	store_start
	user_start "$1" "$2" "$3"
	expect_phase 1 $requests "$5"
	peers=$(ss -N store -Htn state established | awk '{ print $4 }')
	[[ $peers =~ ^(\[::ffff:)?$4\]?:[0-9]+$ ]] || fail "the server's peers are '$peers', not $4"

	"$splitstack" recall --everywhere --port 6379,$published
	expect_phase $((requests + 1)) $((2 * requests)) "$5"
	inside "$server" iptables --append FORWARD --protocol udp --dport 9 --jump DROP
	expect_phase $((2 * requests + 1)) $((3 * requests)) "$5"

	seq $((3 * requests)) >"$tmp/numbers"
	expect_same_file "$tmp/replies" "$tmp/numbers"
	expect_equal "the server's peer" \
		"$(ss -N store -Htn state established | awk '{ print $4 }')" "$peers"
}

# neighbour WAY: from a second container, across the bridge.
neighbour()
{
	reaches_the_store container $store_ip4 6379 $user_ip4 "$1"
}

# hairpin WAY: from a second container, by the host's published port.
hairpin()
{
	reaches_the_store container "$server_ip4" $published $gateway "$1"
}

# local_port WAY: from the host, by the published port on its loopback address. NAT sends
# the packets by another device than the socket's route names, so no shortcut can be traced.
local_port()
{
	reaches_the_store host 127.0.0.1 $published $gateway "$1"
}

# outside: from another machine, which no shortcut reaches.
outside()
{
	as_packets reaches_the_store outside "$server_ip4" $published "$client_ip4" packets
}

# filtering_bridges COMMAND...: as under Docker and Kubernetes, bridged packets pass IP's rules.
filtering_bridges()
{
	modprobe br_netfilter
	"$@"
}

run_cases \
	"neighbour packets" "trusting neighbour shortcut" \
	outside "trusting outside" \
	"local_port packets" "trusting local_port packets" \
	"hairpin packets" "trusting hairpin shortcut" \
	"filtering_bridges neighbour packets" "filtering_bridges trusting neighbour shortcut"
