// SPDX-License-Identifier: MIT
/*
 * Calls that make and end descriptors. No byte depends on these hooks, as the
 * module sees every close: they let a new socket start afresh, and give slots back early.
 */
#include "base/libc.h"
#include "event/interest.h"
#include "event/ready_list.h"
#include "hooks/hook.h"
#include "io/batch.h"
#include "session/descriptor.h"

static int hook_fresh(int fd)
{
	ready_list_forget(fd);
	descriptor_forget(fd);
	return fd;
}

PUBLIC int epoll_create(int size)
{
	return interest_instance_created(hook_fresh(LIBC(epoll_create)(size)));
}

PUBLIC int epoll_create1(int flags)
{
	return interest_instance_created(hook_fresh(LIBC(epoll_create1)(flags)));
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

PUBLIC int dup2(int from, int to)
{
	return hook_fresh(LIBC(dup2)(from, to));
}

PUBLIC int dup3(int from, int to, int flags)
{
	return hook_fresh(LIBC(dup3)(from, to, flags));
}

PUBLIC int close(int fd)
{
	int ret;

	batch_flush();
	ready_list_forget(fd);
	ret = LIBC(close)(fd);
	descriptor_forget(fd);
	return ret;
}

int hook_close_range(unsigned int first, unsigned int last, int flags)
{
	if (flags & CLOSE_RANGE_UNSHARE)
		hook_unshare_descriptors();
	if (!(flags & ~CLOSE_RANGE_UNSHARE))
		ready_list_forget_range(first, last);
	return LIBC(close_range)(first, last, flags);
}

PUBLIC int close_range(unsigned int first, unsigned int last, int flags)
{
	return hook_close_range(first, last, flags);
}

PUBLIC void closefrom(int first)
{
	ready_list_forget_range(first < 0 ? 0 : first, ~0U);
	LIBC(closefrom)(first);
}
