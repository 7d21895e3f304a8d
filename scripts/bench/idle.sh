# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # "measure" and programs.sh set the variables
# What an open connection costs once its traffic has stopped.

tracing=/sys/kernel/tracing

# idle_usage PID...: print the nanoseconds that they have run, and how many times.
idle_usage()
{
	local pid time runs total_time=0 total_runs=0

	for pid; do
		read -r time _ runs <"/proc/$pid/schedstat"
		total_time=$((total_time + time))
		total_runs=$((total_runs + runs))
	done
	echo $total_time $total_runs
}

# idle_watch TITLE SECONDS PID...
idle_watch()
{
	local time runs time_after runs_after callbacks

	: >$tracing/trace
	read -r time runs < <(idle_usage "${@:3}")
	sleep "$2"
	read -r time_after runs_after < <(idle_usage "${@:3}")
	callbacks=$(awk '/\[splitstack\]/ { count++ } END { print count + 0 }' $tracing/trace)
	record "\"title\": \"$1\", \"cpu_ns\": $((time_after - time)), \
\"wake_ups\": $((runs_after - runs)), \"callbacks\": $callbacks"
}

idle_trace()
{
	local event

	for event in timer/timer_expire_entry timer/hrtimer_expire_entry \
		workqueue/workqueue_execute_start; do
		echo "$1" >$tracing/events/$event/enable
	done
}

# idle_exchange: through the coprocess.
idle_exchange()
{
	for _ in {1..100}; do
		echo hello >&"${COPROC[1]}"
		read -r _ <&"${COPROC[0]}"
	done
}

# The client waits in select, and the server in read.
row_idle()
{
	local stack server_pid namespace

	stacks_create
	idle_trace 1
	for stack in "${stacks[@]}"; do
		stack_choose "$stack"
		# shellcheck disable=SC2016 # for perl
		serve 7 perl -MIO::Socket::INET -e '
			$peer = IO::Socket::INET->new(LocalPort => 7, Listen => 1)->accept;
			syswrite $peer, $_ while sysread $peer, $_, 100'
		server_pid=$!
		coproc { exec "${at_client[@]}" socat - "TCP:$server_ip4:7"; }
		# Reading the host's files makes the clock jump, so that is done beforehand.
		idle_watch "" 0 "$server_pid" >/dev/null
		idle_exchange
		sleep 0.5
		for namespace in "$client" "$server"; do
			[[ $stack = kernel || $(counter "$namespace" sessions) = 1 ]] ||
				fail "the idle session has not migrated"
		done
		idle_watch "$stack, first 10 s" 10 "$server_pid" "$COPROC_PID"
		idle_watch "$stack, next 60 s" 60 "$server_pid" "$COPROC_PID"
		kill "$COPROC_PID"
		wait "$COPROC_PID" "$server_pid" || true
	done
	idle_trace 0
}
