#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Attachments at length, and under real systemd.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

units=/run/systemd/system

thousand_cycles()
{
	SPLITSTACK_TEST_CYCLES=1000 passes attach/load
	grep migrations "$tmp/output"
}

in_systemd()
{
	nsenter --all --target "$systemd" "$@"
}

systemd_has_started()
{
	systemd=$(pgrep --parent "$launcher") && in_systemd systemctl -q is-active talker 2>/dev/null
}

talker_is_carried()
{
	inside "$server" "$splitstack" ls --json |
		jq -e '[.sessions[] | select(.in == "module" and .pid != '"${1-0}"')] | length == 2' \
			>/dev/null
}

talker_pid()
{
	inside "$server" "$splitstack" ls --json | jq '.sessions[0].pid'
}

units_remove()
{
	rm -r /run/systemd
}

# systemd runs as the first process of a PID namespace. Its start stands for a boot.
template_keeps_a_unit_attached()
{
	local launcher systemd pid

	netns_create
	case_undo=units_remove
	mkdir -p $units/{talker.service.wants,service.d}
	sed "s|@BINDIR@|$build|" "$checkout/dist/splitstack-attach@.service.in" \
		>$units/splitstack-attach@.service
	ln -s ../splitstack-attach@.service $units/talker.service.wants/splitstack-attach@talker.service
	printf '[Unit]\nDefaultDependencies=no\n' >$units/service.d/alone.conf
	cat >$units/talker.service <<-EOF
		[Service]
		ExecStart=sh -c 'sleep infinity | exec $build/selftests/fixtures/round_trips 7001'
		Restart=always
		PrivateDevices=yes
	EOF
	container="test" nsenter --net="/run/netns/$server" \
		unshare --pid --cgroup --kill-child --mount-proc sh -c 'umount /sys/fs/cgroup &&
		SYSTEMD_GENERATOR_PATH=/none exec /lib/systemd/systemd --unit=talker.service' &
	launcher=$!
	wait_for 300 systemd_has_started
	wait_for 120 talker_is_carried

	pid=$(talker_pid)
	in_systemd systemctl restart talker
	wait_for 120 talker_is_carried "$pid"
	pid=$(talker_pid)
	in_systemd systemctl kill --signal KILL talker
	wait_for 120 talker_is_carried "$pid"

	in_systemd systemctl stop splitstack-attach@talker
	expect_equal "the sessions that are migrated" "$(counter "$server" sessions)" 0
	in_systemd "$splitstack" attach --unit talker
	wait_for 120 talker_is_carried
	expect_run 1 in_systemd "$splitstack" attach --unit absent
	expect_said "no unit 'absent'"
	in_systemd systemctl stop talker
	expect_run 1 in_systemd "$splitstack" attach --unit talker
	expect_said "the unit 'talker' is not running"
}

# go_results FILE: a line for each test, whatever their order.
go_results()
{
	grep -E '^ *--- (PASS|FAIL|SKIP)' "$1" | sed -E 's/^ *--- //; s/ \([0-9.]+s\)$//' | sort
}

# go_tests PACKAGE: Go's own tests, on kernel sockets and under "splitstack run".
go_tests()
{
	local program=$build/selftests/fixtures/go-${1//\//-}.test launcher=() stack

	ends_create both lo4
	cd "$(go env GOROOT)/src/$1"
	for stack in kernel module; do
		inside "$server" "${launcher[@]}" "$program" -test.short -test.v -test.timeout 25m \
			>"$tmp/$stack" 2>&1 || true
		launcher=("$splitstack" run --eager --summary --)
	done
	go_results "$tmp/kernel" | cut -d: -f1 | uniq -c
	grep '^splitstack: ' "$tmp/module"
	expect_at_least "the tests that pass" "$(go_results "$tmp/kernel" | grep -c ^PASS)" 200
	diff <(go_results "$tmp/kernel") <(go_results "$tmp/module")
	expect_at_least "the bytes carried" "$(carried "$server")" 1000000
}

run_cases thousand_cycles template_keeps_a_unit_attached "go_tests net" "go_tests net/http"
