// SPDX-License-Identifier: GPL-2.0
/*
 * A process that dies, stops or forks loses no byte that send accepted, and takes
 * none that it has not asked for.
 * SPLITSTACK_TEST_SIGNALS and SPLITSTACK_TEST_SEED vary the random run.
 */
#include <err.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/local.h"
#include "selftests/support/observe.h"

#define SIGNALS		400
#define FORK_BYTES	200000
#define BURST_BYTES	30000
#define CHILD_BIT	0x80

/* What the child tells the test, which may stop it between any two stores. */
struct progress {
	_Atomic uint64_t offered;	/* with the call under way */
	_Atomic uint64_t accepted;
	_Atomic bool ready;
};

FIXTURE(process) {
	struct network net;
	struct progress *progress;
	uint64_t random;
	uint64_t received;
	pid_t child;
	bool shortcut, packets;	/* with neither, a case takes the path that comes */
	bool inherits;		/* the test keeps fd[0], to read what the child leaves */
	int fd[2];
};

FIXTURE_SETUP(process)
{
	network_create(&self->net, LINK_VETH);
	self->random = checked_seed();
	self->progress = mmap(NULL, sizeof(*self->progress), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, self->progress);
	checked_bytes(0);	/* once, rather than in every child */
}

FIXTURE_TEARDOWN(process)
{
	EXPECT_EQ(0U, observe_stats(&self->net, 0).resets);
	network_destroy(&self->net);
}

/* False if the call would have had to wait. */
static bool writer_send(struct _test_data_process *self, size_t len, int flags, bool raw)
{
	struct progress *progress = self->progress;
	const char *data = checked_bytes(progress->accepted);
	ssize_t ret;

	progress->offered = progress->accepted + len;
	ret = raw ? syscall(SYS_sendto, self->fd[0], data, len, flags, NULL, 0) :
		    send(self->fd[0], data, len, flags);
	if (ret < 0 && errno != EAGAIN)
		err(1, "send");
	progress->accepted += ret > 0 ? ret : 0;
	progress->offered = progress->accepted;
	return ret > 0;
}

/* The last call's bytes are held back, so they exist only in the ring. */
static void write_a_little(struct _test_data_process *self)
{
	writer_send(self, 5000, 0, false);
	writer_send(self, 100, MSG_MORE, false);
}

static void write_until_full(struct _test_data_process *self)
{
	while (writer_send(self, 10000, MSG_DONTWAIT, false))
		;
}

static void write_forever(struct _test_data_process *self)
{
	self->progress->ready = true;
	for (;;) {
		uint32_t most = checked_random(&self->random, 32) ? 300 : 20000;
		int flags = checked_random(&self->random, 4) ? 0 : MSG_MORE;

		/* A shortcut's calls are quick, and it takes longer to come back. */
		writer_send(self, 1 + checked_random(&self->random, most), flags,
			    !checked_random(&self->random, self->shortcut ? 16384 : 256));
		if (!checked_random(&self->random, 8))
			splitstack_migrate(self->fd[0]);
	}
}

static void echo_once(struct _test_data_process *self)
{
	static char data[3000];

	self->progress->ready = true;
	if (recv(self->fd[0], data, sizeof(data), MSG_WAITALL) != sizeof(data) ||
	    write(self->fd[0], data, sizeof(data)) != sizeof(data))
		err(1, "echo");
}

/* Leaves fd[0] to a child, which migrates it, runs @body and waits to be killed. */
static void child_start(struct __test_metadata *_metadata, struct _test_data_process *self,
			void (*body)(struct _test_data_process *self))
{
	*self->progress = (struct progress) { 0 };
	self->received = 0;
	pair_create(&self->net, checked_random(&self->random, 2) ? AF_INET : AF_INET6, SOCK_STREAM,
		    self->fd);
	self->child = fork();
	ASSERT_GE(self->child, 0);
	if (!self->child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(self->fd[1]);
		if (self->shortcut)
			local_allow(self->fd[0]);
		if (!socket_migrate(self->fd[0]))
			_exit(1);
		body(self);
		self->progress->ready = true;
		for (;;)
			pause();
	}
	if (!self->inherits)
		close(self->fd[0]);
	if (self->shortcut)
		local_allow(self->fd[1]);
	if (self->packets)
		socket_keep_to_packets(self->fd[1]);
	ASSERT_TRUE(EVENTUALLY(self->progress->ready));
}

static void child_signal(struct __test_metadata *_metadata, struct _test_data_process *self,
			 int sig)
{
	int status;

	ASSERT_EQ(0, kill(self->child, sig));
	ASSERT_EQ(self->child, waitpid(self->child, &status, WUNTRACED));
	ASSERT_EQ(sig, WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status));
}

/* False at the end of the stream. */
static bool read_some(struct __test_metadata *_metadata, struct _test_data_process *self)
{
	static char data[CHECKED_RUN_MAX];
	ssize_t len;

	ASSERT_EQ(POLLIN, observe_events(self->fd[1], POLLIN, OBSERVE_PATIENCE_MS));
	len = read(self->fd[1], data, sizeof(data));
	ASSERT_GE(len, 0);
	ASSERT_TRUE(checked_match(data, len, self->received));
	self->received += len;
	return len;
}

static void read_up_to(struct __test_metadata *_metadata, struct _test_data_process *self,
		       uint64_t end)
{
	while (self->received < end)
		ASSERT_TRUE(read_some(_metadata, self));
}

static void kill_and_read_to_fin(struct __test_metadata *_metadata, struct _test_data_process *self)
{
	child_signal(_metadata, self, SIGKILL);
	while (read_some(_metadata, self))
		;
	ASSERT_GE(self->received, (uint64_t)self->progress->accepted);
	ASSERT_LE(self->received, (uint64_t)self->progress->offered);
	close(self->fd[1]);
}

TEST_F(process, sigkill_delivers_all_then_fin)
{
	child_start(_metadata, self, write_a_little);
	kill_and_read_to_fin(_metadata, self);
	EXPECT_EQ(5100U, self->received);
	EXPECT_GT(observe_stats(&self->net, 0).tx_bytes, 0U);
}

/* A window that stays closed is soon a recall, so repeat until the kill has come first. */
TEST_F_TIMEOUT(process, sigkill_behind_a_closed_window, 120)
{
	network_run(&self->net, 1, "echo 4096 16384 16384 >/proc/sys/net/ipv4/tcp_rmem");
	for (int i = 0; !observe_stats(&self->net, 0).recalled[SPLITSTACK_REASON_CLOSED]; i++) {
		ASSERT_LT(i, 50);
		child_start(_metadata, self, write_until_full);
		ASSERT_LT((uint64_t)observe_queue(self->fd[1], SIOCINQ),
			  (uint64_t)self->progress->accepted);
		kill_and_read_to_fin(_metadata, self);
	}
}

TEST_F(process, sigstop_delivers_what_was_accepted)
{
	child_start(_metadata, self, write_until_full);
	child_signal(_metadata, self, SIGSTOP);
	read_up_to(_metadata, self, self->progress->accepted);
	kill_and_read_to_fin(_metadata, self);
	EXPECT_GT(observe_stats(&self->net, 0).tx_bytes, 0U);
}

TEST_F(process, sigstop_still_acknowledges)
{
	child_start(_metadata, self, echo_once);
	child_signal(_metadata, self, SIGSTOP);
	for (int sent = 0; sent < 3000; sent += 100) {
		ASSERT_EQ(100, write(self->fd[1], checked_bytes(sent), 100));
		ASSERT_TRUE(EVENTUALLY(!observe_queue(self->fd[1], SIOCOUTQ)));
	}
	EXPECT_GT(observe_stats(&self->net, 0).rx_packets, 0U);
	ASSERT_EQ(0, kill(self->child, SIGCONT));
	read_up_to(_metadata, self, 3000);
	child_signal(_metadata, self, SIGKILL);
	EXPECT_FALSE(read_some(_metadata, self));
}

/* Calls may interleave anywhere, so each byte names its writer. */
static void write_marked(int fd, char mark, uint64_t random)
{
	char data[1000];

	for (size_t done = 0, len; done < FORK_BYTES; done += len) {
		len = 1 + checked_random(&random, sizeof(data));
		len = len < FORK_BYTES - done ? len : FORK_BYTES - done;
		for (size_t i = 0; i < len; i++)
			data[i] = (*checked_bytes(done + i) & ~CHILD_BIT) | mark;
		if (write(fd, data, len) != (ssize_t)len)
			err(1, "write");
		if (!checked_random(&random, 4))
			splitstack_migrate(fd);
	}
}

static void write_beside_a_child(struct _test_data_process *self)
{
	pid_t child;

	/* The fork finds a byte of the parent's still in the ring. */
	writer_send(self, 1, MSG_MORE, false);
	child = fork();
	self->progress->ready = true;
	write_marked(self->fd[0], child ? 0 : CHILD_BIT, self->random + !child);
	_exit(0);
}

TEST_F_TIMEOUT(process, parent_and_child_both_write, 120)
{
	uint64_t count[2] = { 0 };
	unsigned char data[4096];
	ssize_t len;

	child_start(_metadata, self, write_beside_a_child);
	ASSERT_EQ(1, read(self->fd[1], data, 1));
	ASSERT_TRUE(checked_match(data, 1, 0));
	while ((len = read(self->fd[1], data, sizeof(data))) > 0) {
		for (ssize_t i = 0; i < len; i++) {
			char expected = *checked_bytes(count[data[i] / CHILD_BIT]++);

			ASSERT_EQ(expected & (CHILD_BIT - 1), data[i] % CHILD_BIT);
		}
	}
	EXPECT_EQ(0, len);
	EXPECT_EQ((uint64_t)FORK_BYTES, count[0]);
	EXPECT_EQ((uint64_t)FORK_BYTES, count[1]);
	EXPECT_GT(observe_stats(&self->net, 0).migrations, 0U);
}

/* The sleep keeps the signal from always following an arrival. */
static void await_random_moment(struct __test_metadata *_metadata, struct _test_data_process *self)
{
	while (self->shortcut && !local_is_paired(self->fd[1])) {
		ASSERT_TRUE(read_some(_metadata, self));
		splitstack_migrate(self->fd[1]);
	}
	read_up_to(_metadata, self, self->received + checked_random(&self->random, 8000));
	usleep(checked_random(&self->random, 500));
}

static void signal_at_random(struct __test_metadata *_metadata, struct _test_data_process *self)
{
	uint64_t signals = checked_setting("SPLITSTACK_TEST_SIGNALS", SIGNALS), migrated;
	unsigned int kills = 0, stops = 0, within_send = 0;

	for (; kills + stops < signals; kills++) {
		child_start(_metadata, self, write_forever);
		for (int i = checked_random(&self->random, 3); i; i--, stops++) {
			await_random_moment(_metadata, self);
			child_signal(_metadata, self, SIGSTOP);
			/* A held segment takes a fifth of a second, so seldom wait for it. */
			if (!checked_random(&self->random, 16))
				read_up_to(_metadata, self, self->progress->accepted);
			ASSERT_EQ(0, kill(self->child, SIGCONT));
		}
		await_random_moment(_metadata, self);
		kill_and_read_to_fin(_metadata, self);
		within_send += self->progress->offered != self->progress->accepted;
	}
	migrated = observe_stats(&self->net, 0).recalled[SPLITSTACK_REASON_CLOSED];
	TH_LOG("%u stops and %u kills, %u within send and %llu while migrated", stops, kills,
	       within_send, (unsigned long long)migrated);
	EXPECT_GT(within_send, kills / 10);
	EXPECT_GT(migrated, kills / 10);
}

TEST_F_TIMEOUT(process, signals_at_random_moments, 3000)
{
	self->packets = true;
	signal_at_random(_metadata, self);
}

TEST_F_TIMEOUT(process, signals_on_a_shortcut, 3000)
{
	self->shortcut = true;
	signal_at_random(_metadata, self);
	EXPECT_GT(observe_stats(&self->net, 0).tx_shortcut, 0U);
}

static void read_forever(struct _test_data_process *self)
{
	struct progress *progress = self->progress;
	char data[200];

	progress->ready = true;
	for (;;) {
		size_t room = 1 + checked_random(&self->random, self->shortcut ? 16 : sizeof(data));
		ssize_t len;

		progress->offered = progress->accepted + room;
		len = recv(self->fd[0], data, room, 0);
		if (len <= 0 || !checked_match(data, len, progress->accepted))
			errx(1, "recv gave %zd bytes, or wrong ones", len);
		progress->accepted += len;
		if (!checked_random(&self->random, 8))
			splitstack_migrate(self->fd[0]);
	}
}

/* Returns once the reader is somewhere in a new burst. */
static void feed_reader(struct __test_metadata *_metadata, struct _test_data_process *self,
			uint64_t *sent)
{
	uint64_t moment;

	do {
		ASSERT_TRUE(EVENTUALLY(self->progress->accepted == *sent));
		ASSERT_EQ(BURST_BYTES, write(self->fd[1], checked_bytes(*sent), BURST_BYTES));
		*sent += BURST_BYTES;
		splitstack_migrate(self->fd[1]);
	} while (self->shortcut && !local_is_paired(self->fd[1]));
	moment = *sent - checked_random(&self->random, BURST_BYTES);
	while (self->progress->accepted < moment)
		ASSERT_EQ(0, waitpid(self->child, NULL, WNOHANG));
}

/* Only the call under way may have taken bytes that the reader did not get to count. */
static bool kill_reader_and_read_the_rest(struct __test_metadata *_metadata,
					  struct _test_data_process *self, uint64_t sent)
{
	static char rest[BURST_BYTES + 1];
	ssize_t len;

	child_signal(_metadata, self, SIGKILL);
	close(self->fd[1]);
	len = recv(self->fd[0], rest, sizeof(rest), MSG_WAITALL);
	ASSERT_GE(len, 0);
	ASSERT_GE(sent - len, (uint64_t)self->progress->accepted);
	ASSERT_LE(sent - len, (uint64_t)self->progress->offered);
	ASSERT_TRUE(checked_match(rest, len, sent - len));
	close(self->fd[0]);
	return len;
}

static void signal_reader_at_random(struct __test_metadata *_metadata,
				    struct _test_data_process *self)
{
	uint64_t signals = checked_setting("SPLITSTACK_TEST_SIGNALS", SIGNALS) / 4;
	unsigned int kills, unfinished = 0;

	self->inherits = true;
	for (kills = 0; 2 * kills < signals || !unfinished; kills++) {
		uint64_t sent = 0;

		child_start(_metadata, self, read_forever);
		feed_reader(_metadata, self, &sent);
		child_signal(_metadata, self, SIGSTOP);
		ASSERT_EQ(0, kill(self->child, SIGCONT));
		feed_reader(_metadata, self, &sent);
		unfinished += kill_reader_and_read_the_rest(_metadata, self, sent);
	}
	TH_LOG("%u stops and as many kills, %u with bytes unread", kills, unfinished);
	EXPECT_GT(observe_stats(&self->net, 0).rx_bytes, (uint64_t)kills * BURST_BYTES / 2);
}

TEST_F_TIMEOUT(process, signals_to_a_reader, 3000)
{
	self->packets = true;
	signal_reader_at_random(_metadata, self);
}

TEST_F_TIMEOUT(process, signals_to_a_shortcuts_reader, 3000)
{
	self->shortcut = true;
	signal_reader_at_random(_metadata, self);
	EXPECT_GT(observe_stats(&self->net, 0).rx_shortcut, 0U);
}

TEST_HARNESS_MAIN
