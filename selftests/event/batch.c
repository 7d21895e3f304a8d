// SPDX-License-Identifier: GPL-2.0
/*
 * Doorbells that an event loop puts off. A stalled host makes a thread give that
 * up, so a case is repeated, in a new thread, until it has been seen to happen.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "kselftest_harness.h"
#include "selftests/support/compat.h"
#include "selftests/support/loop.h"
#include "selftests/support/observe.h"

#define SOCKETS		4
#define ALL		((1L << SOCKETS) - 1)
/* More waits than a thread makes before it starts to batch. */
#define WARM_UP		40
#define RING_SIZE	(1U << 17)

static struct loop loop;
static int sockets[SOCKETS], peers[SOCKETS];

static void must(bool holds)
{
	if (!holds)
		abort();
}

/* Leaves a request unread at each socket, so that every wait finds them all. */
static bool begin(enum loop_form form)
{
	compat_begin(true);
	loop_init(&loop, form);
	for (int i = 0; i < SOCKETS; i++) {
		if (!compat_connect(&compat_network, AF_INET, SOCK_STREAM, sockets + i,
				    peers + i) ||
		    option_set(sockets[i], SOL_TCP, TCP_NODELAY, 1) ||
		    !leaves_unread(sockets[i], peers[i], "?"))
			return false;
		loop_add(&loop, sockets[i]);
	}
	return true;
}

static void warm_up(void)
{
	for (int i = 0; i < SOCKETS; i++)
		must(in_place(sockets[i]));
	for (int i = 0; i < WARM_UP; i++)
		must(loop_wait(&loop, -1) == ALL);
}

/* Replies on two sockets, and says whether the second made no system call and is unsent. */
static bool puts_off(void)
{
	must(write(sockets[0], "r", 1) == 1);
	syscalls_watch();
	must(write(sockets[1], "r", 1) == 1);
	return !syscalls_seen() && observe_queue(sockets[1], SIOCOUTQNSD);
}

static bool is_sent(void)
{
	return !observe_queue(sockets[0], SIOCOUTQNSD) && !observe_queue(sockets[1], SIOCOUTQNSD);
}

static void both_arrive(void)
{
	must(hears(peers[0], "r") && hears(peers[1], "r"));
}

static bool happens(long (*attempt)(int unused))
{
	struct task task;

	return eventually((task_start(&task, attempt, 0), task_finish(&task) == 1));
}

static long is_rung_by_the_last_reply(int unused)
{
	bool seen;

	(void)unused;
	warm_up();
	seen = puts_off();
	must(says(sockets[2], "r") && says(sockets[3], "r"));
	must(is_sent() && hears(peers[2], "r") && hears(peers[3], "r"));
	both_arrive();
	return seen;
}

static long is_rung_by_the_next_wait(int unused)
{
	bool seen;

	(void)unused;
	warm_up();
	seen = puts_off();
	must(loop_wait(&loop, 0) == ALL && is_sent());
	both_arrive();
	return seen;
}

static long is_rung_by_a_receive_that_finds_nothing(int unused)
{
	bool seen;
	char byte;

	(void)unused;
	warm_up();
	must(read(sockets[3], &byte, 1) == 1);
	seen = puts_off();
	must(recv(sockets[3], &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN && is_sent());
	both_arrive();
	must(leaves_unread(sockets[3], peers[3], "?"));
	return seen;
}

static bool finds_nothing(int fd)
{
	char byte;

	return recv(fd, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

static long is_rung_by_the_receive_after_a_drain(int unused)
{
	bool seen;
	char byte;

	(void)unused;
	warm_up();
	must(write(sockets[0], "r", 1) == 1);
	syscalls_watch();
	must(read(sockets[1], &byte, 1) == 1 && write(sockets[1], "r", 1) == 1);
	must(finds_nothing(sockets[1]));
	seen = !syscalls_seen() && observe_queue(sockets[1], SIOCOUTQNSD);
	must(finds_nothing(sockets[1]) && is_sent());
	both_arrive();
	must(leaves_unread(sockets[1], peers[1], "?"));
	return seen;
}

static long is_rung_before_a_cork(int unused)
{
	bool seen;

	(void)unused;
	warm_up();
	seen = puts_off();
	must(!option_set(sockets[1], SOL_TCP, TCP_CORK, 1) && is_sent());
	must(!option_set(sockets[1], SOL_TCP, TCP_CORK, 0));
	both_arrive();
	return seen;
}

static long is_given_up_by_a_thread_that_went_away(int unused)
{
	bool seen;

	(void)unused;
	warm_up();
	seen = puts_off();
	must(eventually(is_sent()));
	both_arrive();
	must(loop_wait(&loop, 0) == ALL);
	seen = !puts_off() && seen;
	both_arrive();
	return seen;
}

TEST(poll_batches_until_the_last_reply)
{
	ASSERT_TRUE(begin(LOOP_POLL));
	EXPECT_TRUE(happens(is_rung_by_the_last_reply));
}

TEST(select_batches_until_the_next_wait)
{
	ASSERT_TRUE(begin(LOOP_SELECT));
	EXPECT_TRUE(happens(is_rung_by_the_next_wait));
}

TEST(epoll_batches_until_a_receive_finds_nothing)
{
	ASSERT_TRUE(begin(LOOP_EPOLL_WAIT));
	EXPECT_TRUE(happens(is_rung_by_a_receive_that_finds_nothing));
}

TEST(a_batch_outlasts_the_end_of_a_drain)
{
	ASSERT_TRUE(begin(LOOP_EPOLL_WAIT));
	EXPECT_TRUE(happens(is_rung_by_the_receive_after_a_drain));
}

TEST(a_cork_does_not_hold_an_earlier_send)
{
	ASSERT_TRUE(begin(LOOP_POLL));
	EXPECT_TRUE(happens(is_rung_before_a_cork));
}

TEST(a_thread_that_goes_away_stops_batching)
{
	ASSERT_TRUE(begin(LOOP_EPOLL_WAIT));
	EXPECT_TRUE(happens(is_given_up_by_a_thread_that_went_away));
}

#define REQUEST(name, type, ...) \
	outcome(ioctl(self->device, SPLITSTACK_IOC_##name, &(struct type) { __VA_ARGS__ }))
#define RING(...)	REQUEST(RING, splitstack_ring, __VA_ARGS__)
#define ARM(...)	REQUEST(ARM, splitstack_arm, __VA_ARGS__)

/* A session with one byte committed, of which the module knows nothing, and a batch for it. */
FIXTURE(bell) {
	struct splitstack_batch *batch;
	int device;
	int fd[2];
};

static void *map(int device, size_t length, off_t offset)
{
	void *address = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, device, offset);

	must(address != MAP_FAILED);
	return address;
}

FIXTURE_SETUP(bell)
{
	struct splitstack_layout layout = { .tx_size = RING_SIZE, .rx_size = RING_SIZE };
	struct splitstack_control *control;
	char *slot;

	pair_create(&compat_network, AF_INET, SOCK_STREAM, self->fd);
	self->device = open(SPLITSTACK_DEVICE, O_RDWR);
	ASSERT_EQ(0, ioctl(self->device, SPLITSTACK_IOC_LAYOUT, &layout));
	slot = map(self->device, layout.length, layout.mmap_offset);
	control = (void *)(slot + layout.control_offset);
	self->batch = map(self->device, sizeof(*self->batch), SPLITSTACK_BATCH_OFFSET);
	ASSERT_EQ(0, REQUEST(MIGRATE, splitstack_migrate, .fd = self->fd[0],
			     .slot = (uintptr_t)slot));
	slot[layout.tx_offset] = 'b';
	__atomic_add_fetch(&control->tx.produced, 1, __ATOMIC_SEQ_CST);
	self->batch->bells[0] = ~0U;
	self->batch->bells[1] = control->tx.bell;
}

FIXTURE_TEARDOWN(bell)
{
}

TEST_F(bell, is_rung_only_by_its_own_process)
{
	__u64 bells = (uintptr_t)self->batch->bells;
	__u32 bell = self->batch->bells[1];
	pid_t child;

	EXPECT_EQ(-EINVAL, RING(.bells = bells, .count = 2, .flags = 1));
	EXPECT_EQ(-EINVAL, RING(.bells = bells, .count = SPLITSTACK_BATCH_BELLS + 1));
	EXPECT_EQ(-EFAULT, RING(.count = 1));
	child = fork();
	if (!child)
		_exit(RING(.bells = (uintptr_t)&bell, .count = 1));
	ASSERT_TRUE(exits_well(child));
	EXPECT_TRUE(observe_queue(self->fd[0], SIOCOUTQNSD) || !socket_info(self->fd[0]).migrated);
	EXPECT_EQ(0, RING(.bells = bells, .count = 2));
	EXPECT_EQ(0, observe_queue(self->fd[0], SIOCOUTQNSD));
	EXPECT_TRUE(hears(self->fd[1], "b"));
}

/* The watchdog would send the byte too, but only by a recall, which is not counted. */
TEST_F(bell, is_rung_by_the_timer)
{
	void *journal = map(self->device, 1, SPLITSTACK_JOURNAL_OFFSET);
	__u64 batch = (uintptr_t)self->batch;

	EXPECT_EQ(-EINVAL, ARM(.batch = batch, .flags = 1));
	EXPECT_EQ(-EINVAL, ARM(.batch = batch, .reserved = 1));
	EXPECT_EQ(-EINVAL, ARM(.batch = (uintptr_t)journal));
	self->batch->count = ~0U;
	ASSERT_EQ(0, ARM(.batch = batch));
	EXPECT_TRUE(hears(self->fd[1], "b"));
	EXPECT_EQ(1U, socket_info(self->fd[0]).tx_bytes);
	EXPECT_TRUE(self->batch->late && !self->batch->armed);
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
