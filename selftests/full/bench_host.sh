#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "splitstack bench" measures with the rules and sockets of its host, which is $server, and names
# those that it leaves out.
# vm/run: --icount

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

short=(--instructions --protocol tcp --sizes 100 --count 400)

host_state()
{
	inside "$server" sh -c 'nft --stateless list ruleset; ip link; tc qdisc; cat /proc/net/packet'
}

# bench OPTION...: leaves $tmp/json, and the host as it was.
bench()
{
	local before

	before=$(host_state 2>&1)
	inside "$server" "$splitstack" bench --json "${short[@]}" "$@" >"$tmp/json" 2>"$tmp/errors" ||
		fail "$(<"$tmp/errors")"
	expect_equal "the host" "$(host_state 2>&1)" "$before"
	jq -c '{ copied, left_out }, (.results[] | [.kernel.median_ns, .library.median_ns, .ratio])' \
		"$tmp/json"
	expect_json 'all(.results[]; .carried > 0.99)'
}

expect_json()
{
	jq -e "$@" "$tmp/json" >/dev/null || fail "not so: ${*: -1}"
}

# expect_parts copied|left_out NAME...: in any order.
expect_parts()
{
	expect_equal "what is $1" "$(jq -r ".$1[].name" "$tmp/json" | sort)" \
		"$(printf '%s\n' "${@:2}" | sort)"
}

# cost STACK
cost()
{
	jq ".results[0].$1.median_ns" "$tmp/json"
}

# real_cost [LAUNCHER...]: of a request between $client and $server themselves.
real_cost()
{
	SPLITSTACK_SHORTCUT=0 inside "$server" "$@" "$build/bench-requests" --address "$server_ip4" \
		--client "/run/netns/$client" --port 7000 --rounds 1000 --warm-up 300 --tasks |
		cut -d ' ' -f 1
}

# expect_near WHAT ACTUAL EXPECTED: the two loads make different calls.
expect_near()
{
	echo "$1: $2, beside $3"
	((100 * $2 > 90 * $3 && 100 * $2 < 110 * $3)) || fail "that is not within 10%"
}

# The firewall opens only port 7000, which is not the benchmark's.
costs_what_the_host_does()
{
	local kernel library real_kernel real_library parts=("the nftables table inet host"
		"a packet socket for all protocols on veth0"
		"a packet socket for protocol 0x88cc on veth0" "the qdisc fq_codel of veth0")

	netns_create
	real_kernel=$(real_cost)
	real_library=$(real_cost "$splitstack" run --)
	netns_furnish "$client" ordinary 7000
	netns_furnish "$server" ordinary 7000
	real_kernel=$(($(real_cost) - real_kernel))
	real_library=$(($(real_cost "$splitstack" run --) - real_library))

	bench --bare
	expect_parts copied
	expect_parts left_out "${parts[@]}" "a detour from the direct path"
	kernel=$(cost kernel) library=$(cost library)
	bench
	expect_parts copied "${parts[@]}"
	expect_parts left_out
	expect_near "what the host adds to the kernel" $(($(cost kernel) - kernel)) $real_kernel
	expect_near "what it adds to the library" $(($(cost library) - library)) $real_library

	expect_run 0 inside "$server" "$splitstack" bench "${short[@]}" --loopback
	expect_said "copied: +the nftables table inet host" \
		"left out: a packet socket for all protocols on veth0 \(the link stands for lo\)"
}

# These name devices, and stop all else in each way that nftables has.
copies_a_strict_firewall()
{
	local bare

	netns_create
	bench "$@"
	expect_parts copied
	bare=$(cost kernel)
	ip -n "$server" link add lan0 type veth peer name lan1
	inside "$server" nft --file - <<-EOF
		table inet strict {
			chain from_outside {
				$(printf 'udp dport %d drop\n' {1..100})
				log prefix "drop; \`reject' it" level debug limit rate 1/hour
				meta l4proto udp queue num 1
				reject with icmpx admin-prohibited comment "all else"
			}
			chain input {
				type filter hook input priority filter; policy drop;
				iif lan0 accept
				ct state vmap { invalid : drop }
				iifname "veth*" jump from_outside
			}
			chain output {
				type filter hook output priority filter; policy drop;
			}
		}
		table netdev early {
			chain ingress {
				type filter hook ingress device veth0 priority 0; policy drop;
			}
		}
	EOF
	bench "$@" --stacks library
	expect_parts copied "the nftables table inet strict" "the nftables table netdev early"
	expect_parts left_out
	# Only a device with the host's name reaches the hundred rules, twice in a round trip.
	expect_at_least "what the rules add" $(($(cost kernel) - bare)) 20000
}

# copies_iptables nft|legacy
copies_iptables()
{
	local bare

	netns_create
	bench
	bare=$(cost library)
	inside "$server" "iptables-$1-restore" <<-EOF
		*filter
		:INPUT DROP
		-A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
		-A INPUT -p tcp --dport 22 -m recent --set -m comment --comment "do not DROP"
		-A INPUT -p tcp -j REJECT --reject-with tcp-reset
		COMMIT
	EOF
	bench
	expect_parts copied "the rules of iptables-$1"
	expect_parts left_out
	expect_at_least "what the rules add" $(($(cost library) - bare)) 5000
}

# The kernel can take a second to notice.
lacks_carrier()
{
	[[ $(ip -n "$server" link show "$1") == *NO-CARRIER* ]]
}

names_what_it_cannot_copy()
{
	netns_create
	ip -n "$server" link add lan0 up type veth peer name lan1
	wait_for 10 lacks_carrier lan0
	inside "$server" "$build/bench-listeners" lan0
	tc -n "$server" qdisc add dev veth0 clsact
	tc -n "$server" qdisc add dev veth0 root tbf rate 1gbit burst 1mb latency 1ms
	ip -n "$server" xfrm policy add dst 198.51.100.0/24 dir out tmpl proto esp mode transport
	bench
	expect_parts copied
	expect_parts left_out "a packet socket for all protocols on lan0" \
		"a packet socket for protocol 0x88cc on lan0" "the tc filters of veth0" \
		"the qdisc tbf of veth0" "a detour from the direct path"
	expect_json '.left_out[-1].cause | test("IPsec")'
}

run_cases costs_what_the_host_does copies_a_strict_firewall "copies_a_strict_firewall --ipv6" \
	"copies_iptables nft" "copies_iptables legacy" names_what_it_cannot_copy
