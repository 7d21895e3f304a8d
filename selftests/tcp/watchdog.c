// SPDX-License-Identifier: GPL-2.0
/* What the module does for a program that is away or waiting. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <time.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/observe.h"

#define IDLE_MS		"/sys/module/splitstack/parameters/idle_ms"
#define WAITS		40
#define WAIT_US		25000

/* fd[0] is migrated, and fd[1] stays in the kernel. */
FIXTURE(away) {
	struct network net;
	char idle_ms[16];
	int fd[2];
};

static bool set_idle_ms(const char *value)
{
	int fd = open(IDLE_MS, O_WRONLY);

	return write(fd, value, strlen(value)) > 0 && !close(fd);
}

FIXTURE_SETUP(away)
{
	int parameter = open(IDLE_MS, O_RDONLY);

	ASSERT_GT(read(parameter, self->idle_ms, sizeof(self->idle_ms) - 1), 0);
	close(parameter);
	network_create(&self->net, LINK_VETH);
	pair_create(&self->net, AF_INET, SOCK_STREAM, self->fd);
	ASSERT_EQ(0, splitstack_return(self->fd[1]));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
}

FIXTURE_TEARDOWN(away)
{
	EXPECT_TRUE(set_idle_ms(self->idle_ms));
	network_destroy(&self->net);
}

/* Asks the namespace, since a query of the socket would do the watchdog's work. */
static bool is_recalled(const struct _test_data_away *self, enum splitstack_reason reason)
{
	return EVENTUALLY(observe_stats(&self->net, 0).recalled[reason]);
}

static void expect_stream(struct __test_metadata *_metadata, int fd, size_t total)
{
	char data[4096];
	ssize_t len;

	for (size_t done = 0; done < total; done += len) {
		len = read(fd, data, sizeof(data));
		ASSERT_GT(len, 0);
		ASSERT_TRUE(checked_match(data, len, done));
	}
}

/* Sends until the socket has been unwritable for @quiet_ms. */
static size_t fill(int fd, int quiet_ms)
{
	size_t total = 0;
	ssize_t len;

	do {
		while ((len = send(fd, checked_bytes(total), 10000, MSG_DONTWAIT)) > 0)
			total += len;
	} while (observe_events(fd, POLLOUT, quiet_ms) == POLLOUT);
	return total;
}

TEST_F(away, delayed_ack_is_sent)
{
	int off = 0;

	ASSERT_EQ(0, setsockopt(self->fd[0], IPPROTO_TCP, TCP_QUICKACK, &off, sizeof(off)));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	ASSERT_EQ(1, write(self->fd[1], "x", 1));
	ASSERT_TRUE(EVENTUALLY(!observe_queue(self->fd[1], SIOCOUTQ)));
	EXPECT_EQ(1U, observe_stats(&self->net, 0).sessions);
	EXPECT_EQ(1U, observe_stats(&self->net, 0).tx_packets);
	network_run(&self->net, 0, "nstat -asz TcpExtDelayedACKs | grep -q 'ACKs  *1 '");
}

TEST_F(away, held_data_is_sent)
{
	ASSERT_EQ(100, send(self->fd[0], checked_bytes(0), 100, MSG_MORE));
	expect_stream(_metadata, self->fd[1], 100);
	EXPECT_EQ(100U, socket_info(self->fd[0]).tx_bytes);
}

TEST_F(away, overdue_data_is_recalled_and_repaired)
{
	network_run(&self->net, 1, "ip address del 10.0.0.2/24 dev veth1");
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	ASSERT_EQ(100, write(self->fd[0], checked_bytes(0), 100));
	EXPECT_TRUE(is_recalled(self, SPLITSTACK_REASON_OVERDUE));
	network_run(&self->net, 1, "ip address add 10.0.0.2/24 dev veth1");
	expect_stream(_metadata, self->fd[1], 100);
}

TEST_F(away, closed_window_is_recalled)
{
	size_t total = 0;

	/* A full buffer's last acknowledgment can be late, which is another kind of recall. */
	for (int i = 0; !observe_stats(&self->net, 0).recalled[SPLITSTACK_REASON_WINDOW]; i++) {
		ASSERT_LT(i, 10);
		expect_stream(_metadata, self->fd[1], total);
		ASSERT_TRUE(socket_migrate(self->fd[0]));
		total = fill(self->fd[0], 100);
		ASSERT_TRUE(EVENTUALLY(!observe_stats(&self->net, 0).sessions));
	}
	expect_stream(_metadata, self->fd[1], total);
}

TEST_F(away, idle_session_is_recalled_with_its_data)
{
	ASSERT_EQ(0, splitstack_return(self->fd[0]));
	ASSERT_EQ(100, write(self->fd[1], checked_bytes(0), 100));
	ASSERT_EQ(POLLIN, observe_events(self->fd[0], POLLIN, OBSERVE_PATIENCE_MS));
	ASSERT_TRUE(set_idle_ms("600000"));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	EXPECT_EQ(0, observe_events(self->fd[0], POLLPRI, 300));
	EXPECT_EQ(1U, observe_stats(&self->net, 0).sessions);

	ASSERT_EQ(0, splitstack_return(self->fd[0]));
	ASSERT_TRUE(set_idle_ms("100"));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	EXPECT_TRUE(is_recalled(self, SPLITSTACK_REASON_IDLE));
	expect_stream(_metadata, self->fd[0], 100);
}

TEST_F(away, readable_follows_the_ring)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);
	char data[2];

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, self->fd[0], &event));
	EXPECT_EQ(POLLOUT, observe_events(self->fd[0], POLLIN | POLLOUT, 0));
	ASSERT_EQ(2, write(self->fd[1], "ab", 2));
	EXPECT_EQ(1, epoll_wait(epoll, &event, 1, OBSERVE_PATIENCE_MS));
	ASSERT_EQ(1, read(self->fd[0], data, 1));
	EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 0));
	EXPECT_EQ(POLLIN, observe_events(self->fd[0], POLLIN, 0));
	ASSERT_EQ(1, read(self->fd[0], data, 2));
	EXPECT_EQ(0, observe_events(self->fd[0], POLLIN, 0));
	EXPECT_EQ(2U, socket_info(self->fd[0]).rx_bytes);
	EXPECT_EQ(0U, socket_info(self->fd[0]).recalls);
}

TEST_F(away, writable_follows_the_send_buffer)
{
	int size = 8192;
	size_t total;

	ASSERT_EQ(0, setsockopt(self->fd[0], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size)));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	total = fill(self->fd[0], 0);
	EXPECT_GT(observe_queue(self->fd[0], SIOCOUTQ), size);
	EXPECT_GT(socket_info(self->fd[0]).tx_bytes, 0U);
	expect_stream(_metadata, self->fd[1], total);
	EXPECT_EQ(POLLOUT, observe_events(self->fd[0], POLLOUT, OBSERVE_PATIENCE_MS));
}

static void *trickle(void *fd)
{
	for (int i = 0; i < WAITS; i++) {
		usleep(WAIT_US);
		write(*(int *)fd, checked_bytes(i), 1);
	}
	return NULL;
}

static int64_t clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* A spin that did not adapt would take nearly all of each wait. */
TEST_F(away, spin_stops_where_it_does_not_pay)
{
	struct splitstack_layout layout = { .tx_size = 1 << 17, .rx_size = 1 << 17 };
	struct splitstack_migrate request = { .fd = self->fd[0], .spin_us = WAIT_US * 3 / 4 };
	int device = open(SPLITSTACK_DEVICE, O_RDWR);
	struct splitstack_control *control;
	int64_t cpu, wall;
	pthread_t thread;
	char *slot, byte;

	ASSERT_EQ(0, splitstack_return(self->fd[0]));
	ASSERT_EQ(0, ioctl(device, SPLITSTACK_IOC_LAYOUT, &layout));
	slot = mmap(NULL, layout.length, PROT_READ | PROT_WRITE, MAP_SHARED, device,
		    layout.mmap_offset);
	request.slot = (uintptr_t)slot;
	ASSERT_EQ(0, ioctl(device, SPLITSTACK_IOC_MIGRATE, &request));
	control = (void *)(slot + layout.control_offset);

	ASSERT_EQ(0, pthread_create(&thread, NULL, trickle, &self->fd[1]));
	wall = clock_us(CLOCK_MONOTONIC);
	cpu = clock_us(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < WAITS; i++) {
		ASSERT_EQ(-1, recv(self->fd[0], &byte, 1, MSG_SPLITSTACK));
		ASSERT_EQ(SPLITSTACK_ERING, errno);
		__atomic_add_fetch(&control->rx.consumed, 1, __ATOMIC_SEQ_CST);
	}
	EXPECT_LT(clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu, (clock_us(CLOCK_MONOTONIC) - wall) / 3);
	pthread_join(thread, NULL);
}

TEST_HARNESS_MAIN
