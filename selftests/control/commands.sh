#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The commands that watch and steer sessions, and the launcher's settings.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

talker=(/usr/bin/python3 -SI "$fixtures/talker.py")
nobody=(setpriv --reuid 65534 --regid 0 --clear-groups)
parameters=/sys/module/splitstack/parameters
SO_DONTROUTE=5

# The checkout may be closed to other users.
copy_for_others()
{
	cp -L "$splitstack" "$build/libsplitstack.so" "$tmp"
	chmod -R a+rX "$tmp"
}

# Other programs share the guest, so put the host back as it was.
restore_at_exit()
{
	idle_ms=$(<$parameters/idle_ms)
	user_sessions=$(<$parameters/user_sessions)
	trap 'case_cleanup; "$splitstack" enable; echo "$idle_ms" >$parameters/idle_ms
		echo "$user_sessions" >$parameters/user_sessions' EXIT
}

# hold ARGUMENT...: "splitstack run" a talker, $holder, that stays with its sessions migrated.
hold()
{
	restore_at_exit
	echo 600000 >$parameters/idle_ms
	"$splitstack" run "$@" hold >"$tmp/ready" &
	holder=$!
	wait_for 60 test -s "$tmp/ready"
}

ls_describes_sessions()
{
	# ESC, a quote, a newline, "é", and a character that is cut short.
	hold --no-direct "${talker[@]}" "name 611b220ac3a9c3" "udp 100 7001" \
		"udp 100 7002 $SO_DONTROUTE"
	expect_run 0 "$splitstack" ls --pid $holder
	expect_said "$holder a.x1b\".x0aé.xc3 udp +127.0.0.1:7001 127.0.0.1:7001 library" \
		"library ip:setting ip:setting - +100% -" \
		"7002 kernel +- +- +- +0% the socket option SO_DONTROUTE" \
		"ip:setting: the program's settings"
	expect_equal "the JSON" "$("$splitstack" ls --json --port 7001-7002 | jq -r '.sessions |
		.[0].process, (.[] | [.pid, .protocol, .local_port, .peer_address, .migrated, .in,
		.reason, .tx_detour, .tx_bytes, .rx_total] | join(" "))')" "$(printf '%s\n' \
		'a\x1b"\x0aé\xc3' "$holder udp 7001 127.0.0.1 true library none setting 480 480" \
		"$holder udp 7002 127.0.0.1 false kernel option  0 480")"
	expect_equal "the lines for one port" "$("$splitstack" ls --port 7002 | wc -l)" 2
	expect_equal "none" "$("$splitstack" ls --json --port 7003)" '{"sessions": []}'
	expect_run 0 unshare --net "$splitstack" ls
	expect_said "no sessions"
	expect_run 0 unshare --net "$splitstack" ls --everywhere
	expect_said 7001
	expect_run 0 "$splitstack" ls --pid $$
	expect_said 7001
	sleep 600 &
	expect_run 0 "$splitstack" ls --pid $!
	expect_said "has not loaded the library"
	expect_run 0 "$splitstack" doctor --pid $holder
	expect_said "ok +process $holder has the library"
}

users_have_only_their_own()
{
	copy_for_others
	hold "${talker[@]}" "udp 20 7001"
	expect_run 0 "${nobody[@]}" "$tmp/splitstack" ls --everywhere
	expect_said "no sessions"
	expect_run 1 "${nobody[@]}" "$tmp/splitstack" recall --pid $holder
	expect_run 1 "${nobody[@]}" "$tmp/splitstack" disable
	expect_said "for the host's root"
	expect_run 0 "$splitstack" recall --port 7001
	expect_said "^1 recalled, 0 already"
	expect_run 0 "$splitstack" ls --port 7001
	expect_said "kernel .* the administrator"
}

settings_choose_sockets()
{
	SPLITSTACK_ONLY=9 SPLITSTACK_EXCEPT=127.0.0.0/8:7002 hold --only 7001 --only 7002-7003 \
		"${talker[@]}" "udp 20 9" "udp 20 7001" "udp 20 7002" "udp 20 7003" "udp 20 7004"
	expect_equal "the sessions" \
		"$("$splitstack" ls --pid $holder | awk '$4 == "udp" { printf "%s %s,", $5, $7 }')" \
		"127.0.0.1:7001 library,127.0.0.1:7003 library,"
}

wrong_values_are_named()
{
	expect_run 125 "$splitstack" run --only localhost true
	expect_said "--only must be .*192.0.2.0/24.*not 'localhost'"
	SPLITSTACK_DIRECT=maybe expect_run 125 "$splitstack" run true
	expect_said "SPLITSTACK_DIRECT must be 1 or 0.*not 'maybe'"
	SPLITSTACK_DIRECT=maybe expect_run 0 "$splitstack" run --no-direct printenv SPLITSTACK_DIRECT
	expect_said "^0$"
	expect_run 0 env LD_PRELOAD="$build/libsplitstack.so" SPLITSTACK_SPIN=-1 true
	expect_said "SPLITSTACK_SPIN must be a whole number from 0 to 1000000; ignoring"
	expect_run 125 "$splitstack" run --outboard 999 true
	expect_said "--outboard must be a CPU that is online .0.*not 999"
	expect_run 2 "$splitstack" recall
	expect_run 2 "$splitstack" recall --all --pid 1
	expect_run 2 "$splitstack" recall --session 0
	expect_run 2 "$splitstack" ls --interval nan
	expect_run 2 "$splitstack" ls 80
}

is_in()
{
	[[ $("$splitstack" ls --pid "$server_pid" 2>&1) == *" $1 "* ]]
}

# expect_kept: the receiver stays in the kernel, though it asks to migrate again.
expect_kept()
{
	local refusals

	refusals=$(counter "$server" refusals)
	wait_for 60 counter_exceeds refusals $((refusals + 2))
	expect_equal "migrated sessions" "$(counter "$server" sessions)" 0
	"$splitstack" enable
	wait_for 60 is_in library
}

counter_exceeds()
{
	[ "$(counter "$server" "$1")" -gt "$2" ]
}

# recalls ARGUMENT...: it finds a session that is migrated.
recalls()
{
	[[ $(inside "$server" "$splitstack" recall "$@") == "1 recalled"* ]]
}

feed()
{
	local line=0

	until [ -e "$tmp/stop" ]; do
		printf '%0999d\n' $((line++))
		read -rt 0.005 <> <(:) || true
	done
}

recall_under_traffic()
{
	local id sender

	restore_at_exit
	ends_create both veth4
	# Short reads, since the wait for each new migration is counted in calls.
	serve tcp 7 socat -b 50 -u TCP-LISTEN:7 "CREATE:$tmp/received"
	feed | tee "$tmp/sent" | as_client socat -u - "TCP:$host:7" &
	sender=$!
	wait_for 60 is_in library
	read -r id _ < <("$splitstack" ls --pid "$server_pid" | sed -n 2p)

	wait_for 60 recalls --session "$id"
	wait_for 60 recalls --all
	wait_for 60 is_in library
	"$splitstack" recall --keep --pid "$server_pid"
	expect_kept
	"$splitstack" disable
	expect_equal "the other namespace's sessions" "$(counter "$client" sessions)" 0
	expect_run 1 "$splitstack" doctor
	expect_said "FAIL +splitstack is disabled.*splitstack enable"
	expect_kept
	grep -Eq '"rx_rate": *[1-9]' < <(timeout 60 "$splitstack" ls --pid "$server_pid" --json \
		--interval 0.2 || true)

	touch "$tmp/stop"
	wait_for_jobs $sender "$server_pid"
	expect_same_file "$tmp/received" "$tmp/sent"
	expect_at_least "the administrator's recalls" "$(counter "$server" admin)" 2
}

# summary_survives STATUS STEP...
summary_survives()
{
	expect_run "$1" "$splitstack" run --summary "${talker[@]}" "${@:2}"
	expect_said "carried 960 B of 1000 B .96%.: 480 B sent and 480 B received" \
		"sessions 1, migrations 1" "40 B .4%. went through the kernel: a session's first"
}

summary_counts_every_ending()
{
	summary_survives 137 "udp 100" kill
	summary_survives 3 "udp 100" "leave 3"
	summary_survives 0 fork "udp 100" kill
}

# A normal exit waits for the summary, so it is in the file at once.
summary_says_why()
{
	"$splitstack" run --summary --no-direct "$splitstack" run "${talker[@]}" "tcp 3" "udp 20" \
		"udp 50 0 $SO_DONTROUTE" 2>"$tmp/summary"
	said=$(<"$tmp/summary")
	expect_said "^splitstack: carried 160 B of 730 B" "sessions 4, migrations 1" \
		"460 B .63%. went through the kernel: the socket option SO_DONTROUTE.*unset" \
		"110 B .15%. went through.*keep connections open" "direct path.*--no-direct"
	expect_equal "the number of summaries" "$(grep -c carried "$tmp/summary")" 1

	restore_at_exit
	echo 0 >$parameters/user_sessions
	expect_run 0 "$splitstack" run --summary "${talker[@]}" "udp 50"
	expect_said "carried 0 B of 500 B" "460 B .92%. .*limit.*raise the limits"
	expect_run 1 "$splitstack" doctor
	expect_said "FAIL .*user_sessions is 0"
}

summary_leaves_the_process_alone()
{
	local pid

	"$splitstack" run --summary readlink /proc/self >"$tmp/out" 2>/dev/null &
	pid=$!
	wait $pid
	expect_equal "the ID" "$(<"$tmp/out")" $pid
	expect_equal "children" "$("$splitstack" run --summary cat /proc/thread-self/children \
		2>/dev/null)" ""
	expect_equal "descriptors" "$("$splitstack" run --summary ls /proc/self/fd 2>/dev/null)" \
		"$("$splitstack" run ls /proc/self/fd)"
	expect_run 0 "$splitstack" run --summary /bin/busybox true
	expect_said "nothing was carried: /bin/busybox is statically linked"
}

doctor_checks_programs()
{
	printf '#!/usr/bin/env -S busybox sh\n' >"$tmp/script"
	install -m 4755 -o 65534 /bin/true "$tmp/setuid"
	chmod +x "$tmp/script"
	expect_run 0 "$splitstack" doctor true
	expect_said "ok +the module is version" "ok +/usr/bin/true can load"
	expect_run 0 "$splitstack" doctor "$tmp/script"
	expect_said "ok +/usr/bin/busybox is statically linked.*the module will carry"
	expect_run 1 "$splitstack" doctor "$tmp/setuid"
	expect_said "is setuid"
	expect_run 0 "$splitstack" doctor "$build/selftests/fixtures/go_echo"
	expect_said "is a Go program"
	expect_run 1 "$splitstack" doctor $'absent\e'
	expect_said "no program 'absent.x1b'"
}

doctor_checks_the_host()
{
	copy_for_others
	netns_create
	expect_run 0 inside "$server" "$splitstack" doctor
	[[ $said != *firewall* ]] || fail "$said"
	inside "$server" nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }'
	expect_run 0 inside "$server" "$splitstack" doctor
	expect_said "slow +packets may miss the direct path: firewall.*remedy: .*trust_established=1"
	expect_run 1 setpriv --reuid 65534 --regid 65534 --clear-groups "$tmp/splitstack" doctor
	expect_said "FAIL +cannot open /dev/splitstack: Permission denied.*remedy: as root"
}

stat_speaks_prometheus()
{
	netns_create
	inside "$client" "$build/examples/raw" >/dev/null
	expect_run 0 inside "$client" "$splitstack" stat --prometheus
	expect_said $'# TYPE splitstack_sessions gauge\nsplitstack_sessions 0\n' \
		$'# TYPE splitstack_tx_bytes_total counter\nsplitstack_tx_bytes_total 5\n' \
		$'\nsplitstack_recalled_total\\{reason="loss"\\} 0\n'
}

tracepoints_fire()
{
	local trace=/sys/kernel/tracing/instances/commands

	mkdir $trace
	echo 1 >$trace/events/splitstack/enable
	"$build/examples/raw" >/dev/null
	"$splitstack" run "${talker[@]}" "udp 20 7001" "udp 20 7002 $SO_DONTROUTE"
	said=$(<$trace/trace)
	rmdir $trace
	expect_said "splitstack_migrate: cookie=[0-9]+ protocol=6 saddr=::ffff:127.0.0.1 " \
		"splitstack_return: [^#]*reason=returned" "dport=7001 reason=closed" \
		"splitstack_refuse: [^#]*dport=7002 reason=option"
}

run_cases ls_describes_sessions users_have_only_their_own settings_choose_sockets \
	wrong_values_are_named recall_under_traffic summary_counts_every_ending summary_says_why \
	summary_leaves_the_process_alone doctor_checks_programs doctor_checks_the_host \
	stat_speaks_prometheus tracepoints_fire
