#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Loading and unloading, the splitstack command, and the examples.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

module=$build/$(uname -r)/splitstack.ko

# expect_status STATUS COMMAND...: its output is left in $tmp/out and $tmp/err.
expect_status()
{
	local status=0

	"${@:2}" >"$tmp/out" 2>"$tmp/err" || status=$?
	[ $status = "$1" ] || fail "status $status, not $1, from ${*:2}: $(<"$tmp/err")"
}

# expect_complaint PATTERN: standard error is one line, which matches.
expect_complaint()
{
	local text

	text=$(<"$tmp/err")
	[[ $text != *$'\n'* && $text =~ $1 ]] || fail "standard error is '$text', not /$1/"
}

unload()
{
	wait_for 30 rmmod splitstack 2>/dev/null
}

# Other programs share the guest, so a case that fails still puts the module back.
reload_at_exit()
{
	trap 'case_cleanup; [ -d /sys/module/splitstack ] || insmod "$module"' EXIT
}

has_session()
{
	[ "$(counter "$1" sessions)" -gt 0 ]
}

# Leaves $server with a migrated session of process $holder, which echoes to $peer.
hold_session()
{
	netns_create
	spawn "$server" "$splitstack" run -- socat TCP-LISTEN:7 PIPE
	holder=$!
	wait_for_port "$server" tcp 7
	spawn "$client" bash -c "exec 3<>/dev/tcp/$server_ip4/7
		while echo hello >&3 && read -r <&3; do sleep 0.05; done" 2>/dev/null
	peer=$!
	wait_for 30 has_session "$server"
}

rmmod_waits_for_sessions()
{
	reload_at_exit
	hold_session
	expect_status 1 rmmod splitstack
	expect_complaint "in use"
	wait_for 30 has_session "$server"
	kill "$holder"
	wait "$holder" "$peer" || true
	unload
	[ ! -e /dev/splitstack ] || fail "the device outlives the module"
	insmod "$module"
	expect_equal "migrations after reloading" "$(counter "$server" migrations)" 0
	example raw
}

# expect_fallback PATTERN COMMAND...: nested launchers and their children warn once in all.
expect_fallback()
{
	expect_status 7 "${@:2}" run -- "${@: -1}" run -- sh -c '/bin/echo ran; exit 7'
	expect_equal "the output" "$(<"$tmp/out")" ran
	expect_complaint "$1.*Running on kernel sockets"
}

run_without_the_module()
{
	reload_at_exit
	unload
	expect_fallback "not loaded.*modprobe splitstack" "$splitstack"
	expect_status 1 "$splitstack" stat
	expect_complaint "not loaded"
	expect_status 1 "$build/examples/linked"
	expect_complaint "No such device"

	netns_create
	spawn "$server" "$splitstack" run -- socat TCP-LISTEN:7 PIPE 2>/dev/null
	wait_for_port "$server" tcp 7
	expect_status 0 inside "$client" "$splitstack" run -- \
		socat -t 30 - "TCP:$server_ip4:7" <<<hello
	expect_equal "the reply" "$(<"$tmp/out")" hello
}

run_without_access()
{
	# The checkout may be closed to other users.
	cp -L "$splitstack" "$build/libsplitstack.so" "$tmp"
	chmod -R a+rX "$tmp"
	expect_fallback "Permission denied.*usermod" \
		setpriv --reuid 65534 --regid 65534 --clear-groups "$tmp/splitstack"
}

run_passes_on_the_status()
{
	expect_status 42 "$splitstack" run sh -c 'exit 42'
	expect_equal "standard error" "$(<"$tmp/err")" ""
	expect_status 127 "$splitstack" run -- "$tmp/absent"
	expect_complaint "cannot run.*absent"
	expect_status 126 "$splitstack" run -- "$tmp/out"
	expect_complaint "Permission denied"
}

run_refuses_bad_options()
{
	local option

	for option in --fast -x --eager=1 --spin=-1 --spin=1000001 --spin=1x --spin=; do
		expect_status 125 "$splitstack" run "$option" -- echo ran
		expect_complaint "${option%%=*}"
		expect_equal "the output" "$(<"$tmp/out")" ""
	done
	expect_status 125 "$splitstack" run --spin
	expect_complaint "needs a value"
	expect_status 125 "$splitstack" run
	expect_complaint "needs a command"
	SPLITSTACK_SPIN=soon expect_status 125 "$splitstack" run true
	expect_complaint SPLITSTACK_SPIN
}

run_sets_the_environment()
{
	local library

	library=$(realpath "$build")/libsplitstack.so
	expect_equal "the settings" "$("$splitstack" run --eager --spin 010 \
		printenv SPLITSTACK_EAGER SPLITSTACK_SPIN)" $'1\n10'
	expect_equal "a longer LD_PRELOAD" \
		"$(LD_PRELOAD=libm.so.6 "$splitstack" run printenv LD_PRELOAD)" "libm.so.6:$library"
	expect_equal "a nested LD_PRELOAD" \
		"$("$splitstack" run "$splitstack" run printenv LD_PRELOAD)" "$library"

	mkdir "$tmp/a b"
	cp -L "$splitstack" "$library" "$tmp/a b"
	"$tmp/a b/splitstack" run grep -q "a b/libsplitstack.so" /proc/self/maps
}

stat_counts_its_own_namespace()
{
	netns_create
	inside "$client" "$build/examples/raw" >/dev/null
	inside "$client" "$splitstack" stat --json >"$tmp/json"
	expect_equal "the counters" "$(jq -c '[.sessions, .migrations, .returns, .recalls,
		.tx_bytes, .rx_bytes, (.recalled | add), (.refused | add)]' "$tmp/json")" \
		"[0,1,1,0,5,5,0,0]"
	inside "$client" "$splitstack" stat >"$tmp/text"
	grep -Eq '^tx_bytes +5  [a-z]' "$tmp/text"
	expect_equal "the other namespace's migrations" "$(counter "$server" migrations)" 0
	expect_status 2 "$splitstack" stat --xml
	expect_complaint "unknown option"
}

# expect_bench RESULTS COMMAND...
expect_bench()
{
	expect_status 0 "${@:2}" --json --test round-trip --mode sleeping --sizes 100 --count 400
	jq -e --argjson count "$1" '.results | length == $count and all(.carried > 0.9 and
		.ratio > 0 and .kernel.median_ns > 0 and .library.p99_ns >= .library.median_ns)' \
		"$tmp/out" >/dev/null || fail "$(<"$tmp/out")"
}

bench_in_its_own_namespaces()
{
	local before

	before=$(ip netns list)
	expect_bench 2 "$splitstack" bench
	expect_equal "the list of namespaces" "$(ip netns list)" "$before"
}

bench_as_server_and_client()
{
	netns_create
	spawn "$server" "$splitstack" bench --server --bind "$server_ip4" 2>/dev/null
	wait_for_port "$server" tcp 7460
	expect_bench 2 inside "$client" "$splitstack" bench --client "$server_ip4"
	expect_at_least "the server's rx_bytes" "$(counter "$server" rx_bytes)" 72000
}

example()
{
	expect_status 0 "$build/examples/$1"
	expect_equal "the report" "$(head -n 1 "$tmp/out")" "hello: carried 5 bytes out and 5 in"
}

run_cases "example raw" "example linked" \
	run_passes_on_the_status run_refuses_bad_options run_sets_the_environment \
	run_without_access stat_counts_its_own_namespace \
	bench_in_its_own_namespaces bench_as_server_and_client \
	rmmod_waits_for_sessions run_without_the_module
