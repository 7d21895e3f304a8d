# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # "measure", programs.sh and requests.sh set the variables
# Programs that load no library, so that the module carries their sessions.

nats_port=4222
nats_warm_up=4000
nats_count=2000

# requests_static TITLE OPTION...: the warm-up outlasts the wait for a sweep.
requests_static()
{
	load_program=bench-requests-static requests "$@"
}

nats_has_clients()
{
	[ "$(ss -N "$server" -Htn state established "sport = :$nats_port" | wc -l)" = 2 ]
}

# nats_run STACK CLIENTS: print a request's cost. Both programs run before they are attached.
nats_run()
{
	local nats load pid

	stack_choose "$1"
	spawn "$server" nats-server --addr 127.0.0.1 --port $nats_port >/dev/null 2>&1
	nats=$!
	wait_for 120 listening "$server" tcp $nats_port
	spawn "$server" "$build/bench-nats" "$2" $nats_port $nats_warm_up $nats_count
	load=$!
	wait_for 120 nats_has_clients
	for pid in $nats $load; do
		[ "$1" = kernel ] || SPLITSTACK_SHORTCUT=1 "$splitstack" attach --pid "$pid" >/dev/null
	done
	wait $load
	kill $nats
	wait $nats || true
}

nats_received()
{
	inside "${servers[library]}" cat /sys/class/net/lo/statistics/rx_{bytes,packets} |
		awk '{ sum += NR % 2 ? $1 : -52 * $1 } END { print sum }'
}

# nats_compare CLIENTS
nats_compare()
{
	local kernel library moved

	kernel=$(nats_run kernel "$1")
	library=$(nats_run library "$1")
	moved=$(($(nats_received) + $(counter "${servers[library]}" rx_shortcut)))
	record "\"title\": \"nats-server, with $1 clients\", \"path\": \"shortcut\", \
\"moved\": $((2 * moved)), \"carried_bytes\": $(bytes_carried), \"kernel\": $kernel, \
\"library\": $library"
}

row_attached()
{
	local way

	for way in packets shortcut; do
		requests_on bare $way requests_static "1 byte each way" --request 1 --reply 1 \
			--warm-up 8000
		requests_on bare $way requests_static "32 connections, edge-triggered" \
			--connections 32 --edge --rounds 100 --warm-up 400
		requests_on bare $way requests_static "replies of 16 KiB" --reply 16384 \
			--rounds 500 --warm-up 4000
	done
	requests_on bare packets requests_static "1 byte each way by UDP" --udp --request 1 \
		--reply 1 --warm-up 8000
	requests_on ordinary packets requests_static "a request, on an ordinary host" --warm-up 8000
	requests_on bare shortcut nats_compare plain
	requests_on bare shortcut nats_compare libnats
}
