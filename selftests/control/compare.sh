#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# splitstack compare. full/compare_accuracy.sh checks its figures.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

cgroup=/sys/fs/cgroup/compared

is_carried()
{
	[[ $("$splitstack" ls --pid "$1" 2>&1) =~ \ (library|module)\  ]]
}

is_off()
{
	[[ $("$splitstack" ls --pid "$1" 2>&1) =~ \ kernel\ .*\ kernel\  ]]
}

# start NAMESPACE COMMAND...: sets $service, and waits until splitstack carries it.
start()
{
	spawn "$1" "$splitstack" run "${@:2}"
	service=$!
	wait_for 60 is_carried $service
}

# start_load NAMESPACE [-static]
start_load()
{
	start "$1" "$build/bench-requests${2-}" --warm-up 1000000000 --burst 200 --pause 10 --rounds 1
}

remove_cgroup()
{
	echo 1 >$cgroup/cgroup.kill
	wait_for 30 rmdir $cgroup 2>/dev/null
}

reports_on_one_service()
{
	netns_create
	start_load "$client"
	start_load "$server"
	expect_run 0 "$splitstack" compare --pid $service --rounds 4 --interval 0.2
	expect_said "round 1 of 4" "round 4 of 4, about [0-9]+ s left" \
		"CPU ns per message +[0-9.]+ \+/- [0-9.]+ +[0-9.]+ \+/- [0-9.]+ +[-+][0-9.]+% \+/- " \
		"CPU ns per byte" "spinning" "messages per second" \
		"The service (gains|loses): |Too noisy to tell: "
	expect_at_least "its recalls" "$(counter "$server" admin)" 4
	expect_run 0 inside "$client" "$splitstack" stat
	[[ $said != *administrator* ]] || fail "the other service was touched: $said"
}

# survives_a_kill pid|cgroup [-static]
survives_a_kill()
{
	local target comparer

	netns_create
	start_load "$server" "${2-}"
	target=$service
	if [ "$1" = cgroup ]; then
		mkdir $cgroup
		case_undo=remove_cgroup
		echo $service >$cgroup/cgroup.procs
		target=$cgroup
	fi
	"$splitstack" compare "--$1" $target --interval 10 2>"$tmp/progress" &
	comparer=$!
	wait_for 60 grep -q "round 1" "$tmp/progress"
	wait_for 60 is_off $service
	kill -STOP $comparer
	expect_run 1 "$splitstack" compare --pid $service
	expect_said "running another comparison"
	is_off $service
	disown $comparer
	kill -KILL $comparer
	wait_for 60 is_carried $service
}

# The client spins for as long as the server sleeps, which dwarfs the work of either.
sets_spinning_apart()
{
	netns_create
	start "$server" --spin 1000000 --no-shortcut /usr/bin/python3 -SI "$fixtures/thinker.py" "$1" \
		2>"$tmp/server.log"
	wait_for 60 has_sent 1500
	"$splitstack" compare --pid $service --rounds 4 --interval 1 --json >"$tmp/json" 2>/dev/null
	jq -c '.[] | objects | [.off, .on]' "$tmp/json"
	jq -e '.spin_ns_per_message as $spin | .cpu_ns_per_message as $cpu |
		$spin.off == 0 and $spin.on > 0 and $cpu.on - $cpu.off < $spin.on and
		(.total_ns_per_message.on / ($cpu.on + $spin.on) - 1 | fabs) < 0.001' "$tmp/json"
}

has_sent()
{
	[ "$(counter "$server" tx_bytes)" -ge "$1" ]
}

ends_early()
{
	local comparer

	netns_create
	start_load "$server"
	env --default-signal "$splitstack" compare --pid $service --rounds 1000 --interval 0.1 \
		--json >"$tmp/json" 2>"$tmp/progress" &
	comparer=$!
	wait_for 120 grep -q "round 5 " "$tmp/progress"
	kill -INT $comparer
	wait $comparer
	jq -e '.rounds >= 4 and .rounds < 1000 and .carried_percent.off < .carried_percent.on' \
		"$tmp/json"

	"$splitstack" compare --pid $service --interval 1 2>"$tmp/progress" &
	comparer=$!
	wait_for 60 grep -q "round 1 " "$tmp/progress"
	kill $service
	wait $comparer && fail "it succeeded"
	said=$(<"$tmp/progress")
	expect_said "process $service has ended" "no result"
}

says_what_is_wrong()
{
	expect_run 2 "$splitstack" compare
	expect_said "needs --pid, --cgroup or --unit"
	expect_run 2 "$splitstack" compare --pid 1 --rounds 3
	expect_run 2 "$splitstack" compare --pid 1 --interval soon
	expect_run 2 "$splitstack" compare --pid 1 --unit nginx
	expect_run 1 "$splitstack" compare --pid $(($(</proc/sys/kernel/pid_max) + 1))
	expect_said "no such process"
	sleep 600 &
	expect_run 1 "$splitstack" compare --pid $! --interval 0.01s
	expect_said "has no traffic"
	"$build/bench-requests" --warm-up 1000000000 &
	wait_for 60 sees_nothing_carried $!
}

sees_nothing_carried()
{
	expect_run 1 "$splitstack" compare --pid "$1" --interval 0.01
	[[ $said == *"carries none of the traffic of process $1"* ]]
}

run_cases reports_on_one_service says_what_is_wrong --long "survives_a_kill pid" \
	"survives_a_kill cgroup -static" "sets_spinning_apart recv" "sets_spinning_apart poll" \
	ends_early
