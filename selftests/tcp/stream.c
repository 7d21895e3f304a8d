// SPDX-License-Identifier: GPL-2.0
/*
 * A TCP stream stays exact, both ways, while its sessions move to and fro.
 * SPLITSTACK_TEST_MIGRATIONS and SPLITSTACK_TEST_SEED vary the long run.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/observe.h"
#include "selftests/support/repair.h"

#define MIGRATIONS_LONG		20000
#define MIGRATIONS_SHORT	1000
#define SHORTCUT_ROUNDS		40
#define UNREAD_MAX		(48U << 10)
#define WRAP			(1ULL << 32)

enum route {
	ROUTE_PLAIN,
	ROUTE_VECTOR,
	ROUTE_MESSAGE,
	ROUTE_RAW,	/* last: the ones before it are the library's */
};

struct end {
	int fd;
	struct end *peer;
	uint64_t origin;	/* in the checked stream: each direction has its own */
	uint64_t sent;
	uint64_t received;
	uint32_t first_seq;
};

struct churn {
	struct __test_metadata *metadata;
	struct network net;
	struct end end[2];
	uint64_t random;
	/* Of the recalls that were looked at first, those with data in each place. */
	unsigned int sampled, in_flight, unsent, unread;
};

static void churn_adopt(struct churn *c, const int fd[2])
{
	for (int i = 0; i < 2; i++) {
		c->end[i] = (struct end) { .fd = fd[i], .peer = &c->end[!i], .origin = i * 7919 };
		fcntl(fd[i], F_SETFL, O_NONBLOCK);
	}
}

static ssize_t route_call(enum route route, bool out, int fd, char *data, size_t len)
{
	struct iovec iov[] = { { data, len / 3 }, { data + len / 3, len - len / 3 } };
	struct msghdr msg = { .msg_iov = iov, .msg_iovlen = ARRAY_SIZE(iov) };

	switch (route) {
	case ROUTE_PLAIN:
		return out ? write(fd, data, len) : read(fd, data, len);
	case ROUTE_VECTOR:
		return out ? writev(fd, iov, msg.msg_iovlen) : readv(fd, iov, msg.msg_iovlen);
	case ROUTE_MESSAGE:
		return out ? sendmsg(fd, &msg, 0) : recvmsg(fd, &msg, MSG_DONTWAIT);
	default:
		return syscall(out ? SYS_write : SYS_read, fd, data, len);
	}
}

/* The bytes that a call moved; having to wait is the only failure allowed. */
static size_t churn_moved(struct churn *c, ssize_t ret)
{
	struct __test_metadata *_metadata = c->metadata;

	ASSERT_TRUE(ret > 0 || (ret < 0 && errno == EAGAIN))
		TH_LOG("the call returned %zd: %m", ret);
	return ret > 0 ? ret : 0;
}

static void churn_send(struct churn *c, struct end *e, enum route route, size_t len)
{
	char *data = (char *)checked_bytes(e->origin + e->sent);

	e->sent += churn_moved(c, route_call(route, true, e->fd, data, len));
}

static void churn_receive(struct churn *c, struct end *e, enum route route, size_t len)
{
	struct __test_metadata *_metadata = c->metadata;
	static char data[CHECKED_RUN_MAX];

	len = churn_moved(c, route_call(route, false, e->fd, data, len));
	ASSERT_TRUE(checked_match(data, len, e->peer->origin + e->received));
	e->received += len;
	ASSERT_LE(e->received, e->peer->sent);
}

/* Mostly short, and now and then several segments. */
static size_t churn_length(struct churn *c)
{
	return 1 + checked_random(&c->random, checked_random(&c->random, 16) ? 400 : 12000);
}

static void churn_call(struct churn *c, struct end *e, enum route route)
{
	if (e->peer->sent - e->received > UNREAD_MAX)
		churn_receive(c, e, route, UNREAD_MAX);
	else if (checked_random(&c->random, 5) < 3)
		churn_send(c, e, route, churn_length(c));
	else
		churn_receive(c, e, route, churn_length(c));
}

static void churn_set_int(struct churn *c, int fd, int option, int value)
{
	struct __test_metadata *_metadata = c->metadata;

	ASSERT_EQ(0, setsockopt(fd, IPPROTO_TCP, option, &value, sizeof(value)))
		TH_LOG("option %d: %m", option);
}

/* Migration needs all to be acknowledged, so spare it the delayed acknowledgment's wait. */
static void churn_migrate(struct churn *c, struct end *e)
{
	struct __test_metadata *_metadata = c->metadata;

	for (int attempt = 0; splitstack_migrate(e->fd); attempt++) {
		ASSERT_EQ(EAGAIN, errno);
		ASSERT_LT(attempt, OBSERVE_PATIENCE_MS)
			TH_LOG("%s", splitstack_reason_text(socket_info(e->fd).reason));
		churn_set_int(c, e->peer->fd, TCP_QUICKACK, 2);
		if (attempt < 3)
			continue;
		/* Only newly acknowledged data ends the kernel's recovery from a loss. */
		if (socket_info(e->fd).reason == SPLITSTACK_REASON_CONGESTION)
			churn_send(c, e, ROUTE_RAW, 1);
		churn_receive(c, e->peer, ROUTE_PLAIN, UNREAD_MAX);
		usleep(1000);
	}
}

static void churn_sample(struct churn *c, const struct end *e)
{
	int queued = observe_queue(e->fd, SIOCOUTQ), unsent = observe_queue(e->fd, SIOCOUTQNSD);
	int unread = observe_queue(e->fd, SIOCINQ);

	if (!socket_info(e->fd).migrated)
		return;
	c->sampled++;
	c->in_flight += queued > unsent;
	c->unsent += unsent > 0;
	c->unread += unread > 0;
}

/* One end migrates, both make some calls, and one goes back to the kernel. */
static void churn_round(struct churn *c)
{
	struct __test_metadata *_metadata = c->metadata;
	struct end *e = &c->end[checked_random(&c->random, 2)];

	churn_migrate(c, e);
	for (int calls = checked_random(&c->random, 5); calls; calls--)
		churn_call(c, checked_random(&c->random, 3) ? e : e->peer,
			   checked_random(&c->random, ROUTE_RAW));
	/* Sparing it at times has both ends migrated at once. */
	if (!checked_random(&c->random, 4))
		return;
	/* Looking has the module catch up, so most recalls come without it. */
	if (!checked_random(&c->random, 8))
		churn_sample(c, e);
	if (checked_random(&c->random, 3))
		churn_call(c, e, ROUTE_RAW);
	else
		ASSERT_EQ(0, splitstack_return(e->fd));
}

static uint64_t churn_migrations(const struct churn *c)
{
	return socket_info(c->end[0].fd).migrations + socket_info(c->end[1].fd).migrations;
}

static void churn_drain(struct churn *c, struct end *e)
{
	struct __test_metadata *_metadata = c->metadata;

	while (e->received < e->peer->sent) {
		ASSERT_EQ(POLLIN, observe_events(e->fd, POLLIN, OBSERVE_PATIENCE_MS));
		churn_receive(c, e, ROUTE_PLAIN, CHECKED_RUN_MAX);
	}
}

/* Every byte arrives, and nothing after it. */
static void churn_finish(struct churn *c)
{
	struct __test_metadata *_metadata = c->metadata;
	char byte;

	for (struct end *e = c->end; e < c->end + 2; e++) {
		churn_drain(c, e);
		ASSERT_EQ(0, shutdown(e->peer->fd, SHUT_WR));
		ASSERT_TRUE(observe_events(e->fd, POLLIN, OBSERVE_PATIENCE_MS));
		ASSERT_EQ(0, read(e->fd, &byte, 1));
	}
}

static void churn_run(struct churn *c, uint64_t migrations)
{
	struct __test_metadata *_metadata = c->metadata;

	while (churn_migrations(c) < migrations)
		for (int i = 0; i < 64; i++)
			churn_round(c);
	TH_LOG("%llu migrations; of %u recalls, %u had data in flight, %u unsent, %u unread",
	       (unsigned long long)churn_migrations(c), c->sampled, c->in_flight, c->unsent,
	       c->unread);
	EXPECT_GT(c->in_flight, c->sampled / 10);
	EXPECT_GT(c->unread, c->sampled / 10);
	for (struct end *e = c->end; e < c->end + 2; e++) {
		EXPECT_GT(socket_info(e->fd).tx_bytes, e->sent / 10);
		EXPECT_GT(socket_info(e->fd).rx_bytes, e->received / 10);
	}
}

/* A connection whose sequence numbers wrap after @distance bytes, each way. */
static void churn_connect_before_wrap(struct churn *c, int family, uint32_t distance)
{
	int fd[2];

	for (int i = 0; i < 2; i++)
		fd[i] = network_socket(&c->net, i, family, SOCK_STREAM);
	churn_adopt(c, fd);
	for (int i = 0; i < 2; i++)
		c->end[i].first_seq = WRAP - distance;
	repair_connect(fd, WRAP - distance);
	socket_keep_to_packets(fd[0]);	/* a shortcut's bytes take no sequence numbers */
}

static void churn_expect_wrapped(struct churn *c)
{
	struct __test_metadata *_metadata = c->metadata;

	for (struct end *e = c->end; e < c->end + 2; e++) {
		socklen_t len = sizeof(uint32_t);
		uint32_t seq;

		churn_set_int(c, e->fd, TCP_REPAIR, TCP_REPAIR_ON);
		churn_set_int(c, e->fd, TCP_REPAIR_QUEUE, TCP_SEND_QUEUE);
		ASSERT_EQ(0, getsockopt(e->fd, IPPROTO_TCP, TCP_QUEUE_SEQ, &seq, &len));
		/* The FIN takes a number too. */
		EXPECT_EQ(e->first_seq + e->sent + 1, WRAP + seq);
	}
}

static void churn_init(struct churn *c, struct __test_metadata *metadata, enum link link)
{
	*c = (struct churn) { .metadata = metadata, .random = checked_seed() };
	network_create(&c->net, link);
}

FIXTURE(stream) {
	struct churn churn;
};

FIXTURE_VARIANT(stream) {
	int family;
	enum link link;
};

FIXTURE_VARIANT_ADD(stream, ipv4_veth) { AF_INET, LINK_VETH };
FIXTURE_VARIANT_ADD(stream, ipv6_veth) { AF_INET6, LINK_VETH };
FIXTURE_VARIANT_ADD(stream, ipv4_loopback) { AF_INET, LINK_LOOPBACK };
FIXTURE_VARIANT_ADD(stream, ipv6_loopback) { AF_INET6, LINK_LOOPBACK };

FIXTURE_SETUP(stream)
{
	int fd[2];

	churn_init(&self->churn, _metadata, variant->link);
	pair_create(&self->churn.net, variant->family, SOCK_STREAM, fd);
	churn_adopt(&self->churn, fd);
}

FIXTURE_TEARDOWN(stream)
{
	network_destroy(&self->churn.net);
}

TEST_F_TIMEOUT(stream, survives_migrations, 120)
{
	churn_set_int(&self->churn, self->churn.end[0].fd, TCP_NODELAY, 1);
	churn_run(&self->churn, MIGRATIONS_SHORT);
	churn_finish(&self->churn);
}

/* Both ends stay for long enough to pair, so that most recalls find data in a lane. */
TEST_F_TIMEOUT(stream, survives_shortcuts, 120)
{
	struct churn *c = &self->churn;

	for (int round = 0; round < SHORTCUT_ROUNDS; round++) {
		for (int i = 0; i < 2; i++)
			churn_migrate(c, &c->end[i]);
		for (int calls = 100 + checked_random(&c->random, 200); calls; calls--)
			churn_call(c, &c->end[checked_random(&c->random, 2)],
				   checked_random(&c->random, ROUTE_RAW));
		churn_call(c, &c->end[checked_random(&c->random, 2)], ROUTE_RAW);
	}
	churn_finish(c);
	TH_LOG("%llu of %llu bytes took a shortcut", observe_stats(&c->net, 0).rx_shortcut,
	       (unsigned long long)c->end[0].received);
	EXPECT_GT(observe_stats(&c->net, 0).rx_shortcut, c->end[0].received / 10);
}

TEST_F_TIMEOUT(stream, recall_with_the_wrap_in_both_rings, 120)
{
	struct churn *c = &self->churn;

	churn_connect_before_wrap(c, variant->family, 100);
	for (int i = 0; i < 2; i++)
		churn_migrate(c, &c->end[i]);
	for (int i = 0; i < 2; i++)
		churn_send(c, &c->end[i], ROUTE_PLAIN, 200);
	for (int i = 0; i < 2; i++) {
		ASSERT_TRUE(EVENTUALLY(observe_queue(c->end[i].fd, SIOCINQ) == 200));
		EXPECT_EQ(200U, socket_info(c->end[i].fd).tx_bytes);
	}
	for (int i = 0; i < 2; i++)
		churn_receive(c, &c->end[i], ROUTE_RAW, 150);
	churn_finish(c);
	churn_expect_wrapped(c);
}

/*
 * In small steps, so that the RX ring grows before it is full. The kernel may have offered a
 * wider window than the ring, and a card's burst that overflows it is a recall.
 */
static void churn_fall_behind(struct churn *c, struct end *e)
{
	struct __test_metadata *_metadata = c->metadata;

	churn_migrate(c, e);
	for (int step = 0; step < 24; step++) {
		churn_send(c, e->peer, ROUTE_PLAIN, 8000);
		ASSERT_TRUE(EVENTUALLY(observe_queue(e->fd, SIOCINQ) ==
				       (int)(e->peer->sent - e->received)));
		churn_receive(c, e, ROUTE_PLAIN, 2000);
	}
}

/* The writer runs ahead of the reader, so rings are replaced while they hold data. */
static void churn_outgrow_rings(struct churn *c, int family, bool packets)
{
	struct __test_metadata *_metadata = c->metadata;
	struct end *e = &c->end[0];
	int fd[2];

	network_run(&c->net, 0, "echo 4096 2000000 2000000 >/proc/sys/net/ipv4/tcp_wmem");
	network_run(&c->net, 1, "echo 4096 2000000 2000000 >/proc/sys/net/ipv4/tcp_rmem");
	pair_create(&c->net, family, SOCK_STREAM, fd);
	churn_adopt(c, fd);
	if (packets)
		socket_keep_to_packets(fd[0]);
	if (network_has_cards()) {
		churn_fall_behind(c, e->peer);
		churn_drain(c, e->peer);
	}
	for (int round = 0; round < 8; round++) {
		churn_migrate(c, e->peer);
		churn_migrate(c, e);
		churn_send(c, e->peer, ROUTE_PLAIN, 1000);
		for (size_t len = 1001; len < CHECKED_RUN_MAX; len = len * 3 / 2) {
			churn_send(c, e, checked_random(&c->random, ROUTE_RAW), len);
			churn_receive(c, e->peer, ROUTE_PLAIN, len / 4);
		}
		churn_drain(c, e->peer);
	}
	EXPECT_GT(socket_info(e->fd).tx_bytes, e->sent / 10);
	churn_finish(c);
}

TEST_F_TIMEOUT(stream, rings_grow_in_mid_stream, 120)
{
	churn_outgrow_rings(&self->churn, variant->family, true);
	EXPECT_GT(observe_stats(&self->churn.net, 0).resizes, 0U);
	EXPECT_GT(observe_stats(&self->churn.net, 1).resizes, 0U);
}

/* There a ring grows by a recall, which is not counted as a resize. */
TEST_F_TIMEOUT(stream, rings_grow_on_a_shortcut, 120)
{
	churn_outgrow_rings(&self->churn, variant->family, false);
	EXPECT_GT(observe_stats(&self->churn.net, 1).rx_shortcut, 0U);
}

FIXTURE(veth) {
	struct churn churn;
};

FIXTURE_SETUP(veth)
{
	churn_init(&self->churn, _metadata, LINK_VETH);
}

FIXTURE_TEARDOWN(veth)
{
	network_destroy(&self->churn.net);
}

/* Writes to the kernel, and tries to migrate with that still queued. */
static bool churn_migrate_busy(struct churn *c, struct end *e)
{
	churn_receive(c, e->peer, ROUTE_PLAIN, CHECKED_RUN_MAX);
	churn_send(c, e, ROUTE_RAW, 5000);
	return !splitstack_migrate(e->fd);
}

TEST_F_TIMEOUT(veth, sender_that_never_drains_migrates_with_its_queue, 120)
{
	struct churn *c = &self->churn;
	struct end *e = &c->end[0];
	int fd[2], queued = 0;

	network_run(&c->net, 0, "tc qdisc add dev veth0 root netem delay 50ms");
	pair_create(&c->net, AF_INET, SOCK_STREAM, fd);
	churn_adopt(c, fd);
	for (int round = 0; round < 20; round++) {
		ASSERT_TRUE(EVENTUALLY(churn_migrate_busy(c, e)));
		queued += observe_queue(e->fd, SIOCOUTQ) > 0;
		churn_send(c, e, ROUTE_PLAIN, 5000);
	}
	EXPECT_GT(queued, 10);
	churn_finish(c);
}

/* Each migration would put off the retransmission. */
TEST_F_TIMEOUT(veth, sender_that_hears_nothing_stays_in_the_kernel, 120)
{
	struct churn *c = &self->churn;
	struct end *e = &c->end[0];
	int fd[2];

	pair_create(&c->net, AF_INET, SOCK_STREAM, fd);
	churn_adopt(c, fd);
	network_run(&c->net, 0, "tc qdisc add dev veth0 root netem loss 100%");
	churn_migrate(c, e);
	churn_send(c, e, ROUTE_PLAIN, 100);
	ASSERT_EQ(0, splitstack_return(e->fd));
	for (int attempt = 0; attempt < 20; attempt++)
		ASSERT_EQ(-1, splitstack_migrate(e->fd));
	network_run(&c->net, 0, "tc qdisc del dev veth0 root");
	churn_finish(c);
}

/* With a delay, what is in flight at a recall has really not arrived yet. */
TEST_F_TIMEOUT(veth, survives_migrations_with_packets_on_the_wire, 120)
{
	struct churn *c = &self->churn;

	network_run(&c->net, 0, "tc qdisc add dev veth0 root netem delay 1ms");
	network_run(&c->net, 1, "tc qdisc add dev veth1 root netem delay 1ms");
	churn_connect_before_wrap(c, AF_INET, 10 * MIGRATIONS_SHORT);
	churn_run(c, MIGRATIONS_SHORT);
	churn_finish(c);
	churn_expect_wrapped(c);
}

TEST_F_TIMEOUT(veth, survives_many_migrations_across_the_wrap, 3000)
{
	uint64_t migrations = checked_setting("SPLITSTACK_TEST_MIGRATIONS", MIGRATIONS_LONG);
	struct churn *c = &self->churn;

	churn_connect_before_wrap(c, AF_INET, 100 * migrations);
	churn_run(c, migrations);
	EXPECT_GT(c->unsent, 0U);
	churn_finish(c);
	churn_expect_wrapped(c);
}

TEST_HARNESS_MAIN
