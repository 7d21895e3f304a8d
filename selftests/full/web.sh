#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# nginx, haproxy, wrk and curl, unmodified and with default settings.

# shellcheck source=selftests/support/nginx.sh
. "$(dirname "$0")/../support/nginx.sh"

# nginx_has_served LOG REQUESTS
nginx_has_served()
{
	[ -d "/proc/$wrk_pid" ] || fail "wrk has exited: $(<"$tmp/report")"
	[ -f "$tmp/$1" ] && (($(wc -l <"$tmp/$1") >= $2))
}

is_gone()
{
	[ ! -d "/proc/$1" ]
}

# nginx_reloads_under_wrk ENDS LINK http|https
nginx_reloads_under_wrk()
{
	local workers worker

	ends_create "$1" "$2"
	nginx_start
	spawn_client wrk --threads 2 --connections 8 --duration 1h \
		--script "$fixtures/check_body.lua" "$3://$host/small" -- "$tmp/www/small" \
		>"$tmp/report" 2>&1
	wrk_pid=$!
	wait_for 300 nginx_has_served access.log 3000

	mapfile -t workers < <(pgrep --parent "$server_pid")
	expect_equal "the number of workers" ${#workers[@]} 2
	nginx_configure reloaded.log
	kill -HUP "$server_pid"
	for worker in "${workers[@]}"; do
		wait_for 120 is_gone "$worker"
	done
	wait_for 300 nginx_has_served reloaded.log 3000
	kill -INT $wrk_pid
	wait $wrk_pid || fail "$(<"$tmp/report")"

	# wrk reports as errors the idle connections that old workers close, so ask nginx.
	! grep -E '\[(error|crit|alert|emerg)\]' "$tmp/server.log" || fail "nginx had trouble"
	expect_carried 90 "$(link_payload)"
}

# nginx_large_file ENDS LINK http|https: small replies surround it on its connection.
nginx_large_file()
{
	local small=(small{,,,,,,,,,,,,,,,})

	ends_create "$1" "$2"
	nginx_start
	random_file "$tmp/www/large" $((32 << 20))
	curl_fetch "$3://$host" "${small[@]}" large "${small[@]}"
	expect_equal "the recalls by a call" "$(counter "$server" call)" 0
	expect_carried 50 "$(link_payload)"
}

# haproxy_relays http|tcp: only haproxy has the library in its namespace.
haproxy_relays()
{
	ends_create client veth4
	nginx_start
	cat >"$tmp/haproxy.cfg" <<-EOF
		global
			nbthread 2
			maxconn 100
		listen relay
			mode $1
			bind $host:8080
			timeout connect 5m
			timeout client 5m
			timeout server 5m
			server nginx $host:80
	EOF
	ends_choose both veth4
	serve tcp 8080 haproxy -db -f "$tmp/haproxy.cfg"
	curl_fetch_small "http://$host:8080" 4
	# Each byte passes through two of haproxy's sockets.
	expect_carried_in "$server" 90 $((2 * $(link_payload)))
	expect_carried_in "$client" 90 "$(link_payload)"
}

run_cases \
	{,"as_packets "}"nginx_reloads_under_wrk both veth4 http" \
	"nginx_reloads_under_wrk both veth4 https" \
	{,"as_packets "}"nginx_large_file both veth6 http" \
	"nginx_large_file both veth4 https" \
	{,"as_packets "}"haproxy_relays http" \
	"haproxy_relays tcp"
