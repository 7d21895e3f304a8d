// SPDX-License-Identifier: MIT
/*
 * Calls that make and end descriptors. No byte depends on these hooks, as the
 * module sees every close: they let a new socket start afresh, give slots back
 * early, and keep the library's own descriptor out of the program's way.
 */
#include <errno.h>

#include "batch.h"
#include "descriptor.h"
#include "device.h"
#include "hook.h"
#include "libc.h"
#include "member.h"

static int hook_fresh(int fd)
{
	member_forget(fd);
	descriptor_forget(fd);
	return fd;
}

PUBLIC int epoll_create(int size)
{
	return member_instance_created(hook_fresh(LIBC(epoll_create)(size)));
}

PUBLIC int epoll_create1(int flags)
{
	return member_instance_created(hook_fresh(LIBC(epoll_create1)(flags)));
}

PUBLIC int socket(int family, int type, int protocol)
{
	return hook_fresh(LIBC(socket)(family, type, protocol));
}

PUBLIC int accept(int fd, __SOCKADDR_ARG peer, socklen_t *peer_len)
{
	return hook_fresh(LIBC(accept)(fd, peer, peer_len));
}

PUBLIC int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *peer_len, int flags)
{
	return hook_fresh(LIBC(accept4)(fd, peer, peer_len, flags));
}

PUBLIC int dup(int fd)
{
	return hook_fresh(LIBC(dup)(fd));
}

static void hook_vacate(int fd)
{
	struct process *process;
	int saved = errno;

	if (device_within(fd, fd) < 0)
		return;
	process = process_lock();
	if (process) {
		device_move();
		lock_drop(&process->lock);
	}
	errno = saved;
}

PUBLIC int dup2(int from, int to)
{
	hook_vacate(to);
	return hook_fresh(LIBC(dup2)(from, to));
}

PUBLIC int dup3(int from, int to, int flags)
{
	hook_vacate(to);
	return hook_fresh(LIBC(dup3)(from, to, flags));
}

PUBLIC int close(int fd)
{
	int ret;

	if (unlikely(device_within(fd, fd) >= 0)) {
		errno = EBADF;
		return -1;
	}
	member_forget(fd);
	ret = LIBC(close)(fd);
	descriptor_forget(fd);
	return ret;
}

int hook_close_range(unsigned int first, unsigned int last, int flags)
{
	int device;

	if (flags & CLOSE_RANGE_UNSHARE)
		hook_unshare_descriptors();
	if (!(flags & ~CLOSE_RANGE_UNSHARE))
		member_forget_range(first, last);
	device = device_within(first, last);
	if (device < 0 || (flags & ~CLOSE_RANGE_UNSHARE))
		return LIBC(close_range)(first, last, flags);
	if (first < (unsigned int)device && LIBC(close_range)(first, device - 1, flags))
		return -1;
	return last > (unsigned int)device ? LIBC(close_range)(device + 1, last, flags) : 0;
}

PUBLIC int close_range(unsigned int first, unsigned int last, int flags)
{
	return hook_close_range(first, last, flags);
}

PUBLIC void closefrom(int first)
{
	if (first < 0)
		first = 0;
	if (hook_close_range(first, ~0U, 0))
		LIBC(closefrom)(first);
}
