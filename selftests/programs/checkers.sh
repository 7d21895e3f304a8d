#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# With the module loaded, valgrind and the sanitizers pass a clean program and fail a faulty one.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

suspect=$build/selftests/fixtures/suspect
guilty=9
export ASAN_OPTIONS=exitcode=$guilty:symbolize=0 TSAN_OPTIONS=exitcode=$guilty:symbolize=0

# judge TOOL clean|overflow|race: sets $status, and leaves the report in $tmp/report.
judge()
{
	local preload='' command

	case $1 in
	none) command=("$suspect-plain") ;;
	valgrind) command=(valgrind -q --error-exitcode="$guilty" "$suspect-plain") ;;
	asan) command=("$suspect-address") ;;
	asan_first) command=("$suspect-address") preload=libasan.so.8 ;;
	tsan) command=("$suspect-thread") ;;
	tsan_first) command=("$suspect-thread") preload=libtsan.so.2 ;;
	esac
	status=0
	${client:+inside "$client"} env LD_PRELOAD="$preload $build/libsplitstack.so" \
		"${command[@]}" "$2" 2>"$tmp/report" || status=$?
}

# passes TOOL carried|left
passes()
{
	client=client-$BASHPID
	ip netns add "$client"
	ip -n "$client" link set lo up
	judge "$1" clean
	expect_equal "the report" "$(<"$tmp/report")" ""
	expect_equal "the status" $status 0
	if [ "$2" = carried ]; then
		# 200 trips of 16 bytes each way, counted at both ends.
		expect_carried_in "$client" 50 $((200 * 16 * 4))
	else
		expect_equal "the number of bytes carried" "$(carried "$client")" 0
	fi
}

# finds TOOL FAULT WORD
finds()
{
	judge "$1" "$2"
	grep -q "$3" "$tmp/report" || fail "no $3 in the report: $(<"$tmp/report")"
	expect_equal "the status" $status $guilty
}

run_cases "passes none carried" "passes "{asan,tsan,valgrind}" left" \
	"finds asan overflow heap-buffer-overflow" "finds tsan race data.race" \
	"finds valgrind overflow read(buf).points.to.unaddressable" \
	--long \
	"passes asan_first carried" "passes tsan_first left" \
	"finds asan_first overflow heap-buffer-overflow"
