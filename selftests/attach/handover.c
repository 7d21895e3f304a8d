// SPDX-License-Identifier: GPL-2.0
/* The shortcut between ends of which one at least has no library. */
#include <fcntl.h>
#include <linux/if_ether.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/attached.h"
#include "selftests/support/checked.h"
#include "selftests/support/compat.h"
#include "selftests/support/knob.h"

#define SECONDS	300
#define TRIPS	200

FIXTURE(handover) {
	struct local l;
};

FIXTURE_VARIANT(handover) {
	enum topology layout;
	int family;
};

FIXTURE_VARIANT_ADD(handover, loopback) { BY_LOOPBACK, AF_INET };
FIXTURE_VARIANT_ADD(handover, bridge) { BY_BRIDGE, AF_INET6 };

static bool is_paired(int fd)
{
	return attached_session(fd).peer;
}

FIXTURE_SETUP(handover)
{
	local_build(&self->l, variant->layout);
	attached_connect(&self->l, variant->family, SOCK_STREAM);
	ASSERT_EQ(0, attached_add(getpid(), ATTACHED_SHORTCUT));
}

FIXTURE_TEARDOWN(handover)
{
	knobs_restore();
}

static bool is_refused_for_a_reader(int fd)
{
	return attached_session(fd).pairing == SPLITSTACK_PAIRING_READER;
}

static bool is_refused_for_rules(int fd)
{
	return attached_session(fd).pairing == SPLITSTACK_PAIRING_NETFILTER;
}

/* The percentage of some trips' bytes that end 0 sends and gets by the shortcut. */
static unsigned int share_handed(struct local *l)
{
	uint64_t handed = local_carried(l, 0), moved = l->sent[0] + l->received[0];

	attached_talk(l, TRIPS);
	return 100 * (local_carried(l, 0) - handed) / (l->sent[0] + l->received[0] - moved);
}

TEST_F_TIMEOUT(handover, needs_no_packets, SECONDS)
{
	struct local *l = &self->l;
	uint64_t packets;

	ASSERT_TRUE(attached_talk_until(l, is_paired));
	EXPECT_EQ(listing_choose(l->fd[1]).cookie, attached_session(l->fd[0]).peer);
	packets = observe_stats(&l->net, 0).tx_packets;
	EXPECT_LE(90, share_handed(l));
	EXPECT_GT(TRIPS / 4, observe_stats(&l->net, 0).tx_packets - packets);
	EXPECT_EQ(l->sent[0], attached_session(l->fd[0]).tx_total);
	EXPECT_EQ(l->received[0], attached_session(l->fd[0]).rx_total);
}

/* The first bytes are handed to the ring, the next to the queue, and the rest go as packets. */
TEST_F_TIMEOUT(handover, keeps_order_for_a_reader_that_is_away, SECONDS)
{
	struct local *l = &self->l;
	uint64_t seed = checked_seed();

	for (int round = 0; round < 6; round++) {
		uint64_t start, handed;
		ssize_t sent;

		ASSERT_TRUE(attached_talk_until(l, is_paired));
		start = l->sent[0];
		handed = local_carried(l, 0);
		while (l->sent[0] - start < (1U << 20) &&
		       (sent = raw_send(l->fd[0], checked_bytes(l->sent[0]),
					1 + checked_random(&seed, 1500 << round),
					MSG_DONTWAIT)) > 0)
			l->sent[0] += sent;
		EXPECT_LT(handed, local_carried(l, 0));
		EXPECT_GT(l->sent[0] - start, local_carried(l, 0) - handed);
		if (round % 2)
			ASSERT_EQ(0, attached_add(getpid(), ATTACHED_SHORTCUT));
		attached_hear(l, 1, l->sent[0] - start);
	}
	/* Handed bytes take none of the window, so TCP must still have room for all of that. */
	network_run(&l->net, 1, "nstat -asz TcpExtTCPRcvQDrop | grep -q 'Drop  *0 '");
	network_run(&l->net, 1, "nstat -asz TcpExtTCPZeroWindowDrop | grep -q 'Drop  *0 '");
	EXPECT_EQ(0, observe_stats(&l->net, 1).resets);
}

TEST_F_TIMEOUT(handover, brings_an_edge_for_each_send, SECONDS)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);
	struct local *l = &self->l;

	ASSERT_TRUE(attached_talk_until(l, is_paired));
	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, l->fd[1], &event));
	for (size_t len = 1, unread = 0; len < 40000; len *= 3) {
		attached_say(l, 0, len);
		ASSERT_EQ(1, syscall(SYS_epoll_pwait, epoll, &event, 1, PATIENCE_MS, NULL, 0));
		unread += len;
		ASSERT_TRUE(eventually(queue_length(l->fd[1], FIONREAD) == (int)unread));
		attached_hear(l, 1, unread / 2);
		unread -= unread / 2;
	}
}

TEST_F_TIMEOUT(handover, delivers_before_the_end_of_the_stream, SECONDS)
{
	struct local *l = &self->l;

	ASSERT_TRUE(attached_talk_until(l, is_paired));
	attached_say(l, 0, 100);
	attached_say(l, 0, 20000);
	close(l->fd[0]);
	attached_hear(l, 1, 20100);
	EXPECT_EQ(0, raw_receive(l->fd[1], &(char){ 0 }, 1, 0));
}

TEST_F_TIMEOUT(handover, ends_for_a_capture_or_a_rule, SECONDS)
{
	struct local *l = &self->l;
	int tap;

	ASSERT_TRUE(attached_talk_until(l, is_paired));
	network_enter(&l->net, 0);
	tap = socket(AF_PACKET, SOCK_RAW, htons(ETH_P_ALL));
	ASSERT_TRUE(attached_talk_until(l, is_refused_for_a_reader));
	EXPECT_EQ(0, share_handed(l));
	close(tap);
	ASSERT_TRUE(attached_talk_until(l, is_paired));

	network_run(&l->net, 1, "nft add table inet t");
	network_run(&l->net, 1, "nft 'add chain inet t c { type filter hook input priority 0; }'");
	EXPECT_EQ(0, share_handed(l));
	EXPECT_TRUE(attached_talk_until(l, is_refused_for_rules));
}

/* Had the bytes taken sequence numbers, the first packets afterwards would be invalid. */
TEST_F_TIMEOUT(handover, leaves_conntrack_in_step, SECONDS)
{
	struct local *l = &self->l;

	knob_set(KNOB_PARAMETER("shortcut_conntrack"), "1");
	network_run(&l->net, 1, "nft -f - <<EOF\n"
				"table inet t { chain c { type filter hook input priority 0\n"
				"meta l4proto tcp ct state invalid counter drop; }; }\n"
				"EOF");
	attached_connect(l, variant->family, SOCK_STREAM);
	ASSERT_TRUE(attached_talk_until(l, is_paired));
	for (int i = 0; i < 100; i++) {
		attached_say(l, i % 2, 20000);
		attached_hear(l, !(i % 2), 20000);
	}
	EXPECT_LT(1000000, local_carried(l, 0));
	ASSERT_EQ(0, attached_remove(getpid()));
	attached_talk(l, TRIPS);
	network_run(&l->net, 1, "nft list table inet t | grep -q 'packets 0 '");
}

/* A child, which the library claims, echoes; this process stays the attachment's. */
TEST_F_TIMEOUT(handover, reaches_an_end_that_has_the_library, SECONDS)
{
	struct local *l = &self->l;
	pid_t child = fork();
	uint64_t handed;

	if (!child) {
		static char data[CHECKED_RUN_MAX];
		ssize_t got;

		close(l->fd[0]);
		while ((got = read(l->fd[1], data, sizeof(data))) > 0)
			if (write(l->fd[1], data, got) != got)
				_exit(1);
		_exit(got || !socket_info(l->fd[1]).rx_bytes);
	}
	close(l->fd[1]);
	ASSERT_TRUE(eventually((attached_say(l, 0, 10), attached_hear(l, 0, 10),
				is_paired(l->fd[0]))));
	handed = local_carried(l, 0);
	for (int i = 0; i < TRIPS; i++) {
		attached_say(l, 0, i % 50 ? 100 : 9000);
		attached_hear(l, 0, i % 50 ? 100 : 9000);
	}
	/* That is more than one direction has. */
	EXPECT_LT(TRIPS * 100 + TRIPS / 50 * 9000, local_carried(l, 0) - handed);
	close(l->fd[0]);
	EXPECT_TRUE(exits_well(child));
}

TEST_HARNESS_MAIN
