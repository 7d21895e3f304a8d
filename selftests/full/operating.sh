#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The other tools of Documentation/operating.rst, used as it says.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

talker=(/usr/bin/python3 -SI "$fixtures/talker.py")

perf_records()
{
	# The options spare an emulated guest the reading of every symbol.
	timeout 300 perf record -q -BN --no-bpf-event --synth no -o "$tmp/data" -e 'splitstack:*' \
		-- "$splitstack" run "${talker[@]}" "udp 20 7001"
	timeout 300 perf script -F event,trace -i "$tmp/data" | tee "$tmp/out"
	grep -q "splitstack_migrate: .*saddr=::ffff:127.0.0.1 sport=7001" "$tmp/out"
	grep -q "splitstack_recall: .*dport=7001 reason=closed" "$tmp/out"
}

# It reads a module's tracepoints with the kernel's headers, of which the guest links only a half.
bpftrace_counts()
{
	BPFTRACE_KERNEL_BUILD=$(realpath "/lib/modules/$(uname -r)/build")
	export BPFTRACE_KERNEL_BUILD BPFTRACE_KERNEL_SOURCE=${BPFTRACE_KERNEL_BUILD%-*}-common
	timeout 600 bpftrace -e 'tracepoint:splitstack:splitstack_recall { @[args->name] = count(); }' \
		-c "$splitstack run ${talker[*]} udp" | tee "$tmp/out"
	grep -qx "@.closed.: 1" "$tmp/out"
}

prometheus_parses()
{
	netns_create
	inside "$client" "$build/examples/raw" >/dev/null
	inside "$client" "$splitstack" stat --prometheus | /usr/bin/python3 -c '
import sys
from prometheus_client.parser import text_string_to_metric_families
found = {family.name: family for family in text_string_to_metric_families(sys.stdin.read())}
assert all(family.type in ("counter", "gauge") for family in found.values())
assert found["splitstack_tx_bytes"].samples[0].value == 5'
}

# Saves the client's line of ss, and succeeds if its session is migrated before and after.
ss_while_migrated()
{
	local before

	before=$(counter "$client" recalls)
	echo hello >&3
	sent=$((sent + 6))
	wait_for 30 has_echoed
	[ "$(counter "$client" sessions)" = 1 ] || return
	ss -N "$client" -HOtin >"$tmp/ss"
	[ "$(counter "$client" recalls)" = "$before" ]
}

has_echoed()
{
	[ "$(stat -c %s "$tmp/echo")" = "$sent" ]
}

ss_is_sensible()
{
	local field sent=0 idle=/sys/module/splitstack/parameters/idle_ms

	# shellcheck disable=SC2064 # the value is wanted now
	trap "case_cleanup; echo $(<$idle) >$idle" EXIT
	echo 600000 >$idle
	ends_create both veth4
	serve tcp 7 socat TCP-LISTEN:7 PIPE
	mkfifo "$tmp/in"
	as_client socat - "TCP:$host:7" <"$tmp/in" >"$tmp/echo" &
	exec 3>"$tmp/in"
	for _ in {1..5}; do
		wait_for 120 ss_while_migrated
	done
	cat "$tmp/ss"
	expect_at_least "the bytes carried" "$(counter "$client" tx_bytes)" 24
	# The SYN counts as acknowledged.
	for field in "^ESTAB +0 +0 " " bytes_acked:$((sent + 1)) " " bytes_received:$sent " \
		" bytes_sent:[1-9]" " data_segs_in:[1-9]" " rtt:[0-9.]*[1-9]" " cwnd:[1-9]"; do
		grep -Eq "$field" "$tmp/ss" || fail "ss does not show '$field'"
	done
}

# systemd runs as the first process of a PID namespace, with this one unit.
service_is_carried()
{
	local units=/run/systemd/system

	netns_create
	mkdir -p $units /usr/local/lib
	cp "$build/libsplitstack.so.0" /usr/local/lib
	cp "$fixtures/talker.py" /usr/local/lib
	ldconfig
	groupadd --force --system splitstack
	trap 'case_cleanup; chgrp root /dev/splitstack; rm -r /run/systemd' EXIT
	chgrp splitstack /dev/splitstack
	cat >$units/talker.service <<-EOF
		[Unit]
		DefaultDependencies=no
		SuccessAction=exit-force
		FailureAction=exit-force

		[Service]
		ExecStart=/usr/bin/python3 -SI /usr/local/lib/talker.py "udp 100"
		User=nobody
		Environment=LD_PRELOAD=libsplitstack.so.0
		SupplementaryGroups=splitstack
		PrivateDevices=yes
		BindPaths=/dev/splitstack
		DeviceAllow=/dev/splitstack rw
		SystemCallFilter=@system-service
		SystemCallFilter=~@resources
	EOF
	container="test" timeout -s KILL 300 nsenter --net="/run/netns/$server" \
		unshare --pid --cgroup --kill-child --mount-proc sh -c 'umount /sys/fs/cgroup &&
		SYSTEMD_GENERATOR_PATH=/none exec /lib/systemd/systemd --unit=talker.service'
	# All but the first eight calls, which are four trips.
	expect_equal "the bytes carried" "$(counter "$server" tx_bytes)" $((96 * 5))
}

run_cases perf_records bpftrace_counts prometheus_parses "as_packets ss_is_sensible" service_is_carried
