// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <ucontext.h>

#include "loop.h"

#if defined(__aarch64__)
#define SYSCALL_INSTRUCTION_LEN	4
#define INSTRUCTION_POINTER	pc
#elif defined(__i386__)
#define SYSCALL_INSTRUCTION_LEN	2
#define INSTRUCTION_POINTER	gregs[REG_EIP]
#else
#define SYSCALL_INSTRUCTION_LEN	2
#define INSTRUCTION_POINTER	gregs[REG_RIP]
#endif

static __thread volatile char selector;

void loop_init(struct loop *loop, enum loop_form form)
{
	*loop = (struct loop) { .form = form, .epoll = -1 };
	if (form >= LOOP_EPOLL_WAIT)
		loop->epoll = epoll_create1(0);
}

long loop_add(struct loop *loop, int fd)
{
	struct epoll_event event = { EPOLLIN, { .u64 = 1L << loop->count } };

	if (loop->form >= LOOP_EPOLL_WAIT && epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event))
		err(1, "epoll_ctl");
	loop->fds[loop->count] = fd;
	return 1L << loop->count++;
}

/* A count that disagrees with the members named is an error of its own. */
static long loop_result(int count, long ready)
{
	if (count < 0)
		return -errno;
	return count == __builtin_popcountl(ready) ? ready : -EBADMSG;
}

static long loop_poll(const struct loop *loop, int ms, const struct timespec *timeout)
{
	struct pollfd set[LOOP_MEMBERS];
	long ready = 0;
	int count;

	for (int i = 0; i < loop->count; i++)
		set[i] = (struct pollfd) { loop->fds[i], POLLIN, POLLNVAL };
	count = loop->form == LOOP_POLL ? poll(set, loop->count, ms) :
					  ppoll(set, loop->count, timeout, loop->mask);
	for (int i = 0; i < loop->count; i++)
		ready |= (long)!!set[i].revents << i;
	return loop_result(count, ready);
}

static long loop_select(const struct loop *loop, int ms, const struct timespec *timeout)
{
	struct timeval left = { ms / 1000, ms % 1000 * 1000 };
	long ready = 0;
	fd_set set;
	int count;

	FD_ZERO(&set);
	for (int i = 0; i < loop->count; i++)
		FD_SET(loop->fds[i], &set);
	count = loop->form == LOOP_SELECT ?
		select(FD_SETSIZE, &set, NULL, NULL, timeout ? &left : NULL) :
		pselect(FD_SETSIZE, &set, NULL, NULL, timeout, loop->mask);
	for (int i = 0; i < loop->count; i++)
		ready |= (long)FD_ISSET(loop->fds[i], &set) << i;
	return loop_result(count, ready);
}

static long loop_epoll(const struct loop *loop, int ms, const struct timespec *timeout)
{
	struct epoll_event events[LOOP_MEMBERS];
	long ready = 0;
	int count;

	if (loop->form == LOOP_EPOLL_WAIT)
		count = epoll_wait(loop->epoll, events, LOOP_MEMBERS, ms);
	else if (loop->form == LOOP_EPOLL_PWAIT)
		count = epoll_pwait(loop->epoll, events, LOOP_MEMBERS, ms, loop->mask);
	else
		count = epoll_pwait2(loop->epoll, events, LOOP_MEMBERS, timeout, loop->mask);
	for (int i = 0; i < count; i++)
		ready |= events[i].data.u64;
	return loop_result(count, ready);
}

long loop_wait(const struct loop *loop, int timeout_ms)
{
	struct timespec time = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };
	const struct timespec *timeout = timeout_ms < 0 ? NULL : &time;

	if (loop->form <= LOOP_PPOLL)
		return loop_poll(loop, timeout_ms, timeout);
	if (loop->form <= LOOP_PSELECT)
		return loop_select(loop, timeout_ms, timeout);
	return loop_epoll(loop, timeout_ms, timeout);
}

static void syscalls_let_through(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)info;
	selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	((ucontext_t *)context)->uc_mcontext.INSTRUCTION_POINTER -= SYSCALL_INSTRUCTION_LEN;
}

void syscalls_watch(void)
{
	struct sigaction action = { .sa_sigaction = syscalls_let_through, .sa_flags = SA_SIGINFO };

	if (sigaction(SIGSYS, &action, NULL) ||
	    prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0L, 0L, &selector))
		err(1, "watch system calls");
	selector = SYSCALL_DISPATCH_FILTER_BLOCK;
}

bool syscalls_seen(void)
{
	bool seen = selector == SYSCALL_DISPATCH_FILTER_ALLOW;

	selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	return seen;
}
