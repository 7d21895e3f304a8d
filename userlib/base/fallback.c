// SPDX-License-Identifier: MIT
#include <linux/time_types.h>
#include <pthread.h>
#include <signal.h>

#include "base/fallback.h"

#ifndef SYS_sendfile64
#define SYS_sendfile64 SYS_sendfile
#endif

#define KERNEL_SIGSET_BYTES	((size_t)_NSIG / 8)

int fallback_close_range(unsigned int first, unsigned int last, int flags)
{
	return (int)LIBC(syscall)(SYS_close_range, first, last, flags);
}

void fallback_closefrom(int first)
{
	if (!fallback_close_range(first, ~0U, 0))
		return;
	for (int fd = getdtablesize() - 1; fd >= first; fd--)
		LIBC(syscall)(SYS_close, fd);
}

/* A cancellation point, as glibc's is. */
int fallback_epoll_pwait2(int fd, struct epoll_event *events, int room,
			  const struct timespec *timeout, const sigset_t *mask)
{
	struct __kernel_timespec wide;
	int type, ready;

	if (timeout)
		wide = (struct __kernel_timespec) { timeout->tv_sec, timeout->tv_nsec };
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type); /* NOLINT */
	ready = (int)LIBC(syscall)(SYS_epoll_pwait2, fd, events, room, timeout ? &wide : NULL, mask,
				   KERNEL_SIGSET_BYTES);
	pthread_setcanceltype(type, &type);
	return ready;
}

ssize_t fallback_sendfile64(int fd, int file, off64_t *offset, size_t len)
{
	return LIBC(syscall)(SYS_sendfile64, fd, file, offset, len);
}

int fallback_sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	return (int)LIBC(syscall)(SYS_sendmmsg, fd, messages, count, flags);
}
