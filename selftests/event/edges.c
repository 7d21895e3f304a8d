// SPDX-License-Identifier: GPL-2.0
/*
 * After a short read, EAGAIN, or reading what FIONREAD gave, any further byte brings an
 * edge; after a short write or EAGAIN, so does room. That holds across every change of path.
 */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/local.h"

#define SECONDS		200
#define REPLIES		24
#define REPLY_MAX	(300 << 10)
#define BUFFER		65536
#define PATIENCE_MS	10000

enum style { BY_FIONREAD, TO_SHORT_READ, TO_EAGAIN };

FIXTURE(edges) {
	struct local l;
	int epoll[2];
	pthread_t recaller;
	atomic_bool is_over;
};

FIXTURE_VARIANT(edges) {
	enum style style;
	bool shortcut;
};

FIXTURE_VARIANT_ADD(edges, fionread) { BY_FIONREAD, true };
FIXTURE_VARIANT_ADD(edges, short_read) { TO_SHORT_READ, true };
FIXTURE_VARIANT_ADD(edges, eagain) { TO_EAGAIN, true };
FIXTURE_VARIANT_ADD(edges, fionread_as_packets) { BY_FIONREAD, false };
FIXTURE_VARIANT_ADD(edges, short_read_as_packets) { TO_SHORT_READ, false };

FIXTURE_SETUP(edges)
{
	struct local *l = &self->l;

	local_build(l, BY_LOOPBACK);
	local_connect(l, AF_INET);
	for (int end = 0; end < 2; end++) {
		struct epoll_event event = { .events = EPOLLET | (end ? EPOLLIN : EPOLLOUT) };

		ASSERT_EQ(0, setsockopt(l->fd[end], SOL_SOCKET, end ? SO_RCVBUF : SO_SNDBUF,
					&(int) { BUFFER }, sizeof(int)));
		ASSERT_EQ(0, splitstack_set(l->fd[end], SPLITSTACK_OPTION_SHORTCUT,
					    variant->shortcut));
		ASSERT_EQ(0, splitstack_set(l->fd[end], SPLITSTACK_OPTION_TX_RING, 1 << 19));
		self->epoll[end] = epoll_create1(0);
		ASSERT_EQ(0, epoll_ctl(self->epoll[end], EPOLL_CTL_ADD, l->fd[end], &event));
	}
}

FIXTURE_TEARDOWN(edges)
{
}

static void await_edge(const FIXTURE_DATA(edges) * self, int end)
{
	const struct local *l = &self->l;
	struct epoll_event event;

	if (epoll_wait(self->epoll[end], &event, 1, PATIENCE_MS) != 1)
		errx(1, "end %d has no edge, with %ju bytes sent and %ju read; it was last %s", end,
		     (uintmax_t)l->sent[0], (uintmax_t)l->received[1],
		     splitstack_reason_text(socket_info(l->fd[end]).reason));
}

struct reply {
	FIXTURE_DATA(edges) * self;
	uint64_t end;
};

static void *write_reply(void *arg)
{
	const struct reply *reply = arg;
	struct local *l = &reply->self->l;

	while (l->sent[0] < reply->end) {
		ssize_t len = reply->end - l->sent[0], sent;

		len = len < CHECKED_RUN_MAX ? len : CHECKED_RUN_MAX;
		sent = send(l->fd[0], checked_bytes(l->sent[0]), len, MSG_DONTWAIT);
		if (sent < 0 && errno != EAGAIN)
			err(1, "send");
		l->sent[0] += sent > 0 ? sent : 0;
		if (sent < len)
			await_edge(reply->self, 0);
	}
	return NULL;
}

static void read_at_edge(struct local *l, enum style style)
{
	ssize_t left = style == BY_FIONREAD ? observe_queue(l->fd[1], SIOCINQ) : INT32_MAX;
	static char data[BUFFER];

	while (left) {
		ssize_t len = left < BUFFER ? left : BUFFER;
		ssize_t got = recv(l->fd[1], data, len, MSG_DONTWAIT);

		if (got < 0 && errno == EAGAIN && style != BY_FIONREAD)
			return;
		if (got <= 0 || !checked_match(data, got, l->received[1]))
			err(1, "recv gave %zd", got);
		l->received[1] += got;
		left -= got;
		if (got < len && style == TO_SHORT_READ)
			return;
	}
}

static void *recall_at_random(void *arg)
{
	FIXTURE_DATA(edges) * self = arg;
	uint64_t state = checked_seed();

	while (!self->is_over) {
		struct splitstack_recall recall = {
			.choice = listing_choose(self->l.fd[checked_random(&state, 2)]),
		};

		usleep(checked_random(&state, 5000));
		listing_ioctl(SPLITSTACK_IOC_RECALL, &recall);
	}
	return NULL;
}

/* Half of the replies are written before the reader looks, and half have recalls. */
TEST_F_TIMEOUT(edges, follow_every_byte, SECONDS)
{
	struct local *l = &self->l;
	uint64_t state = checked_seed();

	for (int i = 0; i < REPLIES; i++) {
		struct reply reply = { self, 0 };
		pthread_t writer;

		local_reach(l, variant->shortcut ? SPLITSTACK_PAIRING_PAIRED :
						   SPLITSTACK_PAIRING_SETTING);
		reply.end = l->sent[0] + 1 + checked_random(&state, REPLY_MAX);
		self->is_over = !(i & 1);
		ASSERT_EQ(0, pthread_create(&self->recaller, NULL, recall_at_random, self));
		ASSERT_EQ(0, pthread_create(&writer, NULL, write_reply, &reply));
		usleep(i & 2 ? 10000 : 0);
		while (l->received[1] < reply.end) {
			await_edge(self, 1);
			read_at_edge(l, variant->style);
		}
		self->is_over = true;
		pthread_join(writer, NULL);
		pthread_join(self->recaller, NULL);
	}
	EXPECT_LT(l->received[1] / 4,
		  variant->shortcut ? local_carried(l, 1) : socket_info(l->fd[1]).rx_bytes);
}

TEST_HARNESS_MAIN
