# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs of unmodified programs that several tests share, between the ends that
# ends_choose has set. Each checks what arrived, and sets $bytes to the payload
# that passed both ways, by the program's own count.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# sockperf_run tcp|udp PORT, over IPv4: Debian 12's sockperf has no IPv6.
sockperf_run()
{
	local size=200 options=(--ip "$address" --port "$2" --dontwarmup) seconds sent received=0
	local pattern='Warm up time=[0-9]+ msec; SentMessages=([0-9]+); ReceivedMessages=([0-9]+)'

	[ "$1" = udp ] || options+=(--tcp)
	serve "$1" "$2" sockperf server "${options[@]}"
	bytes=0
	# A run ends by the clock, and on a busy host may end before it has got going:
	# its first hundred messages can come before a shortcut does.
	for ((seconds = 1; received < 1000; seconds *= 2)); do
		expect_at_most "the length of the run" $seconds 32
		as_client sockperf ping-pong "${options[@]}" --time $seconds --mps 2000 \
			--msg-size $size --data-integrity >"$tmp/report"
		if grep -q ERROR "$tmp/report" || ! [[ $(<"$tmp/report") =~ $pattern ]]; then
			fail "$(<"$tmp/report")"
		fi
		sent=${BASH_REMATCH[1]}
		received=${BASH_REMATCH[2]}
		expect_at_least "the number of replies" "$received" $((sent - 1))
		bytes=$((bytes + size * (sent + received)))
	done
}

# iperf3_run PORT BYTES [OPTION...]
iperf3_run()
{
	bytes=$2
	serve tcp "$1" iperf3 --server --port "$1" --one-off
	# With --interval 0, iperf3 3.18 never notices that it has sent all.
	as_client iperf3 --client "$address" --port "$1" --bytes "$bytes" "${@:3}" >"$tmp/report"
	wait "$server_pid"
	grep -q receiver "$tmp/report" || fail "$(<"$tmp/report")"
}

# socat_run up|down PORT BYTES
socat_run()
{
	local listen=TCP$family-LISTEN:$2 connect=TCP$family:$host:$2

	bytes=$3
	random_file "$tmp/original" "$bytes"
	if [ "$1" = up ]; then
		serve tcp "$2" socat -u "$listen" "CREATE:$tmp/copy"
		as_client socat -u "OPEN:$tmp/original" "$connect"
	else
		serve tcp "$2" socat -U "$listen" "OPEN:$tmp/original"
		as_client socat -U "CREATE:$tmp/copy" "$connect"
	fi
	wait "$server_pid"
	expect_same_file "$tmp/copy" "$tmp/original"
}

redis_start()
{
	serve tcp 6379 redis-server --bind "$address" --protected-mode no --save "" --dir "$tmp" \
		--unixsocket "$tmp/redis.sock"
}

# redis_control ARGUMENT...: a command that stays off the network.
redis_control()
{
	redis-cli -s "$tmp/redis.sock" "$@"
}

# redis_info FIELD
redis_info()
{
	redis_control info | awk -F '[:\r]' -v field="$1" '$1 == field { print $2 }'
}

redis_count_bytes()
{
	bytes=$(redis_control info stats |
		awk -F '[:\r]' '/^total_net_(in|out)put_bytes:/ { sum += $2 } END { print sum }')
}

# redis_run REQUESTS: every reply is the next number.
redis_run()
{
	redis_start
	as_client redis-cli -h "$address" -r "$1" incr counter >"$tmp/replies"
	seq "$1" >"$tmp/numbers"
	expect_same_file "$tmp/replies" "$tmp/numbers"
	redis_count_bytes
}
