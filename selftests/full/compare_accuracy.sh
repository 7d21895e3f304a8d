#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "splitstack compare" beside separate runs of the same service, with and without splitstack.
# vm/run: --icount

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

POINTS=5

# cost COMMAND...: print the host's CPU time for a request, in a run of its own.
cost()
{
	inside "$server" "$@" | cut -d ' ' -f 1
}

# Stops the service and lets it go on, each for up to 100 ms.
unsettle()
{
	local signal

	while true; do
		for signal in STOP CONT; do
			kill -$signal "$1"
			read -rt "0.0$((RANDOM % 10))$((RANDOM % 9 + 1))" <> <(:) || true
		done
	done
}

# agrees VERDICT PROGRAM ROUNDS OPTION...: the service is one of bench-requests, which has both
# ends of its connections. ROUNDS is the length of a separate run, and of its warm-up.
agrees()
{
	local without with service load

	netns_create
	load=("$build/$2" --tasks --address "$server_ip4" --client "/run/netns/$client" "${@:4}")
	without=$(cost "${load[@]}" --warm-up "$3" --rounds "$3")
	with=$(cost "$splitstack" run "${load[@]}" --warm-up "$3" --rounds "$3")
	spawn "$server" "$splitstack" run "${load[@]}" --warm-up $(($3 * 100000)) --rounds "$3"
	service=$!
	[ -z "${uneven-}" ] || unsettle $service &
	sleep 1
	"$splitstack" compare --pid $service --json --interval "${interval-0.05}" \
		--rounds "${rounds-10}" >"$tmp/json" 2>"$tmp/progress" || fail "$(<"$tmp/progress")"
	jq -r --argjson without "$without" --argjson with "$with" '.cpu_ns_per_message as $cpu |
		(100 * ($with / $without - 1)) as $apart |
		"apart: \($without) and \($with) ns a request, \($apart * 10 | round / 10)%",
		"compare: \($cpu.off) and \($cpu.on) ns a message, \($cpu.change)% +/- \($cpu.change_error)",
		"\(.verdict), with \(.carried_percent.on)% carried; settled: \(.settled)",
		"points: \($cpu.change - $apart | fabs | ceil)"' "$tmp/json" | tee "$tmp/said"
	expect_at_most "the difference" "$(sed -n 's/^points: //p' "$tmp/said")" $POINTS
	said=$(jq -r .verdict "$tmp/json")
	expect_said "^($1)"
}

# Once off, a library goes on trying for its next 256 connections, so an interval needs more.
patiently()
{
	interval=0.5 rounds=4
	"$@"
}

uneven()
{
	uneven=1 interval=0.2
	"$@"
}

# Only virtual time is exact enough for the first case to notice short work that goes uncounted.
run_cases "passes control/trial -t counts_work_that_is_shorter_than_a_tick" \
	"as_packets agrees gains bench-requests 1000 --connections 4" \
	"agrees gains bench-requests 2000 --connections 2" \
	"agrees gains bench-requests 3000 --udp" \
	"as_packets agrees gains bench-requests-static 10000 --connections 2" \
	"agrees loses|noisy bench-requests 1200 --lifetime 6" \
	"as_packets agrees gains|loses|noisy bench-requests 100 --reply 1048576" \
	"patiently as_packets agrees gains bench-requests 1200 --lifetime 40" \
	"uneven as_packets agrees gains bench-requests 1000 --connections 4 --burst 100 --pause 30"
