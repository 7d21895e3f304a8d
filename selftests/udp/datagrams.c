// SPDX-License-Identifier: GPL-2.0
/* Datagrams keep their order, boundaries and senders across recalls and a full ring. */
#include <arpa/inet.h>
#include <linux/sockios.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/observe.h"

#define MIGRATIONS	500
#define LENGTH_MAX	4000
/* One that stays in the queue, and the segments in which it crosses the link. */
#define LENGTH_LONG	20000
#define SEGMENT		1000
#define BACKLOG_MAX	32
/* Several times what a session's first ring holds. */
#define FLOOD		250

union address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

FIXTURE(datagrams) {
	struct network net;
	int receiver;
	int sender[2];
	union address to;
	union address from[2];	/* as the receiver should see them */
	socklen_t address_len;
	bool connected;
	uint64_t random;
	uint32_t sent;
	uint32_t received;
};

FIXTURE_VARIANT(datagrams) {
	int family;
	bool mapped;
	bool connected;
};

FIXTURE_VARIANT_ADD(datagrams, ipv4) { AF_INET, false, false };
FIXTURE_VARIANT_ADD(datagrams, ipv4_connected) { AF_INET, false, true };
FIXTURE_VARIANT_ADD(datagrams, ipv6) { AF_INET6, false, false };
FIXTURE_VARIANT_ADD(datagrams, ipv6_connected) { AF_INET6, false, true };
FIXTURE_VARIANT_ADD(datagrams, mapped) { AF_INET6, true, false };
FIXTURE_VARIANT_ADD(datagrams, mapped_connected) { AF_INET6, true, true };

static int mapped_socket(const struct network *net, int end)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
	int fd;

	inet_pton(AF_INET6, end ? "::ffff:10.0.0.2" : "::ffff:10.0.0.1", &address.sin6_addr);
	network_enter(net, end);
	fd = socket(AF_INET6, SOCK_DGRAM, 0);
	return bind(fd, &address, sizeof(address)) ? -1 : fd;
}

/* A datagram's number decides its length, its sender and its bytes. */
static size_t datagram_length(uint64_t number)
{
	return checked_random(&number, 16) ? checked_random(&number, LENGTH_MAX) : 0;
}

static int datagram_sender(const struct _test_data_datagrams *self, uint64_t number)
{
	return self->connected ? 0 : checked_random(&number, 2);
}

static void send_next(struct __test_metadata *_metadata, struct _test_data_datagrams *self,
		      bool raw)
{
	const struct sockaddr *to = self->connected ? NULL : &self->to.any;
	int fd = self->sender[datagram_sender(self, self->sent)];
	socklen_t to_len = to ? self->address_len : 0;
	const char *data = checked_bytes(self->sent);
	ssize_t len = datagram_length(self->sent++);

	ASSERT_EQ(len, raw ? syscall(SYS_sendto, fd, data, len, 0, to, to_len) :
			     sendto(fd, data, len, 0, to, to_len));
}

static void receive_next(struct __test_metadata *_metadata, struct _test_data_datagrams *self,
			 bool raw)
{
	const union address *sender = &self->from[datagram_sender(self, self->received)];
	ssize_t len = datagram_length(self->received);
	socklen_t from_len = sizeof(union address);
	int fd = self->receiver;
	char data[LENGTH_MAX];
	union address from;

	ASSERT_EQ(POLLIN, observe_events(fd, POLLIN, OBSERVE_PATIENCE_MS));
	ASSERT_EQ(len, raw ? syscall(SYS_recvfrom, fd, data, sizeof(data), 0, &from, &from_len) :
			     recvfrom(fd, data, sizeof(data), 0, &from.any, &from_len));
	ASSERT_TRUE(checked_match(data, len, self->received++));
	ASSERT_EQ(self->address_len, from_len);
	ASSERT_EQ(0, memcmp(&from, sender, from_len));
}

static void receive_all(struct __test_metadata *_metadata, struct _test_data_datagrams *self)
{
	while (self->received < self->sent)
		receive_next(_metadata, self, false);
	EXPECT_EQ(0, observe_events(self->receiver, POLLIN, 0));
}

/* Each CPU has its own queue of arrivals, so a sender that moved could overtake itself. */
static int stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	return sched_setaffinity(0, sizeof(cpus), &cpus);
}

FIXTURE_SETUP(datagrams)
{
	int *fds[] = { &self->sender[0], &self->sender[1], &self->receiver }, size = 4 << 20;
	union address *names[] = { &self->from[0], &self->from[1], &self->to };

	ASSERT_EQ(0, stay_on_this_cpu());
	network_create(&self->net, LINK_VETH);
	self->random = checked_seed();
	self->connected = variant->connected;
	for (int i = 0; i < 3; i++) {
		*fds[i] = variant->mapped ? mapped_socket(&self->net, i / 2) :
			  network_socket(&self->net, i / 2, variant->family, SOCK_DGRAM);
		self->address_len = sizeof(union address);
		ASSERT_EQ(0, getsockname(*fds[i], &names[i]->any, &self->address_len));
	}
	ASSERT_EQ(0, setsockopt(self->receiver, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)));
	if (self->connected) {
		ASSERT_EQ(0, connect(self->sender[0], &self->to.any, self->address_len));
		ASSERT_EQ(0, connect(self->receiver, &self->from[0].any, self->address_len));
	}
	/* Little can be queued for a neighbour that has yet to answer. */
	send_next(_metadata, self, true);
	receive_next(_metadata, self, true);
	for (int i = 0; i < 3; i++)
		ASSERT_TRUE(socket_migrate(*fds[i]));
}

FIXTURE_TEARDOWN(datagrams)
{
	EXPECT_EQ(0U, observe_stats(&self->net, 1).drops);
	network_destroy(&self->net);
}

TEST_F_TIMEOUT(datagrams, survive_migrations, 120)
{
	unsigned int with_unread = 0;

	while (socket_info(self->receiver).migrations < MIGRATIONS) {
		ASSERT_TRUE(socket_migrate(self->receiver));
		for (int calls = checked_random(&self->random, 8); calls; calls--) {
			uint32_t backlog = checked_random(&self->random, BACKLOG_MAX);

			if (self->sent - self->received > backlog)
				receive_next(_metadata, self, false);
			else
				send_next(_metadata, self, !checked_random(&self->random, 4));
		}
		with_unread += self->received < self->sent;
		if (self->received < self->sent && checked_random(&self->random, 2))
			receive_next(_metadata, self, true);
		else
			ASSERT_EQ(0, splitstack_return(self->receiver));
	}
	receive_all(_metadata, self);
	EXPECT_GT(with_unread, MIGRATIONS / 2U);
	EXPECT_GT(socket_info(self->receiver).rx_bytes, self->received * LENGTH_MAX / 8U);
	EXPECT_GT(socket_info(self->sender[0]).tx_bytes, 0U);
}

static void overflow(struct __test_metadata *_metadata, struct _test_data_datagrams *self)
{
	for (int i = 0; i < FLOOD; i++)
		send_next(_metadata, self, false);
	ASSERT_TRUE(socket_info(self->receiver).migrated);
	ASSERT_LT(observe_stats(&self->net, 1).rx_packets, (uint64_t)FLOOD);
}

TEST_F_TIMEOUT(datagrams, overflow_follows_the_ring, 120)
{
	overflow(_metadata, self);
	receive_all(_metadata, self);
	EXPECT_EQ((uint64_t)FLOOD, observe_stats(&self->net, 1).rx_packets);
	EXPECT_GT(observe_stats(&self->net, 1).resizes, 0U);
}

TEST_F_TIMEOUT(datagrams, recall_puts_the_ring_before_the_overflow, 120)
{
	overflow(_metadata, self);
	ASSERT_EQ(0, splitstack_return(self->receiver));
	receive_all(_metadata, self);
}

static void send_long(struct __test_metadata *_metadata, struct _test_data_datagrams *self)
{
	int fd = self->sender[0];

	ASSERT_EQ(0, setsockopt(fd, SOL_UDP, UDP_SEGMENT, &(int){ SEGMENT }, sizeof(int)));
	ASSERT_EQ(LENGTH_LONG, sendto(fd, checked_bytes(0), LENGTH_LONG, 0,
				      self->connected ? NULL : &self->to.any,
				      self->connected ? 0 : self->address_len));
	ASSERT_EQ(0, setsockopt(fd, SOL_UDP, UDP_SEGMENT, &(int){ 0 }, sizeof(int)));
}

static void receive_long(struct __test_metadata *_metadata, struct _test_data_datagrams *self)
{
	static char data[LENGTH_LONG + 1];

	ASSERT_EQ(POLLIN, observe_events(self->receiver, POLLIN, OBSERVE_PATIENCE_MS));
	ASSERT_EQ(LENGTH_LONG, observe_queue(self->receiver, SIOCINQ));
	for (int flags = MSG_PEEK; flags >= 0; flags -= MSG_PEEK) {
		socklen_t from_len = sizeof(union address);
		union address from;

		ASSERT_EQ(LENGTH_LONG, recvfrom(self->receiver, data, sizeof(data), flags,
						&from.any, &from_len));
		ASSERT_TRUE(checked_match(data, LENGTH_LONG, 0));
		ASSERT_EQ(0, memcmp(&from, &self->from[0], self->address_len));
	}
}

TEST_F_TIMEOUT(datagrams, long_ones_keep_their_place, 120)
{
	struct splitstack_info info;
	uint64_t bytes = 0;

	ASSERT_EQ(0, setsockopt(self->receiver, SOL_UDP, UDP_GRO, &(int){ 1 }, sizeof(int)));
	for (int round = 0; round < 100; round++) {
		uint32_t kinds = checked_random(&self->random, 1 << 6) | 1 << round % 6;
		bool recalls = round >= 80;

		for (int i = 0; i < 6; i++) {
			bytes += kinds >> i & 1 ? LENGTH_LONG : datagram_length(self->sent);
			if (kinds >> i & 1)
				send_long(_metadata, self);
			else
				send_next(_metadata, self, false);
		}
		ASSERT_EQ(0, recalls ? splitstack_return(self->receiver) : 0);
		ASSERT_TRUE(!recalls || round % 2 || socket_migrate(self->receiver));
		for (int i = 0; i < 6; i++) {
			if (kinds >> i & 1)
				receive_long(_metadata, self);
			else
				receive_next(_metadata, self, false);
		}
		receive_all(_metadata, self);
		info = socket_info(self->receiver);
		ASSERT_TRUE(recalls ? socket_migrate(self->receiver) :
				      !info.recalls && info.rx_bytes == bytes);
	}
}

TEST_HARNESS_MAIN
