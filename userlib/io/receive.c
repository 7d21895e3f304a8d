// SPDX-License-Identifier: MIT
#include <fcntl.h>

#include "base/libc.h"
#include "io/batch.h"
#include "io/receive.h"

#define RECEIVE_FLAGS	\
	(MSG_DONTWAIT | MSG_PEEK | MSG_WAITALL | MSG_TRUNC | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)

/* Unlocks the session, and enlarges its ring if the module has asked for that. */
void receive_leave(int fd, struct session *s, bool notify)
{
	bool grow = (load_relaxed(&s->slot.control->rx.flags) & SPLITSTACK_RX_GROW) &&
		    !load_relaxed(&s->rx_fixed);

	descriptor_leave(s, HALF_RX);
	if (unlikely(grow))
		descriptor_grow(fd, HALF_RX, 0);
	if (unlikely(notify))
		call_notify_after_read(fd);
}

/* Notes a recall. True if the call is to fail with EAGAIN, and need not ask the kernel. */
bool receive_must_fail(int fd, enum outcome outcome, int flags)
{
	if (unlikely(outcome == RING_RECALLED))
		descriptor_recalled(fd);
	/* Another process may change O_NONBLOCK, so only the flag can be trusted. */
	return outcome == RING_BLOCKED && (flags & MSG_DONTWAIT);
}

/*
 * Is O_NONBLOCK set? Asking costs under half of what a real receive does, but is wasted on a
 * socket that blocks. So this says no unless a real receive has lately failed with EAGAIN.
 */
static NOINLINE bool receive_is_nonblocking(int fd)
{
	struct descriptor *d = descriptor_find(fd);
	uint32_t left = d ? load_relaxed(&d->empty_reads) : 0;
	long status;
	bool is_set;

	if (!left)
		return false;
	status = LIBC(syscall)(SYS_fcntl, fd, F_GETFL);
	is_set = status >= 0 && (status & O_NONBLOCK);
	store_relaxed(&d->empty_reads, is_set ? left - 1 : 0);
	return is_set;
}

static void receive_note_eagain(int fd)
{
	struct descriptor *d = descriptor_find(fd);

	if (d)
		store_relaxed(&d->empty_reads, EMPTY_READS_PER_CALL);
}

size_t receive_copy_record(const struct session *s, const struct splitstack_datagram *record,
			   const struct msghdr *msg, const struct buffer *buffer, int flags,
			   struct cmsg_result *control)
{
	size_t whole = record->len, len = size_min(whole, buffer->left);

	buffer_copy(buffer, (char *)(record + 1), len, false);
	if (msg->msg_name) {
		union sender from;
		socklen_t from_len = udp_name_sender(record, s->family, &from);

		memcpy(msg->msg_name, &from, size_min(from_len, msg->msg_namelen));
	}
	*control = cmsg_write(&s->slot, record, msg);
	control->flags |= len < whole ? MSG_TRUNC : 0;
	return flags & MSG_TRUNC ? whole : len;
}

void receive_report(const struct session *s, struct msghdr *msg, int flags,
		    struct cmsg_result control)
{
	if (msg->msg_name)
		msg->msg_namelen = s->is_tcp ? 0 : udp_name_length(s->family);
	msg->msg_controllen = control.len;
	msg->msg_flags = control.flags | (flags & MSG_CMSG_CLOEXEC);
}

/* Moves the call on by as much of @span as it has room for, unless it is recalled first. */
static enum tcp_commit receive_span(struct call *call, const struct session *s,
				    const struct span *span)
{
	const struct slot *slot = &s->slot;
	size_t len = size_min(span->len, call->buffer.left);
	enum tcp_commit commit = TCP_QUIET;

	if (likely(!(call->flags & MSG_TRUNC)))
		buffer_copy(&call->buffer, span->data, len, false);
	if (likely(!(call->flags & MSG_PEEK)))
		commit = tcp_commit_read(slot, span, len);
	else if (ring_reads_lane(slot) || !ring_is_unchanged(slot, span))
		commit = TCP_RECALLED;	/* a shortcut's writer could change what a peek has seen */
	if (likely(commit != TCP_RECALLED)) {
		buffer_advance(&call->buffer, len);
		receive_report(s, call->msg, call->flags, (struct cmsg_result) { 0 });
	}
	return commit;
}

/* Takes what there is, and unlocks the session. */
static enum outcome receive_stream(struct call *call, struct session *s)
{
	struct span span;
	enum outcome outcome = ring_peek(&s->slot, &span);
	enum tcp_commit commit = TCP_QUIET;
	bool notify;

	if (outcome == RING_READY)
		commit = receive_span(call, s, &span);
	notify = commit == TCP_NOTIFY;
	while (outcome == RING_READY && commit != TCP_RECALLED && call->buffer.left &&
	       !(call->flags & MSG_PEEK) && ring_has_seam(&s->slot, &span)) {
		outcome = ring_peek(&s->slot, &span);
		if (outcome != RING_READY)
			break;
		commit = receive_span(call, s, &span);
		notify = true;	/* the read has crossed into the peer's ring */
	}
	receive_leave(call->fd, s, notify);
	return unlikely(commit == TCP_RECALLED) ? RING_RECALLED : outcome;
}

/* Takes one datagram, and unlocks the session. */
static enum outcome receive_datagram(struct call *call, struct session *s, ssize_t *result)
{
	struct datagram datagram;
	enum outcome outcome = udp_peek(&s->slot, AF_UNSPEC, &datagram);
	struct cmsg_result control;

	if (outcome == RING_READY) {
		*result = (ssize_t)receive_copy_record(s, udp_record(&datagram), call->msg,
						       &call->buffer, call->flags, &control);
		if (call->flags & MSG_PEEK ? ring_is_unchanged(&s->slot, &datagram.span) :
					     udp_commit_read(&s->slot, &datagram))
			receive_report(s, call->msg, call->flags, control);
		else
			outcome = RING_RECALLED;
	}
	receive_leave(call->fd, s, false);
	return outcome;
}

/* The ring has not finished the call. Returns as call_wait() does. */
static bool receive_more(struct call *call, enum outcome outcome, bool is_tcp, struct session **s,
			 ssize_t *result)
{
	if (receive_must_fail(call->fd, outcome, call->flags) ||
	    (outcome == RING_BLOCKED && !call->buffer.done && receive_is_nonblocking(call->fd)))
		*result = call_fail(EAGAIN);
	else if (unlikely(outcome == RING_RECALLED))
		*result = call_finish_in_kernel(call);
	else if (call_wait(call, is_tcp, s, result))
		return true;
	else if (*result == -1 && errno == EAGAIN)
		receive_note_eagain(call->fd);
	return false;
}

static ssize_t receive_tcp(struct call *call, struct session *s)
{
	bool all = (call->flags & (MSG_WAITALL | MSG_DONTWAIT)) == MSG_WAITALL;
	enum outcome outcome;
	ssize_t result;

	do {
		outcome = receive_stream(call, s);
		/* After a short read, EPOLLET would not report what the recall moved: read on. */
		if (unlikely(outcome == RING_RECALLED) && call->buffer.done && !all)
			call->flags |= MSG_DONTWAIT;
		else if (call->buffer.done && (!all || !call->buffer.left))
			return (ssize_t)call->buffer.done;
		/* MSG_PEEK with MSG_WAITALL: the module cannot wait on a ring that has data. */
		if (unlikely(call->buffer.done && (call->flags & MSG_PEEK)))
			return CALL_DECLINED;
	} while (receive_more(call, outcome, true, &s, &result));
	return result;
}

static ssize_t receive_udp(struct call *call, struct session *s)
{
	enum outcome outcome;
	ssize_t result;

	do
		outcome = receive_datagram(call, s, &result);
	while (outcome != RING_READY && receive_more(call, outcome, false, &s, &result));
	return result;
}

static NOINLINE ssize_t receive_served(int fd, void *buf, size_t len, int flags, bool may_block)
{
	ssize_t ret;

	if (may_block)
		batch_flush();
	ret = LIBC(recv)(fd, buf, len, flags);
	if (ret < 0 && errno == EAGAIN)
		receive_note_eagain(fd);
	return ret;
}

ssize_t receive_quickly(const struct descriptor *d, int fd, void *buf, size_t len, int flags)
{
	enum tcp_commit commit = TCP_RECALLED;
	struct datagram next;
	enum outcome outcome;
	struct session *s;
	bool serves;

	if (unlikely((flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL)) || !buf || !len))
		return CALL_DECLINED;
	call_test_cancel();
	s = descriptor_lock(d, HALF_RX);
	if (unlikely(!s))
		return CALL_DECLINED;
	outcome = receive_peek(s, false, &next);
	if (likely(outcome == RING_READY && !ring_has_seam(&s->slot, &next.span))) {
		len = size_min(len, next.span.len);
		memcpy(buf, next.span.data, len);
		commit = receive_commit(s, &next, len);
	}
	serves = s->slot.serves;
	receive_leave(fd, s, commit == TCP_NOTIFY);
	if (likely(commit != TCP_RECALLED))
		return (ssize_t)len;
	/* receive_message() deals with a recall. */
	if (outcome == RING_BLOCKED &&
	    (receive_must_fail(fd, outcome, flags) || receive_is_nonblocking(fd)))
		return call_fail(EAGAIN);
	if (!serves || (outcome != RING_BLOCKED && outcome != RING_ASK))
		return CALL_DECLINED;
	return receive_served(fd, buf, len, flags, outcome == RING_BLOCKED);
}

ssize_t receive_message(int fd, struct msghdr *msg, int flags, bool is_message)
{
	struct call call = {
		.fd = fd,
		.flags = flags,
		.half = HALF_RX,
		.is_message = is_message,
		.msg = msg,
	};
	struct session *s;

	if (unlikely((flags & ~RECEIVE_FLAGS) || (msg->msg_name && (int)msg->msg_namelen < 0)))
		return CALL_DECLINED;
	s = call_begin(&call);
	if (!s)
		return CALL_DECLINED;
	/* The one common use of no buffer is to ask for a datagram's length. */
	if (unlikely(!call.buffer.left && (s->is_tcp || !(flags & MSG_TRUNC)))) {
		descriptor_leave(s, HALF_RX);
		return CALL_DECLINED;
	}
	return s->is_tcp ? receive_tcp(&call, s) : receive_udp(&call, s);
}
