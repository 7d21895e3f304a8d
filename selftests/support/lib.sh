# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What a shell test sources. Documentation/testing.rst has an example.

# shellcheck source=scripts/netns.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/netns.sh"

kselftest=${XDG_CACHE_HOME:-$HOME/.cache}/splitstack/linux-source-6.12/tools/testing/selftests
# shellcheck source=/dev/null
. "${SPLITSTACK_KSELFTEST:-$kselftest}/kselftest/ktap_helpers.sh" || {
	echo "Bail out! The TAP helpers are missing; scripts/fetch-source gets them."
	exit 1
}

# shellcheck disable=SC2034 # for the tests
fixtures=$checkout/selftests/fixtures

# fail MESSAGE...: end the current case.
fail()
{
	echo "$*" >&2
	exit 1
}

# expect_equal WHAT ACTUAL EXPECTED
expect_equal()
{
	[ "$2" = "$3" ] || fail "$1 is '$2', not '$3'"
}

# expect_at_least WHAT ACTUAL MINIMUM, for whole numbers
expect_at_least()
{
	[ "$2" -ge "$3" ] || fail "$1 is $2, less than $3"
}

# expect_at_most WHAT ACTUAL MAXIMUM, for whole numbers
expect_at_most()
{
	[ "$2" -le "$3" ] || fail "$1 is $2, more than $3"
}

# expect_same_file ACTUAL EXPECTED
expect_same_file()
{
	cmp "$1" "$2" || fail "${1##*/} is not a copy of ${2##*/}"
}

# expect_run STATUS COMMAND...: both outputs are left in $said.
expect_run()
{
	local status=0

	said=$("${@:2}" 2>&1) || status=$?
	[ $status = "$1" ] || fail "status $status, not $1, from ${*:2}: $said"
}

expect_said()
{
	local pattern

	for pattern; do
		[[ $said =~ $pattern ]] || fail "no /$pattern/ in: $said"
	done
}

# random_file FILE BYTES
random_file()
{
	head -c "$2" /dev/urandom >"$1"
}

# ends_choose both|client|server veth4|veth6|lo4|lo6: say which ends run under
# "splitstack run", and what joins them. Sets the server's $address, the same as
# it stands before a port in $host, and the IP version in $family.
# shellcheck disable=SC2034 # the variables are for the tests
ends_choose()
{
	ends=$1
	family=${2: -1}
	client_home=$client
	[[ $2 == veth? ]] || client_home=$server
	case $2 in
	veth4) address=$server_ip4 ;;
	veth6) address=$server_ip6 ;;
	lo4) address=127.0.0.1 ;;
	lo6) address=::1 ;;
	esac
	host=$address
	[ "$family" = 4 ] || host=[$address]
	client_launcher=(ip netns exec "$client_home")
	server_launcher=(ip netns exec "$server")
	[ "$ends" = server ] || client_launcher+=("$splitstack" run --)
	[ "$ends" = client ] || server_launcher+=("$splitstack" run --)
}

# ends_create ENDS LINK: ends_choose, in new namespaces.
ends_create()
{
	netns_create
	ends_choose "$@"
}

# as_packets COMMAND...: for a case, or the rest of one, that must not take a shortcut.
as_packets()
{
	export SPLITSTACK_SHORTCUT=0
	"$@"
}

# on_host ordinary|trusting COMMAND...: for a case whose C programs are to make ordinary hosts,
# as pair.h describes them, without or with trust_established.
on_host()
{
	export SPLITSTACK_TEST_FIREWALL=$checkout/scripts/ordinary.nft
	if [ "$1" = trusting ]; then
		"$@"
	else
		"${@:2}"
	fi
}

# trusting COMMAND...: with trust_established on, until the case ends.
trusting()
{
	trust_established 1
	is_trusting=1
	"$@"
}

# passes PROGRAM [OPTION...]: a C test, below selftests/, as one case.
passes()
{
	"$build/selftests/$1" "${@:2}" >"$tmp/output" 2>&1 || fail "$(<"$tmp/output")"
	grep '^# Totals' "$tmp/output"
}

server_ready()
{
	[ -d "/proc/$server_pid" ] || fail "the server has exited"
	listening "$server" "$@"
}

# serve tcp|udp PORT COMMAND...: start the server, $server_pid, and wait for it.
serve()
{
	"${server_launcher[@]}" "${@:3}" >>"$tmp/server.log" 2>&1 &
	server_pid=$!
	wait_for 120 server_ready "$1" "$2"
}

# spawn_client COMMAND...: run in the background; $! is the command itself.
spawn_client()
{
	"${client_launcher[@]}" "$@" &
}

# as_client COMMAND...
as_client()
{
	"${client_launcher[@]}" "$@"
}

# carried NAMESPACE: print the bytes that the library has sent and received there.
carried()
{
	local sent received

	sent=$(counter "$1" tx_bytes) && received=$(counter "$1" rx_bytes) &&
		echo $((sent + received))
}

# expect_carried_in NAMESPACE PERCENT BYTES
expect_carried_in()
{
	local bytes

	expect_at_least "the traffic" "$3" 1
	bytes=$(carried "$1")
	echo "${1%-*}: $((100 * bytes / $3))% of $3 bytes carried"
	((100 * bytes > $2 * $3)) || fail "that is not over $2%"
	# A count that is too low would hide a shortfall.
	((10 * bytes < 11 * $3)) || fail "that is more than there was"
}

# expect_carried PERCENT BYTES: of the BYTES that passed between client and
# server, either way, the library carried over PERCENT at each end that has it.
expect_carried()
{
	if [ "$ends" = client ]; then
		expect_carried_in "$client_home" "$@"
	elif [ "$ends" = server ]; then
		expect_carried_in "$server" "$@"
	elif [ "$client_home" = "$server" ]; then
		expect_carried_in "$server" "$1" $((2 * $2))
	else
		expect_carried_in "$client" "$@"
		expect_carried_in "$server" "$@"
	fi
}

# shortcut_bytes: print what has been read from shortcuts, at both ends.
shortcut_bytes()
{
	echo $(($(counter "$client" rx_shortcut) + $(counter "$server" rx_shortcut)))
}

# Print the TCP payload that has crossed the veth pair or a shortcut past it, for programs
# that keep no count of it. A large segment counts as one packet, with one set of headers.
link_payload()
{
	local headers=$((14 + (family == 4 ? 20 : 40) + 32))

	inside "$server" cat /sys/class/net/veth0/statistics/{r,t}x_{bytes,packets} |
		awk -v headers=$headers -v sum="$(shortcut_bytes)" \
			'{ sum += NR % 2 ? $1 : -headers * $1 } END { print sum }'
}

# expect_steady NAMESPACE CONNECTIONS [ENDED]: no recalls but for the connections that
# have ended, by default all. A host that stalls the guest makes an acknowledgment
# overdue on each connection at once, so one such recall each is allowed.
expect_steady()
{
	local recalls overdue

	recalls=$(counter "$1" recalls)
	overdue=$(counter "$1" overdue)
	expect_at_most "the number of recalls for overdue acknowledgments" "$overdue" "$2"
	expect_at_most "the number of other recalls" $((recalls - overdue)) "${3-$2}"
}

# wait_for_jobs PID...: all must succeed.
wait_for_jobs()
{
	local pid

	for pid; do
		wait "$pid"
	done
}

# What explains a failure: the server's last words, and the reasons for recalls.
case_explain()
{
	local namespace

	[ ! -s "$tmp/server.log" ] || tail -n 20 "$tmp/server.log"
	for namespace in ${client-} ${server-}; do
		echo "splitstack stat, in ${namespace%-*}:"
		inside "$namespace" "$splitstack" stat | awk '$2 != 0 && NF'
	done
}

case_cleanup()
{
	local status=$? running

	trap - ERR
	set +e
	[ $status -eq 0 ] || case_explain
	# A case may name a function that undoes what would outlive its jobs and namespaces.
	${case_undo-}
	# Disowned, the jobs die without a notice from the shell.
	running=$(jobs -pr)
	disown -a
	xargs -r kill -KILL <<<"$running" 2>/dev/null
	netns_destroy
	[ -z "${is_trusting-}" ] || trust_established 0
}

# case_run FUNCTION ARGUMENT...: any command that fails ends the case.
case_run()
(
	set -eEo pipefail
	trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $? from: $BASH_COMMAND" >&2' ERR
	trap case_cleanup EXIT
	"$@"
)

# run_cases CASE...: run and report each case, then exit.
#
# A case is the name of a function, with any arguments in the same word. It gets
# a subshell and an empty directory, $tmp. Its output becomes TAP comments.
# If $SPLITSTACK_CASES is set, only the cases that match that expression run.
# A plain "make check" leaves out those that follow the word --long.
run_cases()
{
	local name words status output chosen long=/^--long$/

	[ -z "${SPLITSTACK_TEST_QUICK-}" ] || long+=',$'
	mapfile -t chosen < <(printf '%s\n' "$@" | sed "${long}d" | grep -E -- "${SPLITSTACK_CASES-}")
	[ ${#chosen[@]} -gt 0 ] || fail "Bail out! No case matches SPLITSTACK_CASES."
	set -- "${chosen[@]}"

	# "set -e" is ignored inside a condition, so a case cannot be run in one.
	set +e
	output=$(mktemp)
	ktap_print_header
	ktap_set_plan $#
	for name; do
		read -ra words <<<"$name"
		tmp=$(mktemp -d)
		case_run "${words[@]}" >"$output" 2>&1
		status=$?
		awk '{ print "# " $0 }' "$output"
		if [ $status -eq 0 ]; then
			ktap_test_pass "$name"
		else
			ktap_test_fail "$name"
		fi
		rm -rf "$tmp"
	done
	rm "$output"
	ktap_finished
}
