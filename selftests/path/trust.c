// SPDX-License-Identifier: GPL-2.0
/*
 * What a stateful firewall at end 0 sees of TCP and UDP over both IP versions: every packet,
 * unless the administrator has set trust_established.
 */
#include <err.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>

#include "kselftest_harness.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/knob.h"
#include "selftests/support/listing.h"
#include "selftests/support/netfilter.h"
#include "selftests/support/observe.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* shortcut/path.c has the switch and shortcuts. */

#define FLOWS		4
#define MESSAGE		200
#define TRIPS		300
#define SEEN_TRIPS	20
#define BULK		(4 << 20)
#define LEASE_NS	100000000ULL
#define QUIET_MS	300
#define SECONDS		240
#define SWITCH		KNOB_PARAMETER("trust_established")

/* The end that sends. */
enum direction { OUT, IN };

/* End 1 may only answer. What conntrack finds wrong is counted. */
#define CHECKS	"policy drop; meta l4proto != { tcp, udp } accept;" \
		"ct state invalid counter name wrong drop; ct state new tcp flags != syn drop;"
#define FIREWALL \
	"nft 'table inet t { counter in {}; counter out {}; counter wrong {};\n" \
	"chain i { type filter hook input priority 0;" CHECKS \
	"ct state established counter name in accept; };\n" \
	"chain o { type filter hook output priority 0;" CHECKS "counter name out accept; }; }'"
#define QUEUE	"meta l4proto { tcp, udp } queue to 0; "

/* Declares "flow". */
#define for_each_flow(self) \
	for (struct flow *flow = (self)->flows, *stop = flow + FLOWS; flow < stop; flow++)

FIXTURE(firewall) {
	struct network net;
	struct flow flows[FLOWS];
};

static void round_trips(struct flow *flow, int count)
{
	for (int turn = 0; turn < 2 * count; turn++)
		flow_transfer(flow, turn % 2, MESSAGE);
}

static void open_flows(FIXTURE_DATA(firewall) * self)
{
	for (int i = 0; i < FLOWS; i++) {
		flow_open(&self->flows[i], &self->net, i & 1 ? AF_INET6 : AF_INET,
			  i & 2 ? SOCK_DGRAM : SOCK_STREAM);
		round_trips(&self->flows[i], 1);
	}
}

FIXTURE_SETUP(firewall)
{
	/* The shell's own commands must not let a session go idle. */
	knob_set(KNOB_PARAMETER("idle_ms"), "600000");
	knob_set(SWITCH, "1");
	network_create(&self->net, LINK_VETH);
	network_run(&self->net, 0, FIREWALL);
	open_flows(self);
}

FIXTURE_TEARDOWN_PARENT(firewall)
{
	knobs_restore();
}

/* The number that @command prints at end 0. */
static long ask(const struct network *net, const char *command)
{
	long value = -1;
	FILE *output;

	network_enter(net, 0);
	output = popen(command, "re");
	if (!output || fscanf(output, "%ld", &value) != 1 || pclose(output))
		errx(1, "no number from %s", command);
	return value;
}

#define COUNTED(net, name) \
	ask(net, "nft list counter inet t " name " | awk '$1 == \"packets\" { print $2 }'")

/* Talks until the rules are skipped, as the direct path inwards shows. */
static void gain_trust(struct flow *flow)
{
	uint64_t start = flow_clock_ns();

	do {
		flow_wait(start, "the rules to be skipped");
		flow_migrate(flow);
		round_trips(flow, 3);
	} while (listing_find(flow->fd[0]).rx_detour != SPLITSTACK_DETOUR_NONE ||
		 !socket_info(flow->fd[0]).migrated);
}

/* Expects the rules to count each message of @flow, which the library carries. */
static void expect_all_seen(struct __test_metadata *_metadata, const struct network *net,
			    struct flow *flow)
{
	long in = COUNTED(net, "in"), out = COUNTED(net, "out");
	uint64_t direct = observe_stats(net, 0).rx_direct;

	for (int turn = 0; turn < 2 * SEEN_TRIPS; turn++)
		flow_carry(flow, turn % 2, MESSAGE);
	EXPECT_LE(SEEN_TRIPS, COUNTED(net, "in") - in) TH_LOG("%s", flow_name(flow));
	EXPECT_LE(SEEN_TRIPS, COUNTED(net, "out") - out) TH_LOG("%s", flow_name(flow));
	EXPECT_EQ(direct, observe_stats(net, 0).rx_direct);
}

TEST_F_TIMEOUT(firewall, sees_all_by_default_and_once_the_switch_is_off, SECONDS)
{
	knobs_restore();
	EXPECT_EQ(1, ask(&self->net, "grep -c N " SWITCH));
	expect_all_seen(_metadata, &self->net, &self->flows[0]);
	knob_set(SWITCH, "1");
	for_each_flow(self)
		gain_trust(flow);
	knob_set(SWITCH, "0");
	for_each_flow(self)
		expect_all_seen(_metadata, &self->net, flow);
	EXPECT_EQ(0, COUNTED(&self->net, "wrong"));
}

/* Returns how many of its packets passed the rules beyond one a lease, or -1 after a recall. */
static long excess_seen(const struct network *net, struct flow *flow)
{
	long seen = -COUNTED(net, "in") - COUNTED(net, "out");
	struct splitstack_info before = socket_info(flow->fd[0]), after;
	uint64_t start = flow_clock_ns(), leases;

	round_trips(flow, TRIPS);
	leases = (flow_clock_ns() - start) / LEASE_NS + 2;
	after = socket_info(flow->fd[0]);
	seen += COUNTED(net, "in") + COUNTED(net, "out");
	if (after.recalls != before.recalls || after.rx_bytes - before.rx_bytes != TRIPS * MESSAGE)
		return -1;
	return seen > 2 * (long)leases ? seen - 2 * (long)leases : 0;
}

/* A segment that finds its socket locked takes IP too. */
TEST_F_TIMEOUT(firewall, sees_one_packet_a_lease, SECONDS)
{
	for_each_flow(self) {
		long excess;

		do {
			gain_trust(flow);
			excess = excess_seen(&self->net, flow);
		} while (excess < 0);
		EXPECT_GT(TRIPS / 10, excess) TH_LOG("%s", flow_name(flow));
	}
}

/* Far more than a window passes unseen. */
TEST_F_TIMEOUT(firewall, follows_the_stream_after_a_recall, SECONDS)
{
	for (struct flow *flow = self->flows; flow < self->flows + 2; flow++) {
		for (int end = 0; end < 2; end++) {
			gain_trust(flow);
			flow_transfer(flow, end, BULK);
			ASSERT_EQ(0, splitstack_return(flow->fd[0]));
			flow_transfer(flow, end, BULK / 10);
			flow_transfer(flow, !end, BULK / 10);
		}
		gain_trust(flow);
		flow_transfer(flow, OUT, BULK);
		ASSERT_EQ(0, shutdown(flow->fd[1], SHUT_WR));
		ASSERT_NE(0, observe_events(flow->fd[0], POLLRDHUP, FLOW_PATIENCE_MS));
	}
	EXPECT_EQ(0, COUNTED(&self->net, "wrong"));
}

/* The last segment that conntrack sees is data, whose acknowledgment it misses. */
TEST_F_TIMEOUT(firewall, keeps_a_quiet_entry_for_as_long_as_any, SECONDS)
{
	const char *timeout = "conntrack -L -p tcp -f ipv4 2>/dev/null | awk '{ print $3 }'";
	const long unacknowledged_s = 300;

	gain_trust(&self->flows[0]);
	EXPECT_LT(unacknowledged_s, ask(&self->net, timeout));
}

TEST_F_TIMEOUT(firewall, keeps_a_busy_entry_past_its_timeout, SECONDS)
{
	const char *identity = "conntrack -L -o id -p udp -f ipv4 2>/dev/null | sed 's/.*id=//'";
	struct flow *flow = &self->flows[2];
	uint64_t start;
	long entry;

	gain_trust(flow);
	entry = ask(&self->net, identity);
	network_run(&self->net, 0, "cd /proc/sys/net/netfilter\n"
		    "echo 5 | tee nf_conntrack_udp_timeout >nf_conntrack_udp_timeout_stream");
	for (start = flow_clock_ns(); flow_clock_ns() - start < 70 * LEASE_NS;)
		round_trips(flow, 1);
	EXPECT_EQ(entry, ask(&self->net, identity));
}

static void expect_blocked(struct __test_metadata *_metadata, struct flow *flow,
			   enum direction direction)
{
	flow->goal[direction] += MESSAGE;
	flow_send(flow, direction);
	EXPECT_EQ(0, observe_events(flow->fd[!direction], POLLIN, QUIET_MS))
		TH_LOG("%s got through", flow_name(flow));
	if (flow->type == SOCK_DGRAM) {
		flow->sent[direction] = flow->goal[direction];
		flow->received[direction] = flow->goal[direction];
	}
}

/* A command would take longer than a lease. */
TEST_F_TIMEOUT(firewall, has_a_change_of_rules_obeyed_at_once, SECONDS)
{
	int netlink;

	network_enter(&self->net, 0);
	netlink = netfilter_open();
	for_each_flow(self) {
		gain_trust(flow);
		netfilter_flush_table(netlink, "t");
		expect_blocked(_metadata, flow, flow->family == AF_INET ? IN : OUT);
		network_run(&self->net, 0, FIREWALL);
		flows_deliver(flow, 1);
	}
}

TEST_F_TIMEOUT(firewall, has_a_deleted_entry_obeyed_at_once, SECONDS)
{
	int netlink;

	network_enter(&self->net, 0);
	netlink = netfilter_open();
	for (int i = 0; i < FLOWS; i++) {
		gain_trust(&self->flows[i]);
		netfilter_flush_conntrack(netlink);
		expect_blocked(_metadata, &self->flows[i], IN);
		open_flows(self);
	}
}

/* Without them the packets would not be the same. */
TEST_F_TIMEOUT(firewall, sees_all_that_it_changes, SECONDS)
{
	static const char *const rules[FLOWS] = {
		"nft insert rule inet t o ip dscp set 8",
		"nft insert rule inet t o meta nfproto ipv6 meta mark set 7",
		"nft insert rule inet t i ip protocol udp meta mark set 7",
		"nft insert rule inet t o meta l4proto udp ip6 hoplimit set 9",
	};

	for (int i = 0; i < FLOWS; i++) {
		network_run(&self->net, 0, "nft flush ruleset\n" FIREWALL);
		open_flows(self);
		network_run(&self->net, 0, rules[i]);
		expect_all_seen(_metadata, &self->net, &self->flows[i]);
	}
}

TEST_F_TIMEOUT(firewall, sees_all_that_it_translates, SECONDS)
{
	network_run(&self->net, 0, "nft 'table inet n { chain c {"
		    "type nat hook postrouting priority 100; meta l4proto tcp masquerade to :7;"
		    "}; }'");
	open_flows(self);
	for (int i = 0; i < 2; i++)
		expect_all_seen(_metadata, &self->net, &self->flows[i]);
}

/* Conntrack does not know these streams, so a later rule leaves its template on their packets. */
TEST_F_TIMEOUT(firewall, sees_all_that_has_only_a_template, SECONDS)
{
	network_run(&self->net, 0, "echo 0 >/proc/sys/net/netfilter/nf_conntrack_tcp_loose\n"
		    "nft 'flush chain inet t i; flush chain inet t o;\n"
		    "add rule inet t i ct zone set 7 counter name in accept;\n"
		    "add rule inet t o ct zone set 7 counter name out accept'\n"
		    "conntrack -F 2>/dev/null");
	for (int i = 0; i < 2; i++)
		expect_all_seen(_metadata, &self->net, &self->flows[i]);
	EXPECT_EQ(0, ask(&self->net, "conntrack -L -p tcp 2>/dev/null | wc -l"));
}

TEST_F_TIMEOUT(firewall, sees_a_datagram_for_another_port, SECONDS)
{
	network_run(&self->net, 0, "nft insert rule inet t o udp dport 9 drop");
	for (struct flow *flow = self->flows + 2; flow < self->flows + FLOWS; flow++) {
		struct sockaddr_in6 peer;
		socklen_t len = sizeof(peer);

		ASSERT_EQ(0, getpeername(flow->fd[0], (struct sockaddr *)&peer, &len));
		peer.sin6_port = htons(9);
		gain_trust(flow);
		EXPECT_EQ(-1, sendto(flow->fd[0], "x", 1, 0, (struct sockaddr *)&peer, len));
		EXPECT_EQ(EPERM, errno);
	}
}

/* IP takes over a packet that an output rule sends elsewhere. */
TEST_F_TIMEOUT(firewall, sees_no_input_device_after_a_new_route, SECONDS)
{
	network_run(&self->net, 0, "ip route add default dev veth0 mtu 1400 table 7\n"
		    "ip rule add fwmark 7 table 7\n"
		    "nft 'table ip r { chain o { type route hook output priority -1;"
		    "meta mark set 7; };\n"
		    "chain p { type filter hook postrouting priority 0; iif veth0 drop; }; }'");
	expect_all_seen(_metadata, &self->net, &self->flows[2]);
}

static void *accept_all(void *arg)
{
	struct netfilter_queue *queue = arg;

	for (;;)
		netfilter_queue_accept(queue);
	return NULL;
}

/* Each packet waits for a program's verdict three times, and has to go on from there. */
TEST_F_TIMEOUT(firewall, queues_every_packet, SECONDS)
{
	static struct netfilter_queue queue;
	pthread_t thread;

	network_enter(&self->net, 0);
	netfilter_queue_open(&queue);
	ASSERT_EQ(0, pthread_create(&thread, NULL, accept_all, &queue));
	network_run(&self->net, 0, "nft 'table inet q {\n"
		    "chain o { type filter hook output priority -1; " QUEUE "};\n"
		    "chain p { type filter hook postrouting priority 0; " QUEUE "};\n"
		    "chain i { type filter hook input priority -1; " QUEUE "}; }'");
	for_each_flow(self) {
		long before = atomic_load(&queue.accepted);

		expect_all_seen(_metadata, &self->net, flow);
		EXPECT_LE(3 * SEEN_TRIPS, atomic_load(&queue.accepted) - before);
	}
}

TEST_HARNESS_MAIN
