# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # "measure" and programs.sh set the variables
# Requests and replies of every size and rhythm, by tools/bench/load/requests.c.

# How a client reaches its server: "packets" over veth, "loopback" as packets, or "shortcut".
path=packets
# If 1, the library's turn runs on kernel sockets too, beside a connection that has migrated.
is_bystander=0
load_program=bench-requests
port=7000
idle_ms=/sys/module/splitstack/parameters/idle_ms
# What starts the load, for a profile.
sampler=()

# The bytes that the library has sent and received in its two namespaces.
bytes_carried()
{
	local total=0 namespace json name

	for namespace in "${clients[library]}" "${servers[library]}"; do
		json=$(inside "$namespace" "$splitstack" stat --json)
		for name in tx_bytes rx_bytes; do
			[[ $json =~ \"$name\":\ *([0-9]+) ]] || fail "no counter '$name' in $json"
			total=$((total + BASH_REMATCH[1]))
		done
	done
	echo $total
}

neighbour_has_migrated()
{
	(($(counter "${servers[library]}" sessions) > 0))
}

# neighbour_start OPTION...: a connection on the same path, which migrates and falls silent.
neighbour_start()
{
	# However long the run takes, it is not recalled as idle.
	usual_idle_ms=$(<$idle_ms)
	echo 3600000 >$idle_ms
	SPLITSTACK_SHORTCUT=0 spawn "${servers[library]}" "$splitstack" run -- \
		"$build/bench-requests" "$@" --port $((port + 1)) --linger 10000 >/dev/null
	wait_for 10 neighbour_has_migrated
	# Its rounds must not be counted, and they take far less than this.
	sleep 1
}

neighbour_stop()
{
	neighbour_has_migrated || fail "the neighbour was recalled during the run"
	wait $!
	echo "$usual_idle_ms" >$idle_ms
}

# requests_run STACK OPTION...
requests_run()
{
	local options=("${@:2}") launcher=() shortcut=0

	[ "$1" != library ] || launcher=("$splitstack" run --)
	[ "$path" != shortcut ] || shortcut=1
	[ "$path" != packets ] ||
		options+=(--address "$server_ip4" --client "/run/netns/${clients[$1]}")
	# All the guest's work is counted, so let the last run's end, and its TIME-WAIT, pass.
	sleep 70
	if ((is_bystander)) && [ "$1" = library ]; then
		neighbour_start "${options[@]}"
		launcher=()
	fi
	[ "$host" = bare ] || options+=(--port "$port")
	SPLITSTACK_SHORTCUT=$shortcut inside "${servers[$1]}" "${sampler[@]}" "${launcher[@]}" \
		"$build/$load_program" "${options[@]}"
	if ((is_bystander)) && [ "$1" = library ]; then
		neighbour_stop
	fi
}

requests_prepare()
{
	ulimit -n 65536
	ports=$port-$((port + 1)) stacks_create
	carried_before=0
}

# requests TITLE OPTION...: compare the stacks. $size is the place of the case in a sweep.
requests()
{
	local stack output cost own bytes memory carried figures=

	for stack in "${stacks[@]}"; do
		output=$(requests_run "$stack" "${@:2}")
		read -r cost own bytes memory <<<"$output"
		figures+=", \"$stack\": $cost, \"${stack}_process\": $own"
		figures+=", \"${stack}_memory\": $memory"
	done
	carried=$(bytes_carried)
	# What was carried beside a bystander is the neighbour's.
	((!is_bystander)) || carried_before=$carried
	record "\"title\": \"$1\", \"host\": \"$host\", \"path\": \"$path\", \
\"size\": ${size-null}, \"options\": \"${*:2}\", \"moved\": $((2 * bytes)), \
\"carried_bytes\": $((carried - carried_before))$figures"
	carried_before=$carried
}

# size_name BYTES
size_name()
{
	if (($1 % 1000000 == 0)); then
		echo "$(($1 / 1000000)) MB"
	elif (($1 % 1024 == 0)); then
		echo "$(($1 / 1024)) KiB"
	elif (($1 == 1)); then
		echo "1 byte"
	else
		echo "$1 bytes"
	fi
}

# requests_sized TITLE BYTES OPTION...: on one busy connection, for fewer rounds the longer they are.
requests_sized()
{
	local rounds=$((16000000 / ($2 + 16000) + 8))

	requests "$1" --rounds $rounds --warm-up $((rounds / 4 + 16)) "${@:3}"
}

# requests_reply BYTES
requests_reply()
{
	size=$1 requests_sized "replies of $(size_name "$1")" "$1" --reply "$1"
}

# requests_sendfile BYTES
requests_sendfile()
{
	requests_sized "a header, then sendfile of $(size_name "$1")" "$1" --sendfile "$1"
}

# requests_loop level|edge
requests_loop()
{
	local options=(--connections 32 --rounds 100 --warm-up 100)

	[ "$1" = level ] || options+=(--edge)
	requests "32 connections, $1-triggered" "${options[@]}"
}

# requests_pool REQUESTS BURSTS
requests_pool()
{
	requests "a pool of 300, $1 requests every 6 s" --connections 300 --burst "$1" \
		--rounds $(($1 * $2))
}

# requests_lifetime ROUND_TRIPS
requests_lifetime()
{
	local connections=$((800 / ($1 + 6) + 2))

	requests "connections of $1 round trip$( (($1 == 1)) || echo s)" --lifetime "$1" \
		--rounds $(($1 * connections)) --warm-up $(($1 * (connections / 8 + 1)))
}

# requests_on HOST PATH COMMAND...: in namespaces of its own.
requests_on()
(
	host=$1
	path=$2
	requests_prepare
	"${@:3}"
)

# requests_udp TITLE
requests_udp()
{
	requests_sized "$1" 1 --udp --request 1 --reply 1
}

row_ordinary()
{
	requests_on ordinary packets requests_sized "a request" 100
	requests_on ordinary shortcut requests_sized "a request" 100
	requests_on ordinary packets requests_reply 16384
	requests_on ordinary packets requests_udp "1 byte each way by UDP"
	is_bystander=1 requests_on ordinary packets requests_sized "not ours, beside a session" 100
}

row_trusting()
{
	requests_on trusting packets requests_sized "a request" 100
	requests_on trusting shortcut requests_sized "a request" 100
	requests_on trusting packets requests_reply 16384
	requests_on trusting packets requests_udp "1 byte each way by UDP"
}

row_listeners()
{
	requests_on listeners packets requests_sized "a request" 100
	requests_on listeners shortcut requests_sized "a request" 100
	is_bystander=1 requests_on bare packets requests_sized "not ours, beside a session" 100
}

row_replies()
{
	local bytes

	requests_prepare
	for bytes in 100 1024 4096 16384 65536 262144 1000000; do
		requests_reply $bytes
	done
	requests_sized "16 KiB each way" 32768 --request 16384 --reply 16384
}

row_sweep()
{
	local bytes

	requests_prepare
	for bytes in 1 100 512 1024 1500 2048 4096 6144 8192 12288 16384 24576 32768 40960 49152 \
		65536 98304 131072 262144 524288 1000000; do
		requests_reply $bytes
	done
}

row_loops()
{
	requests_prepare
	requests_loop level
	requests_loop edge
	path=loopback requests_sized "one connection" 100
}

row_pools()
{
	requests_prepare
	requests_pool 3 6
	requests_pool 20 3
	requests "500 connections at once, 6 requests each" --connections 500 --lifetime 6 \
		--rounds 12
}

row_rates()
{
	local pause

	requests_prepare
	for pause in 1 10 100 500 2000 10000; do
		requests "32 connections, a request every $pause ms" --connections 32 --burst 1 \
			--pause $pause --rounds 60
	done
}

row_lifetimes()
{
	local trips

	requests_prepare
	for path in packets shortcut; do
		for trips in 1 2 3 5 8 12 20 40 100 300; do
			requests_lifetime $trips
		done
	done
}

row_sendfile()
{
	local bytes

	requests_prepare
	for bytes in 4096 16384 32768 65536; do
		requests_sendfile $bytes
	done
}

row_memory()
{
	requests_prepare
	for path in packets shortcut; do
		requests "200 busy connections" --connections 200 --rounds 100
	done
}

row_disabled()
{
	requests_prepare
	trap '"$splitstack" enable >&2; stacks_destroy' EXIT
	"$splitstack" disable >&2
	requests_reply 100
	requests_reply 65536
	requests_loop edge
	requests_pool 3 3
	requests_lifetime 1
	requests_lifetime 20
	requests_sendfile 16384
}
