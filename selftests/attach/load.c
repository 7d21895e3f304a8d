// SPDX-License-Identifier: GPL-2.0
/*
 * Checked streams between threads and processes, while they are attached, detached and killed.
 * SPLITSTACK_TEST_CYCLES says how often.
 */
#include <err.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "selftests/support/attached.h"
#include "selftests/support/checked.h"
#include "selftests/support/compat.h"

#define SECONDS		3000
#define CYCLES		60
#define HANDOVER_CYCLES	10	/* one in so many waits for a shortcut */
#define PAUSE_US_MAX	20000

FIXTURE(load) {
	struct local l;
	uint64_t seed;
	uint64_t cycles;
};

FIXTURE_VARIANT(load) {
	enum topology layout;
	uint32_t flags;
};

FIXTURE_VARIANT_ADD(load, packets) { BY_VETH, ATTACHED_EAGER };
FIXTURE_VARIANT_ADD(load, shortcut) { BY_LOOPBACK, ATTACHED_EAGER | ATTACHED_SHORTCUT };

FIXTURE_SETUP(load)
{
	local_build(&self->l, variant->layout);
	self->seed = checked_seed();
	self->cycles = checked_setting("SPLITSTACK_TEST_CYCLES", CYCLES);
}

FIXTURE_TEARDOWN(load)
{
}

static struct progress {
	bool stop;
	uint64_t sent;		/* that sends have accepted */
} *progress;

static void progress_start(void)
{
	progress = progress ?: mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	*progress = (struct progress) {};
}

/* Mostly short, and now and then longer than any ring. */
static size_t any_length(uint64_t *seed)
{
	return 1 + checked_random(seed, checked_random(seed, 16) ? 300 : 70000);
}

static long write_stream(int fd)
{
	uint64_t seed = checked_seed() + getpid();

	while (!__atomic_load_n(&progress->stop, __ATOMIC_RELAXED)) {
		ssize_t sent = raw_send(fd, checked_bytes(progress->sent), any_length(&seed), 0);

		if (sent <= 0)
			err(1, "send");
		__atomic_store_n(&progress->sent, progress->sent + sent, __ATOMIC_RELAXED);
		if (!checked_random(&seed, 4))
			usleep(200);
	}
	return shutdown(fd, SHUT_WR);
}

static long echo_stream(int fd)
{
	static char data[CHECKED_RUN_MAX];
	ssize_t got;

	while ((got = raw_receive(fd, data, sizeof(data), 0)) > 0)
		if (raw_send(fd, data, got, 0) != got)
			return -1;
	return got ?: shutdown(fd, SHUT_WR);
}

/* Returns the stream's length. */
static long read_stream(int fd)
{
	static char data[CHECKED_RUN_MAX];
	uint64_t seed = checked_seed();
	long total = 0;
	ssize_t got;

	for (; (got = raw_receive(fd, data, any_length(&seed), 0)) > 0; total += got)
		if (!checked_match(data, got, total))
			return -1;
	return got ?: total;
}

TEST_F_TIMEOUT(load, attaches_and_detaches_under_traffic, SECONDS)
{
	struct task writer, echo, reader;
	struct splitstack_stats stats;
	struct local *l = &self->l;

	attached_connect(l, AF_INET, SOCK_STREAM);
	progress_start();
	task_start(&writer, write_stream, l->fd[0]);
	task_start(&echo, echo_stream, l->fd[1]);
	task_start(&reader, read_stream, l->fd[0]);
	for (uint64_t cycle = 0; cycle < self->cycles; cycle++) {
		uint64_t handed = observe_stats(&l->net, 0).tx_shortcut;

		ASSERT_EQ(0, attached_add(getpid(), variant->flags));
		/* Every other time, the detach is sure to find something migrated. */
		if (cycle % 2)
			ASSERT_TRUE(eventually(attached_carries(l->fd[0]) ||
					       attached_carries(l->fd[1])));
		if (cycle % HANDOVER_CYCLES == 1 && (variant->flags & ATTACHED_SHORTCUT))
			ASSERT_TRUE(eventually(observe_stats(&l->net, 0).tx_shortcut > handed));
		usleep(checked_random(&self->seed, PAUSE_US_MAX));
		ASSERT_EQ(0, attached_remove(getpid()));
	}
	__atomic_store_n(&progress->stop, true, __ATOMIC_RELAXED);
	EXPECT_EQ(0, task_finish(&writer));
	EXPECT_EQ(0, task_finish(&echo));
	EXPECT_EQ(progress->sent, task_finish(&reader));
	stats = observe_stats(&l->net, 0);
	TH_LOG("%llu migrations; %llu of %llu bytes carried, %llu by shortcut", stats.migrations,
	       stats.tx_bytes, (unsigned long long)progress->sent, stats.tx_shortcut);
	EXPECT_EQ(0, stats.resets);
	EXPECT_LT(0, stats.tx_bytes);
	EXPECT_EQ(!!(variant->flags & ATTACHED_SHORTCUT), !!stats.tx_shortcut);
}

TEST_F_TIMEOUT(load, a_killed_writer_loses_nothing, SECONDS)
{
	struct local *l = &self->l;

	for (uint64_t cycle = 0; cycle < self->cycles / 2; cycle++) {
		struct task reader;
		pid_t child;

		attached_connect(l, AF_INET, SOCK_STREAM);
		ASSERT_EQ(0, attached_add(getpid(), variant->flags));
		attached_talk(l, 8);
		ASSERT_TRUE(attached_talk_until(l, attached_carries));
		progress_start();
		child = fork();
		if (!child)
			_exit(write_stream(l->fd[0]));
		close(l->fd[0]);
		task_start(&reader, read_stream, l->fd[1]);
		for (int i = 0; i < 3; i++) {
			usleep(checked_random(&self->seed, PAUSE_US_MAX));
			ASSERT_EQ(0, kill(child, i == 0 ? SIGSTOP : i == 1 ? SIGCONT : SIGKILL));
		}
		ASSERT_EQ(child, waitpid(child, NULL, 0));
		/* The last send may have been accepted, and not yet been counted. */
		ASSERT_LE((long)progress->sent, task_finish(&reader));
		close(l->fd[1]);
	}
	EXPECT_EQ(0, observe_stats(&l->net, 0).resets);
	EXPECT_LT(1000 * self->cycles, observe_stats(&l->net, 0).tx_bytes);
}

TEST_HARNESS_MAIN
