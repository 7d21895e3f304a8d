// SPDX-License-Identifier: MIT
/* What sending and receiving share: the real calls, for all or the rest of the bytes. */
#include <errno.h>

#include "base/libc.h"
#include "io/batch.h"
#include "io/call.h"
#include "session/device.h"

/* The session with the call's half locked, or NULL if the call is the kernel's. */
struct session *call_begin(struct call *call)
{
	const struct descriptor *d = descriptor_find(call->fd);
	struct session *s;

	if (d && load_relaxed(&d->epoch))
		call_test_cancel();
	s = descriptor_enter(call->fd, call->half);
	if (!s || likely(buffer_init(&call->buffer, call->msg->msg_iov, call->msg->msg_iovlen)))
		return s;
	descriptor_leave(s, call->half);
	return NULL;
}

static ssize_t call_real_message(const struct call *call, struct msghdr *msg, int flags)
{
	if (call->half == HALF_TX)
		return LIBC(sendmsg)(call->fd, msg, flags);
	return LIBC(recvmsg)(call->fd, msg, flags);
}

static ssize_t call_real_whole(const struct call *call, int flags)
{
	struct msghdr *msg = call->msg;

	if (call->is_message)
		return call_real_message(call, msg, flags);
	if (call->half == HALF_TX)
		return LIBC(sendto)(call->fd, msg->msg_iov->iov_base, msg->msg_iov->iov_len, flags,
				    (struct sockaddr *)msg->msg_name, msg->msg_namelen);
	return LIBC(recvfrom)(call->fd, msg->msg_iov->iov_base, msg->msg_iov->iov_len, flags,
			      (struct sockaddr *)msg->msg_name, &msg->msg_namelen);
}

/* The rest of the current iovec, and then the elements after it. */
static ssize_t call_real_rest(struct call *call, int flags)
{
	struct buffer *buffer = &call->buffer;
	struct iovec first = {
		.iov_base = (char *)buffer->iov->iov_base + buffer->offset,
		.iov_len = buffer->iov->iov_len - buffer->offset,
	};
	struct msghdr msg = { .msg_iov = &first, .msg_iovlen = 1 };
	bool last = first.iov_len == buffer->left;
	ssize_t ret, more;

	flags |= MSG_SPLITSTACK_REST;
	ret = call_real_message(call, &msg, flags | (last || call->half == HALF_RX ? 0 : MSG_MORE));
	if (last || ret != (ssize_t)first.iov_len)
		return ret;
	msg.msg_iov = (struct iovec *)buffer->iov + 1;
	msg.msg_iovlen = buffer->count - 1;
	more = call_real_message(call, &msg, flags & ~MSG_SPLITSTACK);
	return more > 0 ? ret + more : ret;
}

/* Gives the kernel what remains of the call, and returns the result of that part. */
ssize_t call_real(struct call *call, int tag)
{
	return call->buffer.done ? call_real_rest(call, call->flags | tag) :
				   call_real_whole(call, call->flags | tag);
}

static ssize_t call_result(const struct call *call, ssize_t real, int saved_errno)
{
	if (!call->buffer.done)
		return real;
	errno = saved_errno;
	return (ssize_t)call->buffer.done + (real > 0 ? real : 0);
}

ssize_t call_finish_in_kernel(struct call *call)
{
	int saved = errno;

	return call->buffer.done ? call_result(call, call_real(call, 0), saved) : CALL_DECLINED;
}

/*
 * Blocks in the module, with no lock held. Returns true with the session locked
 * again if the ring is worth another look, and false with the call's result.
 */
bool call_wait(struct call *call, bool is_tcp, struct session **s, ssize_t *result)
{
	int saved = errno;
	ssize_t ret;

	batch_flush();
	ret = call_real(call, MSG_SPLITSTACK);
	if (ret >= 0 || errno != SPLITSTACK_ERING) {
		*result = call_result(call, ret, saved);
		return false;
	}
	errno = saved;
	*s = descriptor_enter(call->fd, call->half);
	if (likely(*s && (*s)->is_tcp == is_tcp))
		return true;
	if (*s)
		descriptor_leave(*s, call->half);
	*result = call_finish_in_kernel(call);
	return false;
}

/*
 * A security module refused the doorbell. Return the session, so that the next call gets
 * the error. If the ioctl is refused too, closing a copy of the descriptor recalls it.
 */
static COLD void call_give_up(int fd)
{
	struct splitstack_return request = { .fd = fd };

	if (device_ioctl(fd, SPLITSTACK_IOC_RETURN, &request))
		LIBC(syscall)(SYS_close, LIBC(dup)(fd));
}

/* The bytes are committed, so this is no cancellation point and cannot fail the call. */
void call_notify(int fd, int flags)
{
	int saved = errno;

	if (likely(!LIBC(syscall)(SYS_sendto, fd, NULL, 0UL, MSG_SPLITSTACK | flags, NULL, 0UL)))
		return;
	call_give_up(fd);
	errno = saved;
}
