/* SPDX-License-Identifier: MIT */
/* A data call in progress, whichever of the ten functions the program used. */
#ifndef USERLIB_IO_CALL_H
#define USERLIB_IO_CALL_H

#include <errno.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <sys/socket.h>

#include "io/buffer.h"
#include "session/descriptor.h"

/* Nothing has happened yet, and the hook is to make the program's own call. */
#define CALL_DECLINED	((ssize_t)-2)

/* The flags of a send that the library carries. */
#define SEND_FLAGS	(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)

struct call {
	int fd;
	int flags;
	enum half half;
	bool is_message;	/* it needs sendmsg or recvmsg, not sendto or recvfrom */
	struct msghdr *msg;	/* written only as recvmsg would write it */
	struct buffer buffer;
};

/* @d is the entry of @fd, or NULL if it has none. */
ssize_t call_send_buffer(struct descriptor *d, int fd, const void *buf, size_t len, int flags,
			 const struct sockaddr *to, socklen_t to_len);
ssize_t call_send(int fd, const struct msghdr *msg, int flags, bool is_message);
ssize_t call_send_file(int fd, int file, off64_t *offset, size_t len);

static inline ssize_t call_fail(int error)
{
	errno = error;
	return -1;
}

/* A data call is a cancellation point even if it never enters the kernel. */
static inline void call_test_cancel(void)
{
	if (!__libc_single_threaded)
		pthread_testcancel();
}

struct session *call_begin(struct call *call);
ssize_t call_real(struct call *call, int tag);
ssize_t call_finish_in_kernel(struct call *call);
bool call_wait(struct call *call, bool is_tcp, struct session **s, ssize_t *result);
void call_notify(int fd, int flags);

/* MSG_MORE keeps this from pushing out data that the sending half has corked. */
static inline void call_notify_after_read(int fd)
{
	call_notify(fd, MSG_SPLITSTACK_ACK | MSG_MORE);
}

#endif
