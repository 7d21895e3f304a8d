# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154 # the variables are those of programs.sh
# The programs of programs.sh with both ends in one namespace, where a shortcut joins them.

# compare_locally PROGRAM TITLE OPERATION
compare_locally()
{
	server_ip4=127.0.0.1
	is_local=1
	unset SPLITSTACK_SHORTCUT
	compare "$@"
}

# The share of the TCP payload in the library's namespace that took a shortcut.
share_by_shortcut()
{
	local headers=$((14 + 20 + 32)) taken

	stack_choose library
	taken=$(counter "$server" rx_shortcut)
	inside "$server" cat /sys/class/net/lo/statistics/rx_{bytes,packets} |
		awk -v headers=$headers -v taken="$taken" '
			{ payload += NR % 2 ? $1 : -headers * $1 }
			END { printf "%.4f", taken / (taken + payload) }'
}

local_redis_serve()
{
	redis_serve --unixsocket "$tmp/$server.sock"
}

local_redis_load()
{
	local options=(-c "$redis_clients")

	[ "$stack" != af-unix ] || options+=(-s "$tmp/$server.sock")
	redis_get $((2000 * scale)) "${options[@]}"
}

row_local_redis()
{
	stacks+=(af-unix)
	(redis_clients=50 compare_locally local_redis "redis GET, 50 clients" request)
	(redis_clients=1 compare_locally local_redis "redis GET, one client" request)
}

row_local_iperf3()
{
	compare_locally iperf3 iperf3 KiB
}

row_local_sockperf()
{
	pairs=1 compare_locally sockperf sockperf "round trip"
}
