#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The other tools of Documentation/operating.rst, used as it says.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

talker=(/usr/bin/python3 -SI "$fixtures/talker.py")
units=/run/systemd/system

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
	local modules headers

	modules=$(readlink "/lib/modules/$(uname -r)")
	headers=${modules%/lib/modules/*}/usr/src/linux-headers-$(uname -r)
	export BPFTRACE_KERNEL_BUILD=$modules/build BPFTRACE_KERNEL_SOURCE=${headers%-*}-common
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

# in_own_cgroup NAME COMMAND...: as a container has it, with a namespace that has no name.
in_own_cgroup()
{
	mkdir "/sys/fs/cgroup/$1"
	echo $BASHPID >"/sys/fs/cgroup/$1/cgroup.procs"
	exec unshare --net "${@:2}"
}

stat_covers_every_namespace()
{
	local odd=$'a "box"\\\xff' inode

	netns_create
	inside "$client" "$build/examples/raw" >/dev/null
	# shellcheck disable=SC2016 # the inner shell expands them
	in_own_cgroup "$odd" sh -ec 'ip link set lo up; "$0"; "$0"; : >"$1"; exec sleep 600' \
		"$build/examples/raw" "$tmp/ready" >/dev/null &
	wait_for 60 test -e "$tmp/ready"
	inode=$(stat -L -c %i /proc/$!/ns/net)
	: >/run/netns/stale

	inside "$server" "$splitstack" stat --everywhere --json >"$tmp/json"
	jq -e --arg client "$client" --arg server "$server" --argjson inode "$inode" '
		.tx_bytes == ([.namespaces[].tx_bytes] | add) and .namespaces[0].name == "host" and
		[.namespaces[1:][] | [.name, .tx_bytes]] ==
			[[$client, 5], [$server, 0], ["/a \"box\"\\\\xff", 10]] and
		.namespaces[-1].netns == $inode' "$tmp/json" >/dev/null || fail "$(<"$tmp/json")"
	"$splitstack" stat --everywhere --prometheus >"$tmp/text"
	promtool check metrics <"$tmp/text"
	grep -qxF "splitstack_tx_bytes_total{netns=\"$inode\","'name="/a \"box\"\\\\xff"} 10' "$tmp/text"
	expect_run 0 "$splitstack" stat --everywhere
	expect_said " 5 B +5 B  $client"$'\n' $'\nIn all:\nsessions '
	expect_run 1 setpriv --bounding-set -sys_admin "$splitstack" stat --everywhere
	expect_said "cannot enter a network namespace.*root"
	rm /run/netns/stale
}

alerts_fire()
{
	promtool check rules "$checkout/dist/alerts.yml"
	promtool test rules "$fixtures/alerts.yml"
}

in_systemd()
{
	nsenter --all --target "$systemd" "$@"
}

systemd_has_started()
{
	systemd=$(pgrep --parent "$1") && in_systemd systemctl -q is-active idle.target 2>/dev/null
}

systemd_undo()
{
	chgrp root /dev/splitstack
	rm -r /run/systemd
}

# Installs as "make install" does. systemd is the first process of a PID namespace, in $server,
# and starts no unit of its own accord.
systemd_start()
{
	netns_create
	case_undo=systemd_undo
	mkdir -p $units/{service,timer}.d
	env -u MAKEFLAGS make -s -C "$checkout" O="$build" install-user \
		--assume-old="$build/"{splitstack,splitstack-bench,libsplitstack.so}
	chgrp splitstack /dev/splitstack
	printf '[Unit]\nDefaultDependencies=no\n' |
		tee $units/{service.d/alone.conf,timer.d/alone.conf} >$units/idle.target
	container="test" nsenter --net="/run/netns/$server" \
		unshare --pid --cgroup --kill-child --mount-proc sh -c 'umount /sys/fs/cgroup &&
		SYSTEMD_GENERATOR_PATH=/none exec /lib/systemd/systemd --unit=idle.target' &
	wait_for 300 systemd_has_started $!
}

# redis_restart [LINE]: with the manual's settings, less any that start with LINE.
redis_restart()
{
	mkdir -p $units/redis-server.service.d
	awk '/^\.\. code-block:: ini/ { ini = 1; next } /^[^ ]/ { ini = 0 } ini { print $0 }' \
		"$checkout/Documentation/operating.rst" | sed "s/^ *//; /^${1-#}/d" \
		>$units/redis-server.service.d/override.conf
	in_systemd systemctl daemon-reload
	in_systemd systemctl restart redis-server
}

# Prints the bytes that are carried of 1,000 requests, which have 14 each.
redis_carried()
{
	local before after

	before=$(counter "$server" rx_bytes) &&
		inside "$server" redis-benchmark -c 1 -n 1000 -t ping_mbulk >/dev/null &&
		after=$(counter "$server" rx_bytes) && echo $((after - before))
}

hardened_redis_is_carried()
{
	local line pid

	systemd_start
	expect_run 0 in_systemd systemctl show -p DevicePolicy -p DeviceAllow redis-server
	[ "$said" != DevicePolicy=auto ] || fail "by the manual's test, it needs no DeviceAllow="
	redis_restart
	expect_at_least "the bytes carried" "$(redis_carried)" 13000
	pid=$(in_systemd systemctl show --property MainPID --value redis-server)
	in_systemd splitstack doctor --pid "$pid"
	for line in SupplementaryGroups BindPaths DeviceAllow ExecPaths; do
		redis_restart $line
		expect_equal "the bytes carried without $line" "$(redis_carried)" 0
	done

	# As on a kernel that lacks the module.
	case_undo="eval mv /dev/splitstack.gone /dev/splitstack; systemd_undo"
	mv /dev/splitstack /dev/splitstack.gone
	redis_restart
	expect_equal "the reply without the device" "$(inside "$server" redis-cli ping)" PONG
}

hardened_redis_is_attached_and_compared()
{
	systemd_start
	in_systemd systemctl start splitstack-attach@redis-server
	spawn "$server" redis-benchmark -c 1 -l -t ping_mbulk >/dev/null
	wait_for 120 has_carried 13000
	in_systemd splitstack compare --unit redis-server --rounds 4 --interval 1 --json >"$tmp/json"
	jq -e '.rounds == 4 and .carried_percent.off < 10 and .carried_percent.on > 50' "$tmp/json" ||
		fail "$(<"$tmp/json")"
}

has_carried()
{
	(($(counter "$server" rx_bytes) >= $1))
}

# exporter_shows NAME BYTES
exporter_shows()
{
	inside "$server" curl -s 127.0.0.1:9100/metrics >"$tmp/metrics" &&
		grep -qx "splitstack_tx_bytes_total{name=\"$1\",netns=\"[0-9]*\"} $2" "$tmp/metrics"
}

timer_feeds_the_exporter()
{
	local name

	systemd_start
	in_systemd systemctl enable --now splitstack-metrics.timer
	ln -s /run/splitstack/splitstack.prom /var/lib/prometheus/node-exporter/
	spawn "$server" nsenter --mount --target "$systemd" prometheus-node-exporter \
		--web.listen-address 127.0.0.1:9100 --collector.disable-defaults \
		--collector.textfile 2>"$tmp/server.log"
	wait_for 120 exporter_shows host 0

	install "$build/examples/raw" /usr/local/bin
	in_systemd systemd-run --unit box -p PrivateNetwork=yes -p User=nobody \
		-p SupplementaryGroups=splitstack sh -c 'raw; exec sleep 600'
	wait_for 120 exporter_shows /system.slice/box.service 5
	grep -q '^node_textfile_mtime_seconds{file=".*/splitstack.prom"}' "$tmp/metrics"
	grep -oE 'splitstack_[a-z_]*(total|enabled)' "$checkout/dist/alerts.yml" | while read -r name; do
		grep -q "^${name}[{ ]" "$tmp/metrics" || fail "a rule needs $name"
	done
}

run_cases perf_records bpftrace_counts prometheus_parses "as_packets ss_is_sensible" \
	stat_covers_every_namespace alerts_fire hardened_redis_is_carried \
	hardened_redis_is_attached_and_compared timer_feeds_the_exporter
