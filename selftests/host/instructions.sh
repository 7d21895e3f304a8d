#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# No path may take over 5% more instructions than its baseline records. Each
# count is divided by that of kernel sockets in the same boot, so that an update of the
# guest's kernel leaves the baseline good. A busy host does not change the counts.
# The compiler, glibc and QEMU do, so each release of Debian has its own baseline.
#
# With --record, rewrite the baseline instead.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

baseline=$checkout/selftests/host/instructions-debian$(cut -d . -f 1 /etc/debian_version).baseline
recorded_kernels=(6.1 6.12)

# In the guest.
run_benchmarks()
{
	local bench=("$splitstack" bench --instructions --json)

	"${bench[@]}" --sizes 1 --count 1000 --stacks library,bystander
	"${bench[@]}" --sizes 1 --count 1000 --firewall
	"${bench[@]}" --test bulk
	"${bench[@]}" --sizes 1 --count 1000 --protocol tcp --stacks shortcut
	"${bench[@]}" --sizes 16384 --count 200 --protocol tcp --stacks copying,zero-copy
}

# measure KERNEL: print lines of the baseline. The caller's settings do not apply.
measure()
{
	local json log=$build/logs/instructions-$1.log

	mkdir -p "$build/logs"
	json=$(unset "${!SPLITSTACK_@}" && SPLITSTACK_BUILD=$build SPLITSTACK_KSELFTEST=$harness \
		"$checkout/selftests/vm/run" --kernel "$1" --icount -- "$0" --guest 2>"$log") ||
		fail "$(<"$log")"
	jq -r --arg kernel "$1" '
		.firewall as $firewall | .results[] |
		(.carried // .shortcut.carried // .["zero-copy"].carried) as $carried |
		if $carried < 0.99 then error("the library carried only \($carried)") else . end |
		("library", "bystander", "shortcut", "copying", "zero-copy") as $stack |
		select(has($stack)) |
		[.test, .protocol, $stack, if $firewall then "firewall" else empty end] as $name |
		"\($kernel) \($name | join("/")) \(.[$stack].median_ns / .kernel.median_ns)"' \
		<<<"$json" | awk '{ printf "%-5s %-32s %.3f\n", $1, $2, $3 }'
}

record()
{
	local kernel lines

	for kernel in "${recorded_kernels[@]}"; do
		lines+=$(measure "$kernel")$'\n'
	done
	cat >"$baseline" <<-EOF
		# SPDX-License-Identifier: GPL-2.0
		# Instructions, as a share of those of kernel sockets. To rewrite this file:
		#     make user modules && selftests/host/instructions.sh --record
		${lines%$'\n'}
	EOF
}

# no_slower KERNEL
no_slower()
{
	measure "$1" >"$tmp/measured"
	expect_equal "the list of paths" "$(awk '{ print $2 }' "$tmp/measured")" \
		"$(awk -v kernel="$1" '$1 == kernel "" { print $2 }' "$baseline")"
	awk '
		NR == FNR { recorded[$1, $2] = $3; next }
		{ change = $3 / recorded[$1, $2] - 1; printf "%s %+5.1f%%\n", $0, 100 * change }
		change > 0.05 { slower = 1 }
		END { exit slower }' "$baseline" "$tmp/measured" ||
		fail "that is over 5% more than in ${baseline#"$checkout"/}"
}

# beats_the_kernel KERNEL: for one that changes too much to have a baseline.
beats_the_kernel()
{
	measure "$1" | awk '{ print } /round-trip.*library/ && $3 >= 1 { slower = 1 }
		END { exit slower }'
}

harness=${SPLITSTACK_KSELFTEST:-$kselftest}
set -eo pipefail
case ${1-} in
--guest) run_benchmarks ;;
--record) record ;;
*)
	cases=()
	for kernel in ${RUNNER_KERNELS:-6.12}; do
		if [[ " ${recorded_kernels[*]} " == *" $kernel "* ]]; then
			cases+=("no_slower $kernel")
		else
			cases+=("beats_the_kernel $kernel")
		fi
	done
	run_cases "${cases[@]}"
	;;
esac
