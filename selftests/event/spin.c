// SPDX-License-Identifier: GPL-2.0
/*
 * Event loops that spin, here for up to a second. Any other task on the CPU ends a
 * spin, so a case is repeated until it has been seen to happen during one.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "kselftest_harness.h"
#include "selftests/support/compat.h"
#include "selftests/support/loop.h"
#include "uapi/splitstack.h"

REQUIRE_SETTING(SPIN, 1000000);

enum { SOCKET = 1, PIPE = 2 };
enum { MAIN_CPU, WAITER_CPU };

/* More CPU time than a wait that does not spin could take. */
#define SPUN_NS		10000000

static struct loop loop;
static int s, peer, ends[2];
static volatile sig_atomic_t signals;

static struct {
	int timeout_ms;
	clockid_t clock;
	long long began_ns;	/* by that clock; 0 until the call */
	bool slept, done;
} waiter;

static void count_signal(int signal)
{
	signals += signal == SIGUSR1;
}

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		abort();
}

static long long time_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* A thread spins only once it has read from a migrated socket. */
static long read_and_wait(int fd)
{
	long before, ready;

	move_to(WAITER_CPU);
	if (!leaves_unread(fd, peer, "r") || !hears(fd, "r") || loop_wait(&loop, 0))
		abort();
	pthread_getcpuclockid(pthread_self(), &waiter.clock);
	before = sleeps();
	__atomic_store_n(&waiter.began_ns, time_ns(waiter.clock), __ATOMIC_RELEASE);
	ready = loop_wait(&loop, waiter.timeout_ms);
	waiter.slept = sleeps() != before;
	__atomic_store_n(&waiter.done, true, __ATOMIC_RELEASE);
	errno = -ready;
	return ready;
}

static long long waiter_began(void)
{
	return __atomic_load_n(&waiter.began_ns, __ATOMIC_ACQUIRE);
}

static bool waiter_is_done(void)
{
	return __atomic_load_n(&waiter.done, __ATOMIC_ACQUIRE);
}

static void waiter_start(struct task *task, int timeout_ms)
{
	memset(&waiter, 0, sizeof(waiter));
	waiter.timeout_ms = timeout_ms;
	task_start(task, read_and_wait, s);
	if (!eventually(waiter_began()))
		abort();
}

/* True once the waiter has spun for a while, and false once it has stopped running. */
static bool waiter_spins(void)
{
	for (long long last = 0, now; (now = time_ns(waiter.clock)) > last; last = now) {
		if (now - waiter_began() > SPUN_NS)
			return true;
		usleep(2000);
	}
	return false;
}

FIXTURE(spin) {};
FIXTURE_VARIANT(spin) { enum loop_form form; };
FIXTURE_VARIANT_ADD(spin, poll) { LOOP_POLL };
FIXTURE_VARIANT_ADD(spin, ppoll) { LOOP_PPOLL };
FIXTURE_VARIANT_ADD(spin, select) { LOOP_SELECT };
FIXTURE_VARIANT_ADD(spin, pselect) { LOOP_PSELECT };
FIXTURE_VARIANT_ADD(spin, epoll_wait) { LOOP_EPOLL_WAIT };
FIXTURE_VARIANT_ADD(spin, epoll_pwait2) { LOOP_EPOLL_PWAIT2 };

static bool begin(enum loop_form form)
{
	move_to(MAIN_CPU);
	compat_begin(true);
	if (pipe(ends) || !compat_connect(&compat_network, AF_INET, SOCK_DGRAM, &s, &peer))
		return false;
	loop_init(&loop, form);
	loop_add(&loop, s);
	loop_add(&loop, ends[0]);
	/* With SA_RESTART, which none of these calls heeds. */
	return signal(SIGUSR1, count_signal) != SIG_ERR;
}

FIXTURE_SETUP(spin)
{
	ASSERT_TRUE(begin(variant->form));
}

FIXTURE_TEARDOWN(spin)
{
}

/* Sends @signal, if any, and then a byte, which must be what ends the wait. */
static bool spin_ends_by_input(int signal, int to, int from, long expected)
{
	struct task task;
	bool spun;

	waiter_start(&task, -1);
	spun = waiter_spins();
	if (pthread_kill(task.thread, signal) || !says(to, "x") || task_finish(&task) != expected ||
	    !hears(from, "x"))
		abort();
	return spun && !waiter.slept;
}

/* A signal that comes just before the sleep is one that came just before the call. */
static bool spin_ends_by_signal(void)
{
	struct task task;
	bool spun;

	signals = 0;
	waiter_start(&task, 1000);
	spun = waiter_spins();
	if (pthread_kill(task.thread, SIGUSR1) || !eventually(waiter_is_done()))
		abort();
	return task_finish(&task) == -EINTR && signals == 1 && spun && !waiter.slept;
}

TEST_F(spin, ends_by_any_member_or_a_signal)
{
	EXPECT_TRUE(eventually(spin_ends_by_input(0, peer, s, SOCKET)));
	EXPECT_TRUE(eventually(spin_ends_by_input(0, ends[1], ends[0], PIPE)));
	EXPECT_TRUE(eventually(spin_ends_by_signal()));
}

/* A spin that ignored the timeout would last its whole second. */
static bool spin_ends_by_timeout(void)
{
	long long began = compat_now_ms();
	struct task task;
	bool spun;

	waiter_start(&task, 50);
	spun = waiter_spins();
	if (task_finish(&task) || compat_now_ms() - began < 50)
		abort();
	return spun && compat_now_ms() - began < 1000;
}

TEST_F(spin, ends_by_the_timeout_but_not_by_a_blocked_signal)
{
	sigset_t blocked;

	EXPECT_TRUE(eventually(spin_ends_by_timeout()));
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &blocked, NULL));
	loop.mask = &blocked;
	EXPECT_TRUE(eventually(spin_ends_by_input(SIGUSR1, peer, s, SOCKET)));
	EXPECT_EQ(0, signals);
}

TEST(a_mask_of_its_own_holds_throughout_the_call)
{
	struct task task;
	sigset_t blocked;

	ASSERT_TRUE(begin(LOOP_PPOLL));
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	loop.mask = &blocked;
	waiter_start(&task, -1);
	ASSERT_TRUE(task_sleeps(&task));
	ASSERT_EQ(0, pthread_kill(task.thread, SIGUSR1));
	EXPECT_EQ(0, signals);
	ASSERT_TRUE(says(peer, "x"));
	EXPECT_EQ(SOCKET, task_finish(&task));
	EXPECT_EQ(1, signals);
}

/* Counts the waits that are seen to spin, each of them in vain. */
static int futile_spins(int waits, bool reads)
{
	int spins = 0;

	for (int i = 0; i < waits; i++) {
		long long began;

		if ((reads || !i) && (!leaves_unread(s, peer, "r") || !hears(s, "r")))
			abort();
		began = time_ns(CLOCK_THREAD_CPUTIME_ID);
		if (loop_wait(&loop, 2 * SPUN_NS / 1000000))
			abort();
		spins += time_ns(CLOCK_THREAD_CPUTIME_ID) - began > SPUN_NS;
	}
	return spins;
}

TEST(a_loop_that_spins_in_vain_gives_up)
{
	ASSERT_TRUE(begin(LOOP_EPOLL_WAIT));
	EXPECT_TRUE(eventually(futile_spins(4, false) <= 1));
	EXPECT_TRUE(eventually(futile_spins(24, true) <= 5));
}

#define REQUEST(name, type, ...) \
	outcome(ioctl(device, SPLITSTACK_IOC_##name, &(struct type) { __VA_ARGS__ }))
#define SPIN(...)	REQUEST(SPIN, splitstack_spin, __VA_ARGS__)
#define ATTACH(...)	REQUEST(ATTACH, splitstack_attach, __VA_ARGS__)

TEST(the_device_checks_a_spin)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR);
	struct pollfd set[] = { { .fd = -1 }, { .fd = 999 } };

	EXPECT_EQ(-EINVAL, SPIN(.flags = 1));
	EXPECT_EQ(-EINVAL, SPIN(.reserved = 1));
	EXPECT_EQ(-EINVAL, SPIN(.spin_us = SPLITSTACK_SPIN_MAX + 1));
	EXPECT_EQ(-EINVAL, SPIN(.fds = (uintptr_t)set, .count = SPLITSTACK_SPIN_FDS + 1));
	EXPECT_EQ(-EFAULT, SPIN(.count = 1));
	EXPECT_EQ(-EAGAIN, SPIN(.fds = (uintptr_t)set, .count = 1, .spin_us = 1));
	EXPECT_EQ(0, SPIN(.fds = (uintptr_t)set, .count = 2));
}

static struct splitstack_journal *map_journal(int device, size_t len, int flags)
{
	return mmap(NULL, len, PROT_READ | PROT_WRITE, flags, device, SPLITSTACK_JOURNAL_OFFSET);
}

TEST(the_device_checks_a_journal_and_names_sessions_in_it)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR);
	struct splitstack_journal *journal = map_journal(device, sizeof(*journal), MAP_SHARED);
	__u64 address = (uintptr_t)journal, cookie;
	socklen_t len = sizeof(cookie);

	ASSERT_TRUE(journal != MAP_FAILED && begin(LOOP_EPOLL_WAIT));
	EXPECT_EQ(MAP_FAILED, map_journal(device, sizeof(*journal), MAP_PRIVATE));
	EXPECT_EQ(MAP_FAILED, map_journal(device, 2 * getpagesize(), MAP_SHARED));
	EXPECT_EQ(-EINVAL, ATTACH(.journal = address, .fd = loop.epoll, .flags = 1));
	EXPECT_EQ(-EINVAL, ATTACH(.journal = address + 8, .fd = loop.epoll));
	EXPECT_EQ(-EINVAL, ATTACH(.journal = address, .fd = ends[0]));
	EXPECT_EQ(-EBADF, ATTACH(.journal = address, .fd = -1));
	ASSERT_EQ(0, ATTACH(.journal = address, .fd = loop.epoll));
	EXPECT_EQ(-EBUSY, ATTACH(.journal = address, .fd = loop.epoll));

	ASSERT_EQ(0, getsockopt(s, SOL_SOCKET, SO_COOKIE, &cookie, &len));
	ASSERT_TRUE(in_place(s) && says(ends[1], "p") && says(peer, "s"));
	ASSERT_TRUE(eventually(__atomic_load_n(&journal->head, __ATOMIC_ACQUIRE) == 2));
	EXPECT_EQ(-1, journal->entries[0].fd);
	EXPECT_EQ(s, journal->entries[1].fd);
	EXPECT_EQ((__u32)cookie, journal->entries[1].cookie);

	/* It outlasts the descriptor. */
	ASSERT_EQ(0, close(loop.epoll));
	ASSERT_TRUE(says(peer, "s"));
	EXPECT_TRUE(eventually(__atomic_load_n(&journal->head, __ATOMIC_ACQUIRE) == 3));
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
