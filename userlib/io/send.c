// SPDX-License-Identifier: MIT
/* Sending on a migrated session. */
#include <errno.h>

#include "base/libc.h"
#include "io/batch.h"
#include "io/call.h"
#include "ring/tcp.h"

/* @bell is from batch_bell(). */
static void send_notify(int fd, int flags, uint32_t bell)
{
	if (!bell || !batch_add(fd, bell))
		call_notify(fd, flags & MSG_MORE);
}

/* Commits what tcp_reserve() has found room for, and unlocks the session. */
static enum outcome send_to_ring(struct call *call, struct session *s, enum outcome reserved,
				 const struct span *span)
{
	uint32_t bell = batch_bell(s, call->buffer.left, call->flags);
	enum tcp_commit commit = TCP_QUIET;

	if (likely(reserved == RING_READY)) {
		buffer_copy(&call->buffer, span->data, span->len, true);
		commit = tcp_commit_sent(&s->slot, span, span->len, call->flags & MSG_MORE);
	}
	descriptor_leave(s, HALF_TX);
	if (unlikely(commit == TCP_RECALLED))
		return RING_RECALLED;
	if (commit == TCP_NOTIFY)
		send_notify(call->fd, call->flags, bell);
	if (likely(reserved == RING_READY))
		buffer_advance(&call->buffer, span->len);
	return reserved;
}

/* Unlocks the session. A socket's own call costs less than write does. */
static ssize_t send_to_module(struct call *call, struct session *s, int tag)
{
	bool migrated = session_is_migrated(s);

	descriptor_leave(s, HALF_TX);
	if (likely(migrated))
		return call_real(call, tag);
	descriptor_recalled(call->fd);
	return CALL_DECLINED;
}

/* Unlocks the session. What its ring cannot take whole is for a real call. */
static ssize_t send_served(struct call *call, struct session *s)
{
	size_t len = call->buffer.left;
	struct span span;

	if (!tcp_reserve_whole(&s->slot, len, &span))
		return send_to_module(call, s, 0);
	return send_to_ring(call, s, RING_READY, &span) == RING_READY ? (ssize_t)len :
									CALL_DECLINED;
}

static struct session *send_grow(int fd, uint32_t size)
{
	const struct descriptor *d = descriptor_find(fd);

	return d && descriptor_grow(fd, HALF_TX, size) ? descriptor_lock(d, HALF_TX) : NULL;
}

static ssize_t send_tcp(struct call *call, struct session *s)
{
	ssize_t result;

	while (s) {
		struct span span;
		enum outcome outcome = tcp_reserve(&s->slot, call->buffer.left, &span);

		outcome = send_to_ring(call, s, outcome, &span);
		if (likely(!call->buffer.left))
			return (ssize_t)call->buffer.done;
		if (outcome == RING_RECALLED) {
			descriptor_recalled(call->fd);
			break;
		}
		if (outcome == RING_TOO_SMALL)
			s = send_grow(call->fd, span.len);
		else if (!call_wait(call, true, &s, &result))
			return result;
	}
	return call_finish_in_kernel(call);
}

/* The usual case, done at once. It declines whatever takes more than that. */
static ssize_t send_quickly(const struct descriptor *d, int fd, const void *buf, size_t len,
			    int flags, const struct sockaddr *to, socklen_t to_len)
{
	enum tcp_commit commit;
	struct session *s;
	struct span span;
	uint32_t bell;

	if (unlikely((flags & ~SEND_FLAGS) || !buf || !len ||
		     to_len > sizeof(struct sockaddr_storage)))
		return CALL_DECLINED;
	call_test_cancel();
	s = descriptor_lock(d, HALF_TX);
	if (unlikely(!s))
		return CALL_DECLINED;
	if (!s->is_tcp && likely(session_is_migrated(s))) {
		descriptor_leave(s, HALF_TX);
		return LIBC_FOUND(sendto)(fd, buf, len, flags | MSG_SPLITSTACK, to, to_len);
	}
	if (unlikely(!s->is_tcp || !tcp_reserve_whole(&s->slot, len, &span))) {
		lock_drop(&s->half[HALF_TX].lock);
		return CALL_DECLINED;
	}
	memcpy(span.data, buf, len);
	commit = tcp_commit_sent(&s->slot, &span, len, flags & MSG_MORE);
	bell = batch_bell(s, len, flags);
	descriptor_leave(s, HALF_TX);
	if (commit == TCP_NOTIFY)
		send_notify(fd, flags, bell);
	return commit == TCP_RECALLED ? CALL_DECLINED : (ssize_t)len;
}

ssize_t call_send(int fd, const struct msghdr *msg, int flags, bool is_message)
{
	struct call call = {
		.fd = fd,
		.flags = flags,
		.half = HALF_TX,
		.is_message = is_message,
		.msg = (struct msghdr *)msg,
	};
	struct session *s;

	if (unlikely((flags & ~SEND_FLAGS) || msg->msg_namelen > sizeof(struct sockaddr_storage)))
		return CALL_DECLINED;
	s = call_begin(&call);
	if (!s)
		return CALL_DECLINED;
	if (unlikely(!call.buffer.left || (msg->msg_controllen && s->is_tcp))) {
		descriptor_leave(s, HALF_TX);
		return CALL_DECLINED;
	}
	if (s->slot.serves)
		return send_served(&call, s);
	/* For a datagram the module tries its short path, and gives the kernel the rest. */
	return s->is_tcp ? send_tcp(&call, s) : send_to_module(&call, s, MSG_SPLITSTACK);
}

static NOINLINE FLATTEN ssize_t send_slowly(int fd, const void *buf, size_t len, int flags,
					    const struct sockaddr *to, socklen_t to_len)
{
	struct iovec iov = { .iov_base = (void *)buf, .iov_len = len };
	struct msghdr msg = {
		.msg_name = (void *)to,
		.msg_namelen = to_len,
		.msg_iov = &iov,
		.msg_iovlen = 1,
	};

	return call_send(fd, &msg, flags, false);
}

ssize_t call_send_buffer(struct descriptor *d, int fd, const void *buf, size_t len, int flags,
			 const struct sockaddr *to, socklen_t to_len)
{
	ssize_t ret = CALL_DECLINED;

	if (d && load_relaxed(&d->epoch))
		ret = send_quickly(d, fd, buf, len, flags, to, to_len);
	if (ret != CALL_DECLINED || descriptor_is_ignored(d))
		return ret;
	descriptor_count_bytes(d, len);
	return descriptor_passes(d) ? CALL_DECLINED : send_slowly(fd, buf, len, flags, to, to_len);
}

/* Reads a short piece of a file straight into the ring. @offset is within the file. */
static ssize_t send_file_at(int fd, int file, off64_t offset, size_t len)
{
	struct session *s = descriptor_enter(fd, HALF_TX);
	enum tcp_commit commit = TCP_RECALLED;
	struct span span;
	long got = 0;

	if (!s)
		return CALL_DECLINED;
	if (s->is_tcp && tcp_reserve_whole(&s->slot, len, &span))
		got = LIBC(syscall)(SYS_pread64, file, span.data, len, offset);
	if (got > 0)
		commit = tcp_commit_sent(&s->slot, &span, got, false);
	descriptor_leave(s, HALF_TX);
	if (commit == TCP_RECALLED) {
		descriptor_recalled(fd);
		return CALL_DECLINED;
	}
	if (commit == TCP_NOTIFY)
		call_notify(fd, 0);
	return got;
}

/* Keeps a small file that follows its header from recalling the session at every reply. */
ssize_t call_send_file(int fd, int file, off64_t *offset, size_t len)
{
	const struct descriptor *d = descriptor_find(fd);
	int saved = errno;
	ssize_t sent = CALL_DECLINED;
	off64_t from;

	/* pread64's raw arguments are split in ways of their own on 32-bit machines. */
	if (!d || !load_relaxed(&d->epoch) || !len || len > SEND_FILE_MAX || sizeof(long) < 8)
		return CALL_DECLINED;
	from = offset ? *offset : lseek64(file, 0, SEEK_CUR);
	if (from >= 0)
		sent = send_file_at(fd, file, from, len);
	if (sent > 0 && offset)
		*offset = from + sent;
	else if (sent > 0)
		lseek64(file, from + sent, SEEK_SET);
	errno = saved;
	return sent;
}
