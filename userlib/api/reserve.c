// SPDX-License-Identifier: MIT
/*
 * Zero-copy send. A reservation keeps the sending half locked, so any other
 * send meanwhile is a real call, which recalls the session; the commit then
 * fails, and its bytes follow by a real call too.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "api/loan.h"
#include "base/libc.h"
#include "io/call.h"
#include "ring/tcp.h"

/* Returns the session with its half still locked if the ring has room for all of @len. */
static struct session *reserve_in_ring(int fd, size_t len, struct span *span)
{
	struct session *s = descriptor_enter(fd, HALF_TX);
	enum outcome outcome;

	if (!s)
		return NULL;
	/* The bytes have to outlast a recall, until they are committed or released. */
	store_relaxed(&s->slot.control->tx.lent, 1);
	__atomic_thread_fence(__ATOMIC_SEQ_CST); /* either (F) finds this, or (A) finds (F) */
	/* A shortcut's peer would see what has not been committed. */
	outcome = s->is_tcp && !s->slot.exposed ? tcp_reserve(&s->slot, len, span) : RING_BLOCKED;
	if (likely(outcome == RING_READY && span->len == len))
		return s;
	store_relaxed(&s->slot.control->tx.lent, 0);
	lock_drop(&s->half[HALF_TX].lock);
	if (outcome == RING_TOO_SMALL && descriptor_grow(fd, HALF_TX, span->len))
		return reserve_in_ring(fd, len, span);
	return NULL;
}

PUBLIC FLATTEN int splitstack_reserve(int fd, struct splitstack_buffer *buffer, size_t len)
{
	struct loan *loan = loan_of(buffer);

	buffer->data = NULL;
	buffer->len = 0;
	loan->kind = LOAN_NONE;
	if (unlikely(len > BUFFER_MAX))
		return (int)call_fail(EMSGSIZE);
	descriptor_request(fd);
	loan->tx.session = len ? reserve_in_ring(fd, len, &loan->tx.span) : NULL;
	if (!loan->tx.session)
		return loan_from_heap(buffer, len) ? 0 : -1;
	buffer->data = loan->tx.span.data;
	buffer->len = len;
	loan->kind = LOAN_TX;
	loan->pid = loan_pid();
	return 0;
}

/* @fd must still name the reserving session, and the buffer must start where it did. */
static enum tcp_commit commit_in_ring(int fd, const struct splitstack_buffer *buffer,
				      const struct loan *loan, int flags)
{
	if (loan->kind != LOAN_TX || descriptor_session(fd) != loan->tx.session ||
	    buffer->data != loan->tx.span.data || !buffer->len || buffer->len > loan->tx.span.len)
		return TCP_RECALLED;
	return tcp_commit_sent(&loan->tx.session->slot, &loan->tx.span, buffer->len,
			       flags & MSG_MORE);
}

/* A buffer that is not in the TX ring is sent as any other. */
static ssize_t commit_by_copy(int fd, const struct splitstack_buffer *buffer, int flags,
			      const struct sockaddr *to, socklen_t to_len)
{
	ssize_t sent = call_send_buffer(descriptor_find(fd), fd, buffer->data, buffer->len, flags,
					to, to_len);

	if (sent != CALL_DECLINED)
		return sent;
	return LIBC(sendto)(fd, buffer->data, buffer->len, flags, to, to_len);
}

PUBLIC FLATTEN ssize_t splitstack_commit(int fd, struct splitstack_buffer *buffer, int flags,
					 const struct sockaddr *to, socklen_t to_len)
{
	ssize_t sent = (ssize_t)buffer->len;
	enum tcp_commit commit;

	if (unlikely((flags & ~SEND_FLAGS) || loan_of(buffer)->kind == LOAN_NONE))
		return call_fail(EINVAL);
	commit = commit_in_ring(fd, buffer, loan_of(buffer), flags);
	if (commit == TCP_RECALLED)
		sent = commit_by_copy(fd, buffer, flags, to, to_len);

	if (likely(sent == (ssize_t)buffer->len)) {
		splitstack_release(buffer);
	} else if (sent > 0) {
		buffer->data = (char *)buffer->data + sent;
		buffer->len -= sent;
	}
	if (commit == TCP_NOTIFY)
		call_notify(fd, flags & MSG_MORE);
	return sent;
}

/* Setting TCP_NODELAY sends what waits, wherever the session is, and past a cork. */
PUBLIC int splitstack_flush(int fd)
{
	socklen_t len = sizeof(int);
	int nodelay, on = 1;

	if (getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &nodelay, &len) ||
	    LIBC(setsockopt)(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
		return -1;
	return nodelay ? 0 : LIBC(setsockopt)(fd, IPPROTO_TCP, TCP_NODELAY, &nodelay, len);
}
