#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "splitstack run", "attach" and "detach" with programs that never call the library.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

nobody=(setpriv --reuid 65534 --regid 0 --clear-groups)
cgroups=/sys/fs/cgroup
tracing=/sys/kernel/tracing

# prepare static|musl: $tmp has that build of the talker, and a command that anyone may run.
prepare()
{
	netns_create
	cp -L "$splitstack" "$build/libsplitstack.so" "$tmp"
	cp "$build/selftests/fixtures/round_trips$([ "$1" = static ] || echo "-$1")" "$tmp/talker"
	mkfifo "$tmp/input"
	chmod -R a+rX "$tmp"
	exec 3<>"$tmp/input"
}

# start COMMAND...: $talker runs until "finish".
start()
{
	ip netns exec "$server" "$@" <"$tmp/input" 2>"$tmp/errors" 3>&- &
	talker=$!
	wait_for 60 listening "$server" tcp 7001
}

finish()
{
	exec 3>&-
	wait "$talker" || fail "$(<"$tmp/errors")"
}

# lists JQ_TEST: of the sessions.
lists()
{
	inside "$server" "$splitstack" ls --json | jq -e ".sessions | $1" >/dev/null
}

is_carried()
{
	lists 'length == 2 and all(.in == "module" and .attachment and .tx_bytes > 2000)'
}

is_paired()
{
	lists 'length == 2 and all(.shortcut_peer and .shortcut_bytes > 2000)'
}

has_summary()
{
	grep -q "the module carried .* of that alone" "$tmp/errors"
}

# run_needs_no_root static|musl: the talker is a grandchild of the shell, which has the library.
run_needs_no_root()
{
	prepare "$1"
	start "${nobody[@]}" "$tmp/splitstack" run --summary sh -c "sh -c '$tmp/talker 7001; :'; :"
	wait_for 60 is_carried
	wait_for 60 is_paired
	expect_equal "what the module carries" "$(counter "$server" in_module)" 2
	expect_run 0 "$splitstack" attach
	expect_said "run +$talker \(sh\) +65534 +3 +2 yes"
	finish
	wait_for 60 has_summary
}

sweeps_have_stopped()
{
	: >$tracing/trace
	sleep 1
	! grep -q ss_sweep $tracing/trace
}

tracing_stop()
{
	echo 0 >$tracing/events/timer/timer_expire_entry/enable
}

# The library claims its process at its first sockets. A line of input has it execute the talker.
sweeps_rest_until_an_exec()
{
	prepare static
	case_undo=tracing_stop
	echo 1 >$tracing/events/timer/timer_expire_entry/enable
	start "$splitstack" run /usr/bin/python3 -SI -c '
import os, socket, sys
with socket.create_server(("127.0.0.1", 7001)) as listener, \
        socket.create_connection(("127.0.0.1", 7001)) as peer:
    for _ in range(100):
        peer.send(b"hello")
    sys.stdin.readline()
os.execv(sys.argv[1], [sys.argv[1], "7002"])' "$tmp/talker"
	wait_for 60 sweeps_have_stopped
	echo >&3
	wait_for 60 is_carried
	! sweeps_have_stopped || fail "no sweep was seen for the talker"
	finish
}

go_gains()
{
	local sum

	netns_create
	spawn "$server" socat TCP-LISTEN:7001,nodelay \
		"EXEC:$splitstack run $build/selftests/fixtures/go_echo,nofork"
	wait_for 60 listening "$server" tcp 7001
	sum=$(inside "$server" /usr/bin/python3 -SI -c '
import socket, time
peer, total, end = socket.create_connection(("127.0.0.1", 7001)), 0, None
while not end or time.time() < end:
    total += peer.send(b"hello")
    assert peer.recv(5) == b"hello"
    end = end or time.time() + 4  # the first reply waits for the server to start
print(total)')
	expect_carried_in "$server" 50 $((2 * sum))
}

attaches_a_running_process()
{
	local trace=/sys/kernel/tracing/instances/attached

	prepare static
	start "$tmp/talker" 7001
	expect_run 1 "$splitstack" doctor --pid $talker
	expect_said "is statically linked.*remedy: use 'splitstack attach'"
	mkdir $trace
	echo 1 >$trace/events/splitstack/enable
	expect_run 0 "$splitstack" attach --pid $talker --no-shortcut --only 7001,10.0.0.0/8 \
		--except '[fd00::1]:53-54'
	expect_said "^attached process $talker: 1 process$"
	wait_for 60 is_carried
	said=$(<$trace/trace)
	rmdir $trace
	expect_said "splitstack_migrate: [^#]*sport=7001 [^#]*by=module"
	expect_run 0 "$splitstack" doctor --pid $talker
	expect_said "ok +process $talker is attached"
	expect_equal "the list" "$("$splitstack" attach --json | jq -r ".attachments[] |
		select(.pid == $talker) | [.by, .process, .processes, .shortcut, .only, .except] |
		join(\" \")")" "pid talker 1 false 7001,10.0.0.0/8 [fd00::1]:53-54"
	expect_equal "what took a shortcut" "$(counter "$server" tx_shortcut)" 0

	expect_run 1 "${nobody[@]}" "$tmp/splitstack" detach --pid $talker
	expect_run 0 "$splitstack" detach --pid $talker --no-shortcut
	lists 'all(.in == "kernel" and .attachment == null)'
	expect_run 1 "$splitstack" detach --pid $talker
	expect_said "cannot detach process $talker: it is not attached"
	expect_run 1 "${nobody[@]}" "$tmp/splitstack" attach --pid $talker
	expect_said "cannot attach process $talker: .*CAP_NET_ADMIN"
	finish
}

remove_cgroup()
{
	[ -z "${talker-}" ] || { kill "$talker" && wait "$talker"; }
	rmdir "$cgroups/a b/inner" "$cgroups/a b"
}

# As a container's runtime does it: the talker has no device and no library, and comes later.
attaches_a_cgroup()
{
	local name

	prepare static
	mkdir -p "$cgroups/a b/inner"
	case_undo=remove_cgroup
	for name in "$cgroups/a b" "/a b" "a b/" "0::/a b"; do
		expect_run 0 "$splitstack" attach --cgroup "$name"
		expect_said "0 processes"
	done
	expect_equal "the list" "$("$splitstack" attach --json |
		jq -r '.attachments[].cgroup // empty')" "/a b"
	start unshare --root "$tmp" /talker 7001
	echo $talker >"$cgroups/a b/inner/cgroup.procs"
	wait_for 60 is_paired
	expect_run 0 "$splitstack" detach --cgroup "a b"
	lists 'all(.in == "kernel")'
}

wrong_targets_are_named()
{
	expect_run 1 "$splitstack" attach --pid 4194304
	expect_said "process 4194304: there is no such process"
	expect_run 2 "$splitstack" attach --pid redis
	expect_said "--pid must be .*'redis'"
	expect_run 1 "$splitstack" attach --cgroup $'/no\esuch'
	expect_said "no cgroup '/no.x1bsuch'"
	expect_run 1 "$splitstack" attach --cgroup /etc
	expect_run 1 "$splitstack" attach --cgroup ""
	expect_run 1 "$splitstack" attach --unit no-such.service
	expect_said "the unit 'no-such.service'"
	expect_run 2 "$splitstack" attach --unit '*'
	expect_run 2 "$splitstack" attach --pid 1 --cgroup /
	expect_run 2 "$splitstack" attach --only 80
	expect_run 2 "$splitstack" attach 1
	expect_run 2 "$splitstack" attach --pid 1 --ring 1M
	expect_run 2 "$splitstack" detach
}

run_cases "run_needs_no_root static" "run_needs_no_root musl" sweeps_rest_until_an_exec \
	go_gains attaches_a_running_process attaches_a_cgroup wrong_targets_are_named
