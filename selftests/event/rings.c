// SPDX-License-Identifier: GPL-2.0
/* Readiness calls that the library answers from the rings, and those that it must not. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "selftests/support/compat.h"
#include "selftests/support/loop.h"
#include "uapi/splitstack.h"

enum { TCP = 1, UDP = 2, THIRD = 4 };

/* More than the library answers in a row without asking the kernel. */
#define MANY	40
/* The waits that it leaves to the kernel once it has had to ask too often. */
#define REST	8192

/* A loop over two sockets, in the order of their bits. */
static struct loop loop;
static int tcp, tcp_peer, udp, udp_peer;

static bool begin(enum loop_form form)
{
	compat_begin(true);
	if (!compat_connect(&compat_network, AF_INET, SOCK_STREAM, &tcp, &tcp_peer) ||
	    !compat_connect(&compat_network, AF_INET6, SOCK_DGRAM, &udp, &udp_peer))
		return false;
	loop_init(&loop, form);
	loop_add(&loop, tcp);
	loop_add(&loop, udp);
	return converses(tcp, tcp_peer);
}

/* A wrong answer is fatal, wherever it came from. */
static bool is_answered_now(long expected)
{
	long ready;
	bool seen;

	if (!in_place(tcp) || !in_place(udp))
		abort();
	syscalls_watch();
	ready = loop_wait(&loop, expected ? -1 : 0);
	seen = syscalls_seen();
	if (ready != expected) {
		printf("# %ld is ready, not %ld\n", ready, expected);
		abort();
	}
	return !seen;
}

static void renew(int fd, int peer, const char *text)
{
	if (queue_length(fd, FIONREAD) && !(hears(fd, text) && leaves_unread(fd, peer, text)))
		abort();
}

/*
 * epoll leaves a socket to the kernel until it has been read, and after a chance recall
 * until its next arrival. If that has taken many calls, it rests for some thousands more.
 * The first waits are not watched, since the signal that reports a system call would
 * itself wake a signalfd.
 */
static bool is_answered_afresh(long expected)
{
	for (int i = 0; i < MANY + 3; i++) {
		renew(tcp, tcp_peer, "t");
		if (expected & UDP)
			renew(udp, udp_peer, "u");
		if (i < MANY)
			loop_wait(&loop, 0);
		else if (is_answered_now(expected))
			return true;
	}
	return false;
}

static bool is_answered(long expected)
{
	return eventually(is_answered_now(expected) || is_answered_now(expected) ||
			  is_answered_afresh(expected));
}

/* Brings the loop to where it makes no system call, with TCP ready. */
static bool settles(void)
{
	return is_answered(0) && leaves_unread(tcp, tcp_peer, "t") && is_answered(TCP);
}

FIXTURE(form) {};
FIXTURE_VARIANT(form) { enum loop_form form; };
FIXTURE_VARIANT_ADD(form, poll) { LOOP_POLL };
FIXTURE_VARIANT_ADD(form, ppoll) { LOOP_PPOLL };
FIXTURE_VARIANT_ADD(form, select) { LOOP_SELECT };
FIXTURE_VARIANT_ADD(form, pselect) { LOOP_PSELECT };
FIXTURE_VARIANT_ADD(form, epoll_wait) { LOOP_EPOLL_WAIT };
FIXTURE_VARIANT_ADD(form, epoll_pwait) { LOOP_EPOLL_PWAIT };
FIXTURE_VARIANT_ADD(form, epoll_pwait2) { LOOP_EPOLL_PWAIT2 };

FIXTURE_SETUP(form)
{
	ASSERT_TRUE(begin(variant->form) && settles());
}

FIXTURE_TEARDOWN(form)
{
}

TEST_F(form, follows_the_rings_until_the_peer_closes)
{
	ASSERT_TRUE(leaves_unread(udp, udp_peer, "u"));
	EXPECT_TRUE(is_answered(TCP | UDP));
	EXPECT_TRUE(hears(tcp, "t") && is_answered(UDP));
	EXPECT_TRUE(hears(udp, "u") && is_answered(0));

	ASSERT_EQ(0, close(tcp_peer));
	ASSERT_TRUE(becomes_ready(tcp, POLLRDHUP));
	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(TCP, loop_wait(&loop, 0));
}

TEST_F(form, reports_a_pipe_at_once)
{
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	loop_add(&loop, ends[0]);
	for (int quiet = 0; quiet < 20; quiet++) {
		for (int i = 0; i < quiet; i++)
			ASSERT_EQ(TCP, loop_wait(&loop, -1));
		ASSERT_TRUE(says(ends[1], "p"));
		ASSERT_EQ(TCP | THIRD, loop_wait(&loop, -1));
		ASSERT_EQ(TCP | THIRD, loop_wait(&loop, -1));
		ASSERT_TRUE(hears(ends[0], "p"));
	}
	if (variant->form < LOOP_EPOLL_WAIT)
		return;
	ASSERT_TRUE(hears(tcp, "t"));
	for (int i = 0; i < REST; i++)
		ASSERT_EQ(0, loop_wait(&loop, 0));
	EXPECT_TRUE(settles());
}

static long wait_cancelled(int unused)
{
	(void)unused;
	pthread_cancel(pthread_self());
	return loop_wait(&loop, -1);
}

static void ignore(int signal)
{
	(void)signal;
}

TEST_F(form, is_a_cancellation_point_and_heeds_a_mask)
{
	bool takes_mask = variant->form != LOOP_POLL && variant->form != LOOP_SELECT &&
			  variant->form != LOOP_EPOLL_WAIT;
	sigset_t blocked, none, pending;
	struct task task;

	task_start(&task, wait_cancelled, 0);
	EXPECT_EQ(-ECANCELED, task_finish(&task));

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	signal(SIGUSR1, ignore);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &blocked, &none) ?: raise(SIGUSR1));
	loop.mask = &none;
	EXPECT_TRUE(is_answered(TCP) && hears(tcp, "t"));
	EXPECT_TRUE(!sigpending(&pending) && sigismember(&pending, SIGUSR1));
	/* epoll alone does not look for signals when it is not to wait. */
	EXPECT_EQ(takes_mask ? -EINTR : 0, loop_wait(&loop, variant->form >= LOOP_EPOLL_WAIT));
}

static int kernels_events(int fd, short events)
{
	struct pollfd entry = { .fd = fd, .events = events };

	return syscall(SYS_poll, &entry, 1, 0) < 0 ? -errno : entry.revents;
}

static bool has_room_without_a_call(void)
{
	struct pollfd set[] = { { -1, POLLIN, POLLIN }, { tcp, ~0, 0 } };
	int ready;

	if (!in_place(tcp))
		return false;
	syscalls_watch();
	ready = poll(set, 2, -1);
	return !syscalls_seen() && ready == 1 && !set[0].revents &&
	       set[1].revents == (POLLOUT | POLLWRNORM);
}

TEST(poll_reports_room_as_the_kernel_does)
{
	struct pollfd entry = { .events = POLLOUT };
	char block[512] = { 0 };

	ASSERT_TRUE(begin(LOOP_POLL));
	EXPECT_TRUE(eventually(has_room_without_a_call()));
	entry.fd = tcp;
	ASSERT_EQ(0, option_set(tcp, SOL_SOCKET, SO_SNDBUF, 8192));
	ASSERT_EQ(0, option_set(tcp_peer, SOL_SOCKET, SO_RCVBUF, 4096));
	do {
		int before = kernels_events(tcp, POLLOUT);

		/* An acknowledgment may make room at any moment, but only a send takes it. */
		ASSERT_LE(0, poll(&entry, 1, 0));
		ASSERT_LE(before, entry.revents);
		ASSERT_GE(kernels_events(tcp, POLLOUT), entry.revents);
	} while (send(tcp, block, sizeof(block), MSG_DONTWAIT) > 0);
}

TEST(poll_and_select_refuse_as_the_kernel_does)
{
	struct timespec wrong = { 0, -1 };
	struct timeval left = { 0, -1 };
	struct pollfd set[2];
	fd_set in;

	ASSERT_TRUE(begin(LOOP_POLL) && settles());
	set[0] = (struct pollfd) { .fd = tcp, .events = POLLIN };
	set[1] = (struct pollfd) { .fd = udp, .events = POLLIN };
	FD_ZERO(&in);
	FD_SET(tcp, &in);
	FD_SET(udp, &in);
	EXPECT_EQ(-EINVAL, outcome(ppoll(set, 2, &wrong, NULL)));
	EXPECT_EQ(-EINVAL, outcome(pselect(udp + 1, &in, NULL, NULL, &wrong, NULL)));
	EXPECT_EQ(-EINVAL, outcome(select(udp + 1, &in, NULL, NULL, &left)));
	EXPECT_EQ(-EINVAL, outcome(select(-1, &in, NULL, NULL, NULL)));
	ASSERT_EQ(0, syscall(SYS_close, udp));
	EXPECT_EQ(-EBADF, outcome(select(udp + 1, &in, NULL, NULL, NULL)));
	EXPECT_EQ(2, poll(set, 2, -1));
	EXPECT_EQ(POLLNVAL, set[1].revents);
}

TEST(select_counts_each_set_and_stops_at_its_limit)
{
	struct timeval left = { 7, 0 };
	fd_set in, out, urgent;

	ASSERT_TRUE(begin(LOOP_SELECT) && settles() && leaves_unread(udp, udp_peer, "u"));
	FD_ZERO(&in);
	FD_SET(tcp, &in);
	FD_SET(udp, &in);
	out = in;
	urgent = in;
	EXPECT_EQ(2, select(tcp + 1, &in, &out, &urgent, &left));
	EXPECT_TRUE(FD_ISSET(tcp, &in) && FD_ISSET(tcp, &out) && !FD_ISSET(tcp, &urgent));
	EXPECT_FALSE(FD_ISSET(udp, &in) || FD_ISSET(udp, &out));
	EXPECT_LT(0, left.tv_sec);
}

FIXTURE(epoll) {};

FIXTURE_SETUP(epoll)
{
	ASSERT_TRUE(begin(LOOP_EPOLL_WAIT) && settles());
}

FIXTURE_TEARDOWN(epoll)
{
}

static int control(int epoll, int operation, int fd, uint32_t events, uint64_t data)
{
	return epoll_ctl(epoll, operation, fd, &(struct epoll_event) { events, { .u64 = data } });
}

TEST_F(epoll, follows_changes_by_any_name)
{
	int alias = dup(loop.epoll);

	ASSERT_EQ(0, control(loop.epoll, EPOLL_CTL_MOD, tcp, EPOLLIN | EPOLLRDHUP, THIRD));
	EXPECT_TRUE(is_answered(THIRD));
	ASSERT_EQ(0, control(loop.epoll, EPOLL_CTL_MOD, tcp, EPOLLRDHUP, THIRD));
	EXPECT_TRUE(is_answered(0) && hears(tcp, "t"));

	ASSERT_EQ(0, control(loop.epoll, EPOLL_CTL_MOD, tcp, EPOLLIN, TCP));
	ASSERT_TRUE(settles());
	ASSERT_EQ(0, syscall(SYS_epoll_ctl, loop.epoll, EPOLL_CTL_DEL, tcp, NULL));
	EXPECT_TRUE(is_answered(0) && hears(tcp, "t"));

	ASSERT_EQ(0, control(loop.epoll, EPOLL_CTL_ADD, tcp, EPOLLIN, TCP));
	ASSERT_TRUE(settles());
	ASSERT_EQ(0, epoll_ctl(alias, EPOLL_CTL_DEL, tcp, NULL));
	EXPECT_TRUE(is_answered(0));
}

/* As a plug-in that was opened with RTLD_DEEPBIND does. */
static int control_unseen(int operation, int fd, uint64_t data)
{
	int (*real)(int epoll, int operation, int fd, void *event) =
		dlsym(dlopen(LIBC_SO, RTLD_LAZY), "epoll_ctl");

	return real(loop.epoll, operation, fd, &(struct epoll_event) { EPOLLIN, { .u64 = data } });
}

TEST_F(epoll, forgets_a_member_that_is_removed_behind_the_hooks)
{
	ASSERT_EQ(0, control_unseen(EPOLL_CTL_DEL, tcp, 0));
	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(0, loop_wait(&loop, 0));
	for (int i = 0; i < MANY; i++) {
		renew(tcp, tcp_peer, "t");
		ASSERT_EQ(0, loop_wait(&loop, 0));
	}
	ASSERT_TRUE(leaves_unread(udp, udp_peer, "u"));
	EXPECT_TRUE(is_answered(UDP));
}

TEST_F(epoll, keeps_to_a_change_behind_the_hooks_once_it_has_shown)
{
	ASSERT_EQ(0, control_unseen(EPOLL_CTL_MOD, tcp, THIRD));
	ASSERT_EQ(THIRD, loop_wait(&loop, 0));
	for (int i = 0; i < MANY; i++) {
		ASSERT_TRUE(hears(tcp, "t") && is_answered(0));
		ASSERT_TRUE(leaves_unread(tcp, tcp_peer, "t"));
		ASSERT_EQ(THIRD, loop_wait(&loop, 0));
	}
	ASSERT_EQ(0, control_unseen(EPOLL_CTL_MOD, tcp, TCP));
	EXPECT_TRUE(is_answered(TCP));
}

/* The member is still on the kernel's ready list, so the change wakes nobody. */
TEST_F(epoll, follows_a_change_to_a_drained_member)
{
	struct epoll_event event;

	for (int i = 0; i < 3; i++) {
		ASSERT_TRUE(hears(tcp, "t") && is_answered(0));
		ASSERT_TRUE(leaves_unread(tcp, tcp_peer, "t") && hears(tcp, "t"));
		ASSERT_EQ(0, loop_wait(&loop, 0));
		ASSERT_EQ(0, control(loop.epoll, EPOLL_CTL_MOD, tcp, EPOLLIN | EPOLLOUT, TCP));
		ASSERT_EQ(1, epoll_wait(loop.epoll, &event, 1, 0));
		EXPECT_EQ(EPOLLOUT, event.events);
		ASSERT_EQ(0, control(loop.epoll, EPOLL_CTL_MOD, tcp, EPOLLIN, TCP));
		ASSERT_TRUE(settles());
	}
}

TEST_F(epoll, follows_a_childs_change)
{
	pid_t child = fork();

	if (!child)
		_exit(epoll_ctl(loop.epoll, EPOLL_CTL_DEL, tcp, NULL));
	ASSERT_TRUE(exits_well(child));
	EXPECT_EQ(0, loop_wait(&loop, 0));
}

/* What a child does with the instance that it has inherited. Each returns its exit status. */
static int child_leaves_it(void)
{
	return 0;
}

static int child_waits_on_it(void)
{
	return loop_wait(&loop, 0) != TCP;
}

static int child_replaces_it(void)
{
	close(loop.epoll);
	return control(epoll_create1(0), EPOLL_CTL_ADD, tcp, EPOLLIN, THIRD);
}

static int child_sets_data(void)
{
	return control(loop.epoll, EPOLL_CTL_MOD, tcp, EPOLLIN, THIRD);
}

static int child_sets_mode(void)
{
	return control(dup(loop.epoll), EPOLL_CTL_MOD, tcp, EPOLLIN | EPOLLET, TCP);
}

static int grandchild_removes(void)
{
	pid_t child = fork();

	return child ? !exits_well(child) : syscall(SYS_epoll_ctl, loop.epoll, EPOLL_CTL_DEL, tcp,
						    NULL);
}

/* Starts a child that acts when child_acts() tells it to. */
static pid_t child_start(int (*act)(void))
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(raise(SIGSTOP) ?: act());
	if (child < 0 || waitpid(child, &status, WUNTRACED) != child)
		abort();
	return child;
}

static bool child_acts(pid_t child)
{
	return !kill(child, SIGCONT) && exits_well(child);
}

TEST_F(epoll, goes_on_answering_beside_children_that_change_nothing)
{
	int (*const acts[])(void) = { child_leaves_it, child_waits_on_it, child_replaces_it };

	for (int i = 0; i < 3; i++) {
		pid_t child = child_start(acts[i]);

		EXPECT_TRUE(is_answered(TCP));
		ASSERT_TRUE(child_acts(child));
		EXPECT_TRUE(is_answered(TCP) && hears(tcp, "t") && settles());
	}
}

FIXTURE(child) {};
FIXTURE_VARIANT(child) {
	int (*act)(void);
	long first;	/* what the parent's next wait reports */
	long second;	/* and the one after, with a byte read and more unread */
};

FIXTURE_VARIANT_ADD(child, changes_data) { child_sets_data, THIRD, THIRD };
FIXTURE_VARIANT_ADD(child, changes_mode) { child_sets_mode, TCP, 0 };
FIXTURE_VARIANT_ADD(child, removes) { grandchild_removes, 0, 0 };

FIXTURE_SETUP(child)
{
	ASSERT_TRUE(begin(LOOP_EPOLL_WAIT) && settles());
}

FIXTURE_TEARDOWN(child)
{
}

/* The socket is read between the waits, so no check of an unread one finds the change. */
TEST_F(child, is_followed_at_once_long_after_the_fork)
{
	pid_t child = child_start(variant->act);

	ASSERT_TRUE(is_answered(TCP) && says(tcp_peer, "tt"));
	ASSERT_TRUE(eventually(queue_length(tcp, FIONREAD) == 3) && hears(tcp, "t"));
	ASSERT_TRUE(child_acts(child));
	EXPECT_EQ(variant->first, loop_wait(&loop, 0));
	ASSERT_TRUE(hears(tcp, "t"));
	EXPECT_EQ(variant->second, loop_wait(&loop, 0));

	ASSERT_TRUE(hears(tcp, "t"));
	loop_init(&loop, LOOP_EPOLL_WAIT);
	loop_add(&loop, tcp);
	EXPECT_TRUE(settles());
}

TEST_F(epoll, reports_edges_and_single_shots_once)
{
	const uint32_t modes[] = { EPOLLET, EPOLLONESHOT };

	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, control(loop.epoll, EPOLL_CTL_MOD, udp, EPOLLIN | modes[i], UDP));
		ASSERT_TRUE(is_answered(TCP) && says(udp_peer, "u"));
		ASSERT_TRUE(eventually(loop_wait(&loop, 0) == (TCP | UDP)));
		EXPECT_TRUE(is_answered(TCP) && hears(udp, "u"));
	}
}

TEST_F(epoll, takes_turns_when_there_is_little_room)
{
	struct epoll_event first, second;

	ASSERT_TRUE(leaves_unread(udp, udp_peer, "u") && is_answered(TCP | UDP));
	for (int i = 0; i < MANY; i++) {
		ASSERT_EQ(1, epoll_wait(loop.epoll, &first, 1, 0));
		ASSERT_EQ(1, epoll_wait(loop.epoll, &second, 1, 0));
		ASSERT_EQ(TCP | UDP, (int)(first.data.u64 | second.data.u64));
	}
	EXPECT_EQ(-EINVAL, outcome(epoll_wait(loop.epoll, &first, 0, 0)));
}

TEST_F(epoll, reports_a_nested_instance_that_the_same_arrival_woke)
{
	int inner = epoll_create1(0);

	ASSERT_EQ(0, control(inner, EPOLL_CTL_ADD, udp, EPOLLIN, 0));
	loop_add(&loop, inner);
	ASSERT_TRUE(is_answered(TCP) && leaves_unread(udp, udp_peer, "u"));
	EXPECT_EQ(TCP | UDP | THIRD, loop_wait(&loop, 0));
}

TEST_F(epoll, reports_a_signalfd_that_the_same_arrival_woke)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &set, NULL) ?: fcntl(udp, F_SETOWN, getpid()));
	ASSERT_EQ(0, fcntl(udp, F_SETFL, O_ASYNC));
	loop_add(&loop, signalfd(-1, &set, 0));
	ASSERT_TRUE(is_answered(TCP) && says(udp_peer, "u") && becomes_ready(loop.fds[2], POLLIN));
	EXPECT_EQ(TCP | UDP | THIRD, loop_wait(&loop, 0));
}

TEST_F(epoll, reports_a_timer_behind_more_arrivals_than_a_journal_holds)
{
	struct itimerspec soon = { .it_value.tv_nsec = 1 };
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);

	loop_add(&loop, timer);
	ASSERT_TRUE(is_answered(TCP));
	ASSERT_TRUE(!timerfd_settime(timer, 0, &soon, NULL) && becomes_ready(timer, POLLIN));
	for (unsigned int i = 0; i <= SPLITSTACK_JOURNAL_ENTRIES; i++)
		ASSERT_TRUE(says(udp_peer, "u") && hears(udp, "u"));
	EXPECT_EQ(TCP | THIRD, loop_wait(&loop, 0));
}

TEST_F(epoll, reports_a_member_through_recall_and_close)
{
	int alias = dup(tcp);

	ASSERT_EQ(0, splitstack_return(tcp));
	EXPECT_EQ(TCP, loop_wait(&loop, 0));
	ASSERT_TRUE(hears(tcp, "t") && settles());
	ASSERT_EQ(0, close(tcp));
	EXPECT_EQ(TCP, loop_wait(&loop, 0));
	ASSERT_EQ(0, close(alias));
	EXPECT_EQ(0, loop_wait(&loop, 0));
}

TEST_F(epoll, ends_when_it_is_closed)
{
	struct epoll_event event;
	int outer = epoll_create1(0);

	ASSERT_EQ(0, control(outer, EPOLL_CTL_ADD, loop.epoll, EPOLLIN, 0));
	ASSERT_EQ(0, close_range(loop.epoll, loop.epoll, 0));
	EXPECT_EQ(-EBADF, loop_wait(&loop, 0));
	EXPECT_EQ(0, epoll_wait(outer, &event, 1, 0));
	ASSERT_EQ(loop.epoll, epoll_create(1));
	EXPECT_EQ(0, loop_wait(&loop, 0));
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
