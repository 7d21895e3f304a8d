// SPDX-License-Identifier: GPL-2.0
/* Every way to learn that a migrated socket is ready. None of them recalls it. */
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "selftests/support/compat_fixture.h"
#include "selftests/support/uring.h"

COMPAT_FIXTURE(any);
COMPAT_VARIANTS(any, tcp4, AF_INET, SOCK_STREAM);
COMPAT_VARIANTS(any, udp6, AF_INET6, SOCK_DGRAM);

COMPAT_FIXTURE(tcp);
COMPAT_VARIANTS(tcp, ipv4, AF_INET, SOCK_STREAM);

enum form { SELECT, PSELECT, POLL, PPOLL, EPOLL_WAIT, EPOLL_PWAIT, EPOLL_PWAIT2 };
enum { SOCKET = 1, PIPE = 2, FILE_ = 4, KINDS = 3 };

static enum form form;
static int watched[KINDS];	/* a negative one is left out */
static const sigset_t no_signals;

static long by_select(void)
{
	long ready = 0;
	fd_set set;

	FD_ZERO(&set);
	for (int i = 0; i < KINDS && watched[i] >= 0; i++)
		FD_SET(watched[i], &set);
	if ((form == SELECT ? select(FD_SETSIZE, &set, NULL, NULL, NULL) :
			      pselect(FD_SETSIZE, &set, NULL, NULL, NULL, &no_signals)) < 0)
		return -1;
	for (int i = 0; i < KINDS && watched[i] >= 0; i++)
		ready |= FD_ISSET(watched[i], &set) << i;
	return ready;
}

static long by_poll(void)
{
	struct pollfd set[KINDS];
	long ready = 0;

	for (int i = 0; i < KINDS; i++)
		set[i] = (struct pollfd) { .fd = watched[i], .events = POLLIN };
	if ((form == POLL ? poll(set, KINDS, -1) : ppoll(set, KINDS, NULL, &no_signals)) < 0)
		return -1;
	for (int i = 0; i < KINDS; i++)
		ready |= (set[i].revents == POLLIN) << i;
	return ready;
}

static long by_epoll(void)
{
	int epoll = epoll_create1(0), count;
	struct epoll_event set[KINDS];
	long ready = 0;

	for (int i = 0; i < KINDS && watched[i] >= 0; i++) {
		set[i] = (struct epoll_event) { EPOLLIN, { .u32 = 1 << i } };
		if (epoll_ctl(epoll, EPOLL_CTL_ADD, watched[i], &set[i]))
			return -1;
	}
	if (form == EPOLL_WAIT)
		count = epoll_wait(epoll, set, KINDS, -1);
	else if (form == EPOLL_PWAIT)
		count = epoll_pwait(epoll, set, KINDS, -1, &no_signals);
	else
		count = epoll_pwait2(epoll, set, KINDS, NULL, &no_signals);
	while (count-- > 0)
		ready |= set[count].data.u32;
	return ready;
}

/* Waits, and returns which kinds are readable. */
static long readable(int s)
{
	watched[0] = s;
	return form <= PSELECT ? by_select() : form <= PPOLL ? by_poll() : by_epoll();
}

static void check_form(struct __test_metadata *_metadata, enum form chosen, int s, int peer)
{
	struct task waiter;
	int ends[2];

	form = chosen;
	ASSERT_EQ(0, pipe(ends));
	watched[1] = ends[0];
	watched[2] = -1;
	ASSERT_TRUE(task_blocks(&waiter, readable, s) && says(peer, "s"));
	EXPECT_EQ(SOCKET, task_finish(&waiter));
	ASSERT_TRUE(says(ends[1], "p"));
	/* epoll refuses a file that cannot be waited for, and this one can. */
	watched[2] = open("/proc/self/mounts", O_RDONLY);
	EXPECT_EQ(SOCKET | PIPE | FILE_, readable(s));
	ASSERT_TRUE(hears(s, "s"));
	EXPECT_EQ(PIPE | FILE_, readable(s));
	EXPECT_TRUE(never_recalled());
}

TEST_F(any_pair, select_over_socket_pipe_and_file)
{
	check_form(_metadata, SELECT, self->s, self->peer);
}

TEST_F(any_pair, pselect_over_socket_pipe_and_file)
{
	check_form(_metadata, PSELECT, self->s, self->peer);
}

TEST_F(any_pair, poll_over_socket_pipe_and_file)
{
	check_form(_metadata, POLL, self->s, self->peer);
}

TEST_F(any_pair, ppoll_over_socket_pipe_and_file)
{
	check_form(_metadata, PPOLL, self->s, self->peer);
}

TEST_F(any_pair, epoll_wait_over_socket_pipe_and_file)
{
	check_form(_metadata, EPOLL_WAIT, self->s, self->peer);
}

TEST_F(any_pair, epoll_pwait_over_socket_pipe_and_file)
{
	check_form(_metadata, EPOLL_PWAIT, self->s, self->peer);
}

TEST_F(any_pair, epoll_pwait2_over_socket_pipe_and_file)
{
	check_form(_metadata, EPOLL_PWAIT2, self->s, self->peer);
}

static int epoll_of(int fd, uint32_t events)
{
	struct epoll_event event = { .events = events };
	int epoll = epoll_create1(0);

	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) ?: epoll;
}

static long events_within(int epoll, int ms)
{
	struct epoll_event event = { 0 };

	return epoll_wait(epoll, &event, 1, ms) < 0 ? -1L : (long)event.events;
}

static long next_events(int epoll)
{
	return events_within(epoll, PATIENCE_MS);
}

TEST_F(any_pair, edge_gives_one_event_for_one_byte)
{
	int epoll = epoll_of(self->s, EPOLLIN | EPOLLET);

	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(0, events_within(epoll, 0));
		ASSERT_TRUE(says(self->peer, "x"));
		EXPECT_EQ(EPOLLIN, next_events(epoll));
	}
	/* Long enough for the delayed acknowledgment, which is no event. */
	EXPECT_EQ(0, events_within(epoll, 100));
	EXPECT_TRUE(never_recalled());
}

TEST_F(any_pair, edge_is_not_repeated_by_a_recall)
{
	int epoll = epoll_of(self->s, EPOLLIN | EPOLLET);

	ASSERT_TRUE(says(self->peer, "x"));
	EXPECT_EQ(EPOLLIN, next_events(epoll));
	ASSERT_EQ(0, close(dup(self->s)));
	ASSERT_TRUE(in_place(self->s));
	EXPECT_EQ(0, events_within(epoll, 0));
	EXPECT_TRUE(hears(self->s, "x"));
}

TEST_F(tcp_pair, edge_reports_room_after_eagain)
{
	size_t queued = fills_buffers(self->s, self->peer);
	int epoll = epoll_of(self->s, EPOLLOUT | EPOLLET);

	EXPECT_EQ(0, events_within(epoll, 0));
	ASSERT_TRUE(queued && hears_sequence(self->peer, 0, queued));
	EXPECT_EQ(EPOLLOUT, next_events(epoll));
	EXPECT_TRUE(never_recalled());
}

TEST_F(any_pair, inner_epoll_wakes_the_outer)
{
	int inner = epoll_of(self->s, EPOLLIN), outer = epoll_of(inner, EPOLLIN);
	struct task waiter;

	ASSERT_TRUE(task_blocks(&waiter, next_events, outer) && says(self->peer, "x"));
	EXPECT_EQ(EPOLLIN, task_finish(&waiter));
	EXPECT_EQ(EPOLLIN, events_within(inner, 0));
	ASSERT_TRUE(hears(self->s, "x"));
	EXPECT_EQ(0, events_within(outer, 0));
	EXPECT_TRUE(never_recalled());
}

TEST_F(any_pair, one_shot_waits_to_be_armed_again)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT };
	int epoll = epoll_of(self->s, event.events);

	ASSERT_TRUE(says(self->peer, "a"));
	EXPECT_EQ(EPOLLIN, next_events(epoll));
	ASSERT_TRUE(hears(self->s, "a") && leaves_unread(self->s, self->peer, "b"));
	EXPECT_EQ(0, events_within(epoll, 0));
	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_MOD, self->s, &event));
	EXPECT_EQ(EPOLLIN, events_within(epoll, 0));
	EXPECT_TRUE(never_recalled());
}

TEST_F(tcp_pair, epollrdhup_comes_with_the_peers_fin)
{
	int epoll = epoll_of(self->s, EPOLLRDHUP);

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "last"));
	EXPECT_EQ(0, events_within(epoll, 0));
	EXPECT_TRUE(never_recalled());
	ASSERT_EQ(0, shutdown(self->peer, SHUT_WR));
	EXPECT_EQ(EPOLLRDHUP, next_events(epoll));
	EXPECT_TRUE(hears(self->s, "last") && hears_eof(self->s));
}

TEST_F(any_pair, sigio_names_the_socket)
{
	siginfo_t info;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &set, NULL) ?: fcntl(self->s, F_SETOWN, getpid()));
	ASSERT_EQ(0, fcntl(self->s, F_SETSIG, SIGIO) ?: fcntl(self->s, F_SETFL, O_ASYNC));
	ASSERT_TRUE(in_place(self->s) && says(self->peer, "x"));
	ASSERT_EQ(SIGIO, sigwaitinfo(&set, &info));
	EXPECT_EQ(POLL_IN, info.si_code);
	EXPECT_EQ(self->s, info.si_fd);
	EXPECT_TRUE(hears(self->s, "x") && never_recalled());
}

static long uring_poll(int fd)
{
	return POLLIN & uring_call((struct io_uring_sqe) {
		.opcode = IORING_OP_POLL_ADD, .fd = fd, .poll32_events = POLLIN });
}

static long uring_receive_byte(int fd)
{
	char byte;

	return uring_move(IORING_OP_RECV, fd, &byte, 1) == 1 ? byte : 0;
}

TEST_F(any_pair, io_uring_poll)
{
	struct task waiter;

	ASSERT_TRUE(task_blocks(&waiter, uring_poll, self->s) && says(self->peer, "x"));
	EXPECT_EQ(POLLIN, task_finish(&waiter));
	EXPECT_TRUE(hears(self->s, "x") && never_recalled());
}

TEST_F(any_pair, io_uring_receive_waits_across_a_migration)
{
	struct task reader;

	ASSERT_TRUE(task_blocks(&reader, uring_receive_byte, self->s));
	ASSERT_TRUE(in_place(self->s) && says(self->peer, "x"));
	EXPECT_EQ('x', task_finish(&reader));
}

TEST_F(tcp_pair, io_uring_keeps_order)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "abc") && hears(self->s, "a"));
	EXPECT_EQ('b', uring_receive_byte(self->s));
	ASSERT_TRUE(hears(self->s, "c") && leaves_unsent(self->s, "1"));
	EXPECT_EQ(1, uring_move(IORING_OP_SEND, self->s, "2", 1));
	EXPECT_TRUE(says(self->s, "3") && hears(self->peer, "123"));
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
