// SPDX-License-Identifier: GPL-2.0
/* Borrowing and reserving, beside ordinary calls and across recalls; and tuning a socket. */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/listing.h"
#include "selftests/support/observe.h"

#define MESSAGE	1000
#define SECONDS	120

/* fd[0] is migrated, and fd[1] stays in the kernel. */
FIXTURE(loan) {
	struct network net;
	int fd[2];
	uint64_t sent;		/* to fd[0] */
};

FIXTURE_VARIANT(loan) {
	int type;
};

FIXTURE_VARIANT_ADD(loan, tcp) { SOCK_STREAM };
FIXTURE_VARIANT_ADD(loan, udp) { SOCK_DGRAM };

FIXTURE_SETUP(loan)
{
	network_create(&self->net, LINK_LOOPBACK);
	pair_create(&self->net, AF_INET, variant->type, self->fd);
	ASSERT_EQ(0, splitstack_return(self->fd[1]));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
}

FIXTURE_TEARDOWN(loan)
{
	network_destroy(&self->net);
}

static bool is_in_ring(const void *data)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	unsigned long start, end;
	bool found = false;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, SPLITSTACK_DEVICE) && sscanf(line, "%lx-%lx", &start, &end) == 2)
			found |= start <= (uintptr_t)data && (uintptr_t)data < end;
	fclose(maps);
	return found;
}

static bool peer_send(struct _test_data_loan *self)
{
	self->sent += MESSAGE;
	return send(self->fd[1], checked_bytes(self->sent - MESSAGE), MESSAGE, 0) == MESSAGE;
}

static bool receives(int fd, uint64_t offset, size_t len)
{
	char data[MESSAGE];

	return recv(fd, data, len, MSG_WAITALL) == (ssize_t)len && checked_match(data, len, offset);
}

static bool borrows(struct _test_data_loan *self, struct splitstack_buffer *buffer)
{
	return peer_send(self) &&
	       splitstack_borrow(self->fd[0], buffer, SIZE_MAX, 0, NULL, NULL) == MESSAGE &&
	       checked_match(buffer->data, buffer->len, self->sent - MESSAGE);
}

TEST_F(loan, is_in_place_and_consumes)
{
	struct splitstack_buffer buffer;
	struct sockaddr_in from;
	socklen_t len = sizeof(from);

	EXPECT_EQ(-1, splitstack_borrow(self->fd[0], &buffer, 1, MSG_DONTWAIT, NULL, NULL));
	EXPECT_EQ(EAGAIN, errno);
	EXPECT_EQ(-1, splitstack_borrow(self->fd[0], &buffer, 1, MSG_PEEK, NULL, NULL));
	EXPECT_EQ(EINVAL, errno);
	ASSERT_TRUE(peer_send(self));
	ASSERT_EQ(MESSAGE, splitstack_borrow(self->fd[0], &buffer, SIZE_MAX, 0,
					     (struct sockaddr *)&from, &len));
	EXPECT_TRUE(is_in_ring(buffer.data));
	EXPECT_TRUE(checked_match(buffer.data, buffer.len, 0));
	EXPECT_EQ(variant->type == SOCK_DGRAM ? sizeof(from) : 0, len);
	EXPECT_EQ(0, observe_events(self->fd[0], POLLIN, 0));
	EXPECT_EQ(MESSAGE, socket_info(self->fd[0]).rx_bytes);
	splitstack_release(&buffer);
	splitstack_release(&buffer);
}

/* Several times the ring goes by. */
TEST_F_TIMEOUT(loan, outlasts_ordinary_reads, SECONDS)
{
	struct splitstack_buffer buffer;

	ASSERT_TRUE(borrows(self, &buffer));
	ASSERT_TRUE(is_in_ring(buffer.data));
	for (int i = 0; i < 500; i++) {
		ASSERT_TRUE(peer_send(self));
		ASSERT_TRUE(receives(self->fd[0], self->sent - MESSAGE, MESSAGE));
	}
	EXPECT_TRUE(checked_match(buffer.data, buffer.len, 0));
	splitstack_release(&buffer);
}

/* A pipeline always has a loan out, and must not fill the ring for that. */
TEST_F_TIMEOUT(loan, in_a_pipeline, SECONDS)
{
	struct splitstack_buffer buffers[3] = {};

	for (int i = 0; i < 500; i++) {
		struct splitstack_buffer *buffer = &buffers[i % 3];

		if (buffer->len)
			ASSERT_TRUE(checked_match(buffer->data, MESSAGE, (i - 3ULL) * MESSAGE));
		splitstack_release(buffer);
		ASSERT_TRUE(borrows(self, buffer));
	}
	EXPECT_EQ(0U, observe_stats(&self->net, 0).recalled[SPLITSTACK_REASON_RING]);
	EXPECT_LT(400U * MESSAGE, socket_info(self->fd[0]).rx_bytes);
}

TEST_F(loan, outlasts_recall_and_close)
{
	struct splitstack_buffer buffer, copy, next;
	void *ring;

	ASSERT_TRUE(borrows(self, &buffer));
	ASSERT_EQ(0, splitstack_return(self->fd[0]));
	ASSERT_TRUE(borrows(self, &copy));
	EXPECT_FALSE(is_in_ring(copy.data));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	ASSERT_TRUE(borrows(self, &next));
	EXPECT_TRUE(is_in_ring(next.data));
	close(self->fd[0]);

	EXPECT_TRUE(checked_match(buffer.data, buffer.len, 0));
	EXPECT_TRUE(checked_match(copy.data, copy.len, MESSAGE));
	EXPECT_TRUE(checked_match(next.data, next.len, 2ULL * MESSAGE));
	ring = buffer.data;
	splitstack_release(&buffer);
	EXPECT_FALSE(is_in_ring(ring));
}

TEST_F(loan, is_released_by_a_child_to_no_effect)
{
	struct splitstack_buffer buffer;
	int status;

	ASSERT_TRUE(borrows(self, &buffer));
	if (!fork()) {
		splitstack_release(&buffer);
		_exit(0);
	}
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	EXPECT_TRUE(checked_match(buffer.data, buffer.len, 0));
}

TEST_F(loan, reservation_is_sent)
{
	struct splitstack_buffer buffer;

	ASSERT_EQ(0, splitstack_reserve(self->fd[0], &buffer, 2UL * MESSAGE));
	EXPECT_EQ(variant->type == SOCK_STREAM, is_in_ring(buffer.data));
	memcpy(buffer.data, checked_bytes(0), buffer.len);
	buffer.len = MESSAGE;
	ASSERT_EQ(MESSAGE, splitstack_commit(self->fd[0], &buffer, 0, NULL, 0));
	EXPECT_EQ(NULL, buffer.data);
	EXPECT_TRUE(receives(self->fd[1], 0, MESSAGE));
	EXPECT_EQ(MESSAGE, socket_info(self->fd[0]).tx_bytes);
	EXPECT_EQ(-1, splitstack_commit(self->fd[0], &buffer, 0, NULL, 0));
	EXPECT_EQ(EINVAL, errno);
}

/* Order is that of the commits. */
TEST_F(loan, reservation_outlasts_other_sends)
{
	struct splitstack_buffer first, second, unsent;

	ASSERT_EQ(0, splitstack_reserve(self->fd[0], &unsent, MESSAGE));
	splitstack_release(&unsent);
	ASSERT_EQ(0, splitstack_reserve(self->fd[0], &first, MESSAGE));
	memcpy(first.data, checked_bytes(2ULL * MESSAGE), MESSAGE);
	ASSERT_EQ(0, splitstack_reserve(self->fd[0], &second, MESSAGE));
	memcpy(second.data, checked_bytes(MESSAGE), MESSAGE);
	ASSERT_EQ(MESSAGE, send(self->fd[0], checked_bytes(0), MESSAGE, 0));
	ASSERT_EQ(MESSAGE, splitstack_commit(self->fd[0], &second, 0, NULL, 0));
	ASSERT_EQ(MESSAGE, splitstack_commit(self->fd[0], &first, 0, NULL, 0));
	for (uint64_t offset = 0; offset < 3ULL * MESSAGE; offset += MESSAGE)
		EXPECT_TRUE(receives(self->fd[1], offset, MESSAGE));
	EXPECT_TRUE(socket_migrate(self->fd[0]));
}

/* Each end sends and reads in every way, while something recalls it. */
TEST_F_TIMEOUT(loan, mixes_at_random, SECONDS)
{
	uint64_t state = checked_seed(), sent = 0, received = 0;
	struct splitstack_buffer buffer;
	static char data[8000];

	for (int i = 0; i < 1500; i++) {
		size_t len = 1 + checked_random(&state, sizeof(data));
		int fd = self->fd[checked_random(&state, 2)];

		splitstack_migrate(fd);
		ASSERT_EQ(0, splitstack_reserve(self->fd[0], &buffer, len));
		memcpy(buffer.data, checked_bytes(sent), len);
		if (!checked_random(&state, 8))
			ASSERT_EQ(0, splitstack_return(fd));
		ASSERT_EQ((ssize_t)len, splitstack_commit(self->fd[0], &buffer, 0, NULL, 0));
		for (sent += len; received < sent; received += len) {
			bool in_place = checked_random(&state, 2);
			ssize_t got = in_place ?
				splitstack_borrow(self->fd[1], &buffer, SIZE_MAX, 0, NULL, NULL) :
				recv(self->fd[1], data, sizeof(data), 0);

			ASSERT_LT(0, got);
			len = got;
			if (!checked_random(&state, 8))
				ASSERT_EQ(0, splitstack_return(fd));
			ASSERT_TRUE(checked_match(in_place ? buffer.data : data, len, received));
			splitstack_release(&buffer);
		}
	}
	EXPECT_LT(0U, socket_info(self->fd[0]).tx_bytes);
	EXPECT_LT(0U, socket_info(self->fd[1]).rx_bytes);
}

TEST_F(loan, rings_are_sized)
{
	ASSERT_EQ(0, splitstack_set(self->fd[0], SPLITSTACK_OPTION_RX_RING, 1000000));
	ASSERT_EQ(0, splitstack_set(self->fd[0], SPLITSTACK_OPTION_TX_RING, 5000));
	EXPECT_EQ(1U << 20, listing_find(self->fd[0]).rx_size);
	EXPECT_EQ(1U << 13, listing_find(self->fd[0]).tx_size);
	EXPECT_EQ(-1, splitstack_set(self->fd[0], SPLITSTACK_OPTION_RX_RING, -1));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, splitstack_set(self->fd[0], SPLITSTACK_OPTION_SPIN, SPLITSTACK_SPIN_MAX + 1));
	EXPECT_EQ(-1, splitstack_set(self->fd[0], -1, 0));
	EXPECT_TRUE(socket_info(self->fd[0]).migrated);
}

FIXTURE(stream) {
	struct network net;
	int fd[2];
};

FIXTURE_SETUP(stream)
{
	network_create(&self->net, LINK_LOOPBACK);
	pair_create(&self->net, AF_INET, SOCK_STREAM, self->fd);
	ASSERT_EQ(0, splitstack_return(self->fd[1]));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
}

FIXTURE_TEARDOWN(stream)
{
	network_destroy(&self->net);
}

TEST_F(stream, short_commit_keeps_the_rest)
{
	const size_t len = 64 << 20;
	struct splitstack_buffer buffer;
	ssize_t sent;
	char *start;

	ASSERT_EQ(0, splitstack_reserve(self->fd[0], &buffer, len));
	start = buffer.data;
	sent = splitstack_commit(self->fd[0], &buffer, MSG_DONTWAIT, NULL, 0);
	ASSERT_LT(0, sent);
	EXPECT_EQ(len - sent, buffer.len);
	EXPECT_EQ(start + sent, buffer.data);
	splitstack_release(&buffer);
}

TEST_F(stream, flush_sends_what_a_cork_holds)
{
	socklen_t len = sizeof(int);
	int on = 1, nodelay = -1;

	ASSERT_EQ(0, setsockopt(self->fd[0], IPPROTO_TCP, TCP_CORK, &on, sizeof(on)));
	ASSERT_EQ(1, send(self->fd[0], "x", 1, 0));
	ASSERT_EQ(0, splitstack_flush(self->fd[0]));
	EXPECT_EQ(0, observe_queue(self->fd[0], SIOCOUTQNSD));
	EXPECT_EQ(1U, socket_info(self->fd[0]).tx_bytes);
	ASSERT_EQ(0, getsockopt(self->fd[0], IPPROTO_TCP, TCP_NODELAY, &nodelay, &len));
	EXPECT_EQ(0, nodelay);
}

/* Counts the acknowledgments that @count bytes get, each read before the next is sent. */
static uint64_t count_acks(const struct _test_data_stream *self, int count)
{
	uint64_t before = observe_stats(&self->net, 0).tx_packets;
	char byte;

	for (int i = 0; i < count; i++)
		if (send(self->fd[1], "x", 1, 0) != 1 || recv(self->fd[0], &byte, 1, 0) != 1)
			return -1;
	return observe_stats(&self->net, 0).tx_packets - before;
}

TEST_F(stream, acknowledges_as_told)
{
	int on = 1, off = 0;

	ASSERT_EQ(0, setsockopt(self->fd[1], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	ASSERT_EQ(0, splitstack_set(self->fd[0], SPLITSTACK_OPTION_ACK, SPLITSTACK_ACK_NOW));
	ASSERT_EQ(0, setsockopt(self->fd[0], IPPROTO_TCP, TCP_QUICKACK, &off, sizeof(off)));
	EXPECT_LE(5U, count_acks(self, 5));

	/* A host that stalls lets the timer or the peer's probe in, so look for one clean run. */
	ASSERT_EQ(0, splitstack_set(self->fd[0], SPLITSTACK_OPTION_ACK, SPLITSTACK_ACK_LATE));
	EXPECT_TRUE(EVENTUALLY(socket_migrate(self->fd[0]) && !count_acks(self, 3) &&
			       socket_info(self->fd[0]).migrated));
}

/* Whether a receive slept in the 20 ms until its byte came. Preemption does not count. */
static bool receive_sleeps(const struct _test_data_stream *self, long spin_us)
{
	struct rusage before, after;
	pid_t sender = fork();
	char byte;

	if (!sender) {
		usleep(20000);
		_exit(send(self->fd[1], "x", 1, 0) != 1);
	}
	if (splitstack_set(self->fd[0], SPLITSTACK_OPTION_SPIN, spin_us) ||
	    getrusage(RUSAGE_THREAD, &before) || recv(self->fd[0], &byte, 1, 0) != 1 ||
	    getrusage(RUSAGE_THREAD, &after) || waitpid(sender, NULL, 0) != sender)
		err(1, "receive");
	return after.ru_nvcsw != before.ru_nvcsw;
}

TEST_F_TIMEOUT(stream, spins_as_told, SECONDS)
{
	int awake = 0;

	EXPECT_TRUE(EVENTUALLY(receive_sleeps(self, 0)));
	/* A spin gives way to any other task, and a late call finds its byte waiting. */
	for (int i = 0; i < 1000 && awake < 3; i++)
		awake = receive_sleeps(self, SPLITSTACK_SPIN_MAX) ? 0 : awake + 1;
	EXPECT_EQ(3, awake);
	EXPECT_LT(0U, socket_info(self->fd[0]).rx_bytes);
}

TEST_HARNESS_MAIN
