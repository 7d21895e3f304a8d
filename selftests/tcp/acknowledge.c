// SPDX-License-Identifier: GPL-2.0
/* Acknowledgments that cannot wait, or the peer would probe for a loss, and one that must. */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "kselftest_harness.h"
#include "selftests/support/observe.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* A shortcut has no acknowledgments. */

/* fd[0] is migrated and delays its acknowledgments; fd[1] stays in the kernel. */
FIXTURE(owed) {
	struct network net;
	int fd[2];
};

FIXTURE_SETUP(owed)
{
	int on = 1, off = 0;

	network_create(&self->net, LINK_VETH);
	pair_create(&self->net, AF_INET, SOCK_STREAM, self->fd);
	ASSERT_EQ(0, splitstack_return(self->fd[1]));
	ASSERT_EQ(0, setsockopt(self->fd[1], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	ASSERT_EQ(0, setsockopt(self->fd[0], IPPROTO_TCP, TCP_QUICKACK, &off, sizeof(off)));
}

FIXTURE_TEARDOWN(owed)
{
	network_destroy(&self->net);
}

TEST_F(owed, two_short_segments_when_read)
{
	char data[2];

	ASSERT_EQ(1, write(self->fd[1], "x", 1));
	ASSERT_EQ(1, write(self->fd[1], "y", 1));
	ASSERT_TRUE(EVENTUALLY(observe_queue(self->fd[0], SIOCINQ) == sizeof(data)));
	ASSERT_EQ(sizeof(data), read(self->fd[0], data, sizeof(data)));
	EXPECT_LT(0U, observe_stats(&self->net, 0).tx_packets);
}

TEST_F(owed, data_before_a_fin)
{
	ASSERT_EQ(1, write(self->fd[1], "x", 1));
	ASSERT_TRUE(EVENTUALLY(observe_queue(self->fd[0], SIOCINQ)));
	ASSERT_EQ(0, shutdown(self->fd[1], SHUT_WR));
	ASSERT_TRUE(EVENTUALLY(!observe_stats(&self->net, 0).sessions));
	EXPECT_LT(0U, observe_stats(&self->net, 0).tx_packets);
}

/* The first few are prompt, and the watchdog may send any. So one that waits is enough. */
TEST_F(owed, not_for_each_full_segment)
{
	socklen_t len = sizeof(int);
	char data[2000] = { 0 };
	bool waited = false;
	int mss, on = 1;

	ASSERT_EQ(0, getsockopt(self->fd[1], IPPROTO_TCP, TCP_MAXSEG, &mss, &len));
	for (int i = 0; i < 200 && !waited; i++) {
		struct splitstack_stats before, after;

		ASSERT_TRUE(socket_migrate(self->fd[0]));
		ASSERT_EQ(0, setsockopt(self->fd[0], IPPROTO_TCP, TCP_QUICKACK, &on, sizeof(on)));
		ASSERT_TRUE(EVENTUALLY(!observe_queue(self->fd[1], SIOCOUTQ)));
		before = observe_stats(&self->net, 0);
		ASSERT_EQ(mss, send(self->fd[1], data, mss, MSG_MORE));
		ASSERT_EQ(mss, recv(self->fd[0], data, mss, MSG_WAITALL));
		after = observe_stats(&self->net, 0);
		waited = after.rx_packets > before.rx_packets &&
			 after.tx_packets == before.tx_packets;
	}
	EXPECT_TRUE(waited);
}

static int congestion_state(int fd)
{
	struct tcp_info info;

	return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t) { sizeof(info) }) ?:
	       info.tcpi_ca_state;
}

/* TCP takes that for congestion, until it next sends data. */
TEST_F(owed, dropped_by_the_host)
{
	uint64_t carried;
	char byte;

	network_run(&self->net, 0, "tc qdisc add dev veth0 root pfifo limit 0");
	ASSERT_EQ(1, write(self->fd[1], "x", 1));
	ASSERT_EQ(1, read(self->fd[0], &byte, 1));
	ASSERT_TRUE(EVENTUALLY(congestion_state(self->fd[0]) == TCP_CA_CWR));
	network_run(&self->net, 0, "tc qdisc del dev veth0 root");
	ASSERT_TRUE(EVENTUALLY(!observe_queue(self->fd[1], SIOCOUTQ)));

	ASSERT_TRUE(socket_migrate(self->fd[0]));
	carried = socket_info(self->fd[0]).rx_bytes;
	ASSERT_EQ(1, write(self->fd[1], "y", 1));
	ASSERT_EQ(1, read(self->fd[0], &byte, 1));
	EXPECT_EQ(carried + 1, socket_info(self->fd[0]).rx_bytes);

	ASSERT_EQ(1, write(self->fd[0], "z", 1));
	ASSERT_EQ(1, read(self->fd[1], &byte, 1));
	EXPECT_TRUE(EVENTUALLY(congestion_state(self->fd[0]) == TCP_CA_Open));
}

TEST_HARNESS_MAIN
