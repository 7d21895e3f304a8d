/* SPDX-License-Identifier: MIT */
/* What a hook passes its call to where libc lacks the function. */
#ifndef USERLIB_BASE_FALLBACK_H
#define USERLIB_BASE_FALLBACK_H

#include "base/libc.h"

int fallback_close_range(unsigned int first, unsigned int last, int flags);
void fallback_closefrom(int first);
int fallback_epoll_pwait2(int fd, struct epoll_event *events, int room,
			  const struct timespec *timeout, const sigset_t *mask);
ssize_t fallback_sendfile64(int fd, int file, off64_t *offset, size_t len);
int fallback_sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags);

#endif
