#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What ls, doctor and the summary say of a process is specific, and true.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

awkward=(/usr/bin/python3 -SI "$fixtures/awkward.py")
idle_ms=/sys/module/splitstack/parameters/idle_ms

restore_idle()
{
	echo "$usual_idle" >$idle_ms
}

# hold COMMAND...: start $holder in $server, and keep its sessions migrated while it is idle.
hold()
{
	usual_idle=${usual_idle-$(<$idle_ms)}
	case_undo=restore_idle
	echo 600000 >$idle_ms
	: >"$tmp/ports"
	spawn "$server" "$@" >"$tmp/ports"
	holder=$!
	wait_for 120 grep -q ready "$tmp/ports"
}

# expect_findings STATUS LINE...: "doctor --pid" has lines such as "slow tcp TEXT REMEDY".
expect_findings()
{
	local line

	expect_run "$1" "$splitstack" doctor --json --pid "$holder"
	said=$(jq -r '.checks[] | [.verdict, .check, .text, .remedy] | join(" ")' <<<"$said")
	for line in "${@:2}"; do
		grep -Eq "^$line" <<<"$said" || fail "no /$line/ in: $said"
	done
}

expect_unsaid()
{
	[[ ! $said =~ $1 ]] || fail "/$1/ is in: $said"
}

# The sessions are all its children's.
ls_names_causes()
{
	local listed

	netns_create
	hold "$splitstack" run --no-shortcut "${awkward[@]}"
	listed=$("$splitstack" ls --json --pid $holder | jq -r '.sessions[] |
		"\(.local_port) \(.reason) \(.cause): \(.reason_text)"')
	said=$(join <(sort "$tmp/ports") <(sort <<<"$listed") | cut -d ' ' -f 2-)
	expect_said "lowat option SO_RCVLOWAT: the socket option SO_RCVLOWAT needs the kernel" \
		"minttl option IP_MINTTL:" "pacing option SO_MAX_PACING_RATE:" \
		"stamp option SO_TIMESTAMP:" "origdst option IP_RECVORIGDSTADDR:" \
		"pathmtu option IPV6_RECVPATHMTU:" "dontroute option SO_DONTROUTE:" \
		"late_cork option UDP_CORK:" "late_clamp option TCP_WINDOW_CLAMP:" \
		"late_unknown option 999 of level 6:" "control call sendmsg: sendmsg with such control" \
		"eor call MSG_EOR: a send with MSG_EOR" "shutdown call shutdown:" \
		"closed state null: the connection was closed or reset" "plain none null:"
	expect_run 0 "$splitstack" recall --pid $holder
	expect_said "^[1-9][0-9]* recalled"
}

absent_process_fails()
{
	local command absent=$(($(</proc/sys/kernel/pid_max) + 1))

	for command in ls "ls --json" "ls --watch" recall doctor; do
		# shellcheck disable=SC2086 # a command and its flag
		expect_run 1 "$splitstack" $command --pid $absent
		expect_said "process $absent does not exist"
	done
}

remedies_fit_calls()
{
	netns_create
	hold "$splitstack" run --summary "${awkward[@]}" control 2>"$tmp/summary"
	expect_findings 0 "slow missed .* sendmsg with such control messages .* send none"
	expect_unsaid stdio
	kill $holder
	wait_for 60 grep -q "send none" "$tmp/summary"
	said=$(<"$tmp/summary")
	expect_said "went through the kernel: sendmsg with such control messages"
	expect_unsaid stdio

	# Neither recalls a UDP session.
	hold "$splitstack" run "${awkward[@]}" udp_control udp_raw
	expect_findings 0 "slow missed .* sendmsg with such control" "slow missed .*stdio.* use read"
}

doctor_sees_nothing_carried()
{
	netns_create
	hold "$splitstack" run "${awkward[@]}" dontroute
	expect_findings 1 "fail sessions nothing has been carried" \
		"slow missed 100% .* option SO_DONTROUTE .* leave SO_DONTROUTE unset"
	hold "$splitstack" run --only 9 "${awkward[@]}" plain
	expect_findings 0 "slow sessions nothing is being carried.*SPLITSTACK_ONLY"
}

wrong_list_migrates_nothing()
{
	local variable

	netns_create
	for variable in SPLITSTACK_ONLY SPLITSTACK_EXCEPT; do
		hold env LD_PRELOAD="$build/libsplitstack.so" $variable=localhost "${awkward[@]}" plain \
			2>"$tmp/warning"
		said=$(<"$tmp/warning")
		expect_said "$variable must be .*; no socket will migrate"
		expect_findings 1 "fail settings its $variable must be .*not 'localhost'"
	done
	expect_equal "migrations" "$(counter "$server" migrations)" 0
	hold env LD_PRELOAD="$build/libsplitstack.so" "${awkward[@]}" plain
	expect_at_least "migrations with no list" "$(counter "$server" migrations)" 2
}

add_firewall()
{
	inside "$1" nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }'
}

doctor_judges_its_namespace()
{
	netns_create
	add_firewall "$client"
	hold "$splitstack" run "${awkward[@]}" plain
	expect_run 0 inside "$client" env SPLITSTACK_DIRECT=0 "$splitstack" doctor --pid $holder
	expect_said "ok +2 of its 2 sessions are migrated" "ok +2 of its sessions take a shortcut"
	expect_unsaid "slow|trust_established"

	add_firewall "$server"
	inside "$server" sysctl -q net.ipv4.tcp_mtu_probing=2
	expect_findings 0 "slow tcp TCP always probes" "slow direct_path .*firewall.*trust_established"
	inside "$server" sysctl -q net.ipv4.tcp_mtu_probing=0
	hold "$splitstack" run "${awkward[@]}" plain
	expect_findings 0 "slow shortcut .*firewall.*shortcut_conntrack.*trust_established"
	trusting hold "$splitstack" run "${awkward[@]}" plain
	expect_findings 0 "ok shortcut" "ok direct_path"
}

doctor_tells_of_the_shortcut()
{
	netns_create
	hold "$splitstack" run --no-shortcut "${awkward[@]}" plain
	expect_findings 0 "slow shortcut 2 of its .*settings.*leave out --no-shortcut"
	hold "$splitstack" run "${awkward[@]}" lowat
	expect_findings 0 "slow shortcut 1 of its .*in the kernel.*run the other end with splitstack"
}

# listen NAME FAMILY TYPE PROTOCOL [DEVICE]: start $listener, whose socket is Python's.
listen()
{
	spawn "$server" /usr/bin/python3 -SIc 'if True:
		import signal, socket, sys
		name, family, kind, protocol, *device = sys.argv[1:]
		sock = socket.socket(getattr(socket, family), getattr(socket, kind), int(protocol))
		if device:
			sock.bind((device[0], socket.ntohs(int(protocol))))
		open("/proc/self/comm", "wb", 0).write(name.encode())
		signal.pause()' "$@"
	listener=$!
	wait_for 60 grep -qx "$1" /proc/$listener/comm
}

readers_are_named()
{
	local all=768 ipv4=8

	netns_create
	listen tcpdump AF_PACKET SOCK_RAW $all lo
	hold "$splitstack" run "${awkward[@]}" plain
	expect_findings 0 "ok direct_path" \
		"slow shortcut .*socket of tcpdump .process $listener. reads all packets on lo stop the"
	kill $listener
	listen udhcpc AF_PACKET SOCK_DGRAM $ipv4 veth0
	expect_run 0 inside "$server" "$splitstack" doctor
	expect_said "packet socket of udhcpc .process $listener. reads IPv4 on veth0" \
		"remedy: leave the DHCP client running"
	expect_unsaid capture
	listen prober AF_INET6 SOCK_RAW 6
	expect_findings 0 "slow direct_path .*raw socket of prober .process $listener. reads TCP"
}

run_cases ls_names_causes absent_process_fails --long wrong_list_migrates_nothing \
	remedies_fit_calls doctor_sees_nothing_carried doctor_judges_its_namespace \
	doctor_tells_of_the_shortcut readers_are_named
