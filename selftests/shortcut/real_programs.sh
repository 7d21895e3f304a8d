#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Unmodified programs take the shortcut by default, and the command shows and controls it.

# shellcheck source=selftests/support/nginx.sh
. "$(dirname "$0")/../support/nginx.sh"
# shellcheck source=selftests/support/local_ends.sh
. "$(dirname "$0")/../support/local_ends.sh"

# sockperf_ping_pong LINK
sockperf_ping_pong()
{
	local_ends_create "$1"
	sockperf_run tcp 11111
	expect_shortcut 75 "$bytes"
}

# socat_transfer LINK up|down
socat_transfer()
{
	local_ends_create "$1"
	socat_run "$2" 7000 $((64 << 20))
	expect_shortcut 50 "$bytes"
}

# redis_clients LINK
redis_clients()
{
	local requests=10000

	local_ends_create "$1"
	redis_start
	as_client redis-benchmark -h "$address" -c 10 -n $requests -q incr counter >/dev/null
	expect_equal "the counter" "$(redis_control get counter)" $requests
	redis_count_bytes
	expect_shortcut 75 "$bytes"
}

# nginx_keep_alive LINK: its workers are another user's, and its epoll is edge-triggered.
nginx_keep_alive()
{
	local_ends_create "$1"
	nginx_start
	curl_fetch_small "http://$host" 2
	expect_shortcut 75 "$(link_payload)"
}

# memcached_threads LINK
memcached_threads()
{
	local_ends_create "$1"
	serve tcp 11211 memcached --user memcache --threads 4 --listen "$address"
	as_client /usr/bin/python3 "$fixtures/memcached_client.py" "$address" 4
	expect_shortcut 50 "$(link_payload)"
}

# start_talking [OPTION...]: a client that counts for ever.
start_talking()
{
	redis_start
	spawn "$client_home" "$splitstack" run "$@" -- \
		redis-cli -h "$address" -r -1 -i 0.002 incr counter >"$tmp/replies"
}

# lists JQ_CONDITION, of the server's sessions
lists()
{
	inside "$server" "$splitstack" ls --json | jq -e ".sessions | $1" >/dev/null
}

is_paired()
{
	lists 'length == 2 and all(.shortcut == "paired" and .shortcut_bytes > 0) and
		.[0].shortcut_peer == .[1].id and .[1].shortcut_peer == .[0].id'
}

explains_the_reader()
{
	[[ $(inside "$server" "$splitstack" ls) == *$'\nno:reader: '*'packet socket'* ]]
}

ls_shows_the_pair_and_tcpdump_ends_it()
{
	local dump first

	local_ends_create lo4
	start_talking
	wait_for 60 is_paired
	expect_equal "the number of paired rows" \
		"$(inside "$server" "$splitstack" ls | grep -cE ' to:[0-9]+ ')" 2

	spawn "$server" tcpdump -Z root --immediate-mode -lnAi lo src port 6379 \
		>"$tmp/dump" 2>"$tmp/dump.log"
	dump=$!
	wait_for 60 grep -q listening "$tmp/dump.log"
	first=$(($(redis_control get counter) + 1))
	wait_for 60 grep -qaE ":$first"$'\r?$' "$tmp/dump"
	wait_for 60 lists 'all(.shortcut == "reader" and .shortcut_peer == null)'
	# The ends migrate again meanwhile, and each time have to find the reason anew.
	wait_for 60 explains_the_reader
	kill $dump
	wait_for 60 is_paired
}

# turned_off OPTION
turned_off()
{
	local_ends_create lo4
	start_talking "$1"
	wait_for 60 lists 'length == 2 and all(.migrated and .rx_bytes > 1000) and
		(map(.shortcut) | sort == ["peer", "setting"])'
	expect_equal "the number of shortcuts" "$(counter "$server" shortcuts)" 0
}

turned_off_by_the_variable()
{
	SPLITSTACK_SHORTCUT=0
	export SPLITSTACK_SHORTCUT
	local_ends_create lo4
	redis_run 500
	expect_carried 90 "$bytes"
	expect_equal "the number of shortcuts" "$(counter "$server" shortcuts)" 0
}

run_cases \
	"socat_transfer veth4 up" \
	"redis_clients lo6" \
	ls_shows_the_pair_and_tcpdump_ends_it \
	"turned_off --no-shortcut" \
	turned_off_by_the_variable \
	--long \
	"sockperf_ping_pong lo4" \
	"nginx_keep_alive veth4" \
	"memcached_threads veth6" \
	"turned_off --no-direct"
