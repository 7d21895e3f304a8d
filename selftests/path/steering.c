// SPDX-License-Identifier: GPL-2.0
/* Receive flow steering follows a program from CPU to CPU, however it reads and writes. */
#include <err.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>

#include "kselftest_harness.h"
#include "selftests/support/pair.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* A shortcut has no packets to steer. */

#define MESSAGES	200

/* fd[0] is under test. Only the calls that a variant names are made on it. */
FIXTURE(flow) {
	struct network net;
	int fd[2];
};

FIXTURE_VARIANT(flow) {
	int type;
	bool rings;		/* asked for, and not left to the library */
	enum { BLOCKS, POLLS, EPOLLS, WRITES } style;
};

FIXTURE_VARIANT_ADD(flow, tcp_blocking) { SOCK_STREAM, false, BLOCKS };
FIXTURE_VARIANT_ADD(flow, tcp_epoll) { SOCK_STREAM, false, EPOLLS };
FIXTURE_VARIANT_ADD(flow, tcp_writer) { SOCK_STREAM, false, WRITES };
FIXTURE_VARIANT_ADD(flow, tcp_rings_poll) { SOCK_STREAM, true, POLLS };
FIXTURE_VARIANT_ADD(flow, tcp_rings_epoll) { SOCK_STREAM, true, EPOLLS };
FIXTURE_VARIANT_ADD(flow, tcp_rings_writer) { SOCK_STREAM, true, WRITES };
FIXTURE_VARIANT_ADD(flow, udp_blocking) { SOCK_DGRAM, true, BLOCKS };
FIXTURE_VARIANT_ADD(flow, udp_epoll) { SOCK_DGRAM, true, EPOLLS };
FIXTURE_VARIANT_ADD(flow, udp_writer) { SOCK_DGRAM, true, WRITES };

FIXTURE_SETUP(flow)
{
	network_create(&self->net, LINK_VETH);
	network_run(&self->net, 0,
		    "nsenter --target 1 --net sysctl -qw net.core.rps_sock_flow_entries=1024\n"
		    "unshare --mount sh -ec 'mount -t sysfs none /sys\n"
		    "echo 1024 >/sys/class/net/veth0/queues/rx-0/rps_flow_cnt'");
	pair_create(&self->net, AF_INET, variant->type, self->fd);
	ASSERT_EQ(0, splitstack_return(self->fd[1]));
	if (variant->rings)
		ASSERT_TRUE(socket_migrate(self->fd[0]));
}

FIXTURE_TEARDOWN(flow)
{
	network_run(&self->net, 0,
		    "nsenter --target 1 --net sysctl -qw net.core.rps_sock_flow_entries=0");
	network_destroy(&self->net);
}

static void move_to(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "move to CPU %d", cpu);
}

static uint64_t carried(int fd)
{
	return socket_info(fd).tx_bytes + socket_info(fd).rx_bytes;
}

/*
 * Unless they are steered, the peer's packets arrive on its own CPU, which is the first. It sends
 * only when asked, so that the last packet of a turn never dates from before the move.
 */
static void run_peer(int fd, int requests)
{
	char byte;

	move_to(0);
	while (read(requests, &byte, 1) == 1 && !usleep(300) && write(fd, &byte, 1) == 1)
		;
	_exit(0);
}

TEST_F(flow, follows_the_program)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0), fd = self->fd[0], arrived_on, asking[2];
	struct pollfd input = { .fd = fd, .events = POLLIN };
	socklen_t len = sizeof(arrived_on);
	char data[1] = { 0 };
	pid_t peer;

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	ASSERT_EQ(0, pipe(asking));
	peer = fork();
	if (!peer)
		run_peer(self->fd[1], variant->style == WRITES ? self->fd[1] : asking[0]);
	for (int turn = 1; turn <= 3; turn++) {
		uint64_t before = carried(fd);

		move_to(turn % 2);
		while (carried(fd) < before + MESSAGES) {
			if (variant->style != WRITES)
				ASSERT_EQ(1, write(asking[1], data, 1));
			if (variant->style == POLLS)
				ASSERT_EQ(1, poll(&input, 1, -1));
			if (variant->style == EPOLLS)
				ASSERT_EQ(1, epoll_wait(epoll, &event, 1, -1));
			ASSERT_LT(0, variant->style == WRITES ? write(fd, data, 1) + usleep(500) :
								read(fd, data, sizeof(data)));
		}
		ASSERT_EQ(0, getsockopt(fd, SOL_SOCKET, SO_INCOMING_CPU, &arrived_on, &len));
		EXPECT_EQ(turn % 2, arrived_on);
	}
	kill(peer, SIGKILL);
	waitpid(peer, NULL, 0);
}

TEST_HARNESS_MAIN
