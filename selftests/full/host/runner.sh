#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The QEMU runner, tested from the host: a run that goes wrong must not pass.
# shellcheck disable=SC2016 # the guest's shell expands these

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../../support/lib.sh"

read -ra kernels <<<"${RUNNER_KERNELS:-6.12}"

# vm STATUS ARGUMENT...: run a guest, leaving $tmp/out and $tmp/err.
vm()
{
	local expected=$1 status=0

	shift
	"$checkout/selftests/vm/run" --kernel "${kernels[-1]}" "$@" \
		>"$tmp/out" 2>"$tmp/err" || status=$?
	[ $status -eq "$expected" ] || cat "$tmp/err"
	expect_equal "the exit status" $status "$expected"
}

command_runs_as_it_would_on_the_host()
{
	local arguments=("" "two  words" "it's" '$HOME "*" \n' $'new\nline' $'\xff' --help)

	mkdir "$tmp/a directory" "$tmp/shared"
	cd "$tmp/a directory" || return
	head -c 1000000 /dev/urandom >input
	vm 42 --share ../shared -- sh -ec '
		printf "[%s]" "$@"
		cat input
		echo complaint >/dev/stderr
		echo changed >input
		ip link add veth0 type veth peer name veth1
		ls /sys/class/net /sys/module/splitstack/refcnt >../shared/found
		sleep 1000 &
		exit 42' sh "${arguments[@]}"
	{ printf '[%s]' "${arguments[@]}"; cat input; } | cmp - "$tmp/out"
	expect_equal stderr "$(cat "$tmp/err")" complaint
	expect_equal "what the guest found" "$(xargs <../shared/found)" \
		"/sys/module/splitstack/refcnt /sys/class/net: lo veth0 veth1"
}

hang_times_out_and_shows_the_stacks()
{
	local status=0

	"$checkout/selftests/vm/run" --kernel "${kernels[-1]}" --no-module -- \
		sh -c 'echo started; exec sleep 1000' >"$tmp/out" 2>"$tmp/err" &
	wait_for 120 grep -qs started "$tmp/out"
	kill -ALRM $!
	wait $! || status=$?
	expect_equal "the exit status" $status 124
	grep -q 'sysrq: Show Blocked State' "$tmp/err"
	grep -q nanosleep "$tmp/err"
}

time_limit_covers_the_boot()
{
	vm 124 --no-module --timeout 1 -- sleep 1000
}

warning_fails_the_run()
{
	vm 125 --no-module -- sh -c 'echo "<4>WARNING: CPU: 0 PID: 1 at test.c:1" >/dev/kmsg'
	grep -q 'the kernel complained: .*test.c:1' "$tmp/err"
}

panic_fails_the_run()
{
	vm 125 --no-module -- sh -c 'echo c >/proc/sysrq-trigger'
	grep -q 'the kernel complained: .*Kernel panic' "$tmp/err"
}

busy_module_fails_the_run()
{
	# The runner kills only what is in the command's cgroup.
	vm 125 -- sh -ec '
		sleep 1000 </dev/splitstack >/dev/null 2>&1 &
		echo $! >/sys/fs/cgroup/cgroup.procs'
	grep -q 'rmmod.*in use' "$tmp/err"
}

# Without stale_int3.ko this ends in an oops or a hang.
busy_code_can_be_patched()
{
	vm 0 --kernel "$1" --no-module --timeout 120 -- bash -ec '
		[ "$(nproc)" -eq 2 ]
		while true; do /bin/true; done &
		while ((SECONDS < 6)); do
			echo 1 >/proc/sys/kernel/sched_schedstats
			echo 0 >/proc/sys/kernel/sched_schedstats
		done'
}

mistakes_are_named()
{
	vm 125 --kernel 2.6 -- true
	grep -q "no kernel '2.6'" "$tmp/err"
	SPLITSTACK_BUILD=$tmp vm 125 -- true
	grep -q 'splitstack.ko is missing' "$tmp/err"
	vm 2 --icount --cpus 2 -- true
	grep -q 'one CPU' "$tmp/err"
}

run_cases \
	command_runs_as_it_would_on_the_host \
	hang_times_out_and_shows_the_stacks \
	time_limit_covers_the_boot \
	warning_fails_the_run \
	panic_fails_the_run \
	busy_module_fails_the_run \
	"${kernels[@]/#/busy_code_can_be_patched }" \
	mistakes_are_named
