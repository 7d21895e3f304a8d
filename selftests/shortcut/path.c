// SPDX-License-Identifier: GPL-2.0
/* Which connections get a shortcut, and that it ends when anything on the path could mind. */
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <net/if.h>
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/knob.h"
#include "selftests/support/local.h"
#include "selftests/support/loop.h"
#include "selftests/support/policy_cgroup.h"
#include "selftests/support/repair.h"
#include "tools/bench/host/listeners.h"

#define SECONDS		300
/* The shell's own commands must not let a session go idle. */
#define STAY_AWAKE	"echo 600000 >" KNOB_PARAMETER("idle_ms")
#define RESTORE		"cd " KNOB_PARAMETER("") "\n" \
			"echo 5000 >idle_ms; echo 256 >shortcut_paths"

static void restore_parameters(void)
{
	knobs_restore();
	if (system(RESTORE))
		errx(1, "cannot restore the module's parameters");
}

static void expect_packets(struct __test_metadata *_metadata, struct local *l)
{
	uint64_t before = local_carried(l, 0);

	local_converse(l);
	local_converse(l);
	EXPECT_EQ(before, local_carried(l, 0));
}

FIXTURE(layout) {
	struct local l;
};

FIXTURE_VARIANT(layout) {
	enum topology layout;
	int family;
};

FIXTURE_VARIANT_ADD(layout, loopback4) { BY_LOOPBACK, AF_INET };
FIXTURE_VARIANT_ADD(layout, loopback6) { BY_LOOPBACK, AF_INET6 };
FIXTURE_VARIANT_ADD(layout, veth4) { BY_VETH, AF_INET };
FIXTURE_VARIANT_ADD(layout, veth6) { BY_VETH, AF_INET6 };
FIXTURE_VARIANT_ADD(layout, bridge4) { BY_BRIDGE, AF_INET };
FIXTURE_VARIANT_ADD(layout, bridge6) { BY_BRIDGE, AF_INET6 };
FIXTURE_VARIANT_ADD(layout, own_bridge) { BY_OWN_BRIDGE, AF_INET };
FIXTURE_VARIANT_ADD(layout, router) { BY_ROUTER, AF_INET };

FIXTURE_SETUP(layout)
{
	local_create(&self->l, variant->layout, variant->family);
}

FIXTURE_TEARDOWN(layout)
{
}

/* True if the shortcut lasted, which a late change of a new network's routes may prevent. */
static bool talk_quietly(struct __test_metadata *_metadata, struct local *l, bool probed)
{
	uint64_t recalls = socket_info(l->fd[0]).recalls, carried = local_carried(l, 0);
	struct splitstack_stats before = observe_stats(&l->net, 0), after;
	const int trips = 1000;
	bool called;

	syscalls_watch();
	for (int turn = 0; turn < 2 * trips; turn++) {
		local_say(l, turn % 2, 100);
		local_hear(l, !(turn % 2), 100);
	}
	called = syscalls_seen();
	after = observe_stats(&l->net, 0);
	if (!local_is_paired(l->fd[0]) || socket_info(l->fd[0]).recalls != recalls)
		return false;
	EXPECT_FALSE(called);
	EXPECT_EQ(2U * trips * 100, local_carried(l, 0) - carried);
	EXPECT_LE(after.tx_packets - before.tx_packets, probed ? trips / 10U : 0);
	EXPECT_EQ(listing_choose(l->fd[1]).cookie, listing_find(l->fd[0]).peer);
	return true;
}

TEST_F_TIMEOUT(layout, talks_with_no_call_and_resumes_as_tcp, SECONDS)
{
	struct local *l = &self->l;
	char data[300];

	do {
		local_reach(l, SPLITSTACK_PAIRING_PAIRED);
		local_converse(l);
	} while (!talk_quietly(_metadata, l, variant->layout >= BY_BRIDGE));

	local_say(l, 0, sizeof(data));
	local_say(l, 1, 5000);
	ASSERT_EQ((long)sizeof(data), syscall(SYS_read, l->fd[1], data, sizeof(data)));
	ASSERT_TRUE(checked_match(data, sizeof(data), l->received[1]));
	l->received[1] += sizeof(data);
	EXPECT_FALSE(socket_info(l->fd[0]).migrated);
	EXPECT_EQ((uint32_t)SPLITSTACK_REASON_SHORTCUT, socket_info(l->fd[0]).reason);
	local_say(l, 1, 700);
	local_hear(l, 0, 5700);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
}

enum place { AT_END_0, AT_END_1, AT_HUB };
enum watcher {
	NO_WATCHER, PACKET_SOCKET, PORT_TAP, PORT_IP_SOCKET, RAW_SOCKET, INGRESS_PROGRAM,
	EGRESS_PROGRAM, XDP,
};

FIXTURE(change) {
	struct local l;
	struct test_cgroup cgroup;
};

/* Something that comes in mid-stream, by a command or as a descriptor. */
FIXTURE_VARIANT(change) {
	enum topology layout;
	enum place place;
	enum splitstack_pairing pairing;
	const char *raise;
	const char *lift;
	bool blocks;		/* it stops packets to end 1 */
	enum watcher watcher;
};

#define CHAIN(family, hook, rule) \
	.raise = "nft 'table " family " t { chain c { type filter hook " hook "; " rule " }; }'", \
	.lift = "nft flush ruleset"

FIXTURE_VARIANT_ADD(change, drop_on_loopback) {
	BY_LOOPBACK, AT_END_0, SPLITSTACK_PAIRING_NETFILTER,
	CHAIN("inet", "input priority 0", "drop;"), .blocks = true,
};

FIXTURE_VARIANT_ADD(change, output_chain) {
	BY_VETH, AT_END_1, SPLITSTACK_PAIRING_NETFILTER, CHAIN("inet", "output priority 0", ""),
};

FIXTURE_VARIANT_ADD(change, drop_in_the_router) {
	BY_ROUTER, AT_HUB, SPLITSTACK_PAIRING_NETFILTER,
	CHAIN("ip", "forward priority 0", "drop;"), .blocks = true,
};

FIXTURE_VARIANT_ADD(change, conntrack_in_the_hub) {
	BY_BRIDGE, AT_HUB, SPLITSTACK_PAIRING_NETFILTER,
	CHAIN("ip", "forward priority 0", "ct state established accept;"),
};

FIXTURE_VARIANT_ADD(change, chain_on_a_port) {
	BY_BRIDGE, AT_HUB, SPLITSTACK_PAIRING_DEVICE,
	CHAIN("netdev", "ingress device port1 priority 0", ""),
};

FIXTURE_VARIANT_ADD(change, qdisc_on_loopback) {
	BY_LOOPBACK, AT_END_0, SPLITSTACK_PAIRING_DEVICE,
	.raise = "tc qdisc add dev lo root netem", .lift = "tc qdisc del dev lo root",
};

FIXTURE_VARIANT_ADD(change, qdisc_on_a_port) {
	BY_BRIDGE, AT_HUB, SPLITSTACK_PAIRING_DEVICE,
	.raise = "tc qdisc add dev port1 root netem loss 100%",
	.lift = "tc qdisc del dev port1 root", .blocks = true,
};

FIXTURE_VARIANT_ADD(change, tc_filter) {
	BY_VETH, AT_END_1, SPLITSTACK_PAIRING_DEVICE,
	.raise = "tc qdisc add dev veth1 clsact\n"
		 "tc filter add dev veth1 ingress matchall action ok",
	.lift = "tc qdisc del dev veth1 clsact",
};

FIXTURE_VARIANT_ADD(change, ipsec_policy) {
	BY_VETH, AT_END_0, SPLITSTACK_PAIRING_IPSEC,
	.raise = "ip xfrm policy add src 10.9.9.9 dst 10.0.0.1 dir in action block",
	.lift = "ip xfrm policy flush",
};

FIXTURE_VARIANT_ADD(change, routing_rule) {
	BY_ROUTER, AT_HUB, SPLITSTACK_PAIRING_CHANGE, .raise = "ip rule add to 10.0.0.2 blackhole",
	.lift = "ip rule del to 10.0.0.2 blackhole", .blocks = true,
};

FIXTURE_VARIANT_ADD(change, port_leaves_the_bridge) {
	BY_BRIDGE, AT_HUB, SPLITSTACK_PAIRING_CHANGE, .raise = "ip link set port1 nomaster",
	.lift = "ip link set port1 master br0", .blocks = true,
};

FIXTURE_VARIANT_ADD(change, packet_socket) {
	BY_BRIDGE, AT_HUB, SPLITSTACK_PAIRING_READER, .watcher = PACKET_SOCKET,
};

FIXTURE_VARIANT_ADD(change, tap_on_a_port) {
	BY_BRIDGE, AT_HUB, SPLITSTACK_PAIRING_READER, .watcher = PORT_TAP,
};

FIXTURE_VARIANT_ADD(change, ip_socket_on_a_port) {
	BY_ROUTER, AT_HUB, SPLITSTACK_PAIRING_READER, .watcher = PORT_IP_SOCKET,
};

FIXTURE_VARIANT_ADD(change, raw_socket) {
	BY_LOOPBACK, AT_END_0, SPLITSTACK_PAIRING_READER, .watcher = RAW_SOCKET,
};

FIXTURE_VARIANT_ADD(change, cgroup_ingress) {
	BY_LOOPBACK, AT_END_0, SPLITSTACK_PAIRING_CGROUP, .watcher = INGRESS_PROGRAM,
};

FIXTURE_VARIANT_ADD(change, cgroup_egress) {
	BY_VETH, AT_END_0, SPLITSTACK_PAIRING_CGROUP, .watcher = EGRESS_PROGRAM,
};

FIXTURE_VARIANT_ADD(change, xdp) { BY_VETH, AT_END_0, SPLITSTACK_PAIRING_DEVICE, .watcher = XDP };

FIXTURE_SETUP(change)
{
	ASSERT_EQ(0, system(STAY_AWAKE));
	/* Loading it is a change too, which would end the shortcut before any rule did. */
	ASSERT_EQ(0, system("modprobe nf_tables"));
	test_cgroup_enter(&self->cgroup);
	local_create(&self->l, variant->layout, AF_INET);
}

FIXTURE_TEARDOWN(change)
{
	restore_parameters();
	test_cgroup_leave(&self->cgroup);
}

/* Something that watches for as long as the descriptor is open. */
static int open_watcher(const struct test_cgroup *cgroup, enum watcher watcher)
{
	const struct bpf_insn allow[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = watcher == XDP ? XDP_PASS : 1 },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	if (watcher == PACKET_SOCKET)
		return socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_ALL));
	if (watcher == PORT_TAP || watcher == PORT_IP_SOCKET)
		return listener_open("port1", watcher == PORT_TAP ? ETH_P_ALL : ETH_P_IP, NULL);
	if (watcher == RAW_SOCKET)
		return socket(AF_INET, SOCK_RAW, IPPROTO_TCP);
	if (watcher == XDP)
		return test_program_attach(if_nametoindex("veth0"), BPF_PROG_TYPE_XDP, BPF_XDP,
					   allow, ARRAY_SIZE(allow));
	return test_cgroup_attach(cgroup, BPF_PROG_TYPE_CGROUP_SKB,
				  watcher == EGRESS_PROGRAM ? BPF_CGROUP_INET_EGRESS :
							      BPF_CGROUP_INET_INGRESS,
				  allow, ARRAY_SIZE(allow));
}

TEST_F_TIMEOUT(change, ends_it_until_it_is_lifted, SECONDS)
{
	struct local *l = &self->l;
	const struct network *net = variant->place == AT_HUB ? &l->hub : &l->net;
	int end = variant->place == AT_END_1, watcher = -1;

	network_enter(net, end);
	if (variant->raise) {
		network_run(net, end, variant->raise);
	} else {
		watcher = open_watcher(&self->cgroup, variant->watcher);
		ASSERT_LE(0, watcher);
		ASSERT_TRUE(EVENTUALLY(!local_is_paired(l->fd[0]) && !local_is_paired(l->fd[1])));
	}
	ASSERT_FALSE(local_is_paired(l->fd[0]));
	ASSERT_FALSE(local_is_paired(l->fd[1]));
	EXPECT_TRUE(EVENTUALLY(listing_find(l->fd[0]).pairing == variant->pairing))
		TH_LOG("the pairings are %u and %u", listing_find(l->fd[0]).pairing,
		       listing_find(l->fd[1]).pairing);

	if (variant->blocks) {
		local_say(l, 0, 1);
		local_say(l, 1, 1);
		EXPECT_EQ(0, observe_events(l->fd[1], POLLIN, 100));
	} else {
		/* A raw socket keeps the sessions in the kernel, and XDP strips their tags. */
		if (variant->watcher != RAW_SOCKET && variant->watcher != XDP)
			local_reach(l, variant->pairing);
		expect_packets(_metadata, l);
	}
	if (variant->lift)
		network_run(net, end, variant->lift);
	close(watcher);
	for (int i = 0; i < 2 && variant->blocks; i++)
		local_hear(l, i, 1);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
}

FIXTURE(host) {
	struct local l;
};

FIXTURE_SETUP(host)
{
	ASSERT_EQ(0, system(STAY_AWAKE));
}

FIXTURE_TEARDOWN(host)
{
	restore_parameters();
}

/* Talks for as long as the shortcut lasts. */
static bool shortcut_has_ended(struct local *l)
{
	local_say(l, 0, 1);
	if (!local_is_paired(l->fd[1]))
		return true;
	local_hear(l, 1, observe_queue(l->fd[1], SIOCINQ));
	return false;
}

TEST_F_TIMEOUT(host, packet_sockets_that_cannot_see_it_change_nothing, SECONDS)
{
	struct local *l = &self->l;

	local_build(l, BY_LOOPBACK);
	network_run(&l->net, 0, "ip link add other up type veth peer name far");
	listener_open_dhcp("other");
	listener_open("other", ETH_P_IP, NULL);
	listener_open_lldp("lo");
	listener_open("lo", ETH_P_IPV6, NULL);
	ASSERT_LE(0, socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_ARP)));
	local_connect(l, AF_INET);
	do {
		local_reach(l, SPLITSTACK_PAIRING_PAIRED);
		local_converse(l);
	} while (!talk_quietly(_metadata, l, false));
}

/* Nothing but a packet shows that. */
TEST_F_TIMEOUT(host, probes_find_an_isolated_port, SECONDS)
{
	struct local *l = &self->l;

	local_create(l, BY_BRIDGE, AF_INET);
	network_run(&l->hub, 0, "for i in 0 1; do bridge link set dev port$i isolated on; done");
	ASSERT_TRUE(EVENTUALLY(shortcut_has_ended(l)));
	network_run(&l->hub, 0, "bridge link set dev port0 isolated off");
	local_hear(l, 1, l->sent[0] - l->received[1]);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
}

#define NAT_RULES \
	"nft 'table ip t {\n" \
	"chain a { type nat hook prerouting priority -100;\n" \
	"ip daddr 10.0.0.7 dnat to 10.0.0.2; };\n" \
	"chain b { type nat hook postrouting priority 100; masquerade; };\n" \
	"chain c { type filter hook forward priority 0; ct state invalid drop; }; }'"

/* The client calls 10.0.0.7, and the server sees 10.0.0.99. */
static void connect_through_nat(struct local *l)
{
	int listener = network_socket(&l->net, 1, AF_INET, SOCK_STREAM);
	struct sockaddr_in address;
	socklen_t len = sizeof(address);

	l->fd[0] = network_socket(&l->net, 0, AF_INET, SOCK_STREAM);
	if (listen(listener, 1) || getsockname(listener, &address, &len))
		err(1, "listen");
	address.sin_addr.s_addr = inet_addr("10.0.0.7");
	if (connect(l->fd[0], &address, len))
		err(1, "connect");
	l->fd[1] = accept(listener, &address, &len);
	if (l->fd[1] < 0 || address.sin_addr.s_addr != inet_addr("10.0.0.99"))
		errx(1, "the connection was not translated");
	local_adopt(l);
}

static void expect_switch_to_allow_nat(struct __test_metadata *_metadata, struct local *l,
				       const char *parameter)
{
	local_build(l, BY_ROUTER);
	network_run(&l->hub, 0, NAT_RULES);
	connect_through_nat(l);
	local_reach(l, SPLITSTACK_PAIRING_NETFILTER);
	knob_set(parameter, "1");

	/* Far more than any window passes unseen, and some is left for packets to carry. */
	for (int round = 0; round < 3; round++) {
		local_reach(l, SPLITSTACK_PAIRING_PAIRED);
		for (int turn = 0; turn < 600; turn++) {
			local_say(l, turn % 2, 30000);
			local_hear(l, !(turn % 2), 30000);
		}
		local_say(l, 0, 20000);
		ASSERT_EQ(0, splitstack_return(l->fd[round % 2]));
		local_say(l, 0, 20000);
		local_hear(l, 1, 40000);
	}
	EXPECT_LT(18000000U, local_carried(l, 0));

	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
	network_run(&l->hub, 0, "nft insert rule ip t c drop");
	ASSERT_FALSE(local_is_paired(l->fd[0]));
	local_say(l, 0, 1);
	EXPECT_EQ(0, observe_events(l->fd[1], POLLIN, 100));
	network_run(&l->hub, 0, "nft flush chain ip t c");
	local_hear(l, 1, 1);

	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
	knob_set(parameter, "0");
	local_reach(l, SPLITSTACK_PAIRING_NETFILTER);
	expect_packets(_metadata, l);
}

TEST_F_TIMEOUT(host, shortcut_conntrack_allows_nat_and_a_recall_passes_conntrack, SECONDS)
{
	expect_switch_to_allow_nat(_metadata, &self->l, KNOB_PARAMETER("shortcut_conntrack"));
}

TEST_F_TIMEOUT(host, trust_established_does_too, SECONDS)
{
	expect_switch_to_allow_nat(_metadata, &self->l, KNOB_PARAMETER("trust_established"));
}

/* The rules would take the connection up again, so probes alone would not end it. */
TEST_F_TIMEOUT(host, a_deleted_entry_ends_a_trusted_one, SECONDS)
{
	struct local *l = &self->l;
	uint64_t recalls;

	knob_set(KNOB_PARAMETER("trust_established"), "1");
	local_build(l, BY_LOOPBACK);
	network_run(&l->net, 0, "nft 'table inet t { chain c { type filter hook input priority 0;"
		    "ct state invalid drop; }; }'");
	local_connect(l, AF_INET);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
	recalls = socket_info(l->fd[0]).recalls;
	network_run(&l->net, 0, "conntrack -F 2>/dev/null");
	ASSERT_TRUE(EVENTUALLY(socket_info(l->fd[0]).recalls > recalls));
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
}

/* Both connections have the same addresses, ports and sequence numbers. */
static void connect_twin(struct local *l)
{
	local_build(l, BY_LOOPBACK);
	for (int end = 0; end < 2; end++) {
		struct sockaddr_in address = {
			.sin_family = AF_INET,
			.sin_port = htons(7000 + end),
			.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
		};

		l->fd[end] = socket(AF_INET, SOCK_STREAM, 0);
		if (bind(l->fd[end], &address, sizeof(address)))
			err(1, "bind");
	}
	repair_connect(l->fd, 1000);
	local_adopt(l);
}

TEST_F_TIMEOUT(host, twins_in_unrelated_namespaces_never_pair, SECONDS)
{
	struct local twins[2];

	/* The ends that allow it look just like a pair. */
	for (int i = 0; i < 2; i++) {
		connect_twin(&twins[i]);
		ASSERT_EQ(0, splitstack_set(twins[i].fd[!i], SPLITSTACK_OPTION_SHORTCUT, 0));
	}
	for (int turn = 0; turn < 10; turn++)
		local_converse(&twins[turn % 2]);
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ((uint32_t)SPLITSTACK_PAIRING_PEER, listing_find(twins[i].fd[i]).pairing);
		EXPECT_EQ((uint32_t)SPLITSTACK_PAIRING_SETTING,
			  listing_find(twins[i].fd[!i]).pairing);
		EXPECT_EQ(0U, local_carried(&twins[i], i));
	}

	for (int i = 0; i < 2; i++)
		local_allow(twins[i].fd[!i]);
	for (int i = 0; i < 2; i++)
		local_reach(&twins[i], SPLITSTACK_PAIRING_PAIRED);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(listing_choose(twins[i].fd[1]).cookie, listing_find(twins[i].fd[0]).peer);
}

TEST_F_TIMEOUT(host, a_stacked_device_is_no_path, SECONDS)
{
	struct local *l = &self->l;

	local_build(l, BY_VETH);
	network_run(&l->net, 0, "ip link add link veth0 name upper type macvlan");
	local_connect(l, AF_INET);
	local_reach(l, SPLITSTACK_PAIRING_PATH);
	expect_packets(_metadata, l);
}

TEST_F_TIMEOUT(host, a_bridge_with_vlans_is_no_path, SECONDS)
{
	struct local *l = &self->l;

	local_build(l, BY_BRIDGE);
	network_run(&l->hub, 0, "ip link set br0 type bridge vlan_filtering 1");
	local_connect(l, AF_INET);
	local_reach(l, SPLITSTACK_PAIRING_PATH);
}

/* A hop limit that could change under a tag would hide a router. */
TEST_F_TIMEOUT(host, a_new_hop_limit_needs_a_new_proof, SECONDS)
{
	struct local *l = &self->l;

	local_create(l, BY_ROUTER, AF_INET);
	ASSERT_EQ(0, setsockopt(l->fd[0], IPPROTO_IP, IP_TTL, &(int){ 9 }, sizeof(int)));
	EXPECT_FALSE(local_is_paired(l->fd[1]));
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
}

TEST_F_TIMEOUT(host, past_the_limit_on_paths_there_is_none, SECONDS)
{
	struct local *l = &self->l;

	ASSERT_EQ(0, system("echo 0 >" KNOB_PARAMETER("shortcut_paths")));
	local_build(l, BY_LOOPBACK);
	local_connect(l, AF_INET);
	local_reach(l, SPLITSTACK_PAIRING_LIMIT);
	expect_packets(_metadata, l);
}

TEST_F_TIMEOUT(host, it_lasts_while_it_is_used_and_no_longer, SECONDS)
{
	struct local *l = &self->l;
	time_t start = time(NULL);

	ASSERT_EQ(0, system("echo 1000 >" KNOB_PARAMETER("idle_ms")));
	local_create(l, BY_LOOPBACK, AF_INET);
	while (time(NULL) - start < 4)
		local_converse(l);
	EXPECT_EQ(0U, observe_stats(&l->net, 0).recalled[SPLITSTACK_REASON_IDLE]);
	ASSERT_TRUE(EVENTUALLY(!observe_stats(&l->net, 0).sessions));
	EXPECT_LT(0U, observe_stats(&l->net, 0).recalled[SPLITSTACK_REASON_IDLE]);
}

TEST_HARNESS_MAIN
