# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What a shell test sources. Documentation/testing.rst has an example.

# shellcheck source=scripts/netns.sh
. "$(dirname "${BASH_SOURCE[0]}")/../scripts/netns.sh"

kselftest=${XDG_CACHE_HOME:-$HOME/.cache}/splitstack/linux-source-6.12/tools/testing/selftests
# shellcheck source=/dev/null
. "${SPLITSTACK_KSELFTEST:-$kselftest}/kselftest/ktap_helpers.sh" || {
	echo "Bail out! The TAP helpers are missing; scripts/fetch-source gets them."
	exit 1
}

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

case_cleanup()
{
	trap - ERR
	set +e
	# Disowned, the jobs die without a notice from the shell.
	local running
	running=$(jobs -pr)
	disown -a
	xargs -r kill -KILL <<<"$running" 2>/dev/null
	netns_destroy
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
run_cases()
{
	local name words status output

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
