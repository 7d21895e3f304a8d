#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Python's own socket tests have the same outcomes with the library as without.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# suite_start NAMESPACE NAME MODULE [LAUNCHER...], with loopback as the only device
suite_start()
{
	ip netns add "$1"
	ip -n "$1" link set lo up
	mkdir "$tmp/$2"
	# A run that hangs ends with a traceback, which names the test.
	spawn "$1" env --chdir "$tmp/$2" timeout --signal ABRT 1200 "${@:4}" \
		/usr/bin/python3 -X faulthandler "$fixtures/python_results.py" \
		"$3" "$tmp/$2.outcomes" >"$tmp/$2.log" 2>&1
}

# same_outcomes MODULE MIGRATIONS [OPTION]: that many show that the library took part
same_outcomes()
{
	local plain migrations

	# Under these names, the namespaces are removed with the case.
	client=plain-$BASHPID
	server=library-$BASHPID
	suite_start "$client" plain "$1"
	plain=$!
	suite_start "$server" library "$1" "$splitstack" run "${@:3}" --
	{ wait $plain && wait $!; } || fail "$(tail -n 30 "$tmp"/*.log)"

	migrations=$(counter "$server" migrations)
	awk -v migrations="$migrations" '{ count[$NF]++ }
		END { for (kind in count) printf "%d %s, ", count[kind], kind
		      print migrations, "migrations" }' "$tmp/library.outcomes"
	diff "$tmp"/{plain,library}.outcomes || fail "$(tail -n 100 "$tmp"/*.log)"
	grep -q ' passed$' "$tmp/library.outcomes" || fail "$(<"$tmp/library.log")"
	expect_at_least "the number of migrations" "$migrations" "$2"
}

# test_poll and test_selectors use only pipes and Unix sockets, which never migrate.
# Few of the others' sockets make enough calls to migrate, unless they are eager.
run_cases \
	"same_outcomes test_poll 0" \
	"same_outcomes test_selectors 0" \
	"same_outcomes test_socket 1" \
	"same_outcomes test_ssl 1" \
	"same_outcomes test_epoll 1 --eager" \
	"same_outcomes test_socketserver 10 --eager" \
	"same_outcomes test_socket 100 --eager" \
	"same_outcomes test_ssl 100 --eager"
