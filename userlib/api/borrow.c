// SPDX-License-Identifier: MIT
/* Zero-copy receive: lending the program bytes that are still in the RX ring. */
#include "api/loan.h"
#include "base/libc.h"
#include "event/spin.h"
#include "io/receive.h"

struct borrow {
	int fd;
	struct splitstack_buffer *buffer;
	size_t len;
	struct sockaddr *from;
	socklen_t *from_len;
};

static void borrow_name_sender(const struct borrow *b, const struct datagram *datagram)
{
	if (!b->from)
		return;
	memcpy(b->from, &datagram->from, size_min(*b->from_len, datagram->from_len));
	*b->from_len = datagram->from_len;
}

static enum tcp_commit borrow_commit(const struct borrow *b, struct session *s,
				     const struct datagram *datagram)
{
	struct splitstack_buffer *buffer = b->buffer;
	enum tcp_commit commit;

	loan_from_rx(buffer, s, b->fd, &datagram->span);
	buffer->len = size_min(b->len, datagram->span.len);
	if (s->is_tcp)
		buffer->len = size_min(buffer->len, s->slot.rx.size / BORROW_RING_SHARE);
	commit = receive_commit(s, datagram, buffer->len);
	loan_of(buffer)->rx.to = (uint32_t)load_relaxed(&s->slot.control->rx.consumed);
	return commit;
}

/* The peer could change its ring under a loan, so these bytes are copied. */
static enum tcp_commit borrow_from_peer(const struct borrow *b, const struct session *s,
					const struct span *span)
{
	struct splitstack_buffer *buffer = b->buffer;

	if (!loan_from_heap(buffer, size_min(size_min(b->len, span->len), BORROW_COPY_MAX)))
		return TCP_RECALLED;
	memcpy(buffer->data, span->data, buffer->len);
	return tcp_commit_read(&s->slot, span, buffer->len);
}

static enum outcome borrow_from_ring(const struct borrow *b, struct session *s)
{
	enum tcp_commit commit = TCP_QUIET;
	struct datagram datagram;
	enum outcome outcome;

	spin_note_receive(b->fd);
	datagram.from_len = 0;
	outcome = receive_peek(s, b->from, &datagram);
	if (outcome == RING_READY)
		commit = datagram.span.is_peers ? borrow_from_peer(b, s, &datagram.span) :
						  borrow_commit(b, s, &datagram);
	receive_leave(b->fd, s, commit == TCP_NOTIFY);
	if (unlikely(commit == TCP_RECALLED)) {
		splitstack_release(b->buffer);
		return RING_RECALLED;
	}
	if (outcome == RING_READY)
		borrow_name_sender(b, &datagram);
	return outcome;
}

/*
 * With MSG_SPLITSTACK this is also the wait for the ring, and fails with
 * SPLITSTACK_ERING. The buffer is for when the session goes to the kernel meanwhile.
 */
static NOINLINE ssize_t borrow_copy(const struct borrow *b, int flags)
{
	struct splitstack_buffer *buffer = b->buffer;
	ssize_t len;

	if (!loan_from_heap(buffer, size_min(b->len, BORROW_COPY_MAX)))
		return -1;
	len = LIBC(recvfrom)(b->fd, buffer->data, buffer->len, flags, b->from, b->from_len);
	if (len > 0)
		buffer->len = len;
	else
		splitstack_release(buffer);
	return len;
}

PUBLIC FLATTEN ssize_t splitstack_borrow(int fd, struct splitstack_buffer *buffer, size_t len,
					 int flags, struct sockaddr *from, socklen_t *from_len)
{
	const struct borrow b = { fd, buffer, len, from, from_len };
	int saved = errno;
	struct session *s;

	buffer->data = NULL;
	buffer->len = 0;
	loan_of(buffer)->kind = LOAN_NONE;
	if (unlikely((flags & ~MSG_DONTWAIT) || !len || (from && !from_len)))
		return call_fail(EINVAL);
	if (likely(load_relaxed(&this_process)))
		call_test_cancel();
	descriptor_request(fd);
	while ((s = descriptor_enter(fd, HALF_RX))) {
		enum outcome outcome = borrow_from_ring(&b, s);
		ssize_t ret;

		if (likely(outcome == RING_READY && buffer->len))
			return (ssize_t)buffer->len;
		if (outcome == RING_READY) {
			splitstack_release(buffer);
			return 0;
		}
		if (receive_must_fail(fd, outcome, flags))
			return call_fail(EAGAIN);
		if (outcome == RING_RECALLED)
			break;
		ret = borrow_copy(&b, flags | MSG_SPLITSTACK);
		if (ret >= 0 || errno != SPLITSTACK_ERING)
			return ret;
		errno = saved;
	}
	return borrow_copy(&b, flags);
}
