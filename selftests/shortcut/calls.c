// SPDX-License-Identifier: GPL-2.0
/* A connection that has a shortcut behaves as one that has none. */
#include <err.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/compat.h"
#include "selftests/support/local.h"
#include "selftests/support/loop.h"

#define SECONDS	300
#define NOBODY	65534
#define TRIPS	2000

static struct local l;
static struct loop loop;

/* Leaves the reader of end 0's lane with no doorbell asked for. */
static void pair_up(void)
{
	local_reach(&l, SPLITSTACK_PAIRING_PAIRED);
	local_converse(&l);
}

static void expect_still_paired(struct __test_metadata *_metadata)
{
	EXPECT_TRUE(local_is_paired(l.fd[0]));
	EXPECT_TRUE(local_is_paired(l.fd[1]));
}

FIXTURE(waits) {
};

FIXTURE_VARIANT(waits) {
	enum loop_form form;
};

FIXTURE_VARIANT_ADD(waits, poll) { LOOP_POLL };
FIXTURE_VARIANT_ADD(waits, select) { LOOP_SELECT };
FIXTURE_VARIANT_ADD(waits, epoll) { LOOP_EPOLL_WAIT };

FIXTURE_SETUP(waits)
{
	local_create(&l, BY_LOOPBACK, AF_INET);
	loop_init(&loop, variant->form);
	loop_add(&loop, l.fd[1]);
}

FIXTURE_TEARDOWN(waits)
{
}

static long wait_once(int fd)
{
	return fd < 0 ? -1 : loop_wait(&loop, PATIENCE_MS);
}

TEST_F_TIMEOUT(waits, a_sleeper_is_woken_each_time, SECONDS)
{
	struct task task;

	for (int i = 0; i < 5; i++) {
		pair_up();
		ASSERT_TRUE(task_blocks(&task, wait_once, l.fd[1]));
		local_say(&l, 0, 10);
		ASSERT_EQ(1, task_finish(&task));
		local_hear(&l, 1, 10);
		ASSERT_EQ(0, loop_wait(&loop, 0));
	}
	expect_still_paired(_metadata);
}

TEST_F_TIMEOUT(waits, a_busy_loop_makes_few_calls, SECONDS)
{
	int with_calls = 0;

	pair_up();
	for (int i = 0; i < TRIPS; i++) {
		syscalls_watch();
		local_say(&l, 0, 10);
		ASSERT_EQ(1, loop_wait(&loop, -1));
		local_hear(&l, 1, 10);
		ASSERT_EQ(0, loop_wait(&loop, 0));
		with_calls += syscalls_seen();
	}
	/* An epoll instance is checked against the kernel's now and then. */
	EXPECT_LE(with_calls, variant->form == LOOP_EPOLL_WAIT ? TRIPS / 10 : 0);
	expect_still_paired(_metadata);
}

static long echo_in_a_loop(int fd)
{
	for (int i = 0; i < TRIPS; i++) {
		if (wait_once(fd) != 1)
			return -1;
		local_hear(&l, 1, 10);
		local_say(&l, 1, 10);
	}
	return 0;
}

/* The pauses catch the other thread spinning, asleep, and on its way between the two. */
TEST_F_TIMEOUT(waits, no_wake_up_is_lost, SECONDS)
{
	uint64_t random = checked_seed(), before = local_carried(&l, 0);
	struct task task;

	task_start(&task, echo_in_a_loop, l.fd[1]);
	for (int i = 0; i < TRIPS; i++) {
		if (!checked_random(&random, 4))
			usleep(checked_random(&random, 400));
		local_say(&l, 0, 10);
		local_hear(&l, 0, 10);
	}
	EXPECT_EQ(0, task_finish(&task));
	EXPECT_EQ(20U * TRIPS, local_carried(&l, 0) - before);
}

FIXTURE(calls) {
};

FIXTURE_SETUP(calls)
{
	local_create(&l, BY_VETH, AF_INET);
	pair_up();
}

FIXTURE_TEARDOWN(calls)
{
	EXPECT_EQ(0U, observe_stats(&l.net, 0).resets + observe_stats(&l.net, 1).resets);
}

TEST_F_TIMEOUT(calls, a_blocked_receive_is_woken, SECONDS)
{
	struct task task;

	ASSERT_TRUE(task_blocks(&task, receive_byte, l.fd[1]));
	local_say(&l, 0, 1);
	EXPECT_EQ((unsigned char)*checked_bytes(l.received[1]), task_finish(&task));
	expect_still_paired(_metadata);
}

TEST_F_TIMEOUT(calls, each_arrival_is_an_edge, SECONDS)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, l.fd[1], &event));
	for (int i = 0; i < 5; i++) {
		EXPECT_EQ(0, epoll_wait(epoll, &event, 1, i ? 0 : 300));
		local_say(&l, 0, 10);
		EXPECT_EQ(1, epoll_wait(epoll, &event, 1, 0));
	}
	EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 300));
	EXPECT_EQ(50, observe_queue(l.fd[1], SIOCINQ));
	EXPECT_EQ(0, observe_queue(l.fd[0], SIOCOUTQ));
	expect_still_paired(_metadata);
}

TEST_F_TIMEOUT(calls, each_arrival_sends_sigio, SECONDS)
{
	const struct timespec patience = { PATIENCE_MS / 1000, 0 };
	sigset_t io;

	sigemptyset(&io);
	sigaddset(&io, SIGIO);
	sigprocmask(SIG_BLOCK, &io, NULL);
	ASSERT_EQ(0, fcntl(l.fd[1], F_SETOWN, getpid()));
	ASSERT_EQ(0, fcntl(l.fd[1], F_SETFL, O_ASYNC));
	for (int i = 0; i < 5; i++) {
		local_say(&l, 0, 10);
		ASSERT_EQ(SIGIO, sigtimedwait(&io, NULL, &patience));
		local_hear(&l, 1, 10);
	}
	expect_still_paired(_metadata);
}

/* It registers once, and polls again only if a wake-up does not say what for. */
TEST_F_TIMEOUT(calls, io_uring_sees_each_arrival, SECONDS)
{
	struct io_uring_params params = { 0 };
	int ring = syscall(SYS_io_uring_setup, 8, &params);
	struct io_uring_sqe *sqe = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring,
					IORING_OFF_SQES);
	char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring,
			    IORING_OFF_SQ_RING);
	volatile unsigned int *completions = (void *)(queues + params.cq_off.tail);

	ASSERT_NE(MAP_FAILED, queues);
	*sqe = (struct io_uring_sqe) {
		.opcode = IORING_OP_POLL_ADD,
		.fd = l.fd[1],
		.len = IORING_POLL_ADD_MULTI,
		.poll32_events = POLLIN,
	};
	*(unsigned int *)(queues + params.sq_off.tail) = 1;
	ASSERT_EQ(1, syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0));
	for (int i = 0; i < 5; i++) {
		unsigned int before = *completions;

		local_say(&l, 0, 10);
		ASSERT_TRUE(EVENTUALLY(*completions != before));
		local_hear(&l, 1, 10);
	}
	expect_still_paired(_metadata);
}

static size_t fill(void)
{
	size_t total = 0;
	ssize_t len;

	while ((len = send(l.fd[0], checked_bytes(l.sent[0]), 5000, MSG_DONTWAIT)) > 0) {
		l.sent[0] += len;
		total += len;
	}
	if (errno != EAGAIN)
		err(1, "send until EAGAIN");
	return total;
}

static void pair_with_room(void)
{
	if (option_set(l.fd[0], SOL_SOCKET, SO_SNDBUF, 50000) ||
	    splitstack_set(l.fd[0], SPLITSTACK_OPTION_TX_RING, 1 << 20))
		err(1, "size the buffers");
	pair_up();
}

static long wait_for_room(int fd)
{
	return observe_events(fd, POLLOUT, PATIENCE_MS);
}

static long say_more(int fd)
{
	local_say(&l, fd != l.fd[0], 60000);
	return 0;
}

/* A writer that waits for long is recalled, so repeat until the reader has come first. */
static void expect_back_pressure(struct __test_metadata *_metadata, long (*writer)(int fd),
				 long result, size_t more)
{
	struct task task;
	size_t total;

	for (int attempt = 0; !attempt || !local_is_paired(l.fd[0]); attempt++) {
		ASSERT_LT(attempt, 100);
		pair_with_room();
		total = fill();
		EXPECT_LE(100000U, total);
		EXPECT_GT(1U << 20, total);
		if (local_is_paired(l.fd[0]))
			EXPECT_EQ(0, observe_events(l.fd[0], POLLOUT, 0));
		task_start(&task, writer, l.fd[0]);
		usleep(20000);
		local_hear(&l, 1, total + more);
		ASSERT_EQ(result, task_finish(&task));
	}
}

TEST_F_TIMEOUT(calls, a_reader_wakes_a_poll_for_room, SECONDS)
{
	expect_back_pressure(_metadata, wait_for_room, POLLOUT, 0);
}

TEST_F_TIMEOUT(calls, a_reader_wakes_a_blocked_send, SECONDS)
{
	expect_back_pressure(_metadata, say_more, 0, 60000);
}

/* A send that found the largest ring too small would be a real call. */
TEST_F_TIMEOUT(calls, a_huge_buffer_is_held_to_the_largest_ring, SECONDS)
{
	uint64_t calls;
	size_t total;

	ASSERT_EQ(0, option_set(l.fd[0], SOL_SOCKET, SO_SNDBUFFORCE, SPLITSTACK_JOIN_RING_MAX));
	ASSERT_EQ(0, splitstack_set(l.fd[0], SPLITSTACK_OPTION_TX_RING, SPLITSTACK_JOIN_RING_MAX));
	pair_up();
	calls = observe_stats(&l.net, 0).recalled[SPLITSTACK_REASON_CALL];
	total = fill();
	EXPECT_LE(SPLITSTACK_JOIN_RING_MAX / 2, total);
	EXPECT_EQ(calls, observe_stats(&l.net, 0).recalled[SPLITSTACK_REASON_CALL]);
	/* The rest of the buffer is there for a writer whose reader does nothing. */
	for (; total < 3 * SPLITSTACK_JOIN_RING_MAX / 2; total += 60000)
		local_say(&l, 0, 60000);
	local_hear(&l, 1, total);
}

/* The reader's window has no room for most of it, which the writer has to send. */
TEST_F_TIMEOUT(calls, a_close_delivers_a_full_lane_and_then_the_end, SECONDS)
{
	size_t total;

	pair_with_room();
	total = fill();
	close(l.fd[0]);
	local_hear(&l, 1, total);
	EXPECT_TRUE(hears_eof(l.fd[1]));
}

TEST_F_TIMEOUT(calls, a_half_close_leaves_the_other_way_open, SECONDS)
{
	local_say(&l, 0, 100);
	local_say(&l, 1, 200);
	ASSERT_EQ(0, shutdown(l.fd[0], SHUT_WR));
	EXPECT_TRUE(becomes_ready(l.fd[1], POLLRDHUP));
	local_hear(&l, 1, 100);
	EXPECT_TRUE(hears_eof(l.fd[1]));
	local_say(&l, 1, 300);
	local_hear(&l, 0, 500);
}

TEST_F_TIMEOUT(calls, closing_with_bytes_unread_resets_after_the_last_word, SECONDS)
{
	local_say(&l, 0, 100);
	local_say(&l, 1, 200);
	close(l.fd[0]);
	ASSERT_TRUE(becomes_ready(l.fd[1], POLLHUP));
	local_hear(&l, 1, 100);
	EXPECT_EQ(-ECONNRESET, outcome(receive_byte(l.fd[1])));
}

/* A reader whose buffer is fixed is left only a part of its window by a recall. */
TEST_F_TIMEOUT(calls, what_was_reported_as_delivered_needs_no_packet, SECONDS)
{
	local_build(&l, BY_VETH);
	local_connect(&l, AF_INET);
	ASSERT_EQ(0, option_set(l.fd[1], SOL_SOCKET, SO_RCVBUFFORCE, 200000));
	pair_with_room();
	local_say(&l, 0, 60000);
	ASSERT_TRUE(EVENTUALLY(!observe_queue(l.fd[0], SIOCOUTQ)));
	network_run(&l.net, 0, "ip link set veth0 down");
	ASSERT_EQ(0, splitstack_return(l.fd[1]));
	ASSERT_EQ(60000, observe_queue(l.fd[1], SIOCINQ));
	local_hear(&l, 1, 60000);
}

TEST_F_TIMEOUT(calls, a_close_wakes_a_blocked_receive, SECONDS)
{
	struct task task;

	ASSERT_TRUE(task_blocks(&task, receive_byte, l.fd[1]));
	close(l.fd[0]);
	EXPECT_EQ(0, task_finish(&task));
}

TEST_F_TIMEOUT(calls, a_child_goes_on_where_its_parent_was, SECONDS)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	ASSERT_TRUE(exits_well(child));
	local_say(&l, 0, 100);
	local_say(&l, 1, 100);
	expect_still_paired(_metadata);

	child = fork();
	if (!child) {
		local_say(&l, 0, 50);
		local_hear(&l, 0, 60);
		_exit(0);
	}
	ASSERT_TRUE(exits_well(child));
	l.sent[0] += 50;
	l.received[0] += 60;
	local_hear(&l, 0, 40);
	local_hear(&l, 1, 150);
	pair_up();
}

static void echo_as_nobody(int fd)
{
	char data[100];
	ssize_t len;

	if (setuid(NOBODY))
		err(1, "setuid");
	local_allow(fd);
	while ((len = read(fd, data, sizeof(data))) > 0 && write(fd, data, len) == len)
		;
	_exit(len != 0);
}

static bool echoes_by_a_shortcut(void)
{
	local_say(&l, 0, 10);
	local_hear(&l, 0, 10);
	return local_carried(&l, 0) > 1000;
}

TEST_F_TIMEOUT(calls, two_users_pair, SECONDS)
{
	pid_t child;

	pair_create(&l.net, AF_INET6, SOCK_STREAM, l.fd);
	l.sent[0] = 0;
	l.received[0] = 0;
	child = fork();
	close(l.fd[!!child]);
	if (!child)
		echo_as_nobody(l.fd[1]);
	local_allow(l.fd[0]);
	EXPECT_TRUE(EVENTUALLY(echoes_by_a_shortcut()));
	close(l.fd[0]);
	EXPECT_TRUE(exits_well(child));
}

/* Pairs by single bytes, which leaves the rest of 1,000 in the RX ring; the lane gets 500. */
static void leave_a_seam(void)
{
	local_connect(&l, AF_INET);
	local_say(&l, 0, 1000);
	for (int i = 0; !local_is_paired(l.fd[0]); i++) {
		if (i == 900)
			errx(1, "the ends do not pair");
		local_say(&l, 1, 1);
		local_hear(&l, 0, 1);
		local_hear(&l, 1, 1);
	}
	local_say(&l, 0, 500);
}

TEST_F_TIMEOUT(calls, one_call_reads_the_ring_and_then_the_lane, SECONDS)
{
	char data[2000];

	for (int flags = 0; flags <= MSG_PEEK; flags += MSG_PEEK) {
		int left;

		leave_a_seam();
		left = l.sent[0] - l.received[1];
		EXPECT_EQ(left, observe_queue(l.fd[1], SIOCINQ));
		ASSERT_EQ(left, recv(l.fd[1], data, sizeof(data), flags));
		EXPECT_TRUE(checked_match(data, left, l.received[1]));
		EXPECT_EQ(!flags, local_is_paired(l.fd[0]));
	}
}

TEST_F_TIMEOUT(calls, zero_copy_calls_work_and_share_nothing, SECONDS)
{
	struct splitstack_buffer sent, loan;
	uint64_t before = local_carried(&l, 0);

	ASSERT_EQ(0, splitstack_reserve(l.fd[0], &sent, 1000));
	memcpy(sent.data, checked_bytes(l.sent[0]), 1000);
	ASSERT_EQ(1000, splitstack_commit(l.fd[0], &sent, 0, NULL, 0));
	ASSERT_EQ(1000, splitstack_borrow(l.fd[1], &loan, 4000, 0, NULL, NULL));
	l.sent[0] += 1000;
	l.received[1] += 1000;
	for (int lap = 0; lap < 10; lap++) {
		local_say(&l, 0, 20000);
		local_hear(&l, 1, 20000);
	}
	EXPECT_TRUE(checked_match(loan.data, 1000, l.received[1] - 201000));
	splitstack_release(&loan);
	EXPECT_EQ(201000U, local_carried(&l, 0) - before);
}

TEST_F_TIMEOUT(calls, a_stream_outgrows_its_ring_and_pairs_again, SECONDS)
{
	uint32_t size = listing_find(l.fd[0]).tx_size;

	ASSERT_EQ(0, option_set(l.fd[0], SOL_SOCKET, SO_SNDBUF, 200000));
	local_say(&l, 0, 100);
	local_say(&l, 0, size + 1);
	local_hear(&l, 1, size + 101);
	pair_up();
	EXPECT_LT(size, listing_find(l.fd[0]).tx_size);
}

TEST_F_TIMEOUT(calls, streams_are_exact_across_many_recalls, 3000)
{
	uint64_t random = checked_seed();
	uint64_t rounds = checked_setting("SPLITSTACK_TEST_SHORTCUTS", 300);

	for (uint64_t round = 0; round < rounds; round++) {
		int end = checked_random(&random, 2);

		local_reach(&l, SPLITSTACK_PAIRING_PAIRED);
		for (int i = 0; i < 2; i++) {
			size_t len = 1 + checked_random(&random, 30000);

			local_say(&l, i, len);
			local_hear(&l, !i, checked_random(&random, len));
		}
		ASSERT_EQ(0, checked_random(&random, 2) ? splitstack_return(l.fd[end]) :
							  close(dup(l.fd[end])));
		local_say(&l, checked_random(&random, 2), 1 + checked_random(&random, 3000));
		for (int i = 0; i < 2; i++)
			local_hear(&l, i, l.sent[!i] - l.received[i]);
	}
	EXPECT_LE(rounds, observe_stats(&l.net, 0).shortcuts);
}

TEST_HARNESS_MAIN
