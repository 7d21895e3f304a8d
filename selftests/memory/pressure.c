// SPDX-License-Identifier: GPL-2.0
/* A recall loses nothing and stalls nothing, however short the kernel's socket memory is. */
#include <err.h>
#include <netinet/in.h>
#include <poll.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/knob.h"
#include "selftests/support/local.h"
#include "selftests/support/policy_cgroup.h"

#define SECONDS		120
#define PIECE		1000
#define PIECES		60
#define QUIET_MS	100
#define BUFFER		65536
#define CYCLES		8

FIXTURE(stream) {
	struct local l;
};

FIXTURE_VARIANT(stream) {
	enum topology topology;
	int family;
	bool shortcut;
};

FIXTURE_VARIANT_ADD(stream, shortcut) { BY_LOOPBACK, AF_INET, true };
FIXTURE_VARIANT_ADD(stream, loopback) { BY_LOOPBACK, AF_INET, false };
FIXTURE_VARIANT_ADD(stream, veth) { BY_VETH, AF_INET6, false };

/* Connects, with fixed buffers unless @buffer is 0, and leaves both ends migrated. */
static void stream_open(struct local *l, const FIXTURE_VARIANT(stream) * variant, int buffer)
{
	local_connect(l, variant->family);
	for (int end = 0; end < 2; end++) {
		if (buffer &&
		    (setsockopt(l->fd[end], SOL_SOCKET, SO_RCVBUF, &buffer, sizeof(int)) ||
		     setsockopt(l->fd[end], SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(int))))
			err(1, "set the buffers");
		if (splitstack_set(l->fd[end], SPLITSTACK_OPTION_SHORTCUT, variant->shortcut))
			err(1, "choose the path");
	}
	local_reach(l, variant->shortcut ? SPLITSTACK_PAIRING_PAIRED : SPLITSTACK_PAIRING_SETTING);
}

FIXTURE_SETUP(stream)
{
	local_build(&self->l, variant->topology);
}

FIXTURE_TEARDOWN_PARENT(stream)
{
	knobs_restore();
}

static void return_both(const struct local *l)
{
	if (splitstack_return(l->fd[1]) || splitstack_return(l->fd[0]))
		err(1, "splitstack_return");
}

/*
 * End 0 sends until it has had no room for a while. TCP reckons its window by the overhead of long
 * segments, so short ones that it happens not to merge overflow any socket's buffer.
 */
static void fill(struct local *l)
{
	do {
		ssize_t len;

		while ((len = send(l->fd[0], checked_bytes(l->sent[0]), CHECKED_RUN_MAX,
				   MSG_DONTWAIT)) > 0)
			l->sent[0] += len;
		if (errno != EAGAIN)
			err(1, "send");
	} while (observe_events(l->fd[0], POLLOUT, QUIET_MS));
}

static void drain(struct local *l)
{
	local_hear(l, 1, l->sent[0] - l->received[1]);
}

/* Segments that TCP at end 1 has dropped for want of room in the buffer. */
static long overflows(const struct local *l)
{
	FILE *nstat;
	long count;

	network_enter(&l->net, 1);
	nstat = popen("nstat -asz TcpExtTCPRcvQDrop | awk '/Drop/ { print $2 }'", "r");
	if (!nstat || fscanf(nstat, "%ld", &count) != 1 || pclose(nstat))
		errx(1, "nstat failed");
	return count;
}

TEST_F_TIMEOUT(stream, survives_a_recall_with_tcp_memory_full, SECONDS)
{
	struct local *l = &self->l;

	stream_open(l, variant, 0);
	for (int i = 0; i < 2 * PIECES; i++)
		local_say(l, i % 2, PIECE);
	knob_set(KNOB_TCP_MEMORY, "1 2 3");
	return_both(l);
	EXPECT_EQ(-1, splitstack_migrate(l->fd[0]));
	knobs_restore();
	for (int end = 0; end < 2; end++) {
		local_hear(l, end, PIECES * PIECE);
		EXPECT_LE(PIECE, socket_info(l->fd[end]).tx_bytes);
		EXPECT_EQ(0, observe_stats(&l->net, end).resets);
	}
}

TEST_F_TIMEOUT(stream, goes_to_the_kernel_when_tcp_memory_fills, SECONDS)
{
	struct local *l = &self->l;

	network_ballast(4 << 20);
	stream_open(l, variant, 0);
	knob_set(KNOB_TCP_MEMORY, "1 100000 100000");
	local_say(l, 0, 20 * PIECE);
	EXPECT_TRUE(EVENTUALLY(observe_stats(&l->net, 1).recalled[SPLITSTACK_REASON_MEMORY]));
	drain(l);
	knobs_restore();
	local_reach(l, variant->shortcut ? SPLITSTACK_PAIRING_PAIRED : SPLITSTACK_PAIRING_SETTING);
}

/* The statistics lag by a batch of pages for each CPU, so this takes many connections. */
TEST_F_TIMEOUT(stream, is_charged_for_what_it_holds, SECONDS)
{
	const int count = 16, held = 24 * PIECE;
	struct test_cgroup cgroup;
	struct local l[count];

	knob_set(KNOB_PARAMETER("idle_ms"), "1000000");
	test_cgroup_enter(&cgroup);
	for (int i = 0; i < count; i++) {
		l[i] = self->l;
		stream_open(&l[i], variant, 0);
		local_say(&l[i], 0, held);
	}
	EXPECT_TRUE(EVENTUALLY(test_cgroup_memory(&cgroup, "sock") >= count * held));
	for (int i = 0; i < count; i++) {
		drain(&l[i]);
		return_both(&l[i]);
	}
	EXPECT_TRUE(EVENTUALLY(test_cgroup_memory(&cgroup, "sock") < count * held));
	test_cgroup_leave(&cgroup);
}

/* A sender whose segment is dropped backs off for as long as the reader pauses. */
TEST_F_TIMEOUT(stream, a_recall_leaves_room_for_the_window, SECONDS)
{
	static const int buffers[] = { 0, 30000, 200000 };
	struct local *l = &self->l;

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		stream_open(l, variant, buffers[i]);
		for (int round = 0; round < 3; round++) {
			fill(l);
			return_both(l);
			fill(l);
			drain(l);
			local_reach(l, variant->shortcut ? SPLITSTACK_PAIRING_PAIRED :
							   SPLITSTACK_PAIRING_SETTING);
		}
		EXPECT_LT(PIECE, socket_info(l->fd[0]).tx_bytes);
	}
	EXPECT_EQ(0, overflows(l));
}

/* The kernel doubles the size that it is given. */
TEST_F_TIMEOUT(stream, recalls_do_not_get_a_writer_past_a_reader_that_has_stopped, SECONDS)
{
	struct local *l = &self->l;

	stream_open(l, variant, BUFFER);
	for (int i = 0; i < CYCLES; i++) {
		fill(l);
		return_both(l);
		splitstack_migrate(l->fd[0]);
		splitstack_migrate(l->fd[1]);
		/* The reader goes on sending, which keeps it in the library. */
		for (int turn = 0; turn < 20; turn++) {
			local_say(l, 1, 1);
			local_hear(l, 0, 1);
		}
	}
	EXPECT_GT(4 * 2 * BUFFER, l->sent[0] - l->received[1]);
	EXPECT_LT(CYCLES / 2, socket_info(l->fd[1]).migrations);
	drain(l);
}

/* The route that the socket had is then of a device with an MTU of 68 bytes. */
TEST(stream_survives_a_recall_with_its_ipv6_link_down)
{
	struct local l;

	local_build(&l, BY_VETH);
	network_run(&l.net, 0, "ip link set veth0 gso_max_segs 1\n"
			       "echo 1 >/proc/sys/net/ipv6/conf/veth0/keep_addr_on_down\n"
			       "echo 0 >/proc/sys/net/ipv6/conf/veth0/accept_dad");
	local_connect(&l, AF_INET6);
	ASSERT_EQ(0, splitstack_return(l.fd[1]));
	ASSERT_TRUE(socket_migrate(l.fd[0]));
	local_say(&l, 0, PIECE);
	drain(&l);
	network_run(&l.net, 0, "ip link set veth0 down");
	ASSERT_TRUE(socket_migrate(l.fd[0]));
	local_say(&l, 0, 30 * PIECE);
	ASSERT_EQ(0, splitstack_return(l.fd[0]));
	ASSERT_EQ(0, observe_stats(&l.net, 0).resets);
	network_run(&l.net, 0, "ip link set veth0 up");
	drain(&l);
}

FIXTURE(datagrams) {
	struct network net;
	int fd[2];
};

FIXTURE_SETUP(datagrams)
{
	network_create(&self->net, LINK_LOOPBACK);
	pair_create(&self->net, AF_INET, SOCK_DGRAM, self->fd);
	ASSERT_TRUE(socket_migrate(self->fd[0]) && socket_migrate(self->fd[1]));
}

FIXTURE_TEARDOWN_PARENT(datagrams)
{
	knobs_restore();
}

/* Reads all that is there, which must be the checked stream in pieces of @len. */
static int count_datagrams(int fd, ssize_t len)
{
	char data[PIECE];
	int count = 0;

	while (recv(fd, data, sizeof(data), MSG_DONTWAIT) == len &&
	       checked_match(data, len, count * len))
		count++;
	return count;
}

TEST_F(datagrams, survive_a_recall_with_udp_memory_full)
{
	for (int i = 0; i < PIECES; i++)
		ASSERT_EQ(PIECE, send(self->fd[0], checked_bytes(i * PIECE), PIECE, 0));
	ASSERT_TRUE(EVENTUALLY(observe_stats(&self->net, 0).rx_packets == PIECES));
	knob_set(KNOB_UDP_MEMORY, "1 1 1");
	ASSERT_EQ(0, splitstack_return(self->fd[1]));
	EXPECT_EQ(PIECES, count_datagrams(self->fd[1], PIECE));
}

TEST_F(datagrams, take_a_buffer_in_the_ring_and_one_in_the_queue)
{
	const int sent = 2000, least_truesize = 700;
	int buffer;

	ASSERT_EQ(0, getsockopt(self->fd[1], SOL_SOCKET, SO_RCVBUF, &buffer,
				&(socklen_t) { sizeof(buffer) }));
	for (int i = 0; i < sent; i++)
		ASSERT_EQ(1, send(self->fd[0], checked_bytes(i), 1, 0));
	ASSERT_EQ(0, splitstack_return(self->fd[1]));
	EXPECT_LT(PIECES, observe_stats(&self->net, 0).rx_packets);
	EXPECT_GE(2 * buffer / least_truesize, count_datagrams(self->fd[1], 1));
}

/* Each that is kept would be the only user of 32 KiB, if it shared them with the others. */
TEST_F_TIMEOUT(datagrams, pin_no_more_memory_than_they_are_charged, SECONDS)
{
	const int kept = 500, others = 64, buffer = 4 << 20;
	long before = knob_memory("MemAvailable");
	int hoard[2];
	char byte;

	pair_create(&self->net, AF_INET, SOCK_DGRAM, hoard);
	ASSERT_EQ(0, setsockopt(hoard[1], SOL_SOCKET, SO_RCVBUFFORCE, &buffer, sizeof(buffer)));
	ASSERT_TRUE(socket_migrate(hoard[0]));
	for (int i = 0; i < kept * others; i++) {
		if (!(i % others))
			ASSERT_EQ(1, send(hoard[0], "x", 1, 0));
		ASSERT_EQ(1, send(self->fd[0], "x", 1, 0));
		ASSERT_EQ(1, recv(self->fd[1], &byte, 1, 0));
	}
	EXPECT_LT(kept * 9 / 10, socket_info(hoard[0]).tx_bytes);
	EXPECT_GT(kept * (16L << 10), before - knob_memory("MemAvailable"));
}

TEST_HARNESS_MAIN
