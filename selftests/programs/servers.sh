#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Common servers with default settings: the library carries their bytes, and
# their sessions do not bounce between it and the kernel.

# shellcheck source=selftests/support/workloads.sh
. "$(dirname "$0")/../support/workloads.sh"
# shellcheck source=selftests/support/nginx.sh
. "$(dirname "$0")/../support/nginx.sh"

connections=4

# redis_event_loop ENDS LINK
redis_event_loop()
{
	local requests=4000 clients=10

	ends_create "$@"
	redis_start
	as_client redis-benchmark -h "$address" -c $clients -n $requests -q incr counter >/dev/null
	expect_equal "the counter" "$(redis_control get counter)" $requests
	redis_count_bytes
	expect_carried 90 "$bytes"
	expect_steady "$server" $clients
	expect_steady "$client" $clients
}

# redis_has_counted MINIMUM, for every client
redis_has_counted()
{
	local keys

	mapfile -t keys < <(seq -f counter%g $connections)
	redis_control mget "${keys[@]}" | awk -v minimum="$1" '$0 + 0 < minimum { exit 1 }'
}

redis_has_saved()
{
	[ "$(redis_info rdb_bgsave_in_progress)" = 0 ]
}

# redis_forks ENDS LINK: each child holds all the sockets while it saves.
redis_forks()
{
	local saves=3 pids=() i

	ends_create "$@"
	redis_start
	# With keys that are slow to save, requests are served while the child lives.
	redis_control config set rdb-key-save-delay 50000 >/dev/null
	for i in $(seq $connections); do
		spawn_client redis-cli -h "$address" -r -1 -i 0.005 incr "counter$i" \
			>"$tmp/replies$i"
		pids+=($!)
	done
	for i in $(seq $saves); do
		wait_for 120 redis_has_counted $((100 * i))
		redis_control bgsave >/dev/null
		wait_for 120 redis_has_saved
		expect_equal "the save's status" "$(redis_info rdb_last_bgsave_status)" ok
	done
	expect_steady "$server" $connections 0
	kill "${pids[@]}"
	wait "${pids[@]}" || true

	expect_equal "the number of forks" "$(redis_info total_forks)" $saves
	redis-check-rdb "$tmp/dump.rdb" | grep "$connections keys read" >/dev/null
	for i in $(seq $connections); do
		expect_at_least "the last reply" "$(tail -n 1 "$tmp/replies$i")" $((100 * saves - 1))
		seq "$(wc -l <"$tmp/replies$i")" | cmp - "$tmp/replies$i"
	done
	expect_carried 90 "$(link_payload)"
}

# memcached_threads ENDS LINK
memcached_threads()
{
	ends_create "$@"
	serve tcp 11211 memcached --user memcache --threads 4 --listen "$address"
	as_client /usr/bin/python3 "$fixtures/memcached_client.py" "$address" $connections
	expect_carried 90 "$(link_payload)"
	expect_steady "$server" $connections
}

# nginx_keep_alive ENDS LINK http|https
nginx_keep_alive()
{
	ends_create "$1" "$2"
	nginx_start
	curl_fetch_small "$3://$host" $connections
	expect_carried 90 "$(link_payload)"
	expect_steady "$server" $connections
	expect_steady "$client" $connections
}

run_cases \
	"redis_forks server veth4" \
	"as_packets memcached_threads both veth6" \
	"nginx_keep_alive both veth4 http" \
	--long \
	"memcached_threads both veth6" \
	"as_packets nginx_keep_alive both veth4 http" \
	{,"as_packets "}"redis_event_loop both veth4" \
	{,"as_packets "}"nginx_keep_alive both veth6 https"
